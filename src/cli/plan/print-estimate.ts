// A plan's estimate in words.
import type { PlannedEstimate } from '../../core/preview/plan-types.ts';
import { formatEstimate, parseTime } from '../../core/values/time.ts';
import { formatWallTime } from '../../core/rollout/waits/window-periods.ts';
import { listOf } from '../../core/values/wording.ts';

export function estimateLines(estimate: PlannedEstimate | undefined): string[] {
  if (!estimate) return [];
  const { seconds, workSeconds, endsAt, leavesOut } = estimate;
  const caveat = leavesOut.length > 0 ? `, plus any wait for ${listOf(leavesOut)}` : '';
  const work = `Time: about ${formatEstimate(workSeconds * 1000)}`;
  if (seconds === workSeconds) return [`${work}${caveat}.`];
  if (seconds === undefined) return [`${work} of work${caveat}. It would not end: some nodes have no window.`];
  return [
    `${work} of work${caveat}. With its windows, it would end around ${formatWallTime(parseTime(endsAt), 'UTC')}.`,
  ];
}
