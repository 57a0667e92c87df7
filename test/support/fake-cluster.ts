// Fake API servers and proxies on 127.0.0.1, and the certificates and kubeconfigs that go with them.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer as createHttpServer, type IncomingMessage, type RequestListener } from 'node:http';
import { createServer as createHttpsServer, type ServerOptions } from 'node:https';
import { connect, createServer as createTcpServer, type AddressInfo, type Server, type Socket } from 'node:net';
import { join } from 'node:path';
import type { TLSSocket } from 'node:tls';
import { onTestFinished } from 'vitest';
import { scratch } from './run.ts';

/** Only the fake proxies can reach this name. */
export const HIDDEN_HOST = 'api.cluster.invalid';
export const EXEC_V1 = 'client.authentication.k8s.io/v1';

type Holder = 'ca' | 'stranger' | 'server' | 'named' | 'alice' | 'bob' | 'expired';
let made: Record<Holder, { cert: string; key: string }> | undefined;

export function pki() {
  if (made) return made;
  const folder = scratch({
    'index.txt': '',
    'ca.cnf':
      '[ca]\ndefault_ca=own\n[own]\ndatabase=index.txt\nnew_certs_dir=.\nrand_serial=yes\ndefault_md=sha256\n' +
      'copy_extensions=copy\npolicy=any\n[any]\ncommonName=supplied\n',
  });
  const openssl = (args: string) => execFileSync('openssl', args.split(' '), { cwd: folder, stdio: 'pipe' });
  const request = (name: string) =>
    `req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name} -keyout ${name}.key`;
  const read = (name: string) => ({
    cert: readFileSync(join(folder, `${name}.crt`), 'utf8'),
    key: readFileSync(join(folder, `${name}.key`), 'utf8'),
  });
  const authority = (name: string) => {
    openssl(`${request(name)} -x509 -days 2 -out ${name}.crt`);
    return read(name);
  };
  const issue = (name: string, names = `DNS:${name}`, dates = '-days 2') => {
    openssl(`${request(name)} -addext subjectAltName=${names} -out ${name}.csr`);
    openssl(`ca -batch -notext -config ca.cnf -cert ca.crt -keyfile ca.key ${dates} -in ${name}.csr -out ${name}.crt`);
    return read(name);
  };
  made = {
    ca: authority('ca'),
    stranger: authority('stranger'),
    server: issue('server', `IP:127.0.0.1,IP:0.0.0.0,DNS:${HIDDEN_HOST}`),
    named: issue('named', 'DNS:kubernetes.invalid'),
    alice: issue('alice'),
    bob: issue('bob'),
    expired: issue('expired', 'DNS:expired', '-startdate 20200101000000Z -enddate 20200203040506Z'),
  };
  return made;
}

export function base64(text: string): string {
  return Buffer.from(text).toString('base64');
}

/** Listens until `stop`, or the end of the test. */
export async function listen(server: Server, port = 0) {
  const sockets = new Set<Socket>();
  server.on('connection', (socket: Socket) => sockets.add(socket.on('error', () => {})));
  await once(server.listen(port, '127.0.0.1'), 'listening');
  const stop = async () => {
    for (const socket of sockets) socket.destroy();
    await new Promise((closed) => server.close(closed));
  };
  onTestFinished(stop);
  return { port: (server.address() as AddressInfo).port, sockets, stop };
}

export interface Presented {
  path: string;
  authorization?: string;
  certificate?: string;
  serverName?: string;
  impersonation: Record<string, string[]>;
}

function presentedBy(request: IncomingMessage): Presented {
  const socket = request.socket as Partial<TLSSocket>;
  const impersonation = Object.entries(request.headersDistinct)
    .filter(([name]) => name.startsWith('impersonate-'))
    .map(([name, values]) => [name, values!.map((value) => Buffer.from(value, 'latin1').toString())]);
  return {
    path: request.url!.split('?')[0]!,
    authorization: request.headers.authorization,
    certificate: socket.getPeerCertificate?.().subject?.CN as string | undefined,
    serverName: (socket as { servername?: string }).servername || undefined,
    impersonation: Object.fromEntries(impersonation),
  };
}

/** Records what each request presents. With `tls` false, it speaks plain HTTP. */
export async function fakeApiServer(answer?: RequestListener, tls: ServerOptions | false = {}) {
  const seen: Presented[] = [];
  const listener: RequestListener = (request, response) => {
    seen.push(presentedBy(request));
    if (answer) answer(request, response);
    else response.end('{}');
  };
  const options = { ...pki().server, ca: pki().ca.cert, requestCert: true, rejectUnauthorized: false, ...tls };
  const server = tls ? createHttpsServer(options, listener) : createHttpServer(listener);
  server.keepAliveTimeout = 0;
  const listening = await listen(server);
  return { ...listening, seen, url: `${tls ? 'https' : 'http'}://127.0.0.1:${listening.port}` };
}

export interface Tunnel {
  host: string;
  login?: string;
}

export type ProxyScheme = 'http' | 'https' | 'socks5';

/** Whatever it is asked for, it leads to `targetPort` on 127.0.0.1. An HTTP one refuses with any other status than 200. */
export async function fakeProxy(scheme: ProxyScheme, targetPort: number, status = 200) {
  const tunnels: Tunnel[] = [];
  const splice = (client: Socket) => {
    const upstream = connect(targetPort, '127.0.0.1').on('error', () => client.destroy());
    client.on('error', () => {}).on('close', () => upstream.destroy());
    client.pipe(upstream).pipe(client);
  };
  const onConnect = (request: IncomingMessage, client: Socket) => {
    const login = request.headers['proxy-authorization']?.replace('Basic ', '');
    tunnels.push({ host: request.url!.replace(/:\d+$/, ''), login: login && Buffer.from(login, 'base64').toString() });
    client.write(`HTTP/1.1 ${status} Fake\r\n\r\n`);
    if (status === 200) splice(client);
    else client.end();
  };
  const onSocks = async (client: Socket) => {
    tunnels.push(await socksHandshake(client));
    splice(client);
  };
  const servers = {
    http: () => createHttpServer().on('connect', onConnect),
    https: () => createHttpsServer(pki().server).on('connect', onConnect),
    socks5: () => createTcpServer((client) => void onSocks(client).catch(() => client.destroy())),
  };
  const listening = await listen(servers[scheme]());
  return { ...listening, tunnels, address: `127.0.0.1:${listening.port}` };
}

async function socksHandshake(client: Socket): Promise<Tunnel> {
  const [WITH_PASSWORD, IPV4] = [2, 1];
  const next = async () => (await once(client, 'data'))[0] as Buffer;
  const hasLogin = (await next()).subarray(2).includes(WITH_PASSWORD);
  client.write(Buffer.from([5, hasLogin ? WITH_PASSWORD : 0]));
  let login: string | undefined;
  if (hasLogin) {
    const message = await next();
    const nameEnd = 2 + message[1]!;
    login = `${message.toString('utf8', 2, nameEnd)}:${message.toString('utf8', nameEnd + 1)}`;
    client.write(Buffer.from([1, 0]));
  }
  const request = await next();
  client.write(Buffer.from([5, 0, 0, IPV4, 0, 0, 0, 0, 0, 0]));
  return { host: request[3] === IPV4 ? request.subarray(4, 8).join('.') : request.subarray(5, -2).toString(), login };
}

/** A kubeconfig with one context, which trusts the fake authority unless `cluster` says otherwise. */
export function kubeconfig(server: string, user: object = { token: 'plain' }, cluster: object = {}, name = 'main') {
  return JSON.stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    clusters: [{ name, cluster: { server, 'certificate-authority-data': base64(pki().ca.cert), ...cluster } }],
    users: [{ name, user }],
    contexts: [{ name, context: { cluster: name, user: name } }],
  });
}

export function certificateUser(holder: Holder) {
  const { cert, key } = pki()[holder];
  return { 'client-certificate-data': base64(cert), 'client-key-data': base64(key) };
}

export function pluginUser(exec: object = {}) {
  return { exec: { apiVersion: EXEC_V1, command: './plugin', interactiveMode: 'Never', ...exec } };
}

export function execCredential(status: object, apiVersion = EXEC_V1): string {
  return JSON.stringify({ apiVersion, kind: 'ExecCredential', status });
}

/** A fake plugin that prints the file `answer`, and adds a line about each run to the file `runs`. */
export const FAKE_PLUGIN = `#!/bin/sh
folder=$(dirname "$0")
printf '{"args":"%s","greeting":"%s","info":%s}\\n' "$*" "$GREETING" "$(echo $KUBERNETES_EXEC_INFO)" >>"$folder/runs"
cat "$folder/answer"
`;
