// The Events and counters of drift, for a fake fleet.
import { expect, it } from 'vitest';
import { DriftAnnouncer } from '../../../src/cluster/controller/drift-announcer.ts';
import { FakeApi } from '../../support/fake-api.ts';
import { EVENTS, leaderOn } from '../../support/fake-controller.ts';
import { FakeRollout } from '../../support/fake-rollout.ts';

const SPEC = { kubelet: { config: { maxPods: 50 } }, labels: { tier: 'gold' }, rollout: { maxUnavailable: '100%' } };
const PAUSED = { ...SPEC, rollout: { paused: true } };

async function settled(nodes = 2) {
  const [api, fleet] = [new FakeApi(), new FakeRollout(nodes)];
  const { context } = await leaderOn(api);
  const announcer = new DriftAnnouncer(context);
  const run = (seconds: number) => {
    for (let step = 0; step < seconds / 5; step++) announcer.announce(fleet.run(5).decide().nodeStatuses);
  };
  const events = () => api.under(EVENTS).map(({ involvedObject, reason }) => `${involvedObject.name} ${reason}`);
  const counts = async () => {
    const counters = [context.metrics.driftDetected, context.metrics.driftRepaired];
    return (await Promise.all(counters.map((each) => each.get()))).map(({ values }) => values[0]?.value ?? 0);
  };
  fleet.put(SPEC);
  run(200);
  return { fleet, announcer, run, events, counts };
}

it('takes no rollout and no deletion for drift', async () => {
  const { fleet, run, events } = await settled();
  fleet.put({ ...SPEC, kubelet: { config: { maxPods: 60 } }, labels: { tier: 'silver' } });
  run(200);
  fleet.remove();
  run(200);
  expect([fleet.profiles.size, events()]).toEqual([0, []]);
});

it('tells of a drift once however long it lasts, and of its repair only when that is made', async () => {
  const { fleet, run, events, counts } = await settled();
  fleet.put(PAUSED);
  fleet.drift('n02');
  run(100);
  expect([events(), await counts()]).toEqual([['n02 Drifted'], [1, 0]]);
  fleet.put(SPEC);
  run(300);
  expect([events(), await counts()]).toEqual([
    ['n02 Drifted', 'n02 DriftRepaired'],
    [1, 1],
  ]);
});

it('counts no repair that fails', async () => {
  const { fleet, run, counts } = await settled();
  fleet.behaviours.set('n01', { fails: true });
  fleet.drift('n01');
  run(300);
  expect([fleet.phases().n01, await counts()]).toEqual(['Failed', [1, 0]]);
});

it('counts no repair that somebody else has made', async () => {
  const { fleet, announcer, run, events, counts } = await settled();
  const { status } = structuredClone(fleet.states.get('n01'));
  fleet.put(PAUSED);
  fleet.drift('n01');
  run(20);
  fleet.states.get('n01').status = status;
  announcer.announce(fleet.decide().nodeStatuses);
  expect([events(), await counts()]).toEqual([
    ['n01 Drifted', 'n01 DriftEnded'],
    [1, 0],
  ]);
});

it('tells of a label that was taken off the Node', async () => {
  const { fleet, announcer, run, events } = await settled();
  delete fleet.nodes.get('n01').metadata.labels.tier;
  announcer.announce(fleet.decide().nodeStatuses);
  run(10);
  expect(events()).toEqual(['n01 Drifted', 'n01 DriftRepaired']);
});

it("spreads a whole fleet's Events over passes, and loses none", async () => {
  const { fleet, announcer, events } = await settled(60);
  fleet.put(PAUSED);
  for (const name of fleet.nodes.keys()) fleet.drift(name);
  const { nodeStatuses } = fleet.run(10).decide();
  expect([announcer.announce(nodeStatuses), events().length]).toEqual([false, 50]);
  expect([announcer.announce(nodeStatuses), events().length]).toEqual([true, 60]);
});
