// The rollout's rules, against a fake fleet. test/real/rollout*.test.ts has them against a real one.
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { COST_ANNOTATION, RETRY_ANNOTATION } from '../../../src/core/rollout/names.ts';
import { specHash } from '../../../src/core/rollout/revisions/revisions.ts';
import { maxUnavailableOf, settingsOf } from '../../../src/core/rollout/settings.ts';
import { openTurn } from '../../../src/core/rollout/turn/turn-state.ts';
import { FakeRollout } from '../../support/fake-rollout.ts';
import { sweep } from '../../support/sweep.ts';

const TAINT = 'example.com/starting';
const pods = (maxPods: number, rollout: object = {}, rest: object = {}) => ({
  kubelet: { config: { maxPods } },
  rollout,
  ...rest,
});
const names = (fleet: FakeRollout) => fleet.turns.map(({ name }) => name);
const reason = (fleet: FakeRollout, type = 'Ready') => fleet.condition(type).reason;

/** A fleet on which revision 1 is complete. */
function settled(count: number, rollout: object = {}, behaviour: object = {}): FakeRollout {
  const fleet = new FakeRollout(count, behaviour);
  fleet.put(pods(50, rollout));
  expect(reason(fleet.run(600))).toBe('Complete');
  fleet.turns.length = 0;
  return fleet;
}

function halted(count: number, rollout: object = {}): FakeRollout {
  const fleet = settled(count, rollout);
  fleet.behaviours.get('n01')!.fails = true;
  fleet.put(pods(51, rollout));
  expect(reason(fleet.run(300))).toEqual('Halted');
  expect(names(fleet)).toEqual(['n01']);
  fleet.behaviours.get('n01')!.fails = false;
  return fleet;
}

describe('the budget', () => {
  it.each([
    [undefined, 9, 1],
    [undefined, 29, 2],
    ['100%', 7, 7],
    ['3', 100, 3],
    [5, 2, 5],
  ])('%s of %i nodes is %i', (maxUnavailable, nodes, budget) => {
    expect(maxUnavailableOf(settingsOf({ maxUnavailable }), nodes)).toBe(budget);
  });
});

describe('a rollout', () => {
  it('changes the canary, soaks, and then goes at the budget, with few writes and none at rest', () => {
    const fleet = new FakeRollout(7);
    fleet.put(pods(50, { maxUnavailable: 3 }));
    const [canary, ...rest] = fleet.run(300).turns;
    expect(rest[0]!.at - canary!.at).toBeGreaterThan(60_000);
    expect(rest.filter(({ at }) => at === rest[0]!.at)).toHaveLength(3);
    // Two more protect the canary from autoscalers, and end that.
    expect(reason(fleet)).toEqual('Complete');
    expect(fleet.writes).toEqual(7 * 7 + 2);
    expect(fleet.run(3600).writes).toBe(7 * 7 + 2);
  });

  it('takes the cheapest node as its canary', () => {
    const fleet = new FakeRollout(3, { cost: 'drain' });
    fleet.behaviours.get('n03')!.cost = 'restart';
    fleet.put(pods(50, { drain: 'Auto' }));
    expect(names(fleet.run(300))).toEqual(['n03', 'n01', 'n02']);
  });

  it('goes no further while a canary that committed is down', () => {
    const fleet = new FakeRollout(4);
    fleet.put(pods(50, { maxUnavailable: '100%' }));
    fleet.run(40).setReady('n01', false);
    expect(names(fleet.run(600))).toEqual(['n01']);
    expect(reason(fleet)).toEqual('CanaryUnwell');
  });

  it('halts while an agent that had begun is silent', () => {
    const fleet = settled(4, { canary: 0, maxUnavailable: 2 });
    fleet.put(pods(51, { canary: 0, maxUnavailable: 2, paused: true }));
    fleet.run(30).behaviours.get('n01')!.isSilent = true;
    fleet.put(pods(51, { canary: 0, maxUnavailable: 1 }));
    expect(reason(fleet.run(600))).toEqual('Halted');
    expect(names(fleet)).toEqual(['n01']);
    fleet.behaviours.get('n01')!.isSilent = false;
    expect(reason(fleet.run(600))).toBe('Complete');
  });

  it.each([
    ['a selector', { nodeSelector: { matchExpressions: [{ key: 'pool', operator: 'Exists' }] } }],
    ['a machine block', { machine: { cpus: 4 } }],
    ['a rollout', { rollout: { canary: 2, stableFor: '5s' } }],
  ])('touches no node for %s alone', (_what, rest) => {
    const fleet = settled(3);
    const { writes } = fleet;
    fleet.put(pods(50, {}, rest));
    expect(reason(fleet.run(60))).toEqual('Complete');
    expect(fleet.writes).toEqual(writes);
  });

  it.each([
    [{ kubelet: { config: { maxPod: 1 } } }, 'Did you mean maxPods?'],
    [{ nodeSelector: {} }, 'needs a nodeSelector'],
    [{ rollout: { soak: 'soon' } }, 'not a duration'],
    [{ rollout: { stableFor: '115s' } }, 'verifyTimeout must be'],
    [{ files: [{ path: '../x', content: '' }] }, 'spec.files[0].path'],
  ])('touches no node for the invalid %j', (spec, message) => {
    const fleet = settled(2);
    const { writes } = fleet;
    fleet.put(spec);
    expect(fleet.run(300).condition('Degraded')).toMatchObject({
      reason: 'Invalid',
      message: expect.stringContaining(message),
    });
    expect(fleet.condition('Ready').status).toEqual('False');
    expect(fleet.writes).toEqual(writes);
  });

  it('goes round a node that refuses, and is not Ready', () => {
    const fleet = new FakeRollout(3);
    fleet.behaviours.get('n01')!.refuses = true;
    fleet.put(pods(50));
    expect(names(fleet.run(300))).toEqual(['n02', 'n03']);
    expect(reason(fleet)).toEqual('Refused');
  });

  it('starts nowhere if one node costs more than was confirmed', () => {
    const fleet = new FakeRollout(3);
    fleet.behaviours.get('n03')!.cost = 'drain';
    fleet.put(pods(50));
    const { spec } = fleet.profiles.get('p');
    fleet.put(spec, 'p', { [COST_ANNOTATION]: `${specHash(spec)}:restart` });
    expect(names(fleet.run(300))).toEqual([]);
    expect(reason(fleet)).toEqual('CostNotConfirmed');
    fleet.confirm({ n01: 'restart', n02: 'restart', n03: 'drain' });
    expect(reason(fleet.run(300))).toBe('Complete');
  });

  it('pauses a node for any of its profiles', () => {
    const fleet = settled(2);
    fleet.put(pods(50, { paused: true }));
    fleet.put({ sysctls: { 'vm.swappiness': '1' } }, 'other');
    expect(names(fleet.run(300))).toEqual([]);
    expect(fleet.condition('Progressing', 'other')).toMatchObject({ status: 'False', message: 'n01: p is paused' });
  });

  it('repairs drift behind a canary of its own', () => {
    const fleet = settled(5, { maxUnavailable: '100%' });
    for (const name of fleet.nodes.keys()) fleet.drift(name);
    const [canary, second] = fleet.run(300).turns;
    expect(second!.at - canary!.at > 60_000).toEqual(true);
    expect(fleet.turns.length).toEqual(5);
    expect(reason(fleet)).toEqual('Complete');
  });

  it('keeps ten revisions and the last good one', () => {
    const fleet = settled(1);
    for (let n = 0; n < 15; n++) {
      fleet.put(pods(60 + n, { paused: true }));
      fleet.run(15);
    }
    expect([...fleet.revisions.values()].map(({ revision }) => revision)).toEqual([
      1, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16,
    ]);
  });
});

describe('what must not slip through', () => {
  it('halts when a canary that had committed has to set the change aside', () => {
    const fleet = new FakeRollout(4);
    fleet.put(pods(50));
    fleet.run(40).drift('n01');
    fleet.behaviours.get('n01')!.refuses = true;
    expect(names(fleet.run(600))).toEqual(['n01']);
    expect(reason(fleet)).toEqual('Halted');
  });

  it('repairs a canary that has drifted, and soaks it again', () => {
    const fleet = new FakeRollout(2);
    fleet.put(pods(50));
    fleet.run(40).drift('n01');
    expect(names(fleet.run(600))).toEqual(['n01', 'n01', 'n02']);
    expect(reason(fleet)).toEqual('Complete');
  });

  it('gives no untried correction to nodes that are briefly down', () => {
    const fleet = halted(4);
    fleet.put(pods(52, { paused: true }));
    fleet.run(30).behaviours.get('n01')!.fails = true;
    for (const name of ['n03', 'n04']) fleet.setReady(name, false);
    fleet.put(pods(52));
    expect(names(fleet.run(300))).toEqual(['n01', 'n01']);
  });

  it('does not take a mended typing mistake for a repair', () => {
    const fleet = settled(3);
    fleet.setReady('n03', false);
    fleet.put({ kubelet: { config: { maxPod: 1 } } });
    fleet.run(30).put(pods(51));
    expect(names(fleet.run(300))).toEqual([]);
    expect(reason(fleet)).toEqual('NodesDown');
  });

  it('takes its share of the nodes that work, not of those still joining', () => {
    const fleet = settled(10, { canary: 0 });
    for (let n = 0; n < 40; n++) {
      fleet.addNode(`new${n}`);
      fleet.setReady(`new${n}`, false);
    }
    fleet.put(pods(51, { canary: 0 }));
    const { turns } = fleet.run(60);
    expect(turns.filter(({ at }) => at === turns[0]!.at)).toHaveLength(1);
  });

  it('offers the correction to a joining node that refuses the last good revision', () => {
    const fleet = settled(1);
    fleet.addNode('odd', { refuses: true });
    fleet.run(60).put(pods(51));
    fleet.run(15).behaviours.get('odd')!.refuses = false;
    expect(reason(fleet.run(300))).toEqual('Complete');
    expect(names(fleet)).toEqual(expect.arrayContaining(['n01', 'odd']));
    expect(fleet.turns.filter(({ skips }) => skips)).toEqual([]);
  });

  it('names an agent that never starts', () => {
    const fleet = new FakeRollout(2);
    fleet.behaviours.get('n02')!.isSilent = true;
    fleet.put(pods(50));
    expect(fleet.run(900).condition('Degraded')).toMatchObject({
      reason: 'AgentSilent',
      message: expect.stringMatching(/^n02/),
    });
    expect(fleet.condition('Progressing').status).toBe('False');
  });

  it('backs off from drift that keeps coming back, and says so', () => {
    const fleet = settled(1);
    for (let n = 0; n < 360; n++) fleet.run(10).drift('n01');
    expect(fleet.turns.length).toEqual(5);
    expect(reason(fleet)).toEqual('KeepsDrifting');
  });

  it('comes to rest when the startup taint is also a dedication', () => {
    const fleet = new FakeRollout(1);
    fleet.put(pods(50, { startupTaint: TAINT }, { dedicatedTo: [TAINT] }));
    const { writes } = fleet.run(120);
    expect(fleet.run(120).writes).toEqual(writes);
    expect(reason(fleet)).toEqual('Complete');
  });
});

describe('after a failure', () => {
  it('stays halted when the failed node is deleted', () => {
    const fleet = halted(3);
    fleet.nodes.delete('n01');
    expect(reason(fleet.run(600))).toEqual('Halted');
    expect(names(fleet)).toEqual(['n01']);
  });

  it.each([
    ['a correction', (fleet: FakeRollout) => fleet.put(pods(52))],
    ['a retry', (fleet: FakeRollout) => fleet.put(pods(51), 'p', { [RETRY_ANNOTATION]: '1' })],
    ['a longer verifyTimeout', (fleet: FakeRollout) => fleet.put(pods(51, { verifyTimeout: '5m' }))],
  ])('resumes with %s', (_what, act) => {
    const fleet = halted(3);
    act(fleet);
    expect(reason(fleet.run(600))).toBe('Complete');
  });

  it('finishes a rollback although a node is down', () => {
    const fleet = halted(3);
    fleet.setReady('n02', false);
    fleet.put(pods(50));
    expect(names(fleet.run(60))).toEqual(['n01']);
    expect(fleet.profiles.get('p').status.goodRevisions).toEqual([1, 3]);
    expect(reason(fleet)).toBe('NodesDown');
  });

  it('lets a correction pass a node that is down, but not one that the correction took down', () => {
    const fleet = halted(5);
    fleet.setReady('n05', false);
    fleet.put(pods(52));
    while (fleet.phases().n02 !== 'Updated' || fleet.turns.length < 3) fleet.run(5);
    fleet.setReady('n02', false);
    expect(names(fleet.run(600))).toEqual(['n01', 'n01', 'n02']);
    expect(reason(fleet)).toEqual('NodesDown');
  });

  it('gives a joining node the last good revision, and lifts its taint only then', () => {
    const fleet = halted(2, { startupTaint: TAINT });
    fleet.addNode('new', { isSilent: true }, { taints: [{ key: TAINT, effect: 'NoSchedule' }] });
    expect(fleet.run(60).nodes.get('new').spec.taints).toHaveLength(1);
    fleet.behaviours.get('new')!.isSilent = false;
    expect(fleet.run(60).nodes.get('new').spec.taints).toEqual([]);
    expect(fleet.states.get('new').status.applied).toEqual(fleet.states.get('n02').status.applied);
  });

  it('makes an old node that is labelled late wait like any other', () => {
    const fleet = halted(2);
    fleet.addNode('late');
    fleet.nodes.get('late').metadata.labels = {};
    fleet.run(1200).nodes.get('late').metadata.labels = { pool: 'a' };
    expect(fleet.run(300).isModified('late')).toBe(false);
  });
});

describe('on the Node', () => {
  it('times a blocked drain out, uncordons, lets the others go, and resumes', () => {
    const fleet = new FakeRollout(2, { cost: 'drain' });
    fleet.behaviours.get('n01')!.isBlocked = true;
    fleet.put(pods(50, { drain: 'Auto' }));
    expect(fleet.run(60).nodes.get('n01').spec.unschedulable).toBe(true);
    expect(fleet.run(900).phases()).toEqual({ n01: 'Blocked', n02: 'Updated' });
    expect(fleet.nodes.get('n01').spec.unschedulable).toEqual(undefined);
    expect(reason(fleet)).toEqual('DrainBlocked');
    fleet.behaviours.get('n01')!.isBlocked = false;
    expect(reason(fleet.run(120))).toBe('Complete');
  });

  it.each([
    ['Never', 'drain', 'Refused', false],
    ['Always', 'restart', 'Draining', true],
    ['Always', 'none', 'Updated', false],
  ] as const)('with drain: %s, a cost of %s leaves the node %s', (drain, cost, phase, isCordoned) => {
    const fleet = new FakeRollout(1, { cost, isBlocked: true });
    fleet.put(pods(50, { drain }));
    expect(fleet.run(60).phases().n01).toEqual(phase);
    expect(Boolean(fleet.nodes.get('n01').spec.unschedulable)).toEqual(isCordoned);
  });

  it('takes away only the cordon and the taints that it added', () => {
    const fleet = new FakeRollout(0);
    const theirs = { unschedulable: true, taints: [{ key: 'example.com/a', effect: 'NoSchedule' }] };
    fleet.addNode('n', { cost: 'drain' }, theirs);
    const found = structuredClone(fleet.nodes.get('n'));
    fleet.put({ dedicatedTo: ['example.com/a', 'example.com/b'], rollout: { drain: 'Auto' } });
    expect(fleet.run(120).nodes.get('n').spec.taints).toHaveLength(2);
    fleet.remove();
    expect(fleet.run(120).nodes.get('n')).toEqual({ ...found, metadata: { ...found.metadata, annotations: {} } });
    expect(fleet.profiles.size).toEqual(0);
    expect(fleet.states.size).toEqual(0);
    expect(fleet.revisions.size).toEqual(0);
    expect(fleet.isModified('n')).toEqual(false);
  });

  it("keeps a deleted profile's changes under a later profile, if told to", () => {
    const fleet = settled(1, { deletionPolicy: 'Keep' });
    fleet.remove();
    expect(fleet.run(60).phases()).toEqual({ n01: 'Kept' });
    expect(fleet.profiles.size).toEqual(0);
    expect(names(fleet)).toEqual([]);
    fleet.put({ sysctls: { 'vm.swappiness': '1' } }, 'other');
    expect(fleet.run(120).states.get('n01').status.applied.profiles).toMatchObject([
      { name: 'other' },
      { name: 'p', kept: true },
    ]);
    fleet.remove('other');
    expect(fleet.run(120).phases()).toEqual({ n01: 'Kept' });
    expect(fleet.profiles.size).toEqual(0);
    expect(fleet.states.get('n01').status.applied.profiles).toMatchObject([{ name: 'p' }]);
  });
});

describe('under random failures', () => {
  const event = fc.record({
    kind: fc.constantFrom(...'down up fail block silence heal drift edit join leave unselect wait'.split(' ')),
    index: fc.nat(),
    steps: fc.integer({ min: 0, max: 8 }),
  });
  const scenario = fc.record({
    count: fc.integer({ min: 1, max: 9 }),
    rollout: fc.record({
      canary: fc.nat(2),
      maxUnavailable: fc.constantFrom(1, 2, '30%', '100%'),
      soak: fc.constantFrom('0s', '20s'),
      drain: fc.constant('Auto'),
    }),
    cost: fc.constantFrom('none', 'restart', 'drain'),
    events: fc.array(event, { maxLength: 25 }),
    luck: fc.infiniteStream(fc.nat(9)),
  });

  it('never exceeds the budget, starts nothing during a halt, and finishes once the fleet is healthy', () => {
    const property = fc.property(scenario, ({ count, rollout, cost, events, luck }) => {
      const fleet = new FakeRollout(count, { cost } as any);
      const isLucky = () => luck.next().value > 1;
      let maxPods = 50;
      fleet.put(pods(maxPods, rollout));

      const step = () => {
        const [before, turnsBefore] = [fleet.decide().budgets[0]!, fleet.turns.length];
        const outdated = before.members.filter(
          ({ state, desired }) => openTurn(state) && openTurn(state)!.hash !== desired.hash,
        );
        fleet.control(isLucky);
        if (fleet.turns.slice(turnsBefore).some(({ skips }) => !skips)) {
          expect(before.halt).toBeUndefined();
          const isTaken = ({ node, state, isJoining }: (typeof before.members)[number]) => {
            const turn = openTurn(state);
            const isWrittenOff = outdated.some(
              (each) => each.node === node && (!node.isReady || each.phase === 'Failed'),
            );
            return (
              !isJoining && ((turn && !turn.skips && !isWrittenOff) || (!node.isReady && !before.rollout.isRepair))
            );
          };
          expect(before.members.filter(isTaken).length).toBeLessThanOrEqual(
            maxUnavailableOf(settingsOf(rollout as any), before.members.length),
          );
        }
        for (const name of fleet.nodes.keys()) if (isLucky()) fleet.act(name);
        fleet.now += 5000;
      };

      for (const [number, { kind, index, steps }] of events.entries()) {
        const name = [...fleet.nodes.keys()][index % fleet.nodes.size]!;
        const effects: Record<string, () => unknown> = {
          down: () => fleet.setReady(name, false),
          up: () => fleet.setReady(name, true),
          fail: () => (fleet.behaviours.get(name)!.fails = true),
          block: () => (fleet.behaviours.get(name)!.isBlocked = true),
          silence: () => (fleet.behaviours.get(name)!.isSilent = true),
          heal: () => fleet.behaviours.set(name, { cost } as any),
          drift: () => fleet.isModified(name) && fleet.drift(name),
          edit: () => fleet.put(pods(++maxPods, rollout)),
          join: () => fleet.addNode(`new${number}`, { cost } as any),
          leave: () => fleet.nodes.size > 1 && fleet.nodes.delete(name),
          unselect: () => delete fleet.nodes.get(name).metadata.labels.pool,
          wait: () => (fleet.now += 700_000),
        };
        effects[kind]!();
        for (let n = 0; n < steps; n++) step();
      }

      for (const name of fleet.nodes.keys()) {
        fleet.behaviours.set(name, { cost } as any);
        fleet.setReady(name, true);
      }
      // A failure needs a person's word; nothing else does.
      if (events.some(({ kind }) => kind === 'fail')) {
        fleet.run(30).put(pods(maxPods, rollout), 'p', { [RETRY_ANNOTATION]: '1' });
      }
      expect(fleet.run(900).condition('Ready').status).toBe('True');
      for (const [name, { metadata, spec }] of fleet.nodes) {
        expect(fleet.isModified(name)).toEqual(metadata.labels.pool === 'a');
        expect(spec.unschedulable).toEqual(undefined);
      }
    });
    fc.assert(property, { seed: Number(process.env.SEED ?? 5), numRuns: sweep(15, 100) });
  });
});
