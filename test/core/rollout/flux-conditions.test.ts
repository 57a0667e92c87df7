import { expect, it } from 'vitest';
import { FakeRollout } from '../../support/fake-rollout.ts';
import { SITUATIONS, type Situation } from '../../support/rollout-situations.ts';

it.each<[Situation, string, string]>([
  ['complete', 'Ready', 'Complete'],
  ['rolling out', 'Reconciling', 'Progressing'],
  ['paused', 'Reconciling', 'Paused'],
  ['outside its window', 'Reconciling', 'OutsideWindow'],
  ['refused by one node, while the others go on', 'Reconciling', 'Refused'],
  ['being deleted', 'Reconciling', 'Progressing'],
  ['halted', 'Stalled', 'Halted'],
  ['invalid', 'Stalled', 'Invalid'],
])('a profile that is %s is only %s, with the reason %s', (situation, type, reason) => {
  const fleet = SITUATIONS[situation]();
  const conditions = ['Ready', 'Reconciling', 'Stalled'].map((each) => fleet.condition(each));
  expect(conditions.filter(({ status }) => status === 'True')).toMatchObject([{ type, reason }]);
});

it.each([{}, { canary: 0 }, { topologyKey: 'zone' }])(
  'the first Ready status of a rollout with %j is its last',
  (rollout) => {
    const fleet = new FakeRollout(4);
    for (const { metadata } of fleet.nodes.values()) metadata.labels.zone = 'a';
    fleet.put({ kubelet: { config: { maxPods: 50 } }, rollout });
    fleet.run(15);
    for (let step = 0; step < 200 && fleet.condition('Ready').status !== 'True'; step++) fleet.run(5);
    const { status } = fleet.profiles.get('p');
    expect(status.updated).toBe(4);
    expect(fleet.run(60).profiles.get('p').status).toEqual(status);
  },
);
