// Starts the real server with `nodetailor webhook`, and sends it requests.
import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { request } from 'node:https';
import { issueCertificate } from '../../src/webhook/issue-certificate.ts';
import { CLI, scratch } from './run.ts';

export const POD = {
  apiVersion: 'v1',
  kind: 'Pod',
  spec: { containers: [{ resources: { requests: { 'a.com/b': '1' } } }] },
};
export const newPair = () =>
  issueCertificate('localhost', new Date(Date.now() - 60_000), new Date(Date.now() + 3_600_000));
export const TOKEN = 'a1'.repeat(24);
const children: ChildProcess[] = [];

export function stopServers(): void {
  for (const child of children.splice(0)) child.kill('SIGKILL');
}

export function review(object: unknown, rest: object = {}): string {
  return JSON.stringify({
    apiVersion: 'admission.k8s.io/v1',
    kind: 'AdmissionReview',
    request: { uid: 'u', operation: 'CREATE', object, ...rest },
  });
}

export async function start(provider: string, ...options: string[]) {
  const { cert, key } = await newPair();
  const cwd = scratch({ cert, key, provider, tokens: `${TOKEN}\r\n` });
  const args = [
    'webhook',
    '--cert',
    'cert',
    '--key',
    'key',
    '--port',
    '0',
    '--host',
    '127.0.0.1',
    '--provider',
    'provider',
  ];
  const child = spawn(process.execPath, [CLI, ...args, ...options], { cwd });
  children.push(child);
  const { port } = JSON.parse(String((await once(child.stderr, 'data'))[0]));
  let log = '';
  child.stderr.on('data', (text) => (log += text));
  const place = { host: '127.0.0.1', port, servername: 'localhost', ca: cert };

  const send = (path: string, body?: string, extra: object = {}) =>
    new Promise<{ status: number; text: string }>((resolve, reject) => {
      const sent = request(
        { ...place, path, method: body === undefined ? 'GET' : 'POST', agent: false, ...extra },
        (response) => {
          response.toArray().then((chunks) => resolve({ status: response.statusCode!, text: chunks.join('') }), reject);
        },
      );
      sent.on('error', reject).end(body);
    });
  const ask = async (path: string, object: unknown, rest?: object) => {
    const { patch, ...response } = JSON.parse((await send(`${path}?timeout=3s`, review(object, rest))).text).response;
    return { ...response, ...(patch && { patch: JSON.parse(Buffer.from(patch, 'base64').toString()) }) };
  };
  return { child, cwd, place, send, ask, log: () => log };
}
