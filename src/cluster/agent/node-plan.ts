// What an agent tells the controller of a change that it has only looked at.
import { HOME } from '../../core/ensure/host-layout.ts';
import type { NodePlan } from '../../core/rollout/node-state.ts';
import type { Assessment } from '../../core/change/assess.ts';
import { fileItem, inWords, type ChangeItem } from '../../core/change/describe-change.ts';
import type { Outcome } from '../../host/engine.ts';

/** A NodeState exists once for each node, so it stays small. */
const MOST_LINES = 30;
const LONGEST_REFUSAL = 2000;

export function nodePlanOf(
  hash: string,
  outcome: Outcome,
  assessment: Assessment | undefined,
  taints: readonly ChangeItem[],
): NodePlan {
  const hasWork = outcome.result === 'has-work' || (outcome.result === 'unchanged' && taints.length > 0);
  const diagnostics = (assessment?.diagnostics ?? [])
    .toSorted((a, b) => Number(b.severity === 'error') - Number(a.severity === 'error'))
    .slice(0, MOST_LINES)
    .map(({ code, severity, message, fix }) => ({ code, severity, message, fix }));
  const items = itemsOf(assessment);
  // A taint decides where pods may run, so it is the last to be left out.
  const room = Math.max(0, MOST_LINES - taints.length);
  const shown = [...items.slice(0, room), ...taints.slice(0, MOST_LINES)];
  const omitted = items.length + taints.length - shown.length;
  return {
    hash,
    hasWork,
    changesHost: assessment?.transaction !== undefined,
    cost: assessment?.cost ?? 'none',
    summary: shown.map(inWords),
    subjects: shown.map(({ kind, name }) => ({ kind, name })),
    ...(omitted > 0 && { omitted }),
    drainReasons: assessment?.drainReasons ?? [],
    ...(assessment?.boot && { rebootReasons: assessment.rebootReasons, needsPreparing: true }),
    diagnostics,
    ...('reason' in outcome && { refusal: outcome.reason.slice(0, LONGEST_REFUSAL) }),
  };
}

/** Our own files are left out of a summary, unless they are all that changes. */
function itemsOf(assessment: Assessment | undefined): ChangeItem[] {
  if (!assessment?.transaction) return [];
  if (assessment.items.length > 0) return assessment.items;
  const { files } = assessment.transaction;
  const outside = files.filter(({ path }) => !path.startsWith(`${HOME}/`));
  return (outside.length > 0 ? outside : files).map((edit) => fileItem(edit, !edit.source));
}
