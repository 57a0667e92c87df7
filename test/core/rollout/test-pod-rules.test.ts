// Who must run a test pod before a change, on a fake fleet with fake pods.
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { FakeRollout } from '../../support/fake-rollout.ts';

const PACE = { soak: '30s', maxUnavailable: 2, drain: 'Auto' };
const specOf = (value: string, rollout: object = {}) => ({
  sysctls: { 'vm.a': value },
  rollout: { ...PACE, ...rollout },
});
const isHarmful = (spec: any) => spec.sysctls['vm.a'].startsWith('bad');

function fleetOf(count: number, ...full: string[]): FakeRollout {
  const fleet = new FakeRollout(count);
  fleet.hasSlowTestPods = true;
  fleet.breaksPods = isHarmful;
  for (const name of full) fleet.behaviours.get(name)!.isFull = true;
  return fleet;
}

const changed = (fleet: FakeRollout) => [...fleet.nodes.keys()].filter((name) => fleet.isModified(name));
const messageOf = (fleet: FakeRollout, name: string) =>
  fleet.decide().nodeStatuses.find(({ node }) => node.metadata.name === name)!.message;

describe('a node that cannot run the pod', () => {
  it.each([0, 1, 2])('changes last, and its status says what was not verified (canary: %i)', (canary) => {
    const fleet = fleetOf(2, 'n01');
    const order: string[] = [];
    fleet.observer.approve = (name) => order.push(`${name} after ${changed(fleet).join()}`);
    fleet.put(specOf('1', { canary }));
    fleet.run(240);
    expect(order).toEqual(['n02 after ', 'n01 after n02']);
    expect(fleet.condition('Ready').status).toBe('True');
    expect(messageOf(fleet, 'n01')).toMatch(/not verified: that a new pod starts .*OutOfpods/);
    expect(messageOf(fleet, 'n02')).not.toContain('not verified');
  });

  it('is spared a change that breaks pods', () => {
    const fleet = fleetOf(3, 'n01');
    fleet.put(specOf('bad'));
    fleet.run(240);
    expect(changed(fleet)).toEqual([]);
    expect(fleet.condition('Degraded').reason).toBe('Halted');
  });

  it('is neither cordoned nor drained for a change that it may not be the first to take', () => {
    const fleet = fleetOf(1, 'n01');
    fleet.behaviours.get('n01')!.cost = 'drain';
    fleet.observer.cordon = () => expect.unreachable();
    fleet.put(specOf('1'));
    expect(fleet.run(120).evicted).toEqual([]);
  });

  it('joins without waiting', () => {
    const fleet = fleetOf(1);
    fleet.put(specOf('1'));
    fleet.run(60).addNode('new', { isFull: true });
    expect(changed(fleet.run(40))).toContain('new');
  });
});

describe('if no node can run it', () => {
  function stalled(): FakeRollout {
    const fleet = fleetOf(2, 'n01', 'n02');
    fleet.put(specOf('1'));
    return fleet.run(120);
  }

  it('changes nothing, and names the cause and the way out', () => {
    const fleet = stalled();
    expect(changed(fleet)).toEqual([]);
    expect(fleet.condition('Progressing')).toMatchObject({ status: 'False', reason: 'NoTestPod' });
    expect(fleet.condition('Degraded').message).toMatch(/OutOfpods.*rollout\.testPod: Skip/);
  });

  it('goes on with Skip, in the same revision', () => {
    const fleet = stalled();
    fleet.put(specOf('1', { testPod: 'Skip' }));
    expect(changed(fleet.run(120))).toEqual(['n01', 'n02']);
    expect(fleet.revisions.size).toBe(1);
    expect(messageOf(fleet, 'n01')).toMatch(/not verified: .*Skip/);
  });

  it('goes on by itself once one can', () => {
    const fleet = stalled();
    fleet.behaviours.get('n02')!.isFull = false;
    expect(changed(fleet.run(300))).toEqual(['n01', 'n02']);
  });

  it.each<[string, (fleet: FakeRollout) => unknown]>([
    ['a rollback', (fleet) => fleet.rollback()],
    ['a deletion', (fleet) => fleet.remove()],
    ['the old file', (fleet) => fleet.put(specOf('1'))],
    [
      'a selector that leaves the nodes',
      (fleet) => fleet.put({ ...specOf('3'), nodeSelector: { matchLabels: { a: 'b' } } }),
    ],
  ])('still lets %s take a broken revision off', (_name, undo) => {
    const fleet = fleetOf(2);
    fleet.put(specOf('1'));
    fleet.run(120).put(specOf('bad', { testPod: 'Skip', soak: '1h' }));
    fleet.run(60).put(specOf('bad'));
    expect(fleet.testPodOn('n01').reached).toBe('nothing');
    undo(fleet);
    expect(fleet.run(180).testPodOn('n01').reached).toBe('service');
  });
});

it('waits for an agent that would commit without a pod', () => {
  const fleet = fleetOf(1);
  fleet.behaviours.get('n01')!.isOld = true;
  fleet.put(specOf('1'));
  expect(changed(fleet.run(120))).toEqual([]);
  fleet.behaviours.get('n01')!.isOld = false;
  expect(changed(fleet.run(60))).toEqual(['n01']);
});

it('never commits a harmful revision, nor a new one on an untested node first, and can always delete', () => {
  const event = fc.record({
    kind: fc.constantFrom('good', 'good', 'bad', 'rollback', 'fill', 'fill', 'empty', 'join', 'drift', 'drain'),
    index: fc.nat(11),
    steps: fc.constantFrom(0, 1, 3, 8, 30),
  });
  let untested = 0;
  const property = fc.property(fc.array(event, { minLength: 8, maxLength: 20 }), fc.nat(2), (events, canary) => {
    const fleet = fleetOf(3);
    const proven = new Set<string>();
    const valueOn = (name: string) => fleet.committed.get(name)?.[0]?.sysctls['vm.a'];
    const act = (name: string) => {
      const [old, wasTested] = [valueOn(name), fleet.states.get(name)?.spec.confirmed?.testPod?.reached === 'service'];
      fleet.act(name);
      const value = valueOn(name);
      if (value === old || value === undefined) return;
      if (wasTested) proven.add(value);
      else untested++;
      expect([...proven], 'a pod has run with it').toContain(value);
      expect(value).not.toMatch(/^bad/);
    };
    fleet.put(specOf('first', { canary }));
    for (const [count, { kind, index, steps }] of events.entries()) {
      const name = [...fleet.nodes.keys()][index % fleet.nodes.size]!;
      const behaviour = fleet.behaviours.get(name)!;
      if (kind === 'good' || kind === 'bad') fleet.apply(specOf(`${kind}${count}`, { canary }));
      if (kind === 'rollback') fleet.rollback();
      if (kind === 'fill' || kind === 'empty') behaviour.isFull = kind === 'fill';
      if (kind === 'join') fleet.addNode(`new${count}`, { isFull: index % 2 === 0 });
      if (kind === 'drift' && fleet.isModified(name)) fleet.drift(name);
      if (kind === 'drain') behaviour.cost = 'drain';
      for (let step = 0; step < steps; step++, fleet.now += 5000) {
        fleet.control();
        for (const each of fleet.nodes.keys()) act(each);
      }
    }
    for (const behaviour of fleet.behaviours.values()) behaviour.isFull = true;
    fleet.run(30).remove();
    expect(changed(fleet.run(400))).toEqual([]);
  });
  fc.assert(property, {
    seed: Number(process.env.SEED ?? 1),
    numRuns: Number(process.env.CASES ?? 10),
    endOnFailure: true,
  });
  expect(untested).toBeGreaterThan(0);
}, 60_000);
