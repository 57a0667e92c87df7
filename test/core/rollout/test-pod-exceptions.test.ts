// Which turns may do without a test pod beforehand, and what they still show, on a fake fleet with fake pods.
import { expect, it } from 'vitest';
import { FakeRollout } from '../../support/fake-rollout.ts';

const specOf = (value: string, rollout: object = {}) => ({
  sysctls: { 'vm.a': value },
  rollout: { soak: '10s', ...rollout },
});
const BOTH_POOLS = { matchExpressions: [{ key: 'pool', operator: 'In', values: ['a', 'b'] }] };
const messageOf = (fleet: FakeRollout, name: string) =>
  fleet.decide().nodeStatuses.find(({ node }) => node.metadata.name === name)!.message;

it('does not take a wider selector for an undo', () => {
  const fleet = new FakeRollout(2);
  fleet.nodes.get('n02').metadata.labels.pool = 'b';
  fleet.put(specOf('1'));
  fleet.run(90).put({ ...specOf('1'), nodeSelector: BOTH_POOLS });
  expect(fleet.run(90).isModified('n02')).toBe(true);
  expect(fleet.states.get('n02').spec.turn.testPod.rule).toBe('optional');
});

it('wants a verified canary for a wider selector, if no pod has run with the content', () => {
  const fleet = new FakeRollout(2);
  fleet.nodes.get('n02').metadata.labels.pool = 'b';
  fleet.behaviours.get('n02')!.isFull = true;
  fleet.put(specOf('1', { testPod: 'Skip' }));
  fleet.run(90).put({ ...specOf('1'), nodeSelector: BOTH_POOLS });
  expect(fleet.run(120).isModified('n02')).toBe(false);
  expect(fleet.condition('Degraded').reason).toBe('NoTestPod');
});

it.each([
  [false, /^it broke$/],
  [true, /not verified: .*OutOfpods/],
])('tries a pod after the rollback of a node that started none (still broken: %s)', (isFull, message) => {
  const fleet = new FakeRollout(1);
  fleet.put(specOf('1'));
  fleet.run(60).put(specOf('bad'));
  fleet.run(60).breaksPods = (spec) => spec.sysctls['vm.a'] === 'bad';
  fleet.observer.approve = () => (fleet.behaviours.get('n01')!.isFull = isFull);
  fleet.rollback(1);
  expect(fleet.run(90).condition('Ready').status).toBe('True');
  expect(messageOf(fleet, 'n01')).toMatch(message);
});

it('gives a turn to a joining node that is not Ready, since its network plugin may need the profile', () => {
  const fleet = new FakeRollout(1);
  fleet.put(specOf('1'));
  fleet.run(60).addNode('new');
  // The fake agent plans only on a node that is Ready.
  while (!fleet.states.get('new')?.status?.plan) fleet.run(5);
  fleet.setReady('new', false);
  const { turn, approved } = fleet.run(15).states.get('new').spec;
  expect(turn).toMatchObject({ skips: 'joining', testPod: { before: { cause: 'the node was not Ready' } } });
  expect(approved).toBeDefined();
});

function withoutNetwork(fleet: FakeRollout, spec: object): FakeRollout {
  // The fake agent plans only on a node that is Ready.
  fleet.put({ ...spec, rollout: { paused: true } });
  const message = 'container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady';
  Object.assign(fleet.run(15).nodes.get('n01').status.conditions[0], { status: 'False', message });
  fleet.put(spec);
  return fleet;
}

it('gives a node with no network plugin its turn only after a verified canary has soaked', () => {
  const { turns } = withoutNetwork(new FakeRollout(2), specOf('1')).run(90);
  expect(turns).toMatchObject([{ name: 'n02' }, { name: 'n01', skips: 'down' }]);
  expect(turns[1]!.at - turns[0]!.at).toBeGreaterThanOrEqual(10_000);
});

it('changes nothing if no node has a network plugin, unless the test pod is skipped', () => {
  const fleet = withoutNetwork(new FakeRollout(1), specOf('1')).run(90);
  expect(fleet.turns).toEqual([]);
  expect(fleet.condition('Degraded').message).toMatch(/no network plugin yet.*rollout.testPod: Skip/);
  fleet.put(specOf('1', { testPod: 'Skip' }));
  expect(fleet.run(30).turns).toMatchObject([{ name: 'n01' }]);
});
