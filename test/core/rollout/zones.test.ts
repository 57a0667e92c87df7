// rollout.topologyKey, case by case, on a fake fleet. production-invariants.test.ts mixes the cases at random.
import { describe, expect, it } from 'vitest';
import { formatPlan } from '../../../src/cli/plan/print-plan.ts';
import { openTurn } from '../../../src/core/rollout/turn/turn-state.ts';
import { unknownTopologyKey } from '../../../src/core/rollout/waits/topology.ts';
import { FakeFleet } from '../../support/fake-fleet.ts';
import { FakeRollout, type NodeBehaviour } from '../../support/fake-rollout.ts';
import { fakeNodeObject } from '../../support/survey.ts';

const KEY = 'topology.kubernetes.io/zone';
const PACE = { soak: '10s', maxUnavailable: '100%', drain: 'Auto', drainTimeout: '1m' };

const spec = (value: number, rollout: object = {}) => ({
  sysctls: { 'vm.swappiness': String(value) },
  rollout: { ...PACE, topologyKey: KEY, ...rollout },
});

/** One letter for each node; `-` leaves the label out. */
function fleetIn(zones: string, behaviour: NodeBehaviour = {}) {
  const fleet = new FakeRollout(zones.length, behaviour);
  for (const [index, { metadata }] of [...fleet.nodes.values()].entries()) {
    if (zones[index] !== '-') metadata.labels[KEY] = zones[index];
  }
  const zoneOf = (name: string) => fleet.nodes.get(name).metadata.labels[KEY] ?? '-';
  const run = (seconds: number) => {
    for (let step = 0; step < seconds / 5; step++) {
      fleet.control();
      const busy = [...fleet.states].filter(
        ([name, state]) => (openTurn(state) && !state.spec.turn.skips) || fleet.nodes.get(name).spec.unschedulable,
      );
      expect(new Set(busy.map(([name]) => zoneOf(name))).size, 'zones at once').toBeLessThanOrEqual(1);
      for (const name of fleet.nodes.keys()) fleet.act(name);
      fleet.now += 5000;
    }
  };
  const order = () => fleet.turns.map(({ name }) => zoneOf(name)).join('');
  const runUntil = (turns: string) => {
    for (let step = 0; step < 100 && !order().startsWith(turns); step++) run(5);
    expect(order()).toBe(turns);
  };
  const reason = (name = 'p') => fleet.condition('Ready', name).reason;
  return { fleet, run, runUntil, order, reason };
}

describe('the order', () => {
  it.each<[string, object, NodeBehaviour, string]>([
    ['abcabcabc', {}, {}, 'aaabbbccc'],
    ['cbacba', { maxUnavailable: 1 }, {}, 'ccbbaa'],
    ['abcabc', { canary: 0 }, {}, 'aabbcc'],
    ['abcbcb', { canary: 2 }, {}, 'abbbcc'],
    ['a-b-ab', {}, {}, 'aa--bb'],
    ['ababab', {}, { cost: 'drain' }, 'aaabbb'],
    ['ababab', { reboot: 'Auto' }, { cost: 'reboot' }, 'aaabbb'],
  ])('of %s with %j and %j is %s', (zones, rollout, behaviour, expected) => {
    const { fleet, run, order, reason } = fleetIn(zones, behaviour);
    fleet.apply(spec(1, rollout));
    run(400);
    expect([order(), reason()]).toEqual([expected, 'Complete']);
  });

  it('begins where the cheapest node is, and finishes that zone before a cheaper node elsewhere', () => {
    const { fleet, run, order } = fleetIn('abab', { cost: 'drain' });
    fleet.behaviours.get('n02')!.cost = 'none';
    fleet.behaviours.get('n03')!.cost = 'restart';
    fleet.apply(spec(1, { maxUnavailable: 1 }));
    run(300);
    expect(order()).toBe('bbaa');
  });

  it('tries a correction on the node that failed, whatever its zone', () => {
    const { fleet, run, order, reason } = fleetIn('abcabc');
    fleet.behaviours.get('n02')!.fails = true;
    fleet.apply(spec(1, { maxUnavailable: 1 }));
    run(200);
    expect([order(), reason()]).toEqual(['aab', 'Halted']);
    fleet.behaviours.get('n02')!.fails = false;
    fleet.apply(spec(2));
    run(200);
    expect(order()).toBe('aab' + 'bbaacc');
  });

  it('holds for a rollback, a deletion and repairs of drift', () => {
    const { fleet, run, order } = fleetIn('abab');
    const steps = [
      () => fleet.apply(spec(1)),
      () => fleet.apply(spec(2)),
      () => fleet.rollback(),
      () => [...fleet.nodes.keys()].map((name) => fleet.drift(name)),
      () => fleet.remove(),
    ];
    for (const step of steps) {
      fleet.turns.length = 0;
      step();
      run(200);
      expect(order()).toMatch(/^(aabb|bbaa)$/);
    }
  });

  it('holds for a deletion, whose restored nodes leave no record', () => {
    const { fleet, run, order } = fleetIn('aaabb', { cost: 'drain' });
    for (const name of ['n01', 'n04']) fleet.behaviours.get(name)!.cost = 'none';
    fleet.apply(spec(1, { maxUnavailable: 1 }));
    run(300);
    fleet.turns.length = 0;
    fleet.remove();
    run(300);
    expect(order()).toBe('aaabb');
  });

  it('says which zone a node waits for', () => {
    const { fleet, runUntil } = fleetIn('-a');
    fleet.apply(spec(1, { canary: 0 }));
    runUntil('-');
    expect(fleet.decide().nodeStatuses[1]!.message).toBe(`waiting for the nodes without ${KEY}`);
    fleet.control();
    expect(fleet.condition('Progressing').message).toBe(`0 of 2 nodes updated; at the nodes without ${KEY}`);
  });
});

describe('a node that cannot change', () => {
  const flag = (field: keyof NodeBehaviour) => (fleet: FakeRollout, isSo: boolean) =>
    Object.assign(fleet.behaviours.get('n04')!, { [field]: isSo });

  it.each<[string, (fleet: FakeRollout, isSo: boolean) => unknown, string]>([
    ['is NotReady', (fleet, isSo) => fleet.setReady('n04', !isSo), 'a'],
    ['refuses', flag('refuses'), 'a'],
    ['has a silent agent', flag('isSilent'), 'a'],
    ['is behind a disruption budget', flag('isBlocked'), 'aa'],
    ['has an unmanaged pod', (fleet, isSo) => (isSo ? fleet.addPod('n04', 'bare') : fleet.pods.set('n04', [])), 'aa'],
  ])('since it %s is passed over, and comes last', (_, obstruct, first) => {
    const { fleet, run, runUntil, order, reason } = fleetIn('abcabc', { cost: 'drain' });
    obstruct(fleet, true);
    fleet.apply(spec(1));
    runUntil(`${first}bb`);
    obstruct(fleet, false);
    run(400);
    expect([order(), reason()]).toEqual([`${first}bbcca`, 'Complete']);
  });

  it('does not keep its zone changing with one attempt after another', () => {
    const { fleet, run, reason } = fleetIn('aaaabc', { cost: 'drain' });
    const stuck = ['n02', 'n03', 'n04'].map((name) => fleet.behaviours.get(name)!);
    for (const behaviour of stuck) behaviour.deniesEvictions = true;
    fleet.apply(spec(1, { maxUnavailable: 1 }));
    run(700);
    expect(fleet.phases()).toMatchObject({ n05: 'Updated', n06: 'Updated' });
    for (const behaviour of stuck) behaviour.deniesEvictions = false;
    run(300);
    expect(reason()).toBe('Complete');
  });

  it('keeps its zone open while its agent is only slow', () => {
    const { fleet, run, order } = fleetIn('abab');
    fleet.behaviours.get('n03')!.isSilent = true;
    fleet.apply(spec(1));
    run(110);
    expect(order()).toBe('a');
    fleet.behaviours.get('n03')!.isSilent = false;
    run(100);
    expect(order()).toBe('aabb');
  });

  it('lets another zone give the canary if no test pod runs in the first', () => {
    const { fleet, run, reason } = fleetIn('aabb');
    for (const name of ['n01', 'n02']) fleet.behaviours.get(name)!.isFull = true;
    fleet.apply(spec(1));
    run(300);
    expect(reason()).toBe('Complete');
  });

  it('is repaired one zone at a time while it refuses a newer revision', () => {
    const { fleet, run, runUntil } = fleetIn('abb', { cost: 'drain' });
    fleet.apply(spec(1));
    run(200);
    fleet.turns.length = 0;
    fleet.behaviours.get('n01')!.refusesSpec = ({ sysctls }) => sysctls['vm.swappiness'] === '2';
    fleet.apply(spec(2, { canary: 0 }));
    runUntil('bb');
    fleet.drift('n01');
    run(200);
    expect(fleet.hasDrifted('n01')).toBe(false);
  });
});

it('does not keep a joining node waiting', () => {
  const { fleet, run, runUntil } = fleetIn('aab', { cost: 'drain' });
  fleet.apply(spec(1));
  run(200);
  fleet.turns.length = 0;
  fleet.addPod('n01', 'web');
  fleet.behaviours.get('n01')!.isBlocked = true;
  fleet.apply(spec(2));
  runUntil('a');
  fleet.addNode('new');
  fleet.nodes.get('new').metadata.labels[KEY] = 'b';
  run(40);
  expect([fleet.isModified('new'), fleet.phases().n01]).toEqual([true, 'Draining']);
});

describe('several profiles', () => {
  it('follow the key of one that changes nothing', () => {
    const { fleet, run, runUntil, order } = fleetIn('abab');
    fleet.apply({ rollout: { topologyKey: KEY } }, 'zones');
    run(400);
    expect(fleet.condition('Ready', 'zones').reason).toBe('Complete');
    fleet.turns.length = 0;
    fleet.apply({ ...spec(1, { canary: 0 }), rollout: { ...PACE, canary: 0 } });
    runUntil('aa');
    expect(fleet.decide().nodeStatuses[1]!.message).toBe('waiting for zone a, since zones sets rollout.topologyKey');
    run(100);
    expect(order()).toBe('aabb');
  });

  it('with different keys both hold, and do not wait for each other', () => {
    const { fleet, run, reason } = fleetIn('aabbcc');
    for (const [index, { metadata }] of [...fleet.nodes.values()].entries()) metadata.labels.rack = 'xyyzzx'[index];
    fleet.apply(spec(1));
    fleet.apply({ sysctls: { 'vm.other': '1' }, rollout: { ...PACE, topologyKey: 'rack' } }, 'q');
    run(400);
    expect([reason(), reason('q')]).toEqual(['Complete', 'Complete']);
    expect(new Set(fleet.turns.map(({ at }) => at)).size).toBe(6);
  });
});

describe('a key that no selected node has', () => {
  it.each([
    ['zone', `Did you mean ${KEY}?`],
    ['topology.kubernetes.io/zones', `Did you mean ${KEY}?`],
    ['constructor', 'Label the nodes'],
    ['empty', 'Label the nodes'],
  ])('such as %s gets a fix', (topologyKey, fix) => {
    const nodes = [{ labels: { [KEY]: 'a', empty: '' } }];
    const nodeSelector = { matchLabels: { [KEY]: 'a' } };
    expect(unknownTopologyKey({ nodeSelector, rollout: { topologyKey } }, nodes)?.fix).toContain(fix);
    expect(unknownTopologyKey({ nodeSelector, rollout: { topologyKey } }, [])).toBeUndefined();
  });

  it('changes no node until one has it', () => {
    const { fleet, run, order, reason } = fleetIn('--');
    fleet.put(spec(1));
    run(60);
    expect([order(), reason()]).toEqual(['', 'Invalid']);
    fleet.nodes.get('n01').metadata.labels[KEY] = 'a';
    run(100);
    expect([order(), reason()]).toEqual(['a-', 'Complete']);
  });
});

it('is shown by plan, in the order that the controller then takes', async () => {
  const cluster = new FakeFleet();
  cluster.nodes = ['b', 'a', '', 'b'].map((zone, index) => {
    const node: any = fakeNodeObject(`n${index}`);
    if (zone) node.metadata.labels[KEY] = zone;
    return node;
  });
  const plan = await cluster.plan({ kubelet: { config: { maxPods: 50 } }, rollout: { topologyKey: KEY } });
  expect(plan.profiles[0]!.order.nodes).toEqual(['n0', 'n3', 'n1', 'n2']);
  expect(formatPlan(plan)).toContain('at a time: b (2 nodes), then a (1 node), then no label (1 node).');
  expect(formatPlan(plan)).toContain('may change together, wherever they are: n2.');

  const { fleet, run, order } = fleetIn('ba-b');
  fleet.apply(spec(1));
  run(200);
  expect(order()).toBe('bba-');
});
