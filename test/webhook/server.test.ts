// The real server, run by `nodetailor webhook`.
import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { connect } from 'node:tls';
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { readProviderFile } from '../../src/core/mutate/provider-file.ts';
import { CallerTokens } from '../../src/webhook/caller-tokens.ts';
import { privateParts } from '../../src/webhook/private-parts.ts';
import { reviewersFor } from '../../src/webhook/reviewers.ts';
import { fakeApiServer, kubeconfig } from '../support/fake-cluster.ts';
import { cluster, LOCAL_PROVIDER, providerWith, SHOOT, systemConfig, KUBELET_FILE } from '../support/gardener.ts';
import { nodetailor, scratch, writeFiles } from '../support/run.ts';
import { describeWithUpstream, upstream } from '../support/upstream.ts';
import { newPair, POD, review, start, stopServers, TOKEN } from '../support/webhook-server.ts';

afterAll(stopServers);

describe('the webhook', () => {
  let server: Awaited<ReturnType<typeof start>>;
  beforeAll(async () => {
    server = await start(LOCAL_PROVIDER);
  });

  it('adds a whole list, appends to one, and sends no patch where nothing changes', async () => {
    const value = { key: 'a.com/b', operator: 'Exists', effect: 'NoSchedule' };
    const having = (...tolerations: object[]) =>
      server.ask('/tolerations', { ...POD, spec: { ...POD.spec, tolerations } });
    expect(await server.ask('/tolerations', POD)).toEqual({
      uid: 'u',
      allowed: true,
      patchType: 'JSONPatch',
      patch: [{ op: 'add', path: '/spec/tolerations', value: [value] }],
    });
    expect((await having({ key: 'x' })).patch).toEqual([{ op: 'add', path: '/spec/tolerations/1', value }]);
    expect(await having(value)).toEqual({ uid: 'u', allowed: true });
    expect(await server.ask('/tolerations', POD, { subResource: 'status' })).toEqual({ uid: 'u', allowed: true });
  });

  describeWithUpstream("upstream's operations", () => {
    it('are the ones that it acts on', async () => {
      for (const [operation, acts] of Object.entries(JSON.parse(upstream('tolerations/operations.json')))) {
        expect('patch' in (await server.ask('/tolerations', POD, { operation })), operation).toBe(acts);
      }
    });
  });

  it('escapes the slash in a label, and refuses an object whose kubelet file it cannot edit', async () => {
    const apiServer = {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata: { name: 'kube-apiserver' },
      spec: { template: { metadata: { labels: { a: 'b' } } } },
    };
    expect((await server.ask('/controlplane', apiServer)).patch).toEqual([
      {
        op: 'add',
        path: '/spec/template/metadata/labels/networking.resources.gardener.cloud~1to-machines-tcp-10250',
        value: 'allowed',
      },
    ]);
    const held = systemConfig({ files: [{ path: KUBELET_FILE, content: { secretRef: {} } }] });
    expect(await server.ask('/controlplane', held)).toMatchObject({
      allowed: false,
      status: { code: 422, message: expect.stringContaining('is held in a Secret') },
    });
  });

  it.each([
    ['/tolerations', { apiVersion: 'v1', kind: 'Service' }, {}],
    ['/tolerations', null, { kind: { group: '', kind: 'Pod' } }],
    ['/tolerations', POD, { kind: { group: 'apps', kind: 'Deployment' } }],
    ['/controlplane', POD, {}],
  ])('refuses on %s the object %j', async (path, object, rest) => {
    expect(await server.ask(path, object, rest)).toMatchObject({
      allowed: false,
      status: { code: 400, message: expect.stringContaining('takes only') },
    });
  });

  const huge = review({ ...POD, pad: 'x'.repeat(7 * 1024 * 1024) });
  it.each([
    ['malformed JSON', '/tolerations', '{"a":', {}, 400, 'not valid JSON'],
    ['an empty body', '/tolerations', '', {}, 400, 'not valid JSON'],
    ['another kind', '/tolerations', JSON.stringify(POD), {}, 400, 'not an AdmissionReview'],
    ['no uid', '/controlplane', review(POD, { uid: 1 }), {}, 400, 'no request with a uid'],
    ['deep nesting', '/controlplane', '['.repeat(5_000_000), {}, 400, 'nests deeper'],
    ['a large body', '/tolerations', huge, { agent: undefined }, 413, '7 MiB'],
    [
      'a large body in chunks',
      '/tolerations',
      huge,
      { agent: undefined, headers: { 'transfer-encoding': 'chunked' } },
      413,
      '7 MiB',
    ],
    ['a GET', '/tolerations', undefined, {}, 405, 'POST'],
    ['another path', '/mutate', '{}', {}, 404, '/tolerations or /controlplane'],
  ])('refuses %s, and stays up', async (_what, path, body, extra, status, text) => {
    expect(await server.send(path, body, extra)).toEqual({ status, text: expect.stringContaining(text) });
    expect((await server.ask('/tolerations', POD)).allowed).toBe(true);
  });

  it('does not count brackets in text as nesting', async () => {
    expect((await server.ask('/tolerations', { ...POD, note: `\\"${'[{'.repeat(500)}` })).patch).toHaveLength(1);
  });

  it('serves probes and metrics, and takes a new certificate without a restart', async () => {
    expect((await server.send('/readyz')).status).toBe(200);
    expect((await server.send('/metrics')).text).toMatch(
      /^nodetailor_admission_requests_total\{route="\/tolerations",result="patched"\} [1-9]/m,
    );
    const next = await newPair();
    writeFiles(server.cwd, { ...next });
    await vi.waitFor(() => server.send('/healthz', undefined, { ca: next.cert }), { timeout: 20_000, interval: 200 });
  });
});

it('finishes a request that is under way when it is told to stop', async () => {
  const { child, place, send } = await start(LOCAL_PROVIDER, '--shutdown-delay', '1s');
  const [socket, body] = [connect(place), review(POD)];
  socket.write(`POST /tolerations HTTP/1.1\r\nHost: a\r\nContent-Length: ${body.length}\r\n\r\n`);
  await once(socket, 'secureConnect');
  const exited = once(child, 'exit');
  child.kill('SIGTERM');
  await vi.waitFor(async () => expect((await send('/readyz')).status).toBe(503));
  await vi.waitFor(() => expect(send('/readyz')).rejects.toThrow(), { timeout: 3000 });
  socket.write(body);
  expect((await socket.toArray()).join('')).toEqual(expect.stringContaining('"allowed":true'));
  expect(await exited).toEqual([0, null]);
});

it("checks against the Cluster object's version, and fails closed if that cannot be read", async () => {
  let answer = { status: 200, body: cluster('1.30.1') as object };
  const api = await fakeApiServer(({ url }, response) => {
    const isCluster = url === `/apis/extensions.gardener.cloud/v1alpha1/clusters/${SHOOT}`;
    response.writeHead(isCluster ? answer.status : 400).end(JSON.stringify(answer.body));
  });
  const config = `${scratch({ config: kubeconfig(api.url) })}/config`;
  const provider = providerWith({ machine: { kubeletVersion: '1.34' }, kubelet: { config: { failCgroupV1: false } } });
  const { ask } = await start(JSON.stringify(provider), '--kubeconfig', config);
  expect((await ask('/controlplane', systemConfig())).status).toMatchObject({
    code: 422,
    message: expect.stringContaining('failCgroupV1'),
  });
  answer = { status: 404, body: { message: 'not found' } };
  expect((await ask('/controlplane', systemConfig())).patch).toHaveLength(1);
  answer = { status: 500, body: { message: 'etcd is away' } };
  expect((await ask('/controlplane', systemConfig())).status).toMatchObject({
    code: 500,
    message: expect.stringContaining('etcd is away'),
  });
});

describe("a provider's profile", () => {
  const SECRET = 'marker-7f3a';
  const mirror = { url: 'https://mirror.example.com', headers: { Authorization: SECRET } };
  const file = { path: '/etc/token', content: SECRET, mode: '0600' };
  const refused = { uid: 'u', allowed: false, status: { code: 401, message: expect.stringContaining('--token-file') } };

  it.each([
    [{ files: [file] }, 1],
    [{ files: [{ ...file, mode: '0640' }] }, 1],
    [{ files: [{ ...file, mode: '0o400' }] }, 1],
    [
      {
        files: [
          { ...file, mode: '0644' },
          { path: '/etc/motd', content: '' },
        ],
      },
      0,
    ],
    [{ registries: [{ host: 'docker.io', mirrors: [mirror] }] }, 1],
    [{ registries: [{ host: 'docker.io', mirrors: [{ url: mirror.url }] }] }, 0],
    [{ kubelet: { config: { staticPodURL: `https://u:${SECRET}@example.com/pods` } } }, 1],
    [{ kubelet: { config: { staticPodURLHeader: { Authorization: [SECRET] } } } }, 1],
    [{ kubelet: { flags: { 'manifest-url-header': `Authorization:${SECRET}` } } }, 1],
    [{ kubelet: { config: { maxPods: 50 } } }, 0],
  ])('%j has %i private parts', (profile, count) => {
    const { provider } = readProviderFile({ file: '', content: JSON.stringify(providerWith(profile)) });
    expect(privateParts(provider!)).toHaveLength(count);
  });

  const profile = { files: [file], registries: [{ host: 'docker.io', mirrors: [mirror] }] };
  const provider = JSON.stringify(providerWith(profile, { useNodeAgent: true }));

  it('goes to nobody if it is private and there are no tokens', async () => {
    const { ask } = await start(provider);
    for (const path of ['/controlplane', '/controlplane/', `/controlplane/${TOKEN}`]) {
      for (const purpose of ['reconcile', 'provision']) {
        expect(await ask(path, systemConfig({ purpose }))).toEqual(refused);
      }
    }
    expect((await ask('/tolerations', POD)).patch).toHaveLength(1);
  });

  it('goes only to a caller with a current token', async () => {
    const { ask, send, cwd, log } = await start(provider, '--token-file', 'tokens');
    const next = 'b2'.repeat(24);
    expect(await ask('/controlplane', systemConfig())).toEqual(refused);
    expect(await ask(`/controlplane/${next}`, systemConfig())).toEqual(refused);
    expect(JSON.stringify(await ask(`/controlplane/${TOKEN}`, systemConfig()))).toContain(SECRET);
    const headers = { authorization: `Bearer ${TOKEN}` };
    expect((await send('/controlplane', review(systemConfig()), { headers })).text).toContain('"allowed":true');

    writeFiles(cwd, { tokens: next });
    await vi.waitFor(() => expect(log()).toContain('taking new tokens'), { timeout: 20_000 });
    expect((await ask(`/controlplane/${next}`, systemConfig())).allowed).toBe(true);
    expect(await ask(`/controlplane/${TOKEN}`, systemConfig())).toEqual(refused);
    expect(log() + (await send('/metrics')).text).not.toMatch(new RegExp(`${SECRET}|${TOKEN}|${next}`));
  });

  it('still goes to the holder of a replaced token, but only for a while', () => {
    vi.useFakeTimers();
    const tokens = new CallerTokens(1000);
    tokens.replaceWith(['old']);
    tokens.replaceWith(['new']);
    vi.advanceTimersByTime(999);
    tokens.replaceWith(['new']);
    const within = tokens.accepts('old');
    vi.advanceTimersByTime(1);
    const after = { old: tokens.accepts('old'), new: tokens.accepts('new') };
    vi.useRealTimers();
    expect({ within, ...after }).toEqual({ within: true, old: false, new: true });
  });
});

it("fails only Gardener's objects while the stored provider is invalid", async () => {
  const reviewers = reviewersFor(new Error('it is invalid'), undefined, () => true);
  const ask = (route: string, object: any) => reviewers[route]!({ uid: 'u', operation: 'CREATE', object });
  expect((await ask('/tolerations', POD)).edits).toHaveLength(1);
  expect((await ask('/controlplane', systemConfig())).refusal).toEqual({ code: 500, message: 'it is invalid' });
});

it('names a certificate that it cannot use', async () => {
  const otherType = generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' }) as string;
  const cwd = scratch({ cert: (await newPair()).cert, key: (await newPair()).key, otherType });
  const run = (key: string) => nodetailor(['webhook', '--cert', 'cert', '--key', key], { cwd });
  expect(await run('key')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('not a PEM certificate and its key'),
  });
  expect(await run('otherType')).toMatchObject({ status: 2, stderr: expect.stringContaining('another certificate') });
  expect(await run('none')).toMatchObject({
    status: 2,
    stderr: 'nodetailor: cannot read none: no such file or directory\n',
  });
});

describe('install --dry-run', () => {
  const print = async (...options: string[]) => (await nodetailor(['install', '--dry-run', ...options])).stdout;
  const ofKind = (text: string, wanted: string) =>
    parseAllDocuments(text)
      .map((each) => each.toJS())
      .filter(({ kind }) => kind === wanted);

  it('is the same each time, holds no key, and has objects that kubectl apply can take', async () => {
    const text = await print('--provider', 'examples/gardener-local.yaml');
    expect(text === (await print('--provider', 'examples/gardener-local.yaml'))).toBe(true);
    expect(ofKind(text, 'Secret').map(({ data }) => Object.keys(data))).toEqual([['provider.json']]);
    expect(Math.max(...text.split('\n---\n').map((object) => object.length))).toBeLessThan(250_000);
  });

  it('cannot block its own pods, and fails closed only for Gardener', async () => {
    const text = await print('--provider', 'examples/gardener-local.yaml');
    expect(ofKind(text, 'MutatingWebhookConfiguration').map(({ webhooks }) => webhooks[0])).toMatchObject([
      {
        failurePolicy: 'Ignore',
        timeoutSeconds: 3,
        reinvocationPolicy: 'IfNeeded',
        namespaceSelector: { matchExpressions: [{ operator: 'NotIn', values: ['kube-system'] }] },
        matchConditions: expect.arrayContaining([
          {
            name: 'is-not-our-own',
            expression:
              "request.namespace != 'nodetailor' || (has(request.name) && request.name == 'admission-probe-webhook')",
          },
        ]),
      },
      {
        failurePolicy: 'Fail',
        namespaceSelector: { matchExpressions: [{ key: 'shoot.gardener.cloud/provider', values: ['local'] }] },
      },
    ]);
    expect(ofKind(text, 'Deployment')[0].spec.replicas).toEqual(2);
    expect(ofKind(text, 'PodDisruptionBudget').length).toEqual(1);
  });

  it('has nothing of the webhook with --no-webhook', async () => {
    expect(
      (await print('--no-webhook')).match(/MutatingWebhook|SERVE_WEBHOOK|webhook-tls|kind: Service$/m)?.[0],
    ).toBeUndefined();
  });
});
