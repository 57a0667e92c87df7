// Answers the kubelet's liveness and readiness probes.
import type { ServerResponse } from 'node:http';
import type { Registry } from 'prom-client';

/** Answers `/healthz`, `/readyz` and `/metrics`. False for any other path. */
export function answerProbe(path: string, response: ServerResponse, registry: Registry, isReady: boolean): boolean {
  const answer = (status: number, body: string, type = 'text/plain'): void => {
    response.writeHead(status, { 'content-type': type }).end(body);
  };
  if (path === '/healthz') answer(200, 'ok');
  else if (path === '/readyz') answer(isReady ? 200 : 503, isReady ? 'ok' : 'not ready');
  else if (path !== '/metrics') return false;
  else {
    registry.metrics().then(
      (text) => answer(200, text, registry.contentType),
      (error: Error) => answer(500, error.message),
    );
  }
  return true;
}
