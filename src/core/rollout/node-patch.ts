// What the controller keeps on a Node: the agent's label, its own cordon and taints, and protection from autoscalers.
import type { JsonObject } from '../values/json.ts';
import { endOfProtection, protection } from './autoscalers.ts';
import { AGENT_LABEL, CORDON_ANNOTATION, TAINTS_ANNOTATION } from './names.ts';
import type { RevisionRef } from './node-state.ts';
import type { NodeState, NodeView } from './objects.ts';
import type { Rollout } from './rollouts.ts';
import { isApproved, openTurn } from './turn-state.ts';

interface NodeMarks {
  hasAgent: boolean;
  isCordoned: boolean;
  /** It is a canary that others wait for. Like a cordoned node, it is kept from the autoscalers. */
  isProtected?: boolean;
  /** The keys of `dedicatedTo`. */
  dedications: readonly string[];
  /** The keys of startup taints that have done their job. */
  lifted: readonly string[];
}

/**
 * A merge patch, or `undefined` if the node is right. A cordon or taint that was there before is not ours,
 * and stays. What is ours is noted in the same patch, so the note is never out of step.
 */
export function patchFor(node: NodeView, marks: NodeMarks): JsonObject | undefined {
  // On its own, so that a policy against some other edit can neither keep a node cordoned nor hold a drain up.
  const forTurn = turnPatch(node, marks);
  if (forTurn) return forTurn;
  const { resourceVersion } = node.metadata;
  const labels: JsonObject = {};
  const annotations: JsonObject = {};
  const spec: JsonObject = {};
  if (marks.hasAgent !== (node.labels[AGENT_LABEL] === 'true')) labels[AGENT_LABEL] = marks.hasAgent ? 'true' : null;

  const has = (key: string): boolean => node.taints.some((taint) => taint.key === key && taint.effect === 'NoSchedule');
  const missing = marks.dedications.filter((key) => !has(key));
  const stale = node.ourTaints.filter((key) => !marks.dedications.includes(key));
  const lifted = marks.lifted.filter((key) => !marks.dedications.includes(key));
  const staying = node.taints.filter(
    ({ key, effect }) => !lifted.includes(key) && !(stale.includes(key) && effect === 'NoSchedule'),
  );
  if (missing.length + stale.length > 0 || staying.length < node.taints.length) {
    spec.taints = [...staying, ...missing.map((key) => ({ key, effect: 'NoSchedule' }))];
    const ours = marks.dedications.filter((key) => missing.includes(key) || node.ourTaints.includes(key));
    annotations[TAINTS_ANNOTATION] = ours.join(',') || null;
  }

  if ([labels, annotations, spec].every((part) => Object.keys(part).length === 0)) return undefined;
  return { metadata: { resourceVersion, labels, annotations }, spec };
}

function turnPatch(node: NodeView, { isCordoned, isProtected }: NodeMarks): JsonObject | undefined {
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
    annotations[CORDON_ANNOTATION] = 'true';
  }
  if (Object.keys(annotations).length === 0) return undefined;
  return { metadata: { resourceVersion: node.metadata.resourceVersion, annotations }, spec };
}

/** Not before the node's pods have been looked at, since one of them may rule the drain out. */
export function needsCordon(node: NodeView, state: NodeState | undefined): boolean {
  const turn = openTurn(state);
  if (!state || turn?.cost !== 'drain') return false;
  return turn.clearedAt !== undefined || isApproved(state) || node.hasOurCordon;
}

/** A startup taint goes once the node has every profile that names it. */
export function liftedTaints(selecting: readonly Rollout[], applied: readonly RevisionRef[]): string[] {
  const isApplied = (rollout: Rollout): boolean => applied.some(({ name }) => name === rollout.name);
  const keys = selecting.flatMap(({ settings }) => settings.startupTaint ?? []);
  return keys.filter((key) => selecting.filter(({ settings }) => settings.startupTaint === key).every(isApplied));
}
