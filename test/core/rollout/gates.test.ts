// Health gates, against a fake fleet. test/real/gates.test.ts has them against a real one.
import { describe, expect, it } from 'vitest';
import { decide } from '../../../src/core/rollout/decide.ts';
import { RETRY_ANNOTATION } from '../../../src/core/rollout/names.ts';
import { statusOf } from '../../../src/core/rollout/status/profile-status.ts';
import { GatedRollout } from '../../support/fake-gates.ts';

const GATES = [
  { prometheus: { url: 'http://prometheus:9090', query: 'ALERTS' } },
  { podsReady: { namespace: 'shop', selector: { matchLabels: { app: 'web' } } } },
];
const ALERT = { kind: 'failing', message: 'an alert fires' } as const;
const UNREADABLE = { kind: 'unreadable', message: 'no answer' } as const;
const BAD = 66;

const spec = (maxPods: number, rollout: object = {}) => ({
  kubelet: { config: { maxPods } },
  rollout: { gates: GATES, gateTimeout: '2m', soak: '30s', ...rollout },
});
const names = (fleet: GatedRollout) => fleet.turns.map(({ name }) => name);
const ready = (fleet: GatedRollout, name = 'p') => fleet.condition('Ready', name);
const good = (fleet: GatedRollout) => fleet.profiles.get('p').status.goodRevisions;
const hasBad = (fleet: GatedRollout, node: string) =>
  fleet.committed.get(node)?.some(({ kubelet }) => kubelet?.config.maxPods === BAD);

/** Revision 1 is complete, and a node's pod is unwell for as long as the node has `BAD`. */
function settled(count: number, rollout: object = {}): GatedRollout {
  const fleet = new GatedRollout(count);
  fleet.failureOn = (node) => (hasBad(fleet, node) ? 'web is not Ready' : undefined);
  fleet.put(spec(50, rollout));
  expect(ready(fleet.run(300)).reason).toBe('Complete');
  fleet.turns.length = 0;
  return fleet;
}

function halted(count: number, rollout: object = {}): GatedRollout {
  const fleet = settled(count, rollout);
  fleet.apply(spec(BAD, rollout));
  expect(ready(fleet.run(240))).toMatchObject({
    reason: 'Halted',
    message: 'n01: it has changed, and its gates did not pass within 2m: web is not Ready',
  });
  expect(names(fleet)).toEqual(['n01']);
  fleet.turns.length = 0;
  return fleet;
}

describe('before a node starts', () => {
  it.each([
    [ALERT, 'GateFailing'],
    [UNREADABLE, 'GateFailing'],
    [{ kind: 'invalid', message: 'parse error' } as const, 'Invalid'],
  ])('%j keeps every node waiting, with a status that holds still', (fault, reason) => {
    const fleet = settled(3);
    fleet.fault = () => fault;
    fleet.put(spec(60));
    const status = JSON.stringify(fleet.run(60).profiles.get('p').status);
    expect(JSON.stringify(fleet.run(300).profiles.get('p').status)).toBe(status);
    expect(ready(fleet)).toMatchObject({ reason, message: expect.stringContaining(fault.message) });
    expect(names(fleet)).toEqual([]);
    fleet.fault = () => undefined;
    expect(ready(fleet.run(300)).reason).toBe('Complete');
  });

  it('takes a missing or stale reading, or one of other gates, for no pass', () => {
    const fleet = settled(2);
    fleet.isReading = false;
    fleet.put(spec(60));
    const { uid, generation } = fleet.profiles.get('p').metadata;
    const nodes = new Map([['n01', undefined]]);
    fleet.run(60);
    for (const [ofGeneration, age] of [
      [generation, 11_000],
      [generation - 1, 0],
    ]) {
      const time = { startedAt: fleet.now - age, endedAt: fleet.now - age };
      fleet.gateReadings.set(uid, { generation: ofGeneration, time, nodes });
      expect(names(fleet.run(20))).toEqual([]);
    }
  });

  it('passes over a node whose own gate fails', () => {
    const fleet = settled(3);
    fleet.failureOn = (node) => (node === 'n01' ? 'web is not Ready' : undefined);
    fleet.put(spec(60));
    expect(names(fleet.run(300))).toEqual(['n02', 'n03']);
    expect(ready(fleet)).toMatchObject({ reason: 'GateFailing', message: 'n01: web is not Ready' });
  });

  it.each([
    ['Ready', 'true', 'Complete', '1 of 1'],
    ['Ready', 'False', 'GateFailing', 'gate 1 (nodeCondition Ready) fails: Ready is True, not False'],
    ['KernelDeadlock', 'False', 'GateFailing', 'the node has no condition KernelDeadlock'],
    ['constructor', 'False', 'GateFailing', 'the node has no condition constructor'],
  ])('judges the condition %s=%s with no reading', (type, status, reason, message) => {
    const fleet = new GatedRollout(1);
    fleet.put(spec(50, { gates: [{ nodeCondition: { type, status } }] }));
    expect(ready(fleet.run(120))).toMatchObject({ reason, message: expect.stringContaining(message) });
    expect(fleet.reads).toBe(0);
  });

  it("follows the gates of the node's other profiles", () => {
    const fleet = settled(2);
    fleet.fault = () => ALERT;
    fleet.put({ sysctls: { 'vm.swappiness': '1' } }, 'q');
    expect(names(fleet.run(120))).toEqual([]);
    expect(ready(fleet, 'q').message).toContain('p: an alert fires');
  });

  it('reports a bad query long before the window opens, and otherwise reads only once until then', () => {
    const windows = [{ start: '12:00', end: '13:00' }];
    const fleet = new GatedRollout(1);
    fleet.fault = () => ({ kind: 'invalid', message: 'parse error' });
    fleet.put(spec(50, { windows }));
    expect(ready(fleet.run(30))).toMatchObject({ reason: 'Invalid', message: 'parse error' });
    fleet.fault = () => undefined;
    fleet.reads = 0;
    expect([ready(fleet.run(60)).reason, fleet.reads]).toEqual(['OutsideWindow', 1]);
  });

  it('never reads a gate that is invalid', () => {
    const fleet = settled(1);
    const tokenFrom = { secretKeyRef: { name: 'token', key: 'token' } };
    fleet.put(spec(50, { gates: [{ prometheus: { ...GATES[0].prometheus, tokenFrom } }] }));
    fleet.drift('n01');
    fleet.reads = 0;
    expect(ready(fleet.run(120)).reason).toBe('Invalid');
    expect([fleet.reads, names(fleet)]).toEqual([0, []]);
  });

  it('holds a repair of drift back, also during a halt', () => {
    const fleet = halted(3, { maxUnavailable: 2 });
    fleet.fault = () => ALERT;
    fleet.drift('n02');
    fleet.drift('n03');
    expect(names(fleet.run(120))).toEqual([]);
    fleet.fault = () => (names(fleet).length > 0 ? ALERT : undefined);
    expect(names(fleet.run(120))).toEqual(['n02']);
    fleet.fault = () => undefined;
    expect(names(fleet.run(120))).toEqual(['n02', 'n03']);
  });

  it('lets a joining node, a rollback and a deletion through', () => {
    const fleet = halted(2);
    fleet.fault = () => UNREADABLE;
    fleet.addNode('new');
    expect(fleet.run(60).phases().new).not.toBe('Changing');
    expect(fleet.isModified('new')).toBe(true);
    fleet.rollback();
    expect(ready(fleet.run(300)).reason).toBe('Complete');
    fleet.remove();
    expect(fleet.run(300).profiles.size).toBe(0);
  });
});

describe('after a node has changed', () => {
  it.each([1, 4])('a canary among %i that fails them halts the rollout, and the revision is not good', (count) => {
    expect(good(halted(count, { maxUnavailable: 4 }))).toEqual([1]);
  });

  it('gates the last node too', () => {
    const fleet = settled(3);
    fleet.failureOn = (node) => (node === 'n03' && hasBad(fleet, node) ? 'web is not Ready' : undefined);
    fleet.put(spec(BAD));
    expect(ready(fleet.run(400)).reason).toBe('Halted');
    expect(good(fleet)).toEqual([1]);
  });

  it('does not count a reading that began before the change, and does not halt without one', () => {
    const fleet = settled(2, { canary: 0 });
    fleet.put(spec(60, { canary: 0 }));
    while (fleet.turns.length === 0) fleet.run(5);
    fleet.isReading = false;
    for (const reading of fleet.gateReadings.values()) reading.time!.endedAt = Infinity;
    expect(fleet.run(300).phases()).toEqual({ n01: 'Changing', n02: 'Waiting' });
    fleet.isReading = true;
    expect(ready(fleet.run(120)).reason).toBe('Complete');
  });

  it('starts no other node while they fail on it, whatever maxUnavailable allows', () => {
    const rollout = { maxUnavailable: 2, canary: 0 };
    const fleet = settled(5, rollout);
    fleet.failureOn = (node) => (node === 'n01' && hasBad(fleet, node) ? 'web is not Ready' : undefined);
    fleet.put(spec(BAD, rollout));
    expect(names(fleet.run(90))).toEqual(['n01', 'n02']);
    expect(fleet.condition('Progressing').message).toContain('n01: changed, but web is not Ready');
    fleet.failureOn = () => undefined;
    expect(ready(fleet.run(120)).reason).toBe('Complete');
  });

  it('watches the canary through its soak', () => {
    const fleet = settled(2);
    fleet.put(spec(60, { soak: '2m' }));
    expect(fleet.run(90).phases().n01).toBe('Updated');
    fleet.failureOn = (node) => (node === 'n01' ? 'web is not Ready' : undefined);
    expect(ready(fleet.run(300)).reason).toBe('Halted');
    expect(names(fleet)).toEqual(['n01']);
  });

  it('does not end the soak while the gates go unread', () => {
    const fleet = settled(2);
    fleet.put(spec(60, { soak: '2m' }));
    fleet.run(90).isReading = false;
    expect(fleet.run(200).decide().budgets[0].limit.reason).toBe('ReadingGates');
    expect(fleet.profiles.get('p').status.canary.passedAt).toBeUndefined();
  });

  it('stays halted when the gates recover, the controller restarts and the node is deleted', () => {
    const fleet = halted(3);
    fleet.failureOn = () => undefined;
    fleet.gateReadings.clear();
    expect(fleet.run(120).phases().n01).toBe('Failed');
    fleet.nodes.delete('n01');
    expect(ready(fleet.run(120)).reason).toBe('Halted');
    expect(names(fleet)).toEqual([]);
  });

  it('reads them again on a retry, before any other node starts', () => {
    const rollout = { maxUnavailable: 3 };
    const fleet = halted(3, rollout);
    fleet.put(spec(BAD, rollout), 'p', { [RETRY_ANNOTATION]: '1' });
    expect(fleet.run(60).phases().n01).toBe('Changing');
    expect(ready(fleet.run(120)).reason).toBe('Halted');
    expect(names(fleet)).toEqual([]);
    fleet.failureOn = () => undefined;
    fleet.put(spec(BAD, rollout), 'p', { [RETRY_ANNOTATION]: '2' });
    expect(ready(fleet.run(300)).reason).toBe('Complete');
  });

  it('is not passed by a new revision that leaves the node as it is', () => {
    const fleet = halted(1);
    fleet.apply({ ...spec(BAD), machine: { cpus: 4 } });
    expect(ready(fleet.run(240)).reason).toBe('Halted');
    expect(good(fleet)).toEqual([1]);
  });

  it('is not passed by a correction that fails, and a return to the same revision', () => {
    const fleet = halted(1);
    fleet.behaviours.get('n01')!.fails = true;
    fleet.apply(spec(70));
    expect(names(fleet.run(60))).toEqual(['n01']);
    fleet.apply(spec(BAD));
    expect(ready(fleet.run(240)).reason).toBe('Halted');
    expect(good(fleet)).toEqual([1]);
  });

  it('gives a correction to the harmed node first, though its gates fail, unless they cannot be read', () => {
    const fleet = halted(3);
    fleet.fault = () => UNREADABLE;
    fleet.apply(spec(70));
    expect(names(fleet.run(120))).toEqual([]);
    fleet.fault = () => (hasBad(fleet, 'n01') ? ALERT : undefined);
    expect(ready(fleet.run(300)).reason).toBe('Complete');
    expect(names(fleet)).toEqual(['n01', 'n02', 'n03']);
  });

  it('goes on once the gates are taken out of the profile', () => {
    const fleet = halted(2);
    fleet.put(spec(BAD, { gates: [] }), 'p', { [RETRY_ANNOTATION]: '1' });
    expect(ready(fleet.run(200)).reason).toBe('Complete');
  });
});

describe('a revert in git', () => {
  const CLOSED = { windows: [{ start: '20:00', end: '21:00' }] };

  it.each([
    ['OutsideWindow', CLOSED],
    ['GateFailing', {}],
  ])('of a finished rollout waits: %s', (reason, rollout) => {
    const fleet = settled(2);
    fleet.put(spec(60));
    expect(ready(fleet.run(200)).reason).toBe('Complete');
    fleet.turns.length = 0;
    fleet.fault = () => ALERT;
    fleet.put(spec(50, rollout));
    expect([ready(fleet.run(120)).reason, names(fleet)]).toEqual([reason, []]);
  });

  it('of a halted rollout waits for neither', () => {
    const fleet = settled(2);
    fleet.put(spec(BAD));
    expect(ready(fleet.run(240)).reason).toBe('Halted');
    fleet.fault = () => ALERT;
    fleet.put(spec(50, CLOSED));
    expect(ready(fleet.run(120)).reason).toBe('Complete');
  });
});

describe('while a rollback waits only for a held node', () => {
  const CLOSED = { windows: [{ start: '20:00', end: '21:00' }] };

  function parked(rollout: object = {}): GatedRollout {
    const fleet = halted(3);
    fleet.nodes.get('n01').metadata.annotations = { 'nodetailor.dev/hold': 'debugging' };
    fleet.put(spec(BAD, rollout));
    fleet.rollback();
    expect(ready(fleet.run(120)).reason).toBe('Held');
    return fleet;
  }

  it.each<[string, object, (fleet: GatedRollout) => unknown]>([
    ['a repair waits for the gates', {}, (fleet) => fleet.drift('n02')],
    [
      "another profile's change waits for the gates",
      {},
      (fleet) => fleet.put({ sysctls: { 'vm.swappiness': '1' } }, 'q'),
    ],
    ['a node that leaves waits for the window', CLOSED, (fleet) => (fleet.nodes.get('n02').metadata.labels.pool = 'b')],
  ])('%s, and the rollback does not', (_what, rollout, cause) => {
    const fleet = parked(rollout);
    if (rollout !== CLOSED) fleet.fault = () => ALERT;
    cause(fleet);
    expect(names(fleet.run(180))).toEqual([]);
    delete fleet.nodes.get('n01').metadata.annotations['nodetailor.dev/hold'];
    expect(hasBad(fleet.run(180), 'n01')).toBe(false);
  });
});

it('reads and writes nothing at rest, even when gates are added and fail', () => {
  const fleet = settled(3, { gates: [] });
  const { writes } = fleet;
  fleet.fault = () => ALERT;
  fleet.put(spec(50));
  expect(ready(fleet.run(120)).reason).toBe('Complete');
  expect([fleet.reads, fleet.writes]).toEqual([0, writes]);

  const gated = settled(3);
  const before = [gated.reads, gated.writes];
  expect([gated.run(120).reads, gated.writes]).toEqual(before);
});

it.each([2, 60])('shows a command what the controller last saw on %i nodes, and lets it pass none', (count) => {
  const fleet = new GatedRollout(count);
  fleet.failureOn = () => 'web is not Ready';
  fleet.put(spec(50));
  const { gateReadings: _readings, ...stored } = fleet.run(30).fleet;
  const { budgets, actions } = decide(stored, fleet.now + 3_600_000);
  expect(actions).toEqual([]);
  expect(statusOf(budgets[0], fleet.now)).toEqual(fleet.profiles.get('p').status);
  expect(budgets[0].members.map(({ blocker }) => blocker?.reason)).toEqual(Array(count).fill('GateFailing'));
});
