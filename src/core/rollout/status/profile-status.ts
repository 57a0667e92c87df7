// What a profile's status says of its rollout.
import { formatTime, parseTime } from '../../values/time.ts';
import { plural } from '../../values/wording.ts';
import { isStop } from '../start/blocker.ts';
import { downNodes, isUntouched } from '../turn/broken-nodes.ts';
import type { RolloutBudget } from '../start/budget.ts';
import { gatesStatus, invalidGateOf } from '../gates/status.ts';
import { isFault } from '../gates/verdict.ts';
import { HISTORY_LIMIT } from '../revisions/revisions.ts';
import { REREAD_ANNOTATION } from '../names.ts';
import { awaitsNetwork } from '../start/new-turn.ts';
import { describeNode, namesOf, type Phase, type NodeRolloutStatus } from '../turn/node-status.ts';
import { describeLosses } from './overrides.ts';
import { isInRebootTurn } from '../turn/reboot-progress.ts';
import type { Rollout } from '../rollouts.ts';
import { conditionOf, type Condition, type ProfileStatus } from './status-schema.ts';
import { openTurn } from '../turn/turn-state.ts';
import { longWaitAmong, longWaitOf } from '../waits/long-waits.ts';
import { zoneActivity, zoneRecordOf } from '../waits/zone-record.ts';

interface Finding {
  reason: string;
  message: string;
}

const LONGEST_MESSAGE = 2000;
const MOST_FAULTS = 20;
export const HELD_VALUES =
  'a rollback holds earlier values than those in its Secrets and ConfigMaps, until they change or the profile is applied again';
export const SETBACKS: readonly Phase[] = ['Failed', 'Refused', 'Blocked'];
/** Time alone does not end these waits. */
const NEEDS_HELP: readonly (string | undefined)[] = [
  'KeepsDrifting',
  'NoTestPod',
  'AwaitingVerifiedCanary',
  'NodesReplaced',
  'ControlPlaneDown',
];
const UNDER_WAY: readonly Phase[] = ['Draining', 'Changing'];

/** Every node has the revision, and none that got it from this rollout is down. */
export function isRolledOut({ rollout, members }: RolloutBudget): boolean {
  if (rollout.isDeleting || rollout.needsRevision || rollout.faults.length > 0) return false;
  if (members.some(({ phase }) => phase !== 'Updated')) return false;
  return downNodes(rollout, members).every((member) => isUntouched(member, rollout));
}

export function statusOf(budget: RolloutBudget, now: number): ProfileStatus {
  const { rollout, members, halt, canary, departed, replaced } = budget;
  const { metadata, status: old } = rollout.profile;
  const count = (...phases: readonly Phase[]): number => members.filter(({ phase }) => phases.includes(phase)).length;
  const updated = count('Updated');
  const isDone = isRolledOut(budget);
  const isReady = isDone && downNodes(rollout, members).length === 0;

  const tally = `${updated} of ${plural(members.length, 'node')} updated`;
  const invalidGate = budget.stop ? undefined : invalidGateOf(budget);
  const degraded = isReady ? undefined : (invalidGate ?? degradationOf(budget, now));
  const standstill = isReady
    ? { reason: 'Complete', message: tally }
    : (invalidGate ?? standstillOf(budget, degraded, now));
  const overridden = overrideOf(budget);
  const zone = isReady ? undefined : zoneRecordOf(rollout, members);
  const unready = degraded ?? standstill ?? { reason: 'Progressing', message: tally };
  const ready = {
    reason: members.length > 0 ? 'Complete' : 'NoNodes',
    message: rollout.holdsValues ? `${tally}; ${HELD_VALUES}` : tally,
  };
  const condition = (type: string, holds: boolean, { reason, message }: Finding): Condition => {
    const [before, status] = [conditionOf(old, type), holds ? 'True' : 'False'];
    return {
      type,
      status,
      reason,
      message: message.slice(0, LONGEST_MESSAGE),
      observedGeneration: metadata.generation ?? 0,
      lastTransitionTime: before?.status === status ? before.lastTransitionTime : formatTime(now).replace(/\.\d+/, ''),
    };
  };

  // kstatus, and so Flux, takes Stalled for a failure and stops waiting. A pause or a wait is none.
  const isStalled = degraded !== undefined && standstill !== undefined;
  const outlook = isReady ? ready : unready;

  const revision = rollout.revision?.revision;
  const isNewlyGood = revision !== undefined && isDone && members.length > 0 && !rollout.isGood;
  return {
    observedGeneration: metadata.generation ?? 0,
    ...(revision !== undefined && { revision }),
    goodRevisions: [...(old?.goodRevisions ?? []), ...(isNewlyGood ? [revision] : [])].slice(-HISTORY_LIMIT),
    nodes: members.length,
    updated,
    changing: count(...UNDER_WAY),
    failed: count(...SETBACKS),
    ...(halt !== undefined && !isReady && { halt: { ...halt, message: halt.message.slice(0, LONGEST_MESSAGE) } }),
    // A good revision has no use for the record, and dropping it later would take another write.
    ...(canary && !isNewlyGood && { canary }),
    ...(zone && { zone }),
    ...(replaced.length > 0 && { replaced: { rollout: rollout.id, nodes: replaced } }),
    ...(departed.length > 0 && { departed }),
    ...gatesStatus(budget),
    ...referencesStatus(rollout),
    conditions: [
      condition('Ready', isReady, outlook),
      condition(
        'Progressing',
        !standstill,
        standstill ?? { reason: 'RollingOut', message: activityOf(budget, tally + zoneActivity(rollout, members)) },
      ),
      condition('Degraded', degraded !== undefined, degraded ?? { reason: 'AsExpected', message: '' }),
      condition('Overridden', overridden !== undefined, overridden ?? { reason: 'AsExpected', message: '' }),
      condition('Reconciling', !isReady && !isStalled, outlook),
      condition('Stalled', isStalled, isStalled ? degraded : { reason: 'AsExpected', message: '' }),
    ],
  };
}

function overrideOf({ overrides: { overriddenBy } }: RolloutBudget): Finding | undefined {
  return overriddenBy.length > 0 ? { reason: 'OtherProfileWins', message: describeLosses(overriddenBy) } : undefined;
}

function referencesStatus({ profile, wanted }: Rollout): Pick<ProfileStatus, 'references'> {
  const reread = profile.metadata.annotations?.[REREAD_ANNOTATION];
  const faults = wanted.faults.slice(0, MOST_FAULTS).map(({ path, message, fix }) => ({ path, message, fix }));
  const references = { ...(reread !== undefined && { reread }), ...(faults.length > 0 && { faults }) };
  return Object.keys(references).length > 0 ? { references } : {};
}

/** Long enough to pull an image. */
const UNHEARD_MS = 10 * 60_000;

function isUnheard({ phase, node, state, desired }: NodeRolloutStatus, now: number): boolean {
  if (phase !== 'Planning' || !node.isReady || !state) return false;
  return (
    now - Math.max(parseTime(state.spec.desired.at), node.readySince) > UNHEARD_MS &&
    state.spec.desired.hash === desired.hash
  );
}

function degradationOf({ rollout, stop, limit, members }: RolloutBudget, now: number): Finding | undefined {
  if (stop && stop.reason !== 'Paused' && stop.reason !== 'Planning') return stop;
  const costlier = members.find(({ unconfirmed }) => unconfirmed?.by.includes(rollout))?.unconfirmed;
  if (costlier) return { reason: 'CostNotConfirmed', message: costlier.message };
  const denied = members.find(({ isDenied }) => isDenied);
  if (denied) return { reason: 'NodePatchDenied', message: describeNode(denied) };
  const setbacks = SETBACKS.flatMap((wanted) => members.filter(({ phase }) => phase === wanted));
  const [first] = setbacks;
  if (!first) {
    const drifting = members.find(({ blocker }) => blocker?.reason === 'KeepsDrifting');
    const unheard = members.find((each) => isUnheard(each, now));
    if (limit.reason === 'CanaryUnwell' && members.some(({ phase }) => phase === 'Waiting')) return limit;
    const down = downNodes(rollout, members);
    if (down.length > 0) return { reason: 'NodesDown', message: describeDown(down) };
    const spared = members.find(({ blocker }) => blocker?.reason === 'NodesReplaced');
    if (spared) return { reason: 'NodesReplaced', message: describeNode(spared) };
    const untestable = members.find(({ blocker }) => blocker?.reason === 'NoTestPod');
    if (untestable) return { reason: 'NoTestPod', message: describeNode(untestable) };
    const withoutPeer = members.find(({ blocker }) => blocker?.reason === 'ControlPlaneDown');
    if (withoutPeer) return { reason: 'ControlPlaneDown', message: describeNode(withoutPeer) };
    const shutOut = members.find(({ blocker }) => blocker?.reason === 'NoWindow');
    if (shutOut) return { reason: 'NoWindow', message: describeNode(shutOut) };
    if (drifting) return { reason: 'KeepsDrifting', message: describeNode(drifting) };
    return unheard && { reason: 'AgentSilent', message: describeNode(unheard) };
  }
  const isConflict = first.state?.status?.plan?.diagnostics.some(({ code }) => code === 'profile-conflict');
  const reasons: Partial<Record<Phase, string>> = {
    Blocked: 'DrainBlocked',
    Refused: isConflict ? 'Conflict' : 'Refused',
  };
  const others = setbacks.length > 1 ? ` (and ${plural(setbacks.length - 1, 'more node')})` : '';
  return { reason: reasons[first.phase] ?? first.phase, message: describeNode(first) + others };
}

function describeDown(down: readonly NodeRolloutStatus[]): string {
  return `${namesOf(down)} ${down.length === 1 ? 'was changed, and is' : 'were changed, and are'} not Ready`;
}

/** An agent that has outlived its node's runtime can still undo a change. */
function isMending({ state, phase }: NodeRolloutStatus): boolean {
  return phase === 'Changing' && openTurn(state)?.skips === 'down';
}

function isRebooting({ state, phase }: NodeRolloutStatus): boolean {
  return phase === 'Changing' && isInRebootTurn(state);
}

/** Why nothing will move until someone acts or a node comes back; `undefined` while something will. */
function standstillOf(
  { rollout, members, stop, limit }: RolloutBudget,
  degraded: Finding | undefined,
  now: number,
): Finding | undefined {
  if (stop?.reason === 'Invalid') return stop;
  const isBusy = (each: NodeRolloutStatus): boolean =>
    each.node.isReady &&
    !each.isDenied &&
    (UNDER_WAY.includes(each.phase) || (each.phase === 'Planning' && !stop && !isUnheard(each, now)));
  if (rollout.needsRevision || [isBusy, isMending, isRebooting].some((is) => members.some(is))) return undefined;
  if (stop) return stop;

  const waiting = members.filter((each) => each.phase === 'Waiting' && (each.node.isReady || awaitsNetwork(each)));
  const free = waiting.filter(({ blocker }) => !isStop(blocker) && !NEEDS_HELP.includes(blocker?.reason));
  const needsHelp = limit.reason === 'NodesDown' || limit.reason === 'CanaryUnwell';
  if (free.length > 0 && needsHelp) return limit;
  if (free.some(({ blocker }) => !longWaitOf(blocker?.reason))) return undefined;
  const held = waiting.find(({ blocker, unconfirmed }) => isStop(blocker) && !unconfirmed?.by.includes(rollout));
  if (held) return { reason: 'OtherProfile', message: describeNode(held) };
  if (degraded) return degraded;
  if (free.length > 0) return longWaitAmong(free);
  const down = members.find(({ phase, node }) => phase !== 'Updated' && !node.isReady);
  return down && { reason: 'NodesDown', message: `${down.node.metadata.name} is not Ready` };
}

function activityOf({ members }: RolloutBudget, tally: string): string {
  const blocked = members.find(
    ({ phase, message, step, gates }) =>
      (phase === 'Draining' && message !== '') || step || (gates?.progress && isFault(gates.verdict)),
  );
  return blocked ? `${tally}; ${describeNode(blocked)}` : tally;
}
