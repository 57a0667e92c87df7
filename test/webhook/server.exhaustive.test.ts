// The real server, in cases that have to wait for its timers.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect as connectPlain } from 'node:net';
import { connect } from 'node:tls';
import { afterAll, expect, it, vi } from 'vitest';
import { LOCAL_PROVIDER } from '../support/gardener.ts';
import { scratch, writeFiles } from '../support/run.ts';
import { POD, start, stopServers } from '../support/webhook-server.ts';

afterAll(stopServers);

it('ends clients that stall, and serves others meanwhile', async () => {
  const server = await start(LOCAL_PROVIDER);
  const stall = async (socket: NodeJS.ReadWriteStream, sent: string) => {
    let said = '';
    socket.on('data', (text) => (said += text)).write(sent);
    await once(socket, 'close');
    return said.split('\r\n')[0];
  };
  const stalled = [
    stall(connectPlain(server.place), ''),
    stall(connect(server.place), 'POST /tolerations HTTP/1.1\r\n'),
    stall(connect(server.place), 'POST /tolerations HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n{'),
  ];
  expect((await server.ask('/tolerations', POD)).allowed).toBe(true);
  expect(await Promise.all(stalled)).toEqual(['', 'HTTP/1.1 408 Request Timeout', 'HTTP/1.1 408 Request Timeout']);
});

it('serves the old certificate until a new one of another type has its key', async () => {
  const { cwd, send, log } = await start(LOCAL_PROVIDER);
  const made = scratch({});
  const subject = '-subj /CN=localhost -addext subjectAltName=DNS:localhost';
  const command = `req -x509 -newkey rsa:2048 -nodes -keyout key -out cert ${subject}`;
  execFileSync('openssl', command.split(' '), { cwd: made, stdio: 'ignore' });
  const [cert, key] = ['cert', 'key'].map((name) => readFileSync(`${made}/${name}`, 'utf8'));

  writeFiles(cwd, { cert: cert! });
  await vi.waitFor(() => expect(log()).toContain('belongs to another certificate'), { timeout: 20_000 });
  expect((await send('/healthz')).status).toBe(200);
  writeFiles(cwd, { key: key! });
  await vi.waitFor(() => send('/healthz', undefined, { ca: cert }), { timeout: 20_000, interval: 200 });
});
