// A fake API server. Pepr takes no review until it has read its PeprStore, so this has an empty one of every name.
import { createServer, type Server } from 'node:http';

const API_VERSION = 'pepr.dev/v1';

function storeNamed(name: string): object {
  const metadata = { name, namespace: 'pepr-system', uid: name, resourceVersion: '1' };
  return { apiVersion: API_VERSION, kind: 'PeprStore', metadata, data: {} };
}

export function createFakeStoreApi(): Server {
  return createServer((request, response) => {
    request.resume();
    const { pathname, searchParams } = new URL(request.url!, 'http://127.0.0.1');
    response.writeHead(200, { 'content-type': 'application/json' });
    // A watch stays open and silent.
    if (searchParams.has('watch')) return response.flushHeaders();

    const listed = searchParams.get('fieldSelector')?.replace('metadata.name=', '');
    const answer = listed
      ? { apiVersion: API_VERSION, metadata: { resourceVersion: '1' }, items: [storeNamed(listed)] }
      : storeNamed(pathname.split('/').at(-1)!);
    response.end(JSON.stringify(answer));
  });
}

export function kubeconfigFor(port: number): string {
  return JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    // Pepr's client takes plain HTTP only with this setting.
    clusters: [{ name: 'fake', cluster: { server: `http://127.0.0.1:${port}`, 'insecure-skip-tls-verify': true } }],
    // Without a token, it would look for a service account's.
    users: [{ name: 'fake', user: { token: 'fake' } }],
    contexts: [{ name: 'fake', context: { cluster: 'fake', user: 'fake' } }],
    'current-context': 'fake',
  });
}
