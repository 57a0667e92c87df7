// The verdict on one node. Its agent's own word, where there is one, beats a prediction.
import { howToConsent, withholding } from '../rollout/consent.ts';
import {
  blockingBudgets,
  describeLosses,
  isUnmanaged,
  isWorkload,
  lossesAmong,
  permitsOf,
  type DisruptionBudget,
} from '../k8s/drain-rules.ts';
import type { Cost, NodePlan } from '../rollout/node-state.ts';
import { costUnder } from '../rollout/settings.ts';
import { isFailure, openTurn, resultOf } from '../rollout/turn-state.ts';
import { hasLocalData, podName, type Pod } from '../k8s/pods.ts';
import { summaryOf, unsuitablePlatform } from '../inspect/node.ts';
import { taintChanges } from './other-changes.ts';
import type { PlannedNode } from './plan-types.ts';
import type { Prediction, Predictor } from './predict.ts';
import type { NodePlanInput } from './proposal.ts';
import type { Facts, Reading } from '../inspect/reading.ts';

interface Surroundings {
  pods: readonly Pod[];
  budgets: readonly DisruptionBudget[];
}

/** The verdict, if it takes no look at the node's kubelet or pods. `reported` are its agent's facts, if fresh. */
export function verdictOnSight(aim: NodePlanInput, reported: Facts | undefined): PlannedNode | undefined {
  const { node, state, contributors, applied, wanted, hash } = aim;
  const blank = blankPlan(aim);
  const wasNeverTouched = applied?.length === 0 && !openTurn(state);
  const isKept = contributors.length > 0 && contributors.every(({ kept }) => kept);
  if (isKept || (contributors.length === 0 && wasNeverTouched)) return blank;

  const plan = reported && ownPlanOf(aim);
  const isSettled = state?.status?.applied?.hash === hash && plan?.hasWork === false && plan.refusal === undefined;
  if (isSettled && taintChanges(node, wanted ?? []).length === 0) {
    return { ...blank, facts: 'agent', machine: summaryOf(reported!.report.machine) };
  }
  const platform = unsuitablePlatform(node);
  return platform === undefined ? undefined : { ...blank, result: 'refused', reason: platform };
}

export function planNode(
  aim: NodePlanInput,
  reading: Reading,
  around: Surroundings,
  predictor: Predictor,
): PlannedNode {
  const { node, wanted, applied, governing } = aim;
  const blank = blankPlan(aim);
  if ('unread' in reading) {
    return { ...blank, result: reading.isRefusal ? 'refused' : 'unknown', reason: reading.unread };
  }
  const known = { ...blank, facts: reading.source, machine: summaryOf(reading.report.machine) };
  if (!wanted || !applied) return { ...known, result: 'unknown', reason: 'one of its revisions is no longer stored' };

  const predicted = predictor.predict({ ...aim, wanted, applied }, reading, around.pods);
  const own = ownPlanOf(aim);
  // An agent that cannot read its node has no report, but it still knows why it refuses.
  const trustsAgent = own && (reading.source === 'agent' || own.refusal !== undefined);
  const { hasWork, cost: needed, refusal, doubt, ...details } = trustsAgent ? overruled(predicted, own) : predicted;
  if (doubt !== undefined) return { ...known, result: 'unknown', reason: `${doubt}; plan --probe reads it` };
  if (refusal !== undefined) return { ...known, result: 'refused', reason: refusal };

  const unforeseen = trustsAgent ? [] : [...taintChanges(node, wanted), ...driftRepairs(aim, reading)];
  const otherChanges = [...details.otherChanges, ...unforeseen];
  if (!hasWork && otherChanges.length === 0) {
    if (reading.source === 'agent' || applied.length === 0) return known;
    return { ...known, result: 'unknown', reason: 'its kubelet is as wanted, but no agent vouches for its files' };
  }
  const cost = costUnder(
    governing.map(({ settings }) => settings),
    needed,
  );
  if (!cost) {
    const reason = `It needs a drain, and rollout.drain is Never: ${details.drainReasons.join('; ')}.`;
    return { ...known, result: 'refused', reason };
  }
  const evicted = cost === 'drain' ? around.pods.filter(isWorkload) : [];
  const losses = lossesAmong(evicted, permitsOf(governing, aim.selecting));
  return {
    ...known,
    ...details,
    result: 'change',
    cost,
    otherChanges,
    drainReasons: cost === needed ? details.drainReasons : ['rollout.drain is Always'],
    blockedBy: [...describeLosses(losses, Infinity), ...blockingBudgets(evicted, around.budgets)],
    evictions: evicted.length,
    lostPods: evicted.filter(isUnmanaged).map(podName),
    lostData: evicted.filter(hasLocalData).map(podName),
    needs: losses.map(({ field }) => field),
    warnings: [...details.warnings, ...circumstances(aim), ...othersConsent(aim, cost)],
  };
}

function blankPlan({ node, state, contributors }: NodePlanInput): PlannedNode {
  const profiles = contributors.map(({ name }) => name).sort();
  const had = (state?.status?.applied?.profiles ?? []).map(({ name }) => name);
  return {
    name: node.name,
    result: 'unchanged',
    profiles,
    leaves: had.filter((name) => !profiles.includes(name)),
    settings: [],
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
  const { plan, applied } = state?.status ?? {};
  const hasDrifted = source === 'agent' && plan?.hasWork === true && plan.hash === applied?.hash;
  return hasDrifted ? plan.summary.map((line) => `has drifted: ${line}`) : [];
}

function overruled(predicted: Prediction, { hasWork, cost, refusal, drainReasons, ...plan }: NodePlan): Prediction {
  const settings = predicted.settings.filter(({ name }) => plan.summary.some((line) => line.startsWith(`${name}: `)));
  const allocatable = settings.length > 0 ? predicted.allocatable : [];
  const inTable = [
    ...settings.map(({ name }) => name),
    ...allocatable.map(({ resource }) => `allocatable ${resource}`),
  ];
  return {
    hasWork,
    cost,
    refusal,
    drainReasons,
    settings,
    allocatable,
    otherChanges: plan.summary.filter((line) => !inTable.some((name) => line.startsWith(`${name}: `))),
    warnings: plan.diagnostics
      .filter(({ severity }) => severity === 'warning')
      .map(({ message, fix }) => `${message} ${fix}`),
  };
}

/** Confirming this plan speaks only for the profiles that it is about. */
function othersConsent({ node, governing, moves }: NodePlanInput, cost: Cost): string[] {
  const others = governing.filter((mover) => !moves.some(({ after }) => after === mover));
  const lacking = withholding(others, node.name, cost);
  if (lacking.length === 0) return [];
  return [`It waits until another of its profiles agrees to the ${cost}. ${howToConsent(lacking, cost)}.`];
}

function circumstances({ node, state, hash, moves, selecting }: NodePlanInput): string[] {
  const warnings: string[] = [];
  const result = resultOf(state);
  if (isFailure(result) && state?.spec.turn?.hash === hash) {
    warnings.push(`This very change has failed here before: ${result?.message ?? result?.outcome}`);
  }
  if (!node.isReady) warnings.push('The node is not Ready.');
  for (const { name, settings } of selecting) {
    const isOurs = moves.some(({ after }) => after.name === name);
    if (settings.paused && !isOurs) warnings.push(`It waits until the profile ${name} is no longer paused.`);
  }
  if (node.osImage.startsWith('Container-Optimized OS')) {
    warnings.push(
      "This image rebuilds /etc at each boot, so the change will not survive one: the agent has to make it again. GKE's own setting is the node pool's system configuration.",
    );
  }
  return warnings;
}
