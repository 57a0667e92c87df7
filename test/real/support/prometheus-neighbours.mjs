// What stands around the lab's Prometheus: a mock target that serves a file, and a mock proxy that wants TLS and a token.
import { readFileSync } from 'node:fs';
import { createServer, get } from 'node:http';
import { createServer as createTlsServer } from 'node:https';

const [folder, address] = process.argv.slice(2);
const read = (name) => readFileSync(`${folder}/${name}`, 'utf8');

createServer((_request, response) => response.end(read('metrics'))).listen(9101, address);

createTlsServer({ key: read('tls.key'), cert: read('tls.crt') }, ({ url, headers }, response) => {
  if (headers.authorization !== `Bearer ${read('token')}`) {
    response.writeHead(401).end(`${headers.authorization} is not valid`);
    return;
  }
  const request = get({ host: address, port: 9090, path: url }, (answer) => {
    answer.pipe(response.writeHead(answer.statusCode));
  });
  request.on('error', () => response.writeHead(502).end());
}).listen(9443, address);
