// Preloaded where there is a proxy, for versions of Node that ignore the proxy variables: sends
// fetch and the https module through it. This is a convenience; the sandbox has no other way out.
'use strict';
if (!process.allowedNodeEnvironmentFlags.has('--use-env-proxy') && process.env.HTTPS_PROXY) {
  const http = require('http');
  const https = require('https');
  const tls = require('tls');
  const proxy = new URL(process.env.HTTPS_PROXY);
  const isDirect = (host) => (process.env.NO_PROXY ?? '').split(',').includes(host);

  const connect = (options, done) => {
    const host = (options.hostname ?? options.host).replace(/^\[|\]$/g, '');
    const port = options.port || 443;
    const secure = (socket) => tls.connect({...options, host, port, socket, path: undefined,
      servername: options.servername || (require('net').isIP(host) ? undefined : host)});
    if (isDirect(host)) return done(null, secure());
    const target = `${host.includes(':') ? `[${host}]` : host}:${port}`;
    http.request({host: proxy.hostname, port: proxy.port, method: 'CONNECT', path: target,
      headers: {host: target}, agent: false})
      .on('connect', (answer, socket) => {
        if (answer.statusCode === 200) return done(null, secure(socket));
        socket.destroy();
        done(new Error(`the proxy answered ${answer.statusCode} for ${target}`));
      })
      .on('error', done)
      .end();
  };
  https.globalAgent.createConnection = (options, done) => void connect(options, done);

  // fetch's own agent class is not exported, but its default instance is, once fetch is loaded.
  const key = Symbol.for('undici.globalDispatcher.1');
  const install = () => {
    new Headers();
    const plain = globalThis[key];
    const tunnelled = new plain.constructor({connect});
    globalThis[key] = {
      dispatch(request, handler) {
        const url = new URL(request.origin);
        if (url.protocol === 'https:') return tunnelled.dispatch(request, handler);
        if (isDirect(url.hostname)) return plain.dispatch(request, handler);
        return plain.dispatch({...request, origin: proxy.origin, path: url.origin + request.path,
          headers: {...request.headers, host: url.host}}, handler);
      },
    };
  };
  const fetch = globalThis.fetch;
  let isInstalled = false;
  if (fetch) {
    globalThis.fetch = (...args) => {
      if (!isInstalled) install();
      isInstalled = true;
      return fetch(...args);
    };
  }
}
