import { createServer, type Server } from 'node:http';
import type { Registry } from 'prom-client';
import { PROBE_PORT } from '../manifests/common.ts';

/** `/healthz`, `/readyz` and `/metrics`, over plain HTTP. */
export function serveProbes(registry: Registry, isReady: () => boolean, port = PROBE_PORT): Server {
  return createServer(({ url }, response) => {
    const answer = (status: number, body: string, type = 'text/plain'): void => {
      response.writeHead(status, { 'content-type': type }).end(body);
    };
    if (url === '/healthz') answer(200, 'ok');
    else if (url === '/readyz') answer(isReady() ? 200 : 503, isReady() ? 'ok' : 'not ready');
    else if (url !== '/metrics') answer(404, 'not found');
    else {
      registry.metrics().then(
        (text) => answer(200, text, registry.contentType),
        (error: Error) => answer(500, error.message),
      );
    }
  }).listen(port);
}
