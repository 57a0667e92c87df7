// The credentials that the kubelet gives a pod.
import { readFileSync } from 'node:fs';
import { Agent } from 'node:https';
import { createSecureContext } from 'node:tls';
import type { Endpoint } from './client.ts';

const ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

export function clusterAuthority(): Buffer {
  return readFileSync(`${ACCOUNT}/ca.crt`);
}

/** Read for each request, since the kubelet replaces it. */
export function accountHeaders(): { authorization: string } {
  return { authorization: `Bearer ${readFileSync(`${ACCOUNT}/token`, 'utf8').trim()}` };
}

export function inClusterEndpoint(): Endpoint {
  const { KUBERNETES_SERVICE_HOST: host = '', KUBERNETES_SERVICE_PORT: port = '443' } = process.env;
  // Given `ca`, each connection would build a TLS context of its own, and a large rollout opens hundreds.
  const agent = new Agent({ keepAlive: true, secureContext: createSecureContext({ ca: clusterAuthority() }) });
  return {
    server: new URL(`https://${host.includes(':') ? `[${host}]` : host}:${port}`),
    authorize: () => Promise.resolve({ agent, headers: accountHeaders() }),
  };
}
