import { beforeEach, describe, expect, it } from 'vitest';
import { runAsyncAction } from '../../../src/cluster/controller/async-actions.ts';
import { SECRET_FIELD } from '../../../src/core/change/kubelet/kubelet-changes.ts';
import { FakeApi, finish, useFakeClock } from '../../support/fake-api.ts';

useFakeClock();

let api: FakeApi;
beforeEach(() => {
  api = new FakeApi();
});

describe('verifying a trial', () => {
  const CONFIGZ = '/api/v1/nodes/a/proxy/configz';
  const trial = { id: 'trial-1', turn: 't1', fields: ['maxPods', SECRET_FIELD] };
  const state: any = { metadata: { name: 'a' }, spec: {}, status: { trial } };
  const verify = async () => (await finish(runAsyncAction(api, { kind: 'verify', state })))?.confirmed;
  beforeEach(() => {
    api.put(CONFIGZ, { kubeletconfig: { maxPods: 50, port: 10250, [SECRET_FIELD]: { token: ['x'] } } });
  });

  it('copies only the fields that were asked for, and never the secret one', async () => {
    expect((await verify())?.config).toEqual({ maxPods: 50 });
  });

  it('outlasts three failed reads', async () => {
    api.inject('GET', 503, 3);
    expect((await verify())?.config).toEqual({ maxPods: 50 });
  });

  it('reports the fourth as a failure', async () => {
    api.inject('GET', 503, 4);
    expect(await verify()).toMatchObject({ trial: 'trial-1', unread: 'HTTP 503', unreadReason: 'failed' });
  });

  it('reports at once that /configz is off, also in the words that an agent of 0.1.0 looks for', async () => {
    api.inject('GET', 405);
    const unread = "the kubelet's debugging handlers are off";
    expect(await verify()).toMatchObject({ unread, unreadReason: 'disabled' });
  });

  it('does not take an answer without a configuration for one', async () => {
    api.put(CONFIGZ, {});
    expect(await verify()).toMatchObject({ unreadReason: 'failed' });
  });

  it('does not blame the kubelet when the API server is down', async () => {
    api.inject('GET', 'down');
    await expect(verify()).rejects.toThrow('connection refused');
  });
});

it('does not take a node for empty when its pods cannot be listed', async () => {
  const state = {
    metadata: { name: 'a' },
    spec: { turn: { id: 't1', cost: 'drain', clearedAt: '2030-01-01T00:00:00Z' } },
  };
  const action: any = { kind: 'drain', state, terms: { mayEvict: true, permits: {}, isCordoned: true } };
  api.inject('GET /api/v1/pods', 500);
  await expect(runAsyncAction(api, action)).rejects.toThrow('HTTP 500');
  expect((await runAsyncAction(api, action))?.approved?.turn).toBe('t1');
});
