import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { Client, type Endpoint } from '../../src/kube/client.ts';
import { Election } from '../../src/kube/leadership.ts';
import { Informer } from '../../src/kube/informer.ts';
import { listen } from '../support/fake-cluster.ts';

type Answer = (response: ServerResponse, query: URLSearchParams, request: IncomingMessage) => void;

async function fakeApi(answer: Answer, { port = 0, timeoutMs = 20_000, endpoint = {} as Partial<Endpoint> } = {}) {
  const queries: Record<string, string>[] = [];
  const server = createServer((request, response) => {
    const query = new URLSearchParams(request.url!.split('?')[1]);
    queries.push(Object.fromEntries(query));
    answer(response, query, request);
  });
  const listening = await listen(server, port);
  const url = new URL(`http://127.0.0.1:${listening.port}`);
  const client = new Client({ server: url, authorize: () => Promise.resolve({}), ...endpoint }, timeoutMs);
  return { ...listening, client, queries };
}

function reply(response: ServerResponse, status: number, body: object, headers = {}) {
  response.writeHead(status, headers).end(JSON.stringify(body));
}

describe('a list whose token expires', () => {
  const page = (name: string, resourceVersion: string, next = '') => ({
    items: [{ metadata: { name, resourceVersion } }],
    metadata: { resourceVersion, continue: next },
  });
  const expiring = (metadata: object) =>
    fakeApi((response, query) => {
      if (query.has('watch')) return response.flushHeaders();
      if (query.get('continue') === 'old') return reply(response, 410, { message: 'Too old.', metadata });
      reply(response, 200, query.get('continue') === 'fresh' ? page('b', '20') : page('a', '10', 'old'));
    });

  it('goes on with the token that the server offers', async () => {
    const { client } = await expiring({ continue: 'fresh' });
    expect(await client.list('/nodes')).toMatchObject([{ metadata: { name: 'a' } }, { metadata: { name: 'b' } }]);
  });

  it('fails if there is none', async () => {
    const { client } = await expiring({});
    await expect(client.list('/nodes')).rejects.toMatchObject({ status: 410 });
  });

  it("is watched from its first page's version", async () => {
    const { client, queries } = await expiring({ continue: 'fresh' });
    const ending = new AbortController();
    const informer = new Informer(client, { path: '/nodes', trim: (object) => object });
    const followed = informer.follow({ signal: ending.signal, onChange: vi.fn(), onError: vi.fn() });
    onTestFinished(() => {
      ending.abort();
      return followed;
    });
    await vi.waitFor(() => expect(queries.at(-1)).toHaveProperty('watch'), { timeout: 20_000 });
    expect(queries.at(-1)).toMatchObject({ resourceVersion: '10' });
  });
});

it('a candidate that is stopped while it claims the lease resigns without leading', async () => {
  const ending = new AbortController();
  const methods: unknown[] = [];
  const { client } = await fakeApi((response, _query, { method }) => {
    methods.push(method);
    ending.abort();
    reply(response, 200, { metadata: { name: 'a', resourceVersion: '1' }, spec: { holderIdentity: 'me' } });
  });
  const lead = vi.fn(() => Promise.resolve());
  const candidacy = { namespace: 'n', name: 'a', identity: 'me', signal: ending.signal, onError: vi.fn() };
  await new Election(client, candidacy).run(lead);
  expect(lead).not.toHaveBeenCalled();
  expect(methods).toEqual(['GET', 'PUT', 'GET', 'PUT']);
});

describe('the client', () => {
  it('follows pages, and asks the cache only for the first', async () => {
    const { client, queries } = await fakeApi((response, query) => {
      const isFirst = !query.get('continue');
      reply(response, 200, { items: isFirst ? [1, 2] : [3], metadata: { continue: isFirst ? 'a+b=' : '' } });
    });
    expect(await client.list('/nodes', { labelSelector: 'a=b' }, 'cached')).toEqual([1, 2, 3]);
    expect(queries).toEqual([
      { labelSelector: 'a=b', limit: '250', resourceVersion: '0' },
      { labelSelector: 'a=b', limit: '250', continue: 'a+b=' },
    ]);
  });

  it('waits as long as Retry-After says', async () => {
    const times: number[] = [];
    const { client } = await fakeApi((response) => {
      times.push(performance.now());
      reply(response, times.length === 1 ? 429 : 200, {}, { 'retry-after': '2' });
    });
    expect(await client.get('/')).toEqual({});
    expect(times[1]! - times[0]!).toBeGreaterThan(1900);
  });

  it("leaves a disruption budget's 429 to the caller", async () => {
    const details = { causes: [{ reason: 'DisruptionBudget' }] };
    const { client, queries } = await fakeApi((response) => reply(response, 429, { message: 'No.', details }));
    await expect(client.create('/eviction', {})).rejects.toMatchObject({ status: 429, ...details });
    expect(queries).toHaveLength(1);
  });

  it.each([
    ['new', 'fulfilled'],
    ['also bad', 'rejected'],
  ])('forgets its token once after a 401: with a next one that is %s, the request is %s', async (next, outcome) => {
    let token = 'old';
    const sent: unknown[] = [];
    const endpoint = { authorize: () => Promise.resolve({ headers: { token } }), forget: () => (token = next) };
    const { client } = await fakeApi(
      (response, _query, { headers }) => {
        sent.push(headers.token);
        reply(response, headers.token === 'new' ? 200 : 401, {});
      },
      { endpoint },
    );
    expect(await Promise.allSettled([client.get('/')])).toMatchObject([{ status: outcome }]);
    expect(sent).toEqual(['old', next]);
  });

  it.each<[string, Answer]>([
    ['before the headers', () => {}],
    ['in the body', (response) => response.write('{')],
  ])('times out on a server that stalls %s', async (_where, answer) => {
    const { client } = await fakeApi(answer, { timeoutMs: 200 });
    await expect(client.get('/')).rejects.toMatchObject({ code: 'ETIMEDOUT' });
  });
});

describe('an informer', () => {
  const node = (name: string, version: number, note = '') => ({
    metadata: { name, resourceVersion: String(version) },
    note,
  });
  type FakeNode = ReturnType<typeof node>;
  const event = (type: string, object: object) => `${JSON.stringify({ type, object })}\n`;
  const eventually = (check: () => void) => vi.waitFor(check, { timeout: 20_000 });

  /** Follows a fake collection that holds a and b at version 10. */
  async function following() {
    const list = { items: [node('a', 8), node('b', 9)], metadata: { resourceVersion: '10' } };
    const watches: { from: string | null; response: ServerResponse }[] = [];
    const answer: Answer = (response, query) => {
      if (!query.has('watch')) return reply(response, 200, list);
      response.flushHeaders();
      watches.push({ from: query.get('resourceVersion'), response });
    };
    const api = await fakeApi(answer);
    const informer = new Informer<FakeNode, FakeNode>(api.client, { path: '/nodes', trim: (object) => object });
    const ending = new AbortController();
    const listener = { signal: ending.signal, onChange: vi.fn(), onError: vi.fn() };
    const followed = informer.follow(listener);
    onTestFinished(() => {
      ending.abort();
      return followed;
    });
    const watch = async (index: number) => {
      await eventually(() => expect(watches.length).toBeGreaterThan(index));
      return watches[index]!;
    };
    return { api, answer, list, informer, listener, watch, first: (await watch(0)).response };
  }

  it('joins events that are split across chunks, even inside a character', async () => {
    const { informer, first } = await following();
    const bytes = Buffer.from(event('MODIFIED', node('a', 11, 'é')) + event('DELETED', node('b', 12)));
    const cut = bytes.indexOf('é') + 1;
    first.write(bytes.subarray(0, cut));
    await sleep(50);
    first.write(bytes.subarray(cut));
    await eventually(() => expect([...informer.items.values()]).toEqual([node('a', 11, 'é')]));
  });

  it('resumes from a bookmark, which is no change', async () => {
    const { listener, watch, first } = await following();
    first.end(event('BOOKMARK', { metadata: { resourceVersion: '50' } }));
    expect((await watch(1)).from).toBe('50');
    expect(listener.onChange).toHaveBeenCalledTimes(1);
  });

  it('lists again after a 410, and notices what was deleted', async () => {
    const { list, informer, listener, watch, first } = await following();
    Object.assign(list, { items: [node('b', 9), node('c', 90)], metadata: { resourceVersion: '100' } });
    first.end(event('ERROR', { code: 410, message: 'too old' }));
    expect((await watch(1)).from).toBe('100');
    expect([...informer.items.keys()]).toEqual(['b', 'c']);
    expect(listener.onChange).toHaveBeenCalledTimes(2);
    expect(listener.onError).not.toHaveBeenCalled();
  });

  it('goes on where it was after the server restarts', async () => {
    const { api, answer, informer, listener, watch, first } = await following();
    first.write(event('ADDED', node('c', 11)));
    await eventually(() => expect(informer.items.has('c')).toBe(true));
    await api.stop();
    await eventually(() => expect(listener.onError).toHaveBeenCalled());
    await fakeApi(answer, { port: api.port });
    const second = await watch(1);
    expect(second.from).toBe('11');
    second.response.write(event('ADDED', node('d', 12)));
    await eventually(() => expect(informer.items.has('d')).toBe(true));
  });

  it('ignores events older than what it was told to remember', async () => {
    const { informer, first } = await following();
    informer.remember(node('a', 100, 'ours'));
    first.write(event('MODIFIED', node('a', 97, 'stale')) + event('DELETED', node('a', 98)));
    first.write(event('ADDED', node('last', 99)));
    await eventually(() => expect(informer.items.has('last')).toBe(true));
    expect(informer.items.get('a')).toEqual(node('a', 100, 'ours'));
  });
});
