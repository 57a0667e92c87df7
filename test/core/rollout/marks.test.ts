// Labels and taints in a rollout, against a fake fleet. test/real/labels.test.ts has a real one.
import fc from 'fast-check';
import { describe, expect, it, vi } from 'vitest';
import { combinations } from '../../../src/core/check/check-profile.ts';
import { locateInCluster } from '../../../src/core/formats/located.ts';
import type { Diagnostic } from '../../../src/core/values/diagnostic.ts';
import { withMarks } from '../../../src/core/rollout/marks/marked-node.ts';
import { NOTHING_OWNED, type MarkedNode } from '../../../src/core/rollout/marks/owned-marks.ts';
import { NO_MARKS } from '../../../src/core/profile/node-marks.ts';
import { KEEPS_LABELS_ANNOTATION } from '../../../src/core/rollout/names.ts';
import { FakeFleet } from '../../support/fake-fleet.ts';
import { FakeRollout } from '../../support/fake-rollout.ts';

const QUICK = { soak: '0s' };
const EVICTING = { key: 'example.com/only', effect: 'NoExecute' };
const fleetOf = (count = 1) => new FakeRollout(count, { cost: 'none' });
const labelsOf = (fleet: FakeRollout, name = 'n01') => fleet.nodes.get(name).metadata.labels;

async function planWithWarnings(cluster: FakeFleet, spec: object) {
  const write = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  try {
    return { ...(await cluster.plan(spec)), stderr: write.mock.calls.map(([text]) => String(text)).join('') };
  } finally {
    write.mockRestore();
  }
}

describe('labels and taints', () => {
  it('leave any node as it was found, whatever came between', () => {
    const [key, value] = [fc.constantFrom('a', 'b', 'constructor'), fc.constantFrom('', '1', '2')];
    const taint = fc.record({
      key,
      value: fc.constantFrom('1', '2'),
      effect: fc.constantFrom('NoSchedule', 'NoExecute'),
    });
    const taints = fc.uniqueArray(taint, { selector: (each) => each.key + each.effect });
    const set = fc.record({ labels: fc.dictionary(key, value), taints });
    fc.assert(
      fc.property(set, fc.array(set), (found, steps) => {
        let node: MarkedNode = { ...found, owned: NOTHING_OWNED, ourTaints: [] };
        for (const step of steps) {
          node = withMarks(node, { ...step, dedications: [] });
          expect({ ...node.labels }).toEqual({ ...found.labels, ...step.labels });
        }
        expect(withMarks(node, NO_MARKS)).toEqual({ ...found, owned: NOTHING_OWNED, ourTaints: [] });
      }),
      { seed: 1 },
    );
  });

  it('wait for the canary, come back when removed, and go with the profile', () => {
    const fleet = fleetOf(2);
    fleet.apply({ labels: { tier: 'gold' }, kubelet: { flags: { 'node-labels': 'rack=7' } }, rollout: { soak: '5m' } });
    fleet.run(120);
    expect([labelsOf(fleet).tier, labelsOf(fleet).rack, labelsOf(fleet, 'n02').tier]).toEqual(['gold', '7', undefined]);
    delete labelsOf(fleet).tier;
    fleet.run(400);
    expect([labelsOf(fleet).tier, labelsOf(fleet, 'n02').tier]).toEqual(['gold', 'gold']);
    fleet.remove();
    expect(labelsOf(fleet.run(600))).toEqual({ pool: 'a' });
  });

  it('refuse a label that another profile selects by', () => {
    const fleet = fleetOf();
    fleet.apply({ nodeSelector: { matchLabels: { tier: 'gold' } } }, 'other');
    fleet.apply({ labels: { tier: 'gold' }, rollout: QUICK });
    expect(fleet.run(120).phases()).toEqual({ n01: 'Refused' });
    expect(labelsOf(fleet).tier).toBeUndefined();
  });

  it('need consent for NoExecute, and evict only the pods that do not tolerate it', () => {
    const fleet = fleetOf();
    fleet.addPod('n01', 'bare');
    const [web, bare] = fleet.pods.get('n01')!;
    bare.spec.tolerations = [{ key: EVICTING.key, operator: 'Exists' }];
    fleet.apply({ taints: [EVICTING], rollout: QUICK });
    expect(fleet.run(120).condition('Degraded').reason).toBe('CostNotConfirmed');
    expect([fleet.nodes.get('n01').spec.taints, fleet.evicted]).toEqual([undefined, []]);
    fleet.confirm({ n01: 'drain' });
    expect(fleet.run(120).nodes.get('n01').spec).toEqual({ taints: [EVICTING] });
    expect(fleet.evicted).toEqual([web.metadata.name]);
  });
});

describe('a NoExecute taint that somebody has', () => {
  const tainted = (rollout: object = {}) => {
    const fleet = fleetOf();
    fleet.pods.set('n01', []);
    fleet.nodes.get('n01').spec.taints = [EVICTING];
    fleet.apply({ taints: [EVICTING], rollout: { ...QUICK, ...rollout } });
    fleet.run(120).addPod('n01', 'web');
    return fleet;
  };

  it.each([
    ['removed', {}],
    ['removed from a cordoned node', { unschedulable: true }],
    ['given another value', { taints: [{ ...EVICTING, value: 'other' }] }],
  ])('%s waits for consent, and comes back after a drain', (_name, spec) => {
    const fleet = tainted();
    fleet.nodes.get('n01').spec = structuredClone(spec);
    expect(fleet.run(600).condition('Degraded').reason).toBe('CostNotConfirmed');
    expect([fleet.nodes.get('n01').spec, fleet.evicted]).toEqual([spec, []]);

    const taintsAtEviction: unknown[] = [];
    fleet.observer.evict = () => taintsAtEviction.push(fleet.nodes.get('n01').spec.taints);
    fleet.confirm({ n01: 'drain' });
    expect(fleet.run(600).nodes.get('n01').spec).toEqual({ ...spec, taints: [EVICTING] });
    expect(taintsAtEviction).toEqual([(spec as any).taints]);
    expect(fleet.condition('Ready').status).toBe('True');
  });

  it('removed stays off while a disruption budget holds the drain up', () => {
    const fleet = tainted({ drain: 'Auto' });
    fleet.behaviours.get('n01')!.isBlocked = true;
    fleet.nodes.get('n01').spec = {};
    expect(fleet.run(1200).phases()).toEqual({ n01: 'Blocked' });
    expect(fleet.nodes.get('n01').spec.taints).toBeUndefined();
  });
});

describe('node-labels in a revision of 0.1.0', () => {
  const spec = { kubelet: { flags: { 'node-labels': 'rack=7,tier=gold' } }, rollout: { soak: '5m' } };
  const asReleased = (revision: any) => delete revision.metadata.annotations[KEEPS_LABELS_ANNOTATION];

  it('changes no Node, until any new revision takes it through the canary', () => {
    const fleet = fleetOf(2);
    const racks = () => ['n01', 'n02'].map((name) => labelsOf(fleet, name).rack);
    labelsOf(fleet).rack = 'mine';
    fleet.apply(spec);
    fleet.control();
    fleet.revisions.forEach(asReleased);
    expect(fleet.run(900).condition('Ready').status).toBe('True');
    expect([racks(), labelsOf(fleet).tier]).toEqual([['mine', undefined], undefined]);

    fleet.apply({ ...spec, nodeSelector: { matchExpressions: [{ key: 'pool', operator: 'Exists' }] } });
    fleet.run(120);
    expect(racks()).toEqual(['7', undefined]);
    fleet.run(400);
    expect(racks()).toEqual(['7', '7']);
  });

  it('is pointed to labels by a plan of the same spec', async () => {
    const cluster = new FakeFleet();
    cluster.store('batch', spec);
    expect((await planWithWarnings(cluster, spec)).stderr).not.toContain('spec.labels');
    cluster.stored.revisions.forEach(asReleased);
    expect((await planWithWarnings(cluster, spec)).stderr).toContain('move the labels to spec.labels');
  });
});

it.each([
  { config: { registerWithTaints: [EVICTING] } },
  { flags: { 'register-with-taints': 'example.com/only:NoExecute' } },
])('plans no restart for %j, and points to taints', async (kubelet) => {
  const plan = await planWithWarnings(new FakeFleet(), { kubelet });
  expect(plan.stderr).toContain('list the taints under spec.taints');
  expect(plan.nodes.map(({ cost = 'none' }) => cost)).toEqual(['none']);
});

it('refuses, with no cluster, a label that would bring another profile to the node', () => {
  const read = (spec: object, name: string) => ({ name, spec: locateInCluster(name, spec) });
  const profiles = [
    read({ labels: { tier: 'gold' } }, 'a'),
    read({ nodeSelector: { matchLabels: { tier: 'gold' } } }, 'b'),
  ];
  const codes = (labels: Record<string, string>) => {
    const found: Diagnostic[] = [];
    combinations(profiles, labels, found);
    return found.map(({ code }) => code);
  };
  expect([codes({ pool: 'a' }), codes({ tier: 'gold' })]).toEqual([['profile-conflict'], []]);
});
