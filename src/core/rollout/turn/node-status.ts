// One node on its own: what it should have, how far it has got, and which rollouts wait for it.
import type { Taint } from '../../k8s/taint.ts';
import type { JsonObject } from '../../values/json.ts';
import { fewOf } from '../../values/wording.ts';
import { driftOf } from '../status/agent-plan.ts';
import type { Blocker } from '../start/blocker.ts';
import { isProtectedCanary } from '../start/canary-record.ts';
import { howToConsent, withholding } from '../start/cost-limit.ts';
import { desiredFor, type DesiredState } from '../desired-state.ts';
import { gateProgressOf, type GateProgress } from '../gates/after-change.ts';
import type { Joining } from '../start/joining.ts';
import { evictingTaints } from '../marks/mark-rules.ts';
import { markVerdict, type MarkContext } from '../marks/mark-verdict.ts';
import { DENIAL_ANNOTATION } from '../names.ts';
import { changesMarks, liftedTaints, needsCordon, patchFor } from '../marks/node-patch.ts';
import { progressOf, type Phase, type Progress } from './node-progress.ts';
import type { Configuration, TurnReboot } from '../node-state.ts';
import type { NodeState, NodeView } from '../objects.ts';
import { settingsFor } from '../start/reboot-causes.ts';
import type { Rollout } from '../rollouts.ts';
import { rebootTermsOf } from '../settings.ts';
import { needsStandby } from './standby.ts';
import { isRepairTurn, openTurn, remarkOf, resultOf } from './turn-state.ts';
import { heldProgress, heldSetback, holdOn } from '../waits/hold.ts';

export type { Phase };

export interface FleetContext extends MarkContext {
  /** A node that is not about to reboot could run the controller. */
  hasRoomForController: boolean;
}

interface Consent {
  /** Its profiles consent to a drain. */
  readonly mayDrain: boolean;
  /** Set if its pending change costs more than these profiles agreed to. */
  readonly unconfirmed: { by: Rollout[]; message: string } | undefined;
}

export interface NodeRolloutStatus extends Progress, Consent, Readonly<Joining> {
  readonly node: NodeView;
  readonly state: NodeState | undefined;
  readonly desired: Configuration & { early?: true };
  /** The rollouts that are not finished until this node is. */
  readonly awaiting: Rollout[];
  /** Those whose rules its pending change follows. */
  readonly governing: Rollout[];
  readonly selecting: Rollout[];
  /** The start rule that keeps it waiting. */
  readonly blocker?: Blocker;
  /** What has strayed from a configuration that it had committed. */
  readonly drift: string[];
  /** The NoExecute taints that its drain is for, if it is for nothing else. */
  readonly drainsFor: Taint[] | undefined;
  /** If its pending change needs a reboot, how its profiles allow that just now. */
  readonly rebootTerms: TurnReboot | undefined;
  readonly gates: GateProgress | undefined;
  readonly patch: JsonObject | undefined;
  /** The API server has denied the last patch. */
  readonly isDenied: boolean;
  /** Nothing of ours is on it, or should be. */
  readonly isReleased: boolean;
}

export function nodeStatusOf(node: NodeView, state: NodeState | undefined, context: FleetContext): NodeRolloutStatus {
  const desired = desiredFor(node, state, context);
  const { configuration, isNew, isJoining, governing, selecting } = desired;
  const applied = state?.status?.applied?.profiles ?? [];
  const { judged, marks, drainsFor } = markVerdict(node, state, desired, context);
  const onHost = progressOf(node, judged, desired, context.now);

  const isKept = onHost.phase === 'Kept';
  const wasNeverTouched = !state?.spec.turn && applied.length === 0;
  const isProtected = isProtectedCanary(node, context.rollouts);
  const isRestored = configuration.profiles.length === 0 && (wasNeverTouched || onHost.phase === 'Updated');
  // A canary that has lost its last profile keeps its agent through the soak.
  const lifted = liftedTaints(selecting, applied);
  const hold = holdOn(node);
  // A drain that has ended in a change is followed by that change's taints, even so.
  const holdsMarks = hold !== undefined && !(node.hasOurCordon && resultOf(state)) && changesMarks(node, marks, lifted);
  const isReleased = isRestored && !(isProtected && state) && !(holdsMarks && state);
  const isStuck = onHost.phase === 'Failed' && resultOf(state)?.outcome === 'stuck';
  const lastDenial = state?.metadata.annotations?.[DENIAL_ANNOTATION];
  // The drained pods could otherwise come back, only for the taint to evict them again.
  const awaitsTaint =
    node.hasOurCordon && !lastDenial && !holdsMarks && marks !== undefined && evictingTaints(node, marks).length > 0;
  const patch = patchFor(node, {
    hasAgent: !isReleased && !isKept,
    hasStandby: !context.hasRoomForController && needsStandby(node, state),
    isCordoned: needsCordon(node, state) || (isStuck && node.hasOurCordon) || awaitsTaint,
    isProtected,
    ...(holdsMarks ? { marks: undefined, lifted: [] } : { marks, lifted }),
  });

  let progress = onHost;
  if (isReleased) progress = { phase: 'Changing', message: remarkOf(state) ?? 'removing its agent' };
  else if (patch && onHost.phase === 'Updated') progress = { phase: 'Changing', message: 'updating the Node' };
  else if (hold && onHost.phase === 'Updated') progress = heldProgress(hold, onHost, holdsMarks);
  else if (hold && isUnchangedBySetback(onHost, state, configuration)) progress = heldSetback(hold, onHost);
  const gates = gateProgressOf(node, state, desired, progress, context.now);
  progress = gates?.progress ?? progress;
  const denial = patch && lastDenial;
  if (denial) progress = { ...progress, message: `the API server denies the change to its Node: ${denial}` };

  const isFinishing = openTurn(state) !== undefined || isRestored || isProtected || holdsMarks || patch !== undefined;
  return {
    node,
    state,
    desired: desired.isEarly ? { ...configuration, early: true } : configuration,
    isNew,
    isJoining,
    awaiting: context.rollouts.filter((rollout) => awaitsNode(rollout, state, desired, isFinishing)),
    governing,
    selecting,
    ...progress,
    ...(hold && progress.phase === 'Waiting' && { blocker: hold }),
    ...consentFor(node, judged, desired, progress),
    drainsFor: isRepairTurn(openTurn(state)) ? undefined : drainsFor,
    drift: isKept ? [] : driftOf(state),
    rebootTerms: progress.cost === 'reboot' ? rebootTermsFor(state, desired) : undefined,
    gates,
    patch,
    isDenied: Boolean(denial),
    isReleased,
  };
}

/** A node that refuses what it has already taken is bad news about the change, held or not. */
function isUnchangedBySetback({ phase }: Progress, state: NodeState | undefined, { hash }: Configuration): boolean {
  return phase === 'Blocked' || (phase === 'Refused' && state?.status?.applied?.hash !== hash);
}

function rebootTermsFor(state: NodeState | undefined, desired: DesiredState): TurnReboot | undefined {
  return rebootTermsOf(settingsFor(desired, { ...state?.status?.plan, cost: 'reboot' }));
}

function awaitsNode(
  rollout: Rollout,
  state: NodeState | undefined,
  { selecting, changed }: DesiredState,
  isFinishing: boolean,
): boolean {
  if (selecting.includes(rollout) || changed.includes(rollout)) return true;
  if (!state) return false;
  const { desired, turn } = state.spec;
  if (desired.profiles.some(({ name, kept }) => name === rollout.name && !kept)) return true;
  return isFinishing && turn !== undefined && turn.rollouts.some((id) => id.startsWith(`${rollout.name}/`));
}

function consentFor(
  { metadata: { name } }: NodeView,
  state: NodeState | undefined,
  { governing, selecting, isNew }: DesiredState,
  { phase, cost }: Progress,
): Consent {
  const withoutEvictions = { mayDrain: false, unconfirmed: undefined };
  if (!cost || (phase !== 'Waiting' && phase !== 'Draining')) return withoutEvictions;
  if (isRepairTurn(openTurn(state))) {
    return { mayDrain: selecting.every(({ settings }) => settings.consentsToDrain), unconfirmed: undefined };
  }
  const by = withholding(governing, name, cost);
  if (cost === 'reboot' && (isNew || by.length === 0)) return { mayDrain: true, unconfirmed: undefined };
  if (cost !== 'drain' && (isNew || by.length === 0)) return withoutEvictions;
  if (cost === 'drain' && governing.length > 0 && by.length === 0) return { mayDrain: true, unconfirmed: undefined };
  // Nobody can be asked about these nodes, so they may take a drain that evicts nothing.
  const isUnattended = isNew || governing.every(({ isTemporary }) => isTemporary);
  if (cost === 'drain' && isUnattended && !state?.spec.hasWorkloads) return withoutEvictions;

  const reasons = state?.status?.plan?.[cost === 'reboot' ? 'rebootReasons' : 'drainReasons']?.join('; ');
  const need = `${name} needs a ${cost} that nobody has confirmed${reasons ? `: ${reasons}` : ''}`;
  return { mayDrain: false, unconfirmed: { by, message: `${need}. ${howToConsent(by, cost)}.` } };
}

/** Whether the node's latest turn was a place in the queue of this attempt. */
export function tookPart({ state }: NodeRolloutStatus, { id }: Rollout): boolean {
  const turn = state?.spec.turn;
  return turn !== undefined && !turn.skips && !turn.gaveUpAt && turn.rollouts.includes(id);
}

export function describeNode({ node, message }: NodeRolloutStatus): string {
  return `${node.metadata.name}: ${message}`;
}

export function namesOf(nodeStatuses: readonly NodeRolloutStatus[]): string {
  return fewOf(nodeStatuses.map(({ node }) => node.metadata.name));
}
