import { once } from 'node:events';
import { readFileSync, rmSync } from 'node:fs';
import type { RequestListener } from 'node:http';
import { createServer } from 'node:net';
import { join, resolve } from 'node:path';
import { build } from 'esbuild';
import { afterEach, beforeAll, beforeEach, describe, expect, it, vi } from 'vitest';
import { describeClusterError, withCluster, type ClusterFlags } from '../../../src/cli/common/connect.ts';
import { Failure } from '../../../src/cli/common/exit.ts';
import { Client } from '../../../src/kube/client.ts';
import { Unreachable } from '../../../src/kube/http.ts';
import { connectionFor } from '../../../src/kube/config/kubeconfig.ts';
import { proxyFor } from '../../../src/kube/config/proxy.ts';
import {
  certificateUser,
  EXEC_V1,
  execCredential,
  FAKE_PLUGIN,
  fakeApiServer,
  fakeProxy,
  kubeconfig,
  listen,
  pki,
  pluginUser,
} from '../../support/fake-cluster.ts';
import { ACCEPTED, REFUSED, stage } from '../../support/kubeconfig-cases.ts';
import { run, scratch, writeFiles } from '../../support/run.ts';

beforeEach(() => {
  vi.stubEnv('KUBERNETES_SERVICE_HOST', '');
});

afterEach(() => {
  vi.unstubAllEnvs();
  vi.useRealTimers();
});

function flagsFor(config: string, files: Record<string, string> = {}) {
  return { kubeconfig: join(scratch({ config, ...files }), 'config') };
}

function clientFor(config: string, files: Record<string, string> = {}) {
  const folder = scratch({ config, ...files });
  const { endpoint } = connectionFor({ kubeconfig: join(folder, 'config') }, { PATH: process.env.PATH });
  const runs = () => readFileSync(join(folder, 'runs'), 'utf8').trim().split('\n');
  return { client: new Client(endpoint), folder, runs };
}

async function failureOf(flags: ClusterFlags): Promise<Failure> {
  const failure = await withCluster(flags, ({ client }) => client.get('/probe')).catch((error: unknown) => error);
  expect(failure).toBeInstanceOf(Failure);
  expect((failure as Failure).message).not.toMatch(/\p{Cc}|secret|BEGIN/u);
  return failure as Failure;
}

function answering(status: number, body: string): RequestListener {
  return (_request, response) => response.writeHead(status).end(body);
}

describe('a kubeconfig', () => {
  it.each(ACCEPTED)('presents $name', async (example) => {
    const staged = await stage(example);
    await staged.request();
    const { requests, tunnel } = staged.observe();
    expect(requests).toEqual([{ path: '/probe', impersonation: {}, ...example.presents }]);
    expect(tunnel).toEqual(example.tunnel);
  });

  it.each(REFUSED)('is refused for $name', async (example) => {
    const staged = await stage(example);
    for (const [name, value] of Object.entries(staged.env)) vi.stubEnv(name, value);
    const failure = await failureOf(staged.flags);
    expect(failure.message).toMatch(example.says);
    expect(failure.exitCode).toBe(example.exitCode);
    expect(staged.observe().requests).toEqual([]);
  });

  it.each([
    [undefined, /there is no kubeconfig at .*config; name one/],
    ['contexts: [{name: b}, {name: a}]', /no current context .* one of: a, b$/],
    ['{current-context: a, contexts: [{name: a, context: {cluster: c}}]}', /names the cluster "c", which/],
    ['kind: Pod', /kind: expected Config/],
    ['just words', /the document: expected object/],
  ])('that selects no cluster is a usage error: %s', async (config, says) => {
    vi.stubEnv('KUBECONFIG', join(scratch(config ? { config } : {}), 'config'));
    expect(await failureOf({})).toMatchObject({ exitCode: 2, message: expect.stringMatching(says) });
  });

  it('has its tokenFile read again, and the last token kept while the file is gone', async () => {
    const api = await fakeApiServer();
    const { client, folder } = clientFor(kubeconfig(api.url, { tokenFile: 'token' }), { token: 'one' });
    await client.get('/');
    writeFiles(folder, { token: 'two' });
    await client.get('/');
    rmSync(join(folder, 'token'));
    await client.get('/');
    expect(api.seen.map(({ authorization }) => authorization)).toEqual(['Bearer one', 'Bearer two', 'Bearer two']);
  });
});

describe('a credential plugin', () => {
  const withPlugin = (url: string, status: object, exec?: object) =>
    clientFor(kubeconfig(url, pluginUser(exec)), { plugin: FAKE_PLUGIN, answer: execCredential(status) });

  it('runs once for concurrent and later requests, with its arguments and environment', async () => {
    const api = await fakeApiServer();
    const exec = { args: ['a', 'b'], env: [{ name: 'GREETING', value: 'hi' }] };
    const { client, runs } = withPlugin(api.url, { token: 't' }, exec);
    await Promise.all(Array.from({ length: 10 }, () => client.get('/')));
    await client.get('/');
    const info = { kind: 'ExecCredential', apiVersion: EXEC_V1, spec: { interactive: false } };
    expect(runs().map((line) => JSON.parse(line))).toEqual([{ args: 'a b', greeting: 'hi', info }]);
  });

  it.each([
    ['2100-01-01T00:00:00+01:00', 1],
    ['2020-01-01T00:00:00Z', 2],
  ])('with the expiry %s runs %i times for two requests', async (expirationTimestamp, count) => {
    const { client, runs } = withPlugin((await fakeApiServer()).url, { token: 't', expirationTimestamp });
    await client.get('/');
    await client.get('/');
    expect(runs()).toHaveLength(count);
  });

  it('runs again after a 401, and its new certificate is presented', async () => {
    const api = await fakeApiServer((_request, response) =>
      response.writeHead(api.seen.length === 2 ? 401 : 200).end('{}'),
    );
    const statusOf = (name: 'alice' | 'bob') => ({
      clientCertificateData: pki()[name].cert,
      clientKeyData: pki()[name].key,
    });
    const { client, folder } = withPlugin(api.url, statusOf('alice'));
    await client.get('/');
    writeFiles(folder, { answer: execCredential(statusOf('bob')) });
    await client.get('/');
    expect(api.seen.map(({ certificate }) => certificate)).toEqual(['alice', 'alice', 'bob']);
  });

  it('gets another chance after a failure', async () => {
    const { client, folder } = withPlugin((await fakeApiServer()).url, {});
    await expect(client.get('/')).rejects.toThrow('neither a token');
    writeFiles(folder, { answer: execCredential({ token: 't' }) });
    expect(await client.get('/')).toEqual({});
  });
});

describe('NO_PROXY', () => {
  it.each([
    ['api.example.test', 'example.test', true],
    ['example.test', 'EXAMPLE.test', true],
    ['badexample.test', 'example.test', false],
    ['example.test', '.example.test', false],
    ['api.example.test', '*.example.test', true],
    ['example.test', 'example.test:443', true],
    ['example.test:6443', 'example.test:443', false],
    ['example.test', 'a, *', true],
    ['example.test', ',,:443,10.0.0.0/8', false],
    ['192.0.2.9', '192.0.2.0/28', true],
    ['192.0.2.99', '192.0.2.0/28,192.0.2.0/99,2.99', false],
    ['[2001:db8::1]', '2001:db8::/32', true],
    ['[2001:db8::1]:6443', '[2001:db8:0::1]:6443', true],
    ['localhost', '', true],
    ['[::1]', '', true],
  ])('for %s, "%s" exempts it: %s', (host, NO_PROXY, isExempt) => {
    const proxy = proxyFor(new URL(`https://${host}`), '', { HTTPS_PROXY: 'proxy.test:3128', NO_PROXY });
    expect(proxy?.url.href).toBe(isExempt ? undefined : 'http://proxy.test:3128/');
  });
});

describe('withCluster', () => {
  const oldToken = `secret.${Buffer.from('{"exp":1600000000}').toString('base64url')}.secret`;
  const forbidden = JSON.stringify({ message: 'User "ann" cannot list resource "nodes"\n\u001b[2J' });

  it.each([
    [401, '', { token: 'secret' }, /context "main"\) did not accept your credentials: .*401.*log in again/],
    [401, '', { token: oldToken }, /the token expired at 2020-09-13T12:26:40Z/],
    [403, forbidden, undefined, /^permission denied: User "ann" cannot list resource "nodes"/],
    [502, '<p>\nBad gateway', undefined, /answered HTTP 502: <p> Bad gateway; try again/],
  ])('explains HTTP %i', async (status, body, user, says) => {
    const api = await fakeApiServer(answering(status, body));
    const failure = await failureOf(flagsFor(kubeconfig(api.url, user)));
    expect(failure).toMatchObject({ exitCode: 1, message: expect.stringMatching(says) });
  });

  it.each([false, true])(
    'dates an expired client certificate (refused in the handshake: %s)',
    async (rejectUnauthorized) => {
      const api = await fakeApiServer(answering(401, ''), { rejectUnauthorized });
      const { message } = await failureOf(flagsFor(kubeconfig(api.url, certificateUser('expired'))));
      expect(message).toContain('the client certificate expired at 2020-02-03T04:05:06Z');
    },
  );

  it('says that plain HTTP carries no credentials', async () => {
    const api = await fakeApiServer(answering(401, ''), false);
    expect((await failureOf(flagsFor(kubeconfig(api.url)))).message).toContain('none are sent over plain HTTP');
  });

  it('explains a refused connection', async () => {
    const api = await fakeApiServer();
    await api.stop();
    const { message } = await failureOf(flagsFor(kubeconfig(api.url)));
    expect(message).toContain(`${api.url} (context "main"): the connection was refused`);
  });

  it.each([
    ['ENOTFOUND', 'not found in DNS'],
    ['ETIMEDOUT', 'did not answer in time'],
    ['EODD', 'the reason'],
  ])('explains %s', (code, says) => {
    expect(describeClusterError(new Unreachable('the reason', code))).toContain(says);
  });

  it.each([
    ['http', 407, /wants a valid user name and password/],
    ['http', 403, /refused the tunnel \(HTTP 403\); check proxy-url/],
    ['http', 'down', /the proxy failed: .*ECONNREFUSED/],
    ['socks5', 'down', /the proxy failed: .*ECONNREFUSED/],
  ] as const)('blames a %s proxy for %s', async (scheme, fault, says) => {
    const api = await fakeApiServer();
    const proxy = await fakeProxy(scheme, api.port, Number(fault));
    if (fault === 'down') await proxy.stop();
    const config = kubeconfig(api.url, undefined, { 'proxy-url': `${scheme}://ann:secret@${proxy.address}` });
    expect((await failureOf(flagsFor(config))).message).toMatch(says);
  });

  it.each(['http', 'https', 'socks5'])('gives up on a silent %s proxy', async (scheme) => {
    const api = await fakeApiServer();
    const silent = createServer();
    const { port } = await listen(silent);
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    // Fake timers reach the proxy agent's deadline, but not the request's.
    const deadline = new AbortController();
    const timeout = vi.spyOn(AbortSignal, 'timeout').mockReturnValue(deadline.signal);
    const failure = failureOf(
      flagsFor(kubeconfig(api.url, undefined, { 'proxy-url': `${scheme}://127.0.0.1:${port}` })),
    );
    await once(silent, 'connection');
    timeout.mockRestore();
    deadline.abort();
    vi.advanceTimersByTime(30_000);
    expect((await failure).message).toMatch(/through the proxy .* did not answer in time/);
  });

  it.each([new Failure('mine', 3), new TypeError('a bug')])('lets %s pass', async (error) => {
    const flags = flagsFor(kubeconfig((await fakeApiServer()).url));
    await expect(withCluster(flags, () => Promise.reject(error))).rejects.toBe(error);
  });
});

describe('a bundled program', () => {
  let program: string;
  beforeAll(async () => {
    program = join(scratch(), 'program.cjs');
    const contents = `import { withCluster } from './src/cli/common/connect.ts';
      withCluster({ kubeconfig: process.argv[2] }, async ({ client, context }) => {
        await client.get('/');
        await client.get('/');
        console.log(context);
      });`;
    await build({ stdin: { contents, resolveDir: resolve('.') }, bundle: true, platform: 'node', outfile: program });
  });

  it.each([undefined, 'http', 'https', 'socks5'] as const)(
    "shows a plugin's messages, reuses one connection and exits (proxy: %s)",
    async (scheme) => {
      const api = await fakeApiServer();
      const proxyUrl = scheme && `${scheme}://${(await fakeProxy(scheme, api.port)).address}`;
      const flags = flagsFor(kubeconfig(api.url, pluginUser(), { 'proxy-url': proxyUrl }), {
        plugin: `${FAKE_PLUGIN}echo Logged in >&2`,
        answer: execCredential({ token: 't' }),
      });
      const ran = await run(process.execPath, [program, flags.kubeconfig]);
      expect(ran).toEqual({ status: 0, stdout: 'main\n', stderr: 'Logged in\n' });
      expect(api.seen.length).toEqual(2);
      expect(api.sockets.size).toEqual(1);
    },
  );
});
