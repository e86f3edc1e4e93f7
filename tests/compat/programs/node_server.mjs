import {once} from 'events';
import http from 'http';

const server = http.createServer((request, response) => response.end(`you asked for ${request.url}`));
await once(server.listen(0, '127.0.0.1'), 'listening');
const reply = await fetch(`http://127.0.0.1:${server.address().port}/page`);
console.log(reply.status, await reply.text());
server.close();
server.closeAllConnections();
