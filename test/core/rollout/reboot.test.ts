// The rules for changes that need a reboot, on a fake fleet.
import { describe, expect, it } from 'vitest';
import { confirmationOf, formatConfirmation, shownFor } from '../../../src/core/rollout/start/consent.ts';
import { RETRY_ANNOTATION, STANDBY_LABEL } from '../../../src/core/rollout/names.ts';
import type { Cost } from '../../../src/core/rollout/node-state.ts';
import { FakeRollout } from '../../support/fake-rollout.ts';

const DAY_MS = 86_400_000;

function profile(rollout: object, argument = 'mitigations=off'): object {
  return { kernelArguments: [argument], rollout: { soak: '0s', ...rollout } };
}

function started(nodes: number, rollout: object): FakeRollout {
  const fleet = new FakeRollout(nodes, { cost: 'reboot' });
  fleet.put(profile(rollout));
  return fleet;
}

function runUntil(fleet: FakeRollout, isReached: () => boolean): void {
  for (let step = 0; step < 200 && !isReached(); step++) fleet.run(5);
  expect(isReached()).toBe(true);
}

const statusOf = (fleet: FakeRollout, name = 'n01') =>
  fleet.decide().nodeStatuses.find(({ node }) => node.metadata.name === name)!;
const isCordoned = (fleet: FakeRollout, name = 'n01'): boolean => fleet.nodes.get(name).spec.unschedulable === true;
const isDone = (fleet: FakeRollout): boolean =>
  fleet.profiles.get('p').status?.conditions && fleet.condition('Ready').status === 'True';
const signalled = (fleet: FakeRollout): string[] => [...fleet.nodes.keys()].filter((name) => fleet.isSignalled(name));

const ROLE = 'node-role.kubernetes.io/control-plane';
const inPool = (pool: string): object => ({ nodeSelector: { matchLabels: { pool, [ROLE]: '' } } });

function makeControlPlane(fleet: FakeRollout, ...names: string[]): void {
  for (const name of names) fleet.nodes.get(name).metadata.labels[ROLE] = '';
}

it.each([
  ['has prepared its boot', 0],
  ['has had half of drainTimeout for that', 301_000],
])('cordons a node only once it %s', (_, laterMs) => {
  const fleet = started(1, { reboot: 'Auto', drainTimeout: '10m' });
  fleet.behaviours.get('n01')!.needsPreparing = true;
  fleet.run(30);
  expect([fleet.turns.length, isCordoned(fleet), fleet.reboots]).toEqual([1, false, []]);
  if (laterMs > 0) fleet.now += laterMs;
  else fleet.behaviours.get('n01')!.needsPreparing = false;
  runUntil(fleet, () => isDone(fleet));
  expect(fleet.reboots).toEqual(['n01']);
});

it('reboots no node whose profile is paused after its turn was approved', () => {
  const fleet = started(1, { reboot: 'Auto' });
  runUntil(fleet, () => fleet.turns.length > 0);
  fleet.behaviours.get('n01')!.isSilent = true;
  runUntil(fleet, () => fleet.states.get('n01').spec.approved !== undefined);
  expect([isCordoned(fleet), fleet.reboots]).toEqual([true, []]);
  fleet.put(profile({ reboot: 'Auto', paused: true }));
  fleet.run(10).behaviours.get('n01')!.isSilent = false;
  fleet.run(60);
  expect([isCordoned(fleet), fleet.reboots]).toEqual([false, []]);
});

describe('permission', () => {
  it.each([
    [{}, 'rollout.reboot is Never'],
    [{ reboot: 'Never', drain: 'Auto' }, 'rollout.reboot is Never'],
    [{ reboot: 'Auto', drain: 'Never' }, 'rollout.drain is Never'],
  ])('refuses under %j', (rollout, message) => {
    const fleet = started(1, rollout).run(60);
    expect(statusOf(fleet)).toMatchObject({ phase: 'Refused', message: expect.stringContaining(message) });
    expect(fleet.turns).toEqual([]);
  });

  it.each([
    [{ sysctls: { 'vm.swappiness': '1' } }, 'Auto'],
    [{ kernelArguments: ['nosmt'], rollout: { reboot: 'Signal' } }, 'Signal'],
    [{ kernelArguments: ['nosmt'] }, undefined],
  ])('beside %j, reboots by %s', (other, mode) => {
    const fleet = started(1, { reboot: 'Auto' });
    fleet.put(other, 'q');
    expect(fleet.run(40).states.get('n01').spec.turn?.reboot.mode).toBe(mode);
  });

  it("does not borrow another profile's permission", () => {
    const fleet = started(1, {});
    fleet.put({ sysctls: { 'vm.swappiness': '1' }, rollout: { reboot: 'Auto' } }, 'q');
    expect(fleet.run(60).phases()).toEqual({ n01: 'Refused' });
  });

  it.each(['none', 'restart', 'drain'] as const)('reboots nothing if the plan showed %s for one node', (cost) => {
    const fleet = started(2, { reboot: 'Auto', drain: 'Auto' });
    fleet.confirm({ n01: 'reboot', n02: cost });
    expect(fleet.run(60).turns).toEqual([]);
    expect(fleet.condition('Degraded')).toMatchObject({ reason: 'CostNotConfirmed' });
    expect(fleet.condition('Degraded').message).toContain('n02 needs a reboot that nobody has confirmed');
    fleet.confirm({ n01: 'reboot', n02: 'reboot' });
    runUntil(fleet, () => isDone(fleet));
  });

  it('keeps what each plan of one spec showed', () => {
    const subject = { metadata: { annotations: {} }, spec: {} };
    const confirm = (costs: Record<string, Cost | undefined>): Cost[] => {
      const shown = Object.entries(costs).map(([name, cost]) => ({ name, cost }));
      subject.metadata.annotations = { 'nodetailor.dev/confirmed-cost': formatConfirmation(subject, 1, shown) };
      return ['a', 'b', 'c'].map((name) => shownFor(confirmationOf(subject, 1)!, name));
    };
    expect(confirm({ a: 'drain', b: 'drain', c: 'restart' })).toEqual(['drain', 'drain', 'restart']);
    expect(confirm({ a: 'reboot', b: undefined, c: undefined })).toEqual(['reboot', 'drain', 'restart']);
    expect(confirm({ a: undefined, b: undefined, c: 'drain' })).toEqual(['reboot', 'drain', 'drain']);
  });
});

describe('Auto', () => {
  it('keeps each node drained and cordoned through its one reboot, and is never Degraded', () => {
    const fleet = started(3, { reboot: 'Auto' });
    fleet.observer.reboot = (name) => expect([isCordoned(fleet, name), fleet.pods.get(name)]).toEqual([true, []]);
    runUntil(fleet, () => fleet.reboots.length > 0);
    expect(statusOf(fleet)).toMatchObject({ phase: 'Changing', step: 'rebooting' });
    runUntil(fleet, () => {
      expect(fleet.condition('Degraded').status).toBe('False');
      expect(isDone(fleet) || fleet.condition('Progressing').status === 'True').toBe(true);
      return isDone(fleet);
    });
    expect(fleet.reboots).toEqual(['n01', 'n02', 'n03']);
    expect([...fleet.nodes.keys()].filter((name) => isCordoned(fleet, name))).toEqual([]);
  });

  it('halts after a fallback, uncordons, and tries again only when asked', () => {
    const fleet = started(2, { reboot: 'Auto' });
    fleet.behaviours.get('n01')!.fails = true;
    fleet.run(300);
    expect([fleet.reboots, fleet.condition('Degraded').reason, isCordoned(fleet)]).toEqual([
      ['n01', 'n01'],
      'Halted',
      false,
    ]);
    fleet.behaviours.get('n01')!.fails = false;
    fleet.put(profile({ reboot: 'Auto', rebootTimeout: '20m' }));
    runUntil(fleet, () => isDone(fleet));
  });

  it('halts when a node does not come back, and goes on if it does', () => {
    const fleet = started(2, { reboot: 'Auto', canary: 0 });
    fleet.behaviours.get('n01')!.hangs = true;
    fleet.run(60).now += 15 * 60_000;
    expect(fleet.run(5).condition('Progressing').status).toBe('True');
    fleet.now += 10 * 60_000;
    expect(fleet.run(20).condition('Degraded').message).toContain('n01: it has not come back from its reboot');
    expect([fleet.reboots, isCordoned(fleet)]).toEqual([['n01'], true]);
    fleet.behaviours.get('n01')!.hangs = false;
    runUntil(fleet, () => isDone(fleet));
  });

  it('lets a rollback wait for the node that is away', () => {
    const fleet = started(2, { reboot: 'Auto', canary: 0 });
    runUntil(fleet, () => isDone(fleet));
    fleet.put(profile({ reboot: 'Auto', canary: 0 }, 'nosmt'));
    runUntil(fleet, () => fleet.reboots.length === 4);
    fleet.behaviours.get('n02')!.hangs = true;
    fleet.rollback();
    expect(fleet.run(120).reboots).toHaveLength(4);
  });

  it('reboots once more to delete the profile', () => {
    const fleet = started(1, { reboot: 'Auto' });
    runUntil(fleet, () => isDone(fleet));
    fleet.remove();
    runUntil(fleet, () => fleet.profiles.size === 0);
    expect([fleet.reboots, fleet.isModified('n01'), isCordoned(fleet)]).toEqual([['n01', 'n01'], false, false]);
    expect(fleet.run(20).nodes.get('n01').metadata.labels).toEqual({ pool: 'a' });
  });

  it('reboots an empty node as it joins, and queues one that has workloads', () => {
    const fleet = started(1, { reboot: 'Auto' });
    fleet.confirm({ n01: 'reboot' });
    runUntil(fleet, () => isDone(fleet));
    for (const name of ['empty', 'busy']) fleet.addNode(name, { cost: 'reboot' });
    fleet.addPod('busy', 'web');
    expect(fleet.run(150).reboots).toEqual(['n01', 'empty', 'busy']);
    const skipsOf = (name: string) => fleet.states.get(name).spec.turn.skips;
    expect([skipsOf('empty'), skipsOf('busy'), isDone(fleet)]).toEqual(['joining', undefined, true]);
  });

  it('stops rebooting a node whose arguments keep being undone', () => {
    const fleet = started(1, { reboot: 'Auto' });
    for (let round = 0; round < 5; round++) fleet.run(150).drift('n01');
    fleet.now += DAY_MS;
    expect(fleet.run(60).reboots).toHaveLength(3);
    expect(fleet.condition('Degraded').reason).toBe('KeepsDrifting');
    fleet.put(profile({ reboot: 'Auto' }), 'p', { [RETRY_ANNOTATION]: '1' });
    runUntil(fleet, () => isDone(fleet));
  });

  it.each([
    [1, true],
    [2, false],
  ])('on %i nodes, has a standby controller: %s', (nodes, hasStandby) => {
    const fleet = started(nodes, { reboot: 'Auto' });
    const isLabelled = (): boolean => STANDBY_LABEL in fleet.nodes.get('n01').metadata.labels;
    runUntil(fleet, () => fleet.reboots.length > 0);
    expect(isLabelled()).toBe(hasStandby);
    runUntil(fleet, () => isDone(fleet));
    expect(isLabelled()).toBe(false);
  });
});

describe('Signal', () => {
  it('waits for days without a drain, and cordons only while the new boot is on trial', () => {
    const fleet = started(2, { reboot: 'Signal' });
    fleet.run(60).now += 30 * DAY_MS;
    expect([signalled(fleet.run(10)), fleet.evicted, isCordoned(fleet)]).toEqual([['n01'], [], false]);
    expect(fleet.condition('Degraded').status).toBe('False');
    fleet.reboot('n01');
    runUntil(fleet, () => isCordoned(fleet));
    expect([statusOf(fleet).step, fleet.condition('Degraded').status]).toEqual(['booted', 'False']);
    runUntil(fleet, () => fleet.isSignalled('n02'));
    expect([isCordoned(fleet), statusOf(fleet).phase]).toEqual([false, 'Updated']);
  });

  it('cordons the new boot before its agent is back', () => {
    const fleet = started(1, { reboot: 'Signal' }).run(60);
    fleet.behaviours.get('n01')!.isSilent = true;
    fleet.reboot('n01');
    expect(isCordoned(fleet.run(60))).toBe(true);
    fleet.behaviours.get('n01')!.isSilent = false;
    runUntil(fleet, () => isDone(fleet));
    expect(isCordoned(fleet)).toBe(false);
  });

  it("leaves kured's cordon to kured", () => {
    const fleet = started(1, { reboot: 'Signal' }).run(60);
    fleet.nodes.get('n01').spec.unschedulable = true;
    fleet.reboot('n01');
    runUntil(fleet, () => isDone(fleet));
    expect(isCordoned(fleet)).toBe(true);
  });

  it('has several changes share one reboot', () => {
    const fleet = started(1, { reboot: 'Signal' }).run(60);
    fleet.put(profile({ reboot: 'Signal' }, 'nosmt'));
    fleet.run(60).put({ sysctls: { 'vm.swappiness': '1' } }, 'q');
    fleet.run(60).reboot('n01');
    runUntil(fleet, () => isDone(fleet));
    expect(fleet.committed.get('n01')).toMatchObject([{ kernelArguments: ['nosmt'] }, { sysctls: {} }]);
    expect(fleet.reboots).toEqual(['n01']);
  });

  it.each([{ reboot: 'Signal', paused: true }, { reboot: 'Never' }])('withdraws under %j', (rollout) => {
    const fleet = started(1, { reboot: 'Signal' }).run(60);
    fleet.put(profile(rollout));
    expect(signalled(fleet.run(30))).toEqual([]);
    fleet.put(profile({ reboot: 'Signal' }));
    expect(signalled(fleet.run(30))).toEqual(['n01']);
  });

  it('halts on a fallback that follows a retry, and withdraws the other nodes', () => {
    const rollout = { reboot: 'Signal', canary: 0, maxUnavailable: 2 };
    const fleet = started(2, rollout).run(60);
    fleet.put(profile(rollout), 'p', { [RETRY_ANNOTATION]: '1' });
    expect(signalled(fleet.run(30))).toEqual(['n01', 'n02']);
    fleet.behaviours.get('n01')!.fails = true;
    fleet.reboot('n01');
    expect([signalled(fleet.run(120)), fleet.condition('Degraded').reason]).toEqual([[], 'Halted']);
  });

  it('gives a node time to prepare its boot again after a long wait', () => {
    const fleet = started(1, { reboot: 'Signal' }).run(60);
    fleet.now += DAY_MS;
    const { spec, status } = fleet.states.get('n01');
    Object.assign(status, { reboot: undefined, interrupted: { turn: spec.turn.id, times: 1 } });
    fleet.behaviours.get('n01')!.isSilent = true;
    expect(fleet.run(60).condition('Degraded').status).toBe('False');
    fleet.now += DAY_MS;
    expect(fleet.run(10).condition('Degraded').reason).toBe('Halted');
  });

  it('starts the clock when the node goes down, and stops it if that was no reboot', () => {
    const fleet = started(1, { reboot: 'Signal' }).run(60);
    fleet.setReady('n01', false);
    fleet.run(10).setReady('n01', true);
    fleet.run(10).now += DAY_MS;
    expect(statusOf(fleet).step).toBe('signalled');
    fleet.behaviours.get('n01')!.hangs = true;
    fleet.reboot('n01');
    fleet.run(10).now += DAY_MS;
    expect(fleet.run(10).condition('Degraded').reason).toBe('Halted');
  });
});

describe('the control plane', () => {
  it('reboots one node at a time, across profiles', () => {
    const fleet = new FakeRollout(3, { cost: 'reboot' });
    makeControlPlane(fleet, 'n01', 'n02', 'n03');
    fleet.nodes.get('n03').metadata.labels.pool = 'b';
    const spec = profile({ reboot: 'Auto', canary: 0, maxUnavailable: '100%' });
    fleet.put({ ...spec, ...inPool('a') });
    fleet.put({ ...spec, ...inPool('b') }, 'q');
    fleet.observer.reboot = (name) =>
      expect([...fleet.nodes.keys()].filter((each) => isCordoned(fleet, each))).toEqual([name]);
    expect(fleet.run(400).reboots).toEqual(['n01', 'n02', 'n03']);
  });

  it('waits for a member that is down, even if no profile selects it', () => {
    const fleet = new FakeRollout(2, { cost: 'reboot' });
    fleet.put({ ...profile({ reboot: 'Auto' }), ...inPool('a') });
    makeControlPlane(fleet, 'n01', 'n02');
    delete fleet.nodes.get('n02').metadata.labels.pool;
    fleet.setReady('n02', false);
    expect([fleet.run(60).turns, fleet.condition('Degraded').reason]).toEqual([[], 'ControlPlaneDown']);
    fleet.setReady('n02', true);
    runUntil(fleet, () => isDone(fleet));
  });
});
