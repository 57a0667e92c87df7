// How a change ended, in the words that its owner reads.
import type { Assessment } from '../core/change/assess.ts';
import { RESCUE_COMMAND } from '../core/change/host-state.ts';
import type { Transaction } from '../core/change/steps.ts';
import type { Host } from './host.ts';
import { takeRemarks, type Failure } from './transaction.ts';

export type Outcome =
  /** Staged: the next shutdown makes the change, and `after-boot.ts` takes it from there. */
  | { result: 'unchanged' | 'has-work' | 'busy' | 'staged' }
  /** Remarks tell of other people's content that was copied or left alone; `unchecked`, of what the host could not verify. */
  | { result: 'committed'; remarks?: string[]; unchecked?: string[] }
  /** The change failed, and the node is as it was. */
  | ({ result: 'restored' } & Failure)
  /** Refused: nothing was written. Stuck: the node needs a person. */
  | { result: 'refused' | 'stuck'; reason: string };

export const RESCUE = `Run on the node: ${RESCUE_COMMAND}`;

/** For a change that the host has settled. */
export function committed(
  host: Host,
  { assessment: { scrub }, transaction }: { assessment: Assessment; transaction: Transaction },
  verdict: { caveats: string[]; unchecked: string[] },
  report: (line: string) => void,
): Outcome {
  for (const caveat of [...verdict.caveats, ...verdict.unchecked]) report(scrub(caveat));
  report('Committed.');
  const remarks = [
    ...transaction.left.map((what) => `Left ${what} as it is, since something else changed it.`),
    ...takeRemarks(host),
  ];
  for (const remark of remarks) report(remark);
  const unchecked = verdict.unchecked.map(scrub);
  return { result: 'committed', ...(remarks.length > 0 && { remarks }), ...(unchecked.length > 0 && { unchecked }) };
}

/** `fault` is what is still broken, with the old files back. */
export function undone(host: Host, { cause, reason }: Failure, fault: string | undefined, caveats: string[]): Outcome {
  const notes = [...caveats, ...takeRemarks(host)];
  // A status shows the lines as one.
  const why = notes.length > 0 ? reason.replace(/\.?$/, '.') : reason;
  if (fault !== undefined) {
    const lines = [`The old files are back, but ${fault}`, `The change failed because ${why}`, ...notes];
    return { result: 'stuck', reason: lines.join('\n') };
  }
  const what = cause === 'fell-back' ? 'The node fell back to its old boot and files' : 'The change was undone';
  return { result: 'restored', cause, reason: [`${what}, because ${why}`, ...notes].join('\n') };
}
