import type { NodePlan } from '../../core/rollout/node-state.ts';
import type { Assessment } from '../../core/change/assess.ts';
import { HOME } from '../../core/change/host-state.ts';
import type { Outcome } from '../../host/engine.ts';

/** A NodeState exists once for each node, so it stays small. */
const MOST_LINES = 30;
const LONGEST_REFUSAL = 2000;

/** What an agent tells the controller of a change that it has only looked at. */
export function nodePlanOf(
  hash: string,
  outcome: Outcome,
  assessment: Assessment | undefined,
  taintChanges: readonly string[],
): NodePlan {
  const hasWork = outcome.result === 'has-work' || (outcome.result === 'unchanged' && taintChanges.length > 0);
  const diagnostics = (assessment?.diagnostics ?? [])
    .toSorted((a, b) => Number(b.severity === 'error') - Number(a.severity === 'error'))
    .slice(0, MOST_LINES)
    .map(({ code, severity, message, fix }) => ({ code, severity, message, fix }));
  return {
    hash,
    hasWork,
    cost: assessment?.cost ?? 'none',
    summary: shortened([...summaryOf(assessment), ...taintChanges]),
    drainReasons: assessment?.drainReasons ?? [],
    diagnostics,
    ...('reason' in outcome && { refusal: outcome.reason.slice(0, LONGEST_REFUSAL) }),
  };
}

function shortened(lines: string[]): string[] {
  if (lines.length <= MOST_LINES) return lines;
  return [...lines.slice(0, MOST_LINES - 1), `and ${lines.length - MOST_LINES + 1} more changes`];
}

/** Our own files are left out of a summary, unless they are all that changes. */
function summaryOf(assessment: Assessment | undefined): string[] {
  if (!assessment?.transaction) return [];
  if (assessment.summary.length > 0) return assessment.summary;
  const { files } = assessment.transaction;
  const outside = files.filter(({ path }) => !path.startsWith(`${HOME}/`));
  return (outside.length > 0 ? outside : files).map(({ path, source }) => `${source ? 'write' : 'remove'} ${path}`);
}
