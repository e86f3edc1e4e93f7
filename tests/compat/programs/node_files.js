const crypto = require('crypto');
const fs = require('fs');
const os = require('os');
const zlib = require('zlib');

const rows = Array.from({length: 100}, (_, n) => ({n, square: n * n}));
fs.writeFileSync('rows.json', JSON.stringify(rows));
fs.writeFileSync('rows.json.gz', zlib.gzipSync(fs.readFileSync('rows.json')));
console.log(crypto.createHash('sha256').update(fs.readFileSync('rows.json')).digest('hex'));
console.log(new Intl.NumberFormat('de-DE').format(1234.5), new Date(0).toString());
console.log(os.cpus().length > 0, os.totalmem() > 0, Object.keys(os.networkInterfaces()));
