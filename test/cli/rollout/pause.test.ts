// What a pause survives, against a fake API server, and what `plan` says of pauses, holds and awaited pods.
import { describe, expect, it } from 'vitest';
import { formatPlan } from '../../../src/cli/plan/print-plan.ts';
import { storeProfile } from '../../../src/cluster/client/store-profile.ts';
import { releaseNodes } from '../../../src/cluster/shared/release.ts';
import { hasUnplannedNodes } from '../../../src/core/preview/plan-profile.ts';
import { LAST_APPLIED, PATHS } from '../../../src/core/rollout/names.ts';
import { pausePatch, pauseReasonOf, RESUME_PATCH } from '../../../src/core/rollout/pausing.ts';
import { profileText } from '../../support/documents.ts';
import { FakeApi } from '../../support/fake-api.ts';
import { FakeFleet } from '../../support/fake-fleet.ts';
import { fakePod } from '../../support/fake-rollout.ts';
import { nodetailor } from '../../support/run.ts';
import { fakeNodeObject } from '../../support/survey.ts';

const PATH = `${PATHS.profiles}/workers`;

describe('a pause', () => {
  const store = (api: FakeApi, spec: object, rest: object = {}) =>
    storeProfile(api, { metadata: { name: 'workers' }, spec, notes: {}, replaces: api.at(PATH), ...rest });
  const STEPS: Record<string, (api: FakeApi) => unknown> = {
    file: (api) => store(api, { priority: 1 }),
    'file:true': (api) => store(api, { rollout: { paused: true } }),
    'file:false': (api) => store(api, { rollout: { paused: false } }),
    rollback: (api) => store(api, api.at(PATH).spec, { rollbackTo: 1 }),
    pause: (api) => api.edit(PATH, pausePatch(api.at(PATH), undefined)),
    'pause:why': (api) => api.edit(PATH, pausePatch(api.at(PATH), 'why')),
    resume: (api) => api.edit(PATH, RESUME_PATCH),
    patch: (api) => api.edit(PATH, { spec: { rollout: { paused: true } } }),
  };

  // The last column is what kubectl apply would remove for a file that does not name the field.
  it.each([
    ['file pause:why file file', true, 'why', undefined],
    ['file pause:why pause', true, 'why', undefined],
    ['file patch file', true, undefined, undefined],
    ['file pause:why rollback', true, 'why', undefined],
    ['file patch rollback file', true, undefined, undefined],
    ['file:false pause file', true, undefined, undefined],
    ['file:true pause:why file', true, 'why', undefined],
    ['file pause:why resume file pause', true, undefined, undefined],
    ['file pause:why file:false patch', true, undefined, false],
    ['file pause:why file:false', false, undefined, false],
    ['file:true rollback', true, undefined, true],
    ['file:true file', undefined, undefined, undefined],
  ])('after %s', async (steps, ...expected) => {
    const api = new FakeApi();
    for (const step of steps.split(' ')) await STEPS[step]!(api);
    const stored = api.at(PATH);
    const filed = JSON.parse(stored.metadata.annotations[LAST_APPLIED]).spec;
    expect([stored.spec.rollout?.paused, pauseReasonOf(stored), filed.rollout?.paused]).toEqual(expected);
  });
});

describe('plan', () => {
  const kubelet = { config: { maxPods: 40 } };

  it('says that a pause stays, or ends', async () => {
    const cluster = new FakeFleet();
    cluster.store('batch', { kubelet, rollout: { paused: true } });
    cluster.stored.profiles[0].metadata.annotations = { 'nodetailor.dev/pause-reason': 'incident\n4711' };
    const kept = await cluster.plan({ kubelet });
    expect(kept.profiles[0]).toMatchObject({ action: 'none', paused: true });
    expect(formatPlan(kept)).toContain('batch is paused (incident 4711)');
    expect(formatPlan(await cluster.plan({ kubelet, rollout: { paused: false } }))).toContain('this resumes it');
  });

  it('fails for a node that would refuse the change, unless that node is held', async () => {
    const cluster = new FakeFleet();
    const spec = {
      kubelet: { config: { cpuManagerPolicy: 'static', reservedSystemCPUs: '0' } },
      rollout: { drain: 'Never' },
    };
    expect(hasUnplannedNodes(await cluster.plan(spec))).toBe(true);
    cluster.nodes[0].metadata.annotations = { 'nodetailor.dev/hold': 'bad disk' };
    const plan = await cluster.plan(spec);
    expect([hasUnplannedNodes(plan), plan.nodes[0]]).toMatchObject([false, { result: 'refused', hold: 'bad disk' }]);
    expect(formatPlan(plan)).toMatch(/refused +a +held by nodetailor.dev\/hold: bad disk; \S/);
  });

  it('names what each node waits for, and puts it last', async () => {
    const cluster = new FakeFleet();
    cluster.nodes = ['a', 'b', 'c', 'd'].map((name) => fakeNodeObject(name));
    cluster.nodes[0].metadata.annotations = { 'nodetailor.dev/hold': 'bad disk' };
    const pod = (name: string, nodeName: string, metadata: object) => {
      const bare = fakePod(name, 'bare');
      const status = { startTime: new Date().toISOString() };
      return { metadata: { ...bare.metadata, ...metadata }, spec: { ...bare.spec, nodeName }, status };
    };
    cluster.pods = [
      pod('train', 'b', { labels: { job: 'training' } }),
      pod('etl', 'c', { annotations: { 'karpenter.sh/do-not-disrupt': '2h' } }),
    ];
    const rollout = { drain: 'Always', evictUnmanagedPods: true, waitForPods: { matchLabels: { job: 'training' } } };
    const plan = await cluster.plan({ kubelet, rollout });
    expect(plan.profiles[0]!.order.nodes).toEqual(['d', 'a', 'b', 'c']);
    expect(plan.nodes.map(({ lostPods }) => lostPods)).toEqual([[], [], ['shop/etl'], []]);
    const text = formatPlan(plan);
    expect(text).toMatch(/waits +a +held by nodetailor.dev\/hold: bad disk/);
    expect(text).toMatch(/waits +b +.*shop\/train \(rollout.waitForPods\)/);
    expect(text).toMatch(/waits +c +.*shop\/etl \(karpenter.sh\/do-not-disrupt\)/);
  });
});

it('reports a waitForPods that selects every pod, or cannot be evaluated', async () => {
  const selectors = [{}, { matchExpressions: [{ key: 'job', operator: 'In' }] }];
  const input = selectors.map((waitForPods, index) =>
    profileText(`rollout: ${JSON.stringify({ waitForPods })}`, `p${index}`),
  );
  const { status, stdout } = await nodetailor(['check', '-'], { input: input.join('\n---\n') });
  expect(status).toBe(1);
  expect(stdout).toMatch(/selects every pod[^]*The operator In needs values/);
});

it('takes the soft taint off in an uninstall, and leaves the hold', async () => {
  const api = new FakeApi();
  const [metadata, theirs] = [{ annotations: { 'nodetailor.dev/hold': 'x' } }, { key: 'a', effect: 'NoSchedule' }];
  const taints = [theirs, { key: 'nodetailor.dev/drain-pending', effect: 'PreferNoSchedule' }];
  api.put(`${PATHS.nodes}/a`, { metadata, spec: { taints } });
  await releaseNodes(api);
  expect(api.at(`${PATHS.nodes}/a`)).toMatchObject({ metadata, spec: { taints: [theirs] } });
});
