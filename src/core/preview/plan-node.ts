// The verdict on one node. Its agent's own verdict, where there is one, beats a prediction.
import { driftOf, withOmitted } from '../rollout/status/agent-plan.ts';
import { describeLosses, permitsOf } from '../rollout/turn/losses.ts';
import { howToConsent, withholding } from '../rollout/start/cost-limit.ts';
import { blockingBudgets, isUnmanaged, lossesAmong, type DisruptionBudget } from '../k8s/drain-rules.ts';
import { evictingTaints, evictionReasons, soleCauseOfDrain } from '../rollout/marks/mark-rules.ts';
import type { Cost, NodePlan } from '../rollout/node-state.ts';
import type { Rollout } from '../rollout/rollouts.ts';
import { settingsFor } from '../rollout/start/reboot-causes.ts';
import { costUnder, drainsFirst, rebootTermsOf, whyForbidden } from '../rollout/settings.ts';
import { isFailure, openTurn, resultOf } from '../rollout/turn/turn-state.ts';
import { hasLocalData, podName, type Pod } from '../k8s/pods.ts';
import { refusalOfNode } from '../change/refused-platforms.ts';
import { summaryOf } from '../inspect/node.ts';
import { markChanges, markRefusal } from './other-changes.ts';
import type { PlannedNode } from './plan-types.ts';
import { plannedEvictions, plannedWaits } from './planned-waits.ts';
import type { Prediction, Predictor } from './predict.ts';
import type { NodePlanInput } from './proposal.ts';
import type { Facts, Reading } from '../inspect/reading.ts';

const UNREAD_SOURCES =
  'Its Secrets and ConfigMaps were not checked: that needs the permission to list both in the namespace nodetailor.';

const UNREAD_ARGUMENTS = '/configz does not show whether the node has booted with them already; --probe does.';

interface Workloads {
  pods: readonly Pod[];
  budgets: readonly DisruptionBudget[];
}

/** The verdict, if it takes no look at the node's kubelet or pods. `reported` are its agent's facts, if fresh. */
export function quickVerdict(input: NodePlanInput, reported: Facts | undefined): PlannedNode | undefined {
  const { node, state, desired, applied, hash } = input;
  const blank = blankPlan(input);
  const wasNeverTouched = applied?.length === 0 && !openTurn(state);
  if (desired.isOnlyKept) return blank;
  if (desired.configuration.profiles.length === 0 && wasNeverTouched) return blank;

  const refusal = markRefusal(input);
  if (refusal !== undefined) return { ...blank, result: 'refused', reason: refusal };

  const plan = reported && ownPlanOf(input);
  const isSettled = state?.status?.applied?.hash === hash && plan?.hasWork === false && plan.refusal === undefined;
  if (reported && isSettled && markChanges(node, desired.marks).length === 0) {
    return { ...blank, facts: 'agent', machine: summaryOf(reported.report.machine) };
  }
  const platform = refusalOfNode(node);
  return platform === undefined ? undefined : { ...blank, result: 'refused', reason: platform };
}

export function planNode(
  input: NodePlanInput,
  reading: Reading,
  workloads: Workloads,
  predictor: Predictor,
): PlannedNode {
  const { node, wanted, applied } = input;
  const { governing, selecting, marks } = input.desired;
  const blank = blankPlan(input);
  if ('unread' in reading) {
    return { ...blank, result: reading.isRefusal ? 'refused' : 'unknown', reason: reading.unread };
  }
  const known = { ...blank, facts: reading.source, machine: summaryOf(reading.report.machine) };
  if (!wanted || !applied) return { ...known, result: 'unknown', reason: 'one of its revisions is no longer stored' };

  const predicted = predictor.predict({ ...input, wanted, applied }, reading, workloads.pods);
  const own = ownPlanOf(input);
  // An agent that cannot read its node has no report, but it still knows why it refuses.
  const trustsAgent = own && (reading.source === 'agent' || own.refusal !== undefined);
  const {
    hasWork,
    cost: hostCost,
    refusal,
    doubt,
    rebootReasons,
    mayReboot,
    ...details
  } = trustsAgent ? withAgentsVerdict(predicted, own) : predicted;
  if (doubt !== undefined) return { ...known, result: 'unknown', reason: doubt };
  if (refusal !== undefined) return { ...known, result: 'refused', reason: refusal };

  const repairs = trustsAgent ? [] : driftRepairs(input, reading);
  const lines = [...new Set([...details.otherChanges, ...markChanges(node, marks), ...repairs])];
  const shown =
    details.settings.length +
    details.containerd.length +
    details.allocatable.length +
    lines.length +
    Number(details.kernelArguments !== undefined);
  const otherChanges = withOmitted(lines, trustsAgent ? unlistedCount(own, shown) : 0);
  if (!hasWork && otherChanges.length === 0) {
    if (reading.source === 'agent' || applied.length === 0) return known;
    return {
      ...known,
      result: 'unknown',
      reason: 'its kubelet has the wanted settings, but no agent has reported on its files',
    };
  }
  const evicting = evictingTaints(node, marks);
  const rebootFor = trustsAgent ? own.rebootFor : undefined;
  const allowsReboot = costUnder(settingsFor(input.desired, { cost: 'reboot', rebootFor }), 'reboot') !== undefined;
  // The confirmed cost is a limit, so it has to cover a reboot that only the node can rule out.
  const possible = allowsReboot && mayReboot !== undefined && hostCost !== 'reboot' ? [mayReboot] : [];
  const reasons = [...rebootReasons, ...possible];
  let needed = evicting.length > 0 ? 'drain' : hostCost;
  if (hostCost === 'reboot' || possible.length > 0) needed = 'reboot';
  const drainReasons = [...details.drainReasons, ...evictionReasons(evicting)];
  const settings = settingsFor(input.desired, { cost: needed, rebootFor });
  const cost = costUnder(settings, needed);
  if (!cost) {
    const reason = whyForbidden(settings, { cost: needed, drainReasons, rebootReasons: reasons });
    const isAssumed = needed === 'reboot' && reading.source === 'configz';
    if (!isAssumed) return { ...known, result: 'refused', reason };
    // A machine from `render` has booted with its tuning, and takes it without a reboot.
    const result = wanted.some(({ spec }) => spec.value.tuning) ? 'unknown' : 'refused';
    return { ...known, result, reason: `${reason} ${UNREAD_ARGUMENTS}` };
  }
  const terms = cost === 'reboot' ? rebootTermsOf(settings) : undefined;
  const changesHost = trustsAgent ? (own.changesHost ?? hasWork) : hasWork || repairs.length > 0;
  const drain = { drains: drainsFirst(cost, settings), onlyFor: soleCauseOfDrain(evicting, hostCost) };
  const evicted = plannedEvictions(input, workloads.pods, drain);
  const losses = lossesAmong(evicted, permitsOf(governing, selecting));
  return {
    ...known,
    ...details,
    result: 'change',
    cost,
    testPod: changesHost ? runsTestPod(governing) : undefined,
    reboot: terms && { mode: terms.mode, timeoutSeconds: terms.timeoutMs / 1000, reasons },
    otherChanges,
    drainReasons: cost === needed ? drainReasons : ['rollout.drain is Always'],
    blockedBy: [...describeLosses(losses, Infinity), ...blockingBudgets(evicted, workloads.budgets)],
    ...plannedWaits(input, workloads.pods, drain),
    evictions: evicted.length,
    lostPods: evicted.filter(isUnmanaged).map(podName),
    lostData: evicted.filter(hasLocalData).map(podName),
    needs: losses.map(({ field }) => field),
    warnings: [...details.warnings, ...circumstances(input), ...othersConsent(input, cost)],
  };
}

function runsTestPod(governing: readonly Rollout[]): boolean {
  return governing.length === 0 || governing.some(({ settings }) => !settings.skipsTestPod);
}

function blankPlan({ node, state, desired }: NodePlanInput): PlannedNode {
  const profiles = desired.configuration.profiles.map(({ name }) => name).sort();
  const had = (state?.status?.applied?.profiles ?? []).map(({ name }) => name);
  return {
    name: node.name,
    result: 'unchanged',
    profiles,
    leaves: had.filter((name) => !profiles.includes(name)),
    settings: [],
    containerd: [],
    allocatable: [],
    otherChanges: [],
    drainReasons: [],
    blockedBy: [],
    evictions: 0,
    lostPods: [],
    lostData: [],
    needs: [],
    ...(openTurn(state) && { busy: true }),
    warnings: [],
  };
}

function ownPlanOf({ state, hash }: NodePlanInput): NodePlan | undefined {
  const plan = state?.status?.plan;
  return plan?.hash === hash ? plan : undefined;
}

/** A prediction takes the node to have what it last committed, so it misses what has strayed since. */
function driftRepairs({ state }: NodePlanInput, { source }: Facts): string[] {
  return source === 'agent' ? driftOf(state).map((line) => `has drifted: ${line}`) : [];
}

/** The agent decides the verdict and the cost. Its list of changes may be cut short, so it only adds to ours. */
function withAgentsVerdict(predicted: Prediction, plan: NodePlan): Prediction {
  const { hasWork, cost, refusal, drainReasons, summary, subjects = [] } = plan;
  const { settings = [], containerd = [], allocatable = [], otherChanges = [] } = hasWork ? predicted : {};
  const kernelArguments = cost === 'reboot' ? predicted.kernelArguments : undefined;
  const isInTable = ({ kind = '', name = '' } = {}): boolean => {
    if (kind === 'setting') return settings.some((setting) => setting.name === name);
    if (kind === 'kernel-arguments') return kernelArguments !== undefined;
    if (kind === 'containerd') return containerd.some((key) => key.name === name);
    return kind === 'allocatable' && allocatable.some(({ resource }) => resource === name);
  };
  // Only the Node shows which labels and taints are there, and whose they are.
  const isOfNode = ({ kind = '' } = {}): boolean => kind === 'label' || kind === 'taint';
  const reported = summary.filter((_line, index) => !isInTable(subjects[index]) && !isOfNode(subjects[index]));
  const warnings = plan.diagnostics.filter(({ severity }) => severity === 'warning');
  return {
    hasWork,
    cost,
    refusal,
    drainReasons,
    rebootReasons: plan.rebootReasons ?? [],
    mayReboot: hasWork ? predicted.mayReboot : undefined,
    kernelArguments,
    settings,
    containerd,
    allocatable,
    otherChanges: [...otherChanges, ...reported],
    warnings: warnings.map(({ message, fix }) => `${message} ${fix}`),
  };
}

/** How many of the changes that the agent left out of its list are not in the prediction either. */
function unlistedCount({ summary, omitted = 0 }: NodePlan, shown: number): number {
  return Math.min(omitted, summary.length + omitted - shown);
}

/** Confirming this plan speaks only for the profiles that it is about. */
function othersConsent({ node, desired, changes }: NodePlanInput, cost: Cost): string[] {
  const others = desired.governing.filter((rollout) => !changes.some(({ after }) => after === rollout));
  const lacking = withholding(others, node.name, cost);
  if (lacking.length === 0) return [];
  return [`It waits until another of its profiles agrees to the ${cost}. ${howToConsent(lacking, cost)}.`];
}

function circumstances({ node, state, hash, changes, desired, hasStandIns }: NodePlanInput): string[] {
  const warnings: string[] = [];
  if (hasStandIns) warnings.push(UNREAD_SOURCES);
  const result = resultOf(state);
  if (isFailure(result) && state?.spec.turn?.hash === hash) {
    warnings.push(`The same change has failed on this node before: ${result?.message ?? result?.outcome}`);
  }
  if (!node.isReady) warnings.push('The node is not Ready.');
  for (const { name, settings } of desired.selecting) {
    const isOurs = changes.some(({ after }) => after.name === name);
    if (settings.paused && !isOurs) warnings.push(`It waits until the profile ${name} is no longer paused.`);
  }
  if (node.osImage.startsWith('Container-Optimized OS')) {
    warnings.push(
      "This image rebuilds /etc at each boot, so the change will not survive one: the agent has to make it again. GKE's own setting is the node pool's system configuration.",
    );
  }
  return warnings;
}
