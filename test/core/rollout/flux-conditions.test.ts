import { expect, it } from 'vitest';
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
