// What the controller drops from a NodeState must not change a decision or a profile's status.
import { expect, it } from 'vitest';
import { decide } from '../../../src/core/rollout/decide.ts';
import { forDecisions } from '../../../src/core/rollout/decision-view.ts';
import { viewOf } from '../../../src/core/rollout/objects.ts';
import { statusOf } from '../../../src/core/rollout/status/profile-status.ts';
import { FakeRollout, type NodeBehaviour } from '../../support/fake-rollout.ts';

const mapValues = (map: Map<string, any>, change: (value: any) => any) =>
  new Map([...map].map(([name, value]) => [name, change(value)]));

function outcomeOf({ profiles, revisions, nodes, states, now }: FakeRollout, trim: (state: any) => any) {
  const fleet = { profiles, revisions, nodes: mapValues(nodes, viewOf), states: mapValues(states, trim) };
  const { actions, budgets, nodeStatuses } = decide(fleet, now);
  return {
    actions: actions.map((action) => ({ ...action, state: 'state' in action && action.state.metadata.name })),
    statuses: budgets.map((budget) => statusOf(budget, now)),
    nodes: nodeStatuses.map(({ phase, message, drift }) => ({ phase, message, drift })),
  };
}

it.each<NodeBehaviour>([{}, { cost: 'drain' }, { fails: true }, { refuses: true }])(
  'decides as with the whole, through a rollout, drift and a second revision, on nodes like %j',
  (behaviour) => {
    const fake = new FakeRollout(3, behaviour);
    const compare = () => {
      for (let step = 0; step < 20; step++) {
        fake.run(1);
        expect(outcomeOf(fake, forDecisions)).toEqual(outcomeOf(fake, (state) => state));
      }
    };
    const spec = (maxPods: number) => ({ kubelet: { config: { maxPods } }, rollout: { soak: '0s' } });
    fake.apply(spec(50));
    compare();
    expect(fake.states.size).toBe(3);
    for (const name of fake.nodes.keys()) fake.drift(name);
    fake.apply(spec(60));
    compare();
  },
);

it('keeps the lines of drift, and the codes of diagnostics', () => {
  const plan = (hash: string) => ({
    hash,
    hasWork: true,
    summary: [`to ${hash}`],
    subjects: [{ kind: 'file', name: '/etc/a' }],
    diagnostics: [{ code: 'profile-conflict', severity: 'error', message: 'long', fix: 'long' }],
  });
  const state: any = { status: { plan: plan('new'), drift: plan('old'), applied: { hash: 'old' } } };
  const common = {
    hasWork: true,
    diagnostics: [{ code: 'profile-conflict', severity: 'error', message: '', fix: '' }],
  };
  expect(forDecisions(state).status).toEqual({
    plan: { ...common, hash: 'new', summary: [] },
    drift: { ...common, hash: 'old', summary: ['to old'] },
    applied: { hash: 'old' },
  });
});
