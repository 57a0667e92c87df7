// Mocks of what stands in front of registries. Their content comes from the real one, at REGISTRY.
import { createPrivateKey, randomUUID, sign, X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createServer as createPlainServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { createServer, get } from 'node:https';
import { connect } from 'node:net';

export const REGISTRY = 'https://10.77.0.1:5000';
export const TOKEN_REGISTRY = 'https://10.77.0.1:5001';
/** The first step of the path chooses the mock. */
export const FRONT = 'https://10.77.0.1:5443';
/** It needs no login, and stands for the upstream registry. */
export const PLAIN = 'http://10.77.0.1:5080';
export const PROXY = 'http://10.77.0.1:3128';
const STORAGE = 'https://127.0.0.1:5443/storage';

export function basic(login: string): string {
  return `Basic ${Buffer.from(login).toString('base64')}`;
}

export const LOGIN = basic('puller:lab-password');

export interface Seen {
  url: string;
  authorization?: string | undefined;
}

type Handler = (request: IncomingMessage, response: ServerResponse, path: string) => unknown;

/** `folder` is that of `lab/registry.sh fill`. Each request is added to `seen`. */
export function startMocks(folder: string, seen: Seen[]): void {
  const [ca, cert, key] = ['ca.crt', 'tls.crt', 'tls.key'].map((name) => readFileSync(`${folder}/${name}`, 'utf8'));
  const forward: Handler = ({ method, headers: { accept = '' } }, response, path) =>
    get(REGISTRY + path, { method, ca, headers: { accept, authorization: LOGIN } }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode!, answer.headers)),
    );
  const forBlobs =
    (handler: Handler): Handler =>
    (request, response, path) =>
      (path.includes('/blobs/') ? handler : forward)(request, response, path);

  const mocks: Record<string, Handler> = {
    token: ({ headers: { authorization } }, response, path) => {
      if (authorization && authorization !== LOGIN) return refuse(response, 401, 'the password has expired');
      const scopes = authorization ? new URL(path, FRONT).searchParams.getAll('scope') : [];
      return response.end(JSON.stringify({ token: signToken(scopes, cert!, key!) }));
    },
    // As Harbor: it asks for a token, but also takes the login itself, and has its images below a project.
    v2: (request, response, path) => {
      if (request.headers.authorization !== LOGIN) return challenge(response, `${FRONT}/token`);
      if (path === '/') return response.end('{}');
      if (path.endsWith('/')) return refuse(response, 404, 'no such route');
      if (!path.startsWith('/project/')) return refuse(response, 401, 'project not found');
      return forward(request, response, path.replace('/project/', '/v2/'));
    },
    page: (_request, response) => response.end('<html><title>Sign in to Example</title></html>'),
    empty: (_request, response) => response.end(),
    'to-login': (_request, response) => redirect(response, `${FRONT}/page/`),
    'to-plain': (_request, response, path) => redirect(response, PLAIN + path),
    'plain-token': (_request, response) => challenge(response, `${PLAIN}/token`),
    'upstream-token': (_request, response) => challenge(response, 'https://auth.upstream.test/token'),
    echo: ({ headers: { authorization = '' } }, response) =>
      refuse(response, 403, `\u001b[31m${authorization}\n(${atob(authorization.slice(6))}) ${'x'.repeat(5000)}`),
    silent: () => {},
    'by-ns': (request, response, path) =>
      path.endsWith('?ns=upstream.test') ? forward(request, response, path) : refuse(response, 404, 'no upstream'),
    'no-blobs': forBlobs((_request, response) => refuse(response, 404, 'blob unknown')),
    'bad-blobs': forBlobs((_request, response) => response.end('something else')),
    'far-blobs': forBlobs((_request, response, path) => redirect(response, STORAGE + path)),
    storage: forward,
  };
  const note = (scheme: string, { url, headers }: IncomingMessage): number =>
    seen.push({ url: `${scheme}://${headers.host}${url}`, authorization: headers.authorization });

  createServer({ cert, key }, (request, response) => {
    note('https', request);
    const [, name = '', path = ''] = /^\/([\w-]*)(.*)/.exec(request.url!)!;
    mocks[name]!(request, response, path);
  }).listen(5443);
  createPlainServer((request, response) => {
    note('http', request);
    forward(request, response, request.url!);
  }).listen(5080);
  // Whatever is asked of this proxy, it leads to the real registry.
  createPlainServer((request, response) => forward(request, response, request.url!.replace(/^http:..[^/]+/, '')))
    .on('connect', (_request, client) => {
      const server = connect(5000, '10.77.0.1', () => client.write('HTTP/1.1 200 OK\r\n\r\n'));
      for (const socket of [client, server]) socket.on('error', () => {});
      client.pipe(server).pipe(client);
    })
    .listen(3128);
}

function refuse(response: ServerResponse, status: number, message: string): void {
  const body = JSON.stringify({ errors: [{ code: status === 404 ? 'NOT_FOUND' : 'DENIED', message }] });
  response.writeHead(status, { 'content-type': 'application/json' }).end(body);
}

function challenge(response: ServerResponse, realm: string): void {
  refuse(response.setHeader('www-authenticate', `Bearer realm="${realm}",service="lab"`), 401, 'log in first');
}

function redirect(response: ServerResponse, location: string): void {
  response.writeHead(307, { location }).end();
}

/** A token that the real registry accepts. */
function signToken(scopes: string[], certificate: string, key: string): string {
  const now = Math.floor(Date.now() / 1000);
  const access = scopes.map((scope) => ({ type: 'repository', name: scope.split(':')[1], actions: ['pull'] }));
  const parts = [
    { typ: 'JWT', alg: 'ES256', x5c: [new X509Certificate(certificate).raw.toString('base64')] },
    { iss: 'lab', aud: 'lab', sub: 'puller', nbf: now - 60, iat: now, exp: now + 300, jti: randomUUID(), access },
  ];
  const signed = parts.map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.');
  const signature = sign('sha256', Buffer.from(signed), { key: createPrivateKey(key), dsaEncoding: 'ieee-p1363' });
  return `${signed}.${signature.toString('base64url')}`;
}
