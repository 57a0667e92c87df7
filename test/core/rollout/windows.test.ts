// Maintenance windows on a fake fleet. Its clock starts at 01:00 UTC on Tuesday, 1 January 2030.
import { describe, expect, it } from 'vitest';
import { StandstillDetector } from '../../../src/cli/rollout/stalls.ts';
import { formatProfile } from '../../../src/cli/rollout/print-status.ts';
import { windowLines } from '../../../src/cli/plan/print-windows.ts';
import { planWindows } from '../../../src/core/preview/plan-windows.ts';
import { propose } from '../../../src/core/preview/proposal.ts';
import { AUTHORSHIP } from '../../../src/core/rollout/revisions/authorship.ts';
import { profileOverview } from '../../../src/core/rollout/status/overview.ts';
import { profileOf } from '../../../src/core/rollout/revisions/revisions.ts';
import { nextWindowChange } from '../../../src/core/rollout/waits/window-state.ts';
import { FakeRollout, type NodeBehaviour } from '../../support/fake-rollout.ts';

const WINDOWS = [{ start: '02:00', end: '05:00' }];
const OPENING = 'the next window of p opens Tue 2030-01-01 02:00 UTC';
const at = (time: string, day = 1) => Date.parse(`2030-01-0${day}T${time}Z`);
const spec = (value: number, rollout: object = {}) => ({
  sysctls: { 'vm.swappiness': String(value) },
  rollout: { soak: '0s', windows: WINDOWS, ...rollout },
});
const other = (rollout: object) => ({ sysctls: { 'vm.dirty_ratio': '9' }, rollout: { soak: '0s', ...rollout } });

function runFrom(fleet: FakeRollout, moment: number, seconds = 300): FakeRollout {
  fleet.now = moment;
  return fleet.run(seconds);
}

function runUntil(fleet: FakeRollout, isReached: () => unknown): void {
  for (let step = 0; step < 100 && !isReached(); step++) fleet.run(5);
  expect(isReached()).toBeTruthy();
}

function waiting(behaviour: NodeBehaviour = {}, rollout: object = {}, nodes = 2): FakeRollout {
  const fleet = new FakeRollout(nodes, behaviour);
  fleet.apply(spec(1, rollout));
  return fleet.run(60);
}

/** It has had each of these revisions, and its window has closed. */
function settled(...values: number[]): FakeRollout {
  const fleet = new FakeRollout(2);
  fleet.now = at('02:00');
  for (const value of values) {
    fleet.apply(spec(value));
    expect(fleet.run(200).condition('Ready').status).toBe('True');
  }
  fleet.turns.length = 0;
  fleet.now = at('12:00');
  return fleet;
}

it.each(['none', 'restart', 'drain', 'reboot'] as const)('a change of cost %s waits, and writes nothing', (cost) => {
  const fleet = waiting({ cost }, { drain: 'Auto', reboot: 'Auto' });
  const before = structuredClone([fleet.writes, fleet.profiles.get('p').status]);
  runFrom(fleet, at('01:59'), 60);
  expect([fleet.writes, fleet.profiles.get('p').status, fleet.turns]).toEqual([...before, []]);
  expect(fleet.condition('Progressing')).toMatchObject({ status: 'False', reason: 'OutsideWindow', message: OPENING });
  expect([fleet.condition('Ready').status, fleet.condition('Degraded').status]).toEqual(['False', 'False']);
  const rollouts = fleet.decide().budgets.map(({ rollout }) => rollout);
  expect(nextWindowChange(rollouts, at('01:59'))).toBe(at('02:00'));

  expect(fleet.run(400).condition('Ready').status).toBe('True');
  expect(fleet.turns[0]!.at).toBe(at('02:00'));
});

describe('when the window closes', () => {
  it('a cordoned node finishes, and the next one waits', () => {
    const fleet = waiting({ cost: 'drain' }, { drain: 'Auto' });
    fleet.now = at('04:58');
    runUntil(fleet, () => fleet.nodes.get('n01').spec.unschedulable);
    expect(runFrom(fleet, at('05:00')).phases()).toEqual({ n01: 'Updated', n02: 'Waiting' });
  });

  it('an approved reboot finishes', () => {
    const fleet = waiting({ cost: 'reboot' }, { reboot: 'Auto' });
    fleet.now = at('04:58');
    for (let step = 0; step < 10 && !fleet.states.get('n01').spec.approved; step++) fleet.control();
    expect(runFrom(fleet, at('05:00')).reboots).toEqual(['n01']);
  });

  it.each(['restart', 'drain'] as const)('a %s that has disturbed nothing is taken back', (cost) => {
    const fleet = waiting({ cost }, { drain: 'Auto' });
    fleet.hasSlowTestPods = true;
    runFrom(fleet, at('04:59:55'), 300);
    expect([fleet.turns.length, fleet.evicted, fleet.isModified('n01')]).toEqual([1, [], false]);
    expect(runFrom(fleet, at('02:00', 2)).condition('Ready').status).toBe('True');
  });

  function signalled(): FakeRollout {
    const fleet = runFrom(waiting({ cost: 'reboot' }, { reboot: 'Signal' }), at('04:58'), 60);
    expect(fleet.isSignalled('n01')).toBe(true);
    return fleet;
  }

  it('the request to kured is withdrawn, and made again in the next window', () => {
    const fleet = signalled();
    expect(runFrom(fleet, at('05:00'), 5).isSignalled('n01')).toBe(false);
    expect(fleet.run(60).condition('Ready').reason).toBe('OutsideWindow');
    expect(runFrom(fleet, at('02:00', 2)).isSignalled('n01')).toBe(true);
  });

  it('kured has drainTimeout to reboot a node that it has cordoned', () => {
    const fleet = signalled();
    fleet.nodes.get('n01').spec.unschedulable = true;
    expect(runFrom(fleet, at('05:09'), 30).isSignalled('n01')).toBe(true);
    expect(fleet.run(60).isSignalled('n01')).toBe(false);
  });

  it('a reboot by kured that is under way finishes', () => {
    const fleet = signalled();
    fleet.now = at('04:59:59');
    fleet.reboot('n01');
    expect(runFrom(fleet, at('05:00')).phases().n01).toBe('Updated');
  });
});

describe('outside the window', () => {
  it('a joining node changes', () => {
    const fleet = settled(1);
    fleet.addNode('new');
    expect(fleet.run(60).phases().new).toBe('Updated');
  });

  it('the first node of a pool changes, if a startup taint keeps it empty', () => {
    const fleet = waiting({}, { startupTaint: 'example.com/new' }, 0);
    fleet.addNode('bare');
    fleet.addNode('tainted', {}, { taints: [{ key: 'example.com/new', effect: 'NoSchedule' }] });
    expect(fleet.run(60).phases()).toEqual({ bare: 'Waiting', tainted: 'Updated' });
  });

  it('a rollback goes ahead', () => {
    const fleet = settled(1, 2);
    fleet.rollback();
    expect([fleet.run(200).condition('Ready').status, fleet.turns.length]).toEqual(['True', 2]);
  });

  it.each([
    ['the rollback command', { [AUTHORSHIP.user]: 'ann' }, 2],
    ['a revert in git', { [AUTHORSHIP.manager]: 'kustomize-controller' }, 0],
  ])('a return to an older revision by %s', (_name, author, turns) => {
    const fleet = settled(1, 2);
    fleet.apply(spec(1));
    fleet.control();
    const { annotations } = [...fleet.revisions.values()].at(-1).metadata;
    Object.assign(annotations, { [AUTHORSHIP.rollbackTo]: '1', ...author });
    expect(fleet.run(200).turns).toHaveLength(turns);
  });

  it.each<[string, (fleet: FakeRollout) => void]>([
    ['a deletion', (fleet) => fleet.remove()],
    ['a repair', (fleet) => fleet.drift('n01')],
    ['a profile with no window of its own', (fleet) => fleet.apply(other({}), 'q')],
    [
      'a repair during a stop',
      (fleet) => {
        fleet.behaviours.get('n01')!.refusesSpec = ({ sysctls }) => sysctls['vm.swappiness'] === '2';
        fleet.apply(spec(2));
        fleet.drift('n01');
      },
    ],
  ])('%s waits', (_name, change) => {
    const fleet = settled(1);
    change(fleet);
    expect(fleet.run(200).turns).toEqual([]);
    expect(runFrom(fleet, at('02:00', 2), 120).turns.map(({ name }) => name)).toContain('n01');
  });
});

it('a window that cannot be read lets no node change, not even for a repair or a deletion', () => {
  const fleet = settled(1);
  fleet.put(spec(2, { windows: [{ ...WINDOWS[0], timeZone: 'Europe/Berln' }] }));
  fleet.drift('n01');
  expect(runFrom(fleet, at('03:00', 2)).condition('Degraded').reason).toBe('Invalid');
  fleet.remove();
  expect(fleet.run(100).condition('Degraded')).toMatchObject({ message: 'n01: p has no valid window' });
  expect(fleet.turns).toEqual([]);
});

it('status names the next window of a profile that is Ready too', () => {
  const fleet = settled(1);
  const [budget] = fleet.decide().budgets;
  const overview = profileOverview(budget!, fleet.fleet, fleet.now);
  expect(overview.window).toMatchObject({ open: false, opensAt: '2030-01-02T02:00:00.000Z' });
  expect(formatProfile(overview, budget!, fleet.now)).toContain('Window: the next window of p opens Wed 2030-01-02');
});

describe('a command that follows', () => {
  function endOf(fleet: FakeRollout, deadline = 0) {
    const detector = new StandstillDetector(deadline);
    const { budgets } = fleet.decide();
    return detector.find(budgets, fleet.now) ?? detector.find(budgets, fleet.now + 3000);
  }

  it('ends with 3, and says until when', () => {
    expect(endOf(waiting())).toMatchObject({ exitCode: 3, message: expect.stringContaining(`${OPENING}, in 58m`) });
  });

  it('goes on if the window opens within a minute, or before its timeout', () => {
    expect(endOf(runFrom(waiting(), at('01:59'), 5))).toBeUndefined();
    expect(endOf(waiting(), at('03:00'))).toBeUndefined();
    expect(endOf(waiting(), at('01:30'))?.exitCode).toBe(3);
  });

  it('fails if windows do not overlap', () => {
    const fleet = settled(1);
    fleet.apply(other({ windows: [{ start: '12:00', end: '13:00' }] }), 'q');
    const message = expect.stringContaining('(NoWindow): n01: the windows of p and q do not overlap');
    expect([endOf(fleet.run(100)), fleet.turns]).toMatchObject([{ exitCode: 1, message }, []]);
  });
});

it.each([
  [at('01:30'), false, [`Window: ${OPENING}. Waiting until then: n01, n02.`]],
  [at('03:00'), false, [expect.stringContaining('is open until Tue 2030-01-01 05:00 UTC')]],
  [at('01:30'), true, []],
])('a plan names the window (%#)', (now, isRollback, expected) => {
  const { fleet } = new FakeRollout(2);
  const nodes = new Map([...fleet.nodes].map(([name, node]) => [name, { ...node, name }]));
  const put = [profileOf({ name: 'p' }, { nodeSelector: { matchLabels: { pool: 'a' } }, ...spec(1) })];
  const { changes, inputs } = propose({ put, remove: [] }, { ...fleet, nodes } as any, now);
  expect(windowLines([planWindows(changes[0]!, inputs, new Map(), { now, isRollback }) as any])).toEqual(expected);
});
