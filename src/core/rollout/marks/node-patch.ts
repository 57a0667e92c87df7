// What the controller keeps on a Node: the agent's label, its own cordon, the profiles' labels and taints, and protection from autoscalers.
import type { Labels } from '../../k8s/selector.ts';
import type { Taint } from '../../k8s/taint.ts';
import type { Marks } from '../../profile/node-marks.ts';
import { own, type JsonObject } from '../../values/json.ts';
import { endOfProtection, protection } from './autoscalers.ts';
import { withMarks } from './marked-node.ts';
import {
  AGENT_LABEL,
  CORDON_ANNOTATION,
  DEDICATED_LABEL,
  DRAIN_PENDING_TAINT,
  MARKS_ANNOTATION,
  STANDBY_LABEL,
  TAINTS_ANNOTATION,
} from '../names.ts';
import type { RevisionRef } from '../node-state.ts';
import type { NodeState, NodeView } from '../objects.ts';
import { formatOwnedMarks, type MarkedNode } from './owned-marks.ts';
import { isOnTrialBoot } from '../turn/reboot-progress.ts';
import type { Rollout } from '../rollouts.ts';
import { isDrainingTurn } from '../settings.ts';
import { isApproved, openTurn } from '../turn/turn-state.ts';

interface WantedNode {
  hasAgent: boolean;
  hasStandby?: boolean;
  isCordoned: boolean;
  /** It is a canary that others wait for. Like a cordoned node, it is kept from the autoscalers. */
  isProtected?: boolean;
  /** Without these, the profiles' labels and taints stay as they are. */
  marks: Marks | undefined;
  /** The keys of startup taints that have done their job. */
  lifted: readonly string[];
}

/**
 * A merge patch, or `undefined` if the node is right. A cordon or taint that was there before is not ours,
 * and stays. What is ours is noted in the same patch, so the note is never out of step.
 */
export function patchFor(node: NodeView, wanted: WantedNode): JsonObject | undefined {
  // On its own, so that a policy against some other edit can neither keep a node cordoned nor hold a drain up.
  const forTurn = turnPatch(node, wanted);
  if (forTurn) return forTurn;
  const { marks, hasAgent, hasStandby = false, lifted } = wanted;
  const after = marks ? withMarks(node, marks) : node;
  const labels = after === node ? {} : labelPatch(node.labels, after.labels);
  const setSwitch = (label: string, isOn: boolean): void => {
    if (isOn !== (node.labels[label] === 'true')) labels[label] = isOn ? 'true' : null;
  };
  setSwitch(AGENT_LABEL, hasAgent);
  setSwitch(STANDBY_LABEL, hasStandby);
  if (marks) setSwitch(DEDICATED_LABEL, marks.dedications.length > 0);

  const taints = after.taints.filter((taint) => !isLifted(taint, marks, lifted));
  const spec: JsonObject = hasJust(node, taints) ? {} : { taints };
  const annotations = after === node ? {} : notePatch(node, after);

  if ([labels, annotations, spec].every((part) => Object.keys(part).length === 0)) return undefined;
  return { metadata: { resourceVersion: node.metadata.resourceVersion, labels, annotations }, spec };
}

/** Whether the Node has yet to get or lose one of its profiles' labels or taints, or a startup taint. */
export function changesMarks(node: NodeView, marks: Marks | undefined, lifted: readonly string[]): boolean {
  const after = marks ? withMarks(node, marks) : node;
  const taints = after.taints.filter((taint) => !isLifted(taint, marks, lifted));
  return !hasJust(node, taints) || Object.keys(labelPatch(node.labels, after.labels)).length > 0;
}

function isLifted({ key }: Taint, marks: Marks | undefined, lifted: readonly string[]): boolean {
  return lifted.includes(key) && !marks?.taints.some((kept) => kept.key === key);
}

function hasJust(node: NodeView, taints: readonly Taint[]): boolean {
  return taints.length === node.taints.length && taints.every((taint) => node.taints.includes(taint));
}

function labelPatch(before: Labels, after: Labels): JsonObject {
  const changed = Object.keys({ ...before, ...after }).filter((key) => own(before, key) !== own(after, key));
  return Object.fromEntries(changed.map((key) => [key, own(after, key) ?? null]));
}

function notePatch(before: MarkedNode, after: MarkedNode): JsonObject {
  const [dedications, owned] = [after.ourTaints.join(',') || null, formatOwnedMarks(after.owned)];
  return {
    ...(after.ourTaints.join(',') !== before.ourTaints.join(',') && { [TAINTS_ANNOTATION]: dedications }),
    ...(owned !== formatOwnedMarks(before.owned) && { [MARKS_ANNOTATION]: owned }),
  };
}

function turnPatch(node: NodeView, { isCordoned, isProtected }: WantedNode): JsonObject | undefined {
  const uncordons = !isCordoned && node.hasOurCordon;
  const spec: JsonObject = {};
  const annotations: JsonObject = {};
  if (!isCordoned && !isProtected) Object.assign(annotations, endOfProtection(node.scalingAnnotations));
  else if (!uncordons) Object.assign(annotations, protection(node.scalingAnnotations));

  if (uncordons) {
    spec.unschedulable = null;
    annotations[CORDON_ANNOTATION] = null;
  } else if (isCordoned && !node.isCordoned) {
    spec.unschedulable = true;
    const taints = withoutDrainPending(node.taints);
    if (taints.length < node.taints.length) spec.taints = taints;
    annotations[CORDON_ANNOTATION] = 'true';
  }
  if (Object.keys(annotations).length === 0) return undefined;
  return { metadata: { resourceVersion: node.metadata.resourceVersion, annotations }, spec };
}

export function withoutDrainPending(taints: readonly Taint[]): Taint[] {
  return taints.filter(({ key }) => key !== DRAIN_PENDING_TAINT);
}

/** Not before the node's pods have been looked at, since one of them may rule the drain out. */
export function needsCordon(node: NodeView, state: NodeState | undefined): boolean {
  const turn = openTurn(state);
  if (!state || !turn) return false;
  // kured lifts its own cordon as soon as the node is back, when the new boot may still fail.
  if (!isDrainingTurn(turn)) return isOnTrialBoot(node, state);
  return turn.clearedAt !== undefined || isApproved(state) || node.hasOurCordon;
}

/** A startup taint goes once the node has every profile that names it. */
export function liftedTaints(selecting: readonly Rollout[], applied: readonly RevisionRef[]): string[] {
  const isApplied = (rollout: Rollout): boolean => applied.some(({ name }) => name === rollout.name);
  const keys = selecting.flatMap(({ settings }) => settings.startupTaint ?? []);
  return keys.filter((key) => selecting.filter(({ settings }) => settings.startupTaint === key).every(isApplied));
}
