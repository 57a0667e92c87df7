// The readers of gates, against mock servers. test/real/gates.test.ts has Prometheus itself.
import { once } from 'node:events';
import { createServer, type RequestListener } from 'node:http';
import { describe, expect, it, onTestFinished } from 'vitest';
import { GateReader } from '../../../src/cluster/controller/gate-reader.ts';
import { readPrometheusGate } from '../../../src/cluster/controller/prometheus-gate.ts';
import { formatSelector } from '../../../src/core/k8s/selector.ts';
import { PodTally } from '../../../src/core/rollout/gates/pods.ts';
import { FakeApi } from '../../support/fake-api.ts';
import { FakeRollout } from '../../support/fake-rollout.ts';

const TOKEN = 'hunter2-hunter2';
const tokenFrom = { secretKeyRef: { name: 's', key: 'token' } };
const holding = (secret: object): any => ({ Secret: new Map([['s', secret]]), ConfigMap: new Map() });
const SOURCES = holding({ data: { token: `${TOKEN}\r\n` } });
const result = (items: unknown[], rest: object = {}, resultType = 'vector') =>
  JSON.stringify({ status: 'success', data: { resultType, result: items }, ...rest });
const rejection = (errorType: string, error: string) => JSON.stringify({ status: 'error', errorType, error });

async function serve(listener: RequestListener): Promise<string> {
  const server = createServer(listener).listen(0, '127.0.0.1');
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, 'listening');
  return `http://127.0.0.1:${(server.address() as any).port}`;
}

describe('a prometheus gate', () => {
  const series = ['d', 'b', 'c', 'a'].map((job) => ({ metric: { __name__: 'up', job }, value: [1, '0.123456'] }));

  it.each([
    ['nothing', 200, result([]), undefined, ''],
    ['a hint', 200, result([], { warnings: ['PromQL info: not a counter'], infos: ['x'] }), undefined, ''],
    ['series', 200, result(series), 'failing', '4 series: up{job="a"} = 0.123, up{job="b"}'],
    ['a range', 200, result([{ metric: {}, values: [] }], {}, 'matrix'), 'failing', '1 series'],
    ['a scalar', 200, result([1, '0'], {}, 'scalar'), 'invalid', 'scalar'],
    ['a warning', 200, result([], { warnings: ['a store is down'] }), 'unreadable', 'a store is down'],
    ['a partial result', 200, result([], { isPartial: true }), 'unreadable', 'incomplete'],
    ['a parse error', 400, rejection('bad_data', 'parse\nerror'), 'invalid', 'parse error'],
    ['a timeout', 503, rejection('timeout', 'too slow'), 'unreadable', 'too slow'],
    ['the token', 500, rejection('internal', `${'x'.repeat(790)}${TOKEN}`), 'unreadable', 'redacted'],
    ['an error with a result', 500, result([]), 'unreadable', 'HTTP 500'],
    ['a login page', 200, '<html>hunter2', 'unreadable', 'no answer of the Prometheus API'],
    ['no result', 200, '{"status":"success","data":{}}', 'unreadable', 'no answer of the Prometheus API'],
    ['no body', 204, '', 'unreadable', 'HTTP 204'],
    ['too much', 200, result([]) + ' '.repeat(2 ** 21), 'unreadable', 'too long'],
  ])('that is answered with %s', async (_name, status, body, kind, message) => {
    const url = await serve((_request, response) => response.writeHead(status).end(body));
    const finding = await readPrometheusGate({ url, query: 'up', tokenFrom }, SOURCES);
    expect(finding).toEqual(kind && { kind, message: expect.stringContaining(message) });
    expect(finding?.message ?? '').not.toContain('hunter2');
  });

  it('sends the query as it is, and follows no redirect', async () => {
    const query = 'a{b=~"x+&y=%41#é"}\n> 0';
    const seen: unknown[] = [];
    const url = await serve((request, response) => {
      const { pathname, searchParams } = new URL(request.url!, 'http://mock');
      seen.push([pathname, searchParams.get('query'), request.headers.authorization]);
      response.writeHead(302, { location: '/elsewhere' }).end(result([]));
    });
    const finding = await readPrometheusGate({ url: `${url}/prefix/`, query, tokenFrom }, SOURCES);
    expect(finding?.message).toContain('redirect');
    expect(seen).toEqual([['/prefix/api/v1/query', query, `Bearer ${TOKEN}`]]);
  });

  it.each<[string, RequestListener]>([
    ['never answers', () => undefined],
    ['stalls', (_request, response) => response.write(result([]))],
    ['breaks off', (_request, response) => response.write(result([]), () => response.destroy())],
  ])('cannot be read if the server %s', async (_name, listener) => {
    const finding = await readPrometheusGate({ url: await serve(listener), query: 'up' }, undefined, 100);
    expect(finding?.kind).toBe('unreadable');
  });

  it.each([
    [undefined, 'was not found'],
    [holding({ data: {} }), 'has no key token'],
    [holding({ data: { token: '' } }), 'has no token'],
    [holding({ data: { token: `Bearer ${TOKEN}` } }), 'without "Bearer"'],
    [holding({ type: 'kubernetes.io/service-account-token', data: { token: TOKEN } }), 'service account'],
  ])('sends nothing without a usable token (%#)', async (sources, message) => {
    let requests = 0;
    const url = await serve((_request, response) => response.end(result([], { requests: ++requests })));
    const finding = await readPrometheusGate({ url, query: 'up', tokenFrom }, sources);
    expect([finding, requests]).toEqual([{ kind: 'invalid', message: expect.stringContaining(message) }, 0]);
  });
});

const pod = (nodeName: string, state: string, kind = 'ReplicaSet'): any => ({
  metadata: {
    name: state,
    namespace: 'shop',
    ownerReferences: [{ kind }],
    ...(state === 'ending' && { deletionTimestamp: 'now' }),
  },
  spec: { nodeName },
  status: {
    phase: { evicted: 'Failed', done: 'Succeeded' }[state] ?? 'Running',
    conditions: [{ type: 'Ready', status: ['ready', 'ending'].includes(state) ? 'True' : 'False' }],
  },
});

describe('a podsReady gate', () => {
  it.each([
    [[pod('a', 'ready'), pod('b', 'crashing'), pod('a', 'done')], undefined],
    [[pod('a', 'ready'), pod('a', 'crashing')], 'shop/crashing is not Ready'],
    [[pod('a', 'ending')], 'shop/ending is not Ready'],
    [[pod('a', 'evicted')], 'shop/evicted has failed'],
    [[pod('a', 'evicted'), pod('a', 'ready')], undefined],
    [[pod('b', 'ready')], undefined],
    [[pod('b', 'ready', 'DaemonSet')], 'the node has no such pod'],
    [[pod('b', 'ready', 'Node')], 'the node has no such pod'],
  ])('judges one node (%#)', (pods, failure) => {
    const tally = new PodTally();
    for (const each of pods) tally.add(each);
    expect(tally.failureOn('a')).toBe(failure);
  });

  it('asks with every part of its selector', () => {
    const matchExpressions: any = [
      { key: 'b', operator: 'NotIn', values: ['x', 'y'] },
      { key: 'c', operator: 'Exists' },
      { key: 'd', operator: 'DoesNotExist' },
    ];
    expect(formatSelector({ matchLabels: { a: '1' }, matchExpressions })).toBe('a=1,b notin (x,y),c,!d');
  });

  it('fails for every node if it finds no pod or gets no list, and rests between readings', async () => {
    const PODS = '/api/v1/namespaces/shop/pods';
    const [api, fleet] = [new FakeApi(), new FakeRollout(2)];
    const gates = [{ podsReady: { namespace: 'shop', selector: {} } }];
    fleet.put({ kubelet: { config: { maxPods: 50 } }, rollout: { gates } });
    const { budgets } = fleet.run(30).decide();
    let onChange = (): void => undefined;
    const reader = new GateReader(api, () => onChange());
    const read = async () => {
      reader.refresh(budgets, undefined, Date.now());
      reader.refresh(budgets, undefined, Date.now());
      await new Promise<void>((resolve) => (onChange = resolve));
      return [...reader.readings.values()][0];
    };
    expect((await read()).fault?.message).toBe('gate 1 (podsReady all in shop) fails: no node has such a pod');
    api.put(`${PODS}/web`, pod('n01', 'ready', 'DaemonSet'));
    api.inject(`GET ${PODS}`, 403);
    expect((await read()).fault?.kind).toBe('unreadable');
    const gateReading = await read();
    expect(Object.fromEntries(gateReading.nodes)).toEqual({ n01: undefined, n02: expect.stringContaining('no such') });

    reader.refresh([{ ...budgets[0], rollout: { ...budgets[0].rollout, gateReading } }], undefined, Date.now());
    await Promise.resolve();
    expect(api.count(`GET ${PODS}`)).toBe(3);
    reader.refresh([], undefined, Date.now() + 60_000);
    expect(reader.readings.size).toBe(0);
  });
});
