// Audits nodes, wherever they were read, and prints the result in the form that was asked for.
import { auditNodes, isSuccess, unjudgedNodes } from '../../core/audit/audit.ts';
import type { AuditedNode } from '../../core/audit/audited-node.ts';
import type { BenchmarkName } from '../../core/audit/benchmark-names.ts';
import { chooseFixes, fixingProfile } from '../../core/audit/fixes.ts';
import type { LabelSelector } from '../../core/k8s/selector.ts';
import { fewOf, plural } from '../../core/values/wording.ts';
import { EXIT, Failure, type ExitCode } from '../common/exit.ts';
import { printable, printJson, say } from '../common/terminal.ts';
import { formatAudit } from './print-audit.ts';

export interface ReportOptions {
  benchmark: BenchmarkName;
  output: 'text' | 'json' | 'profile';
  /** Of the fixing profile. */
  nodeSelector?: LabelSelector | undefined;
}

/** `more` joins the JSON output. */
export function report(nodes: readonly AuditedNode[], options: ReportOptions, more: object = {}): ExitCode {
  const { benchmark, output, nodeSelector } = options;
  const audit = auditNodes(nodes, benchmark);
  if (output === 'json') printJson({ ...audit, leftOut: chooseFixes(nodes, benchmark, nodeSelector).leftOut, ...more });
  else if (output === 'text') process.stdout.write(formatAudit(audit));
  else {
    if (audit.unread.length === nodes.length) throw new Failure('no kubelet could be read, so there is no profile');
    const { text, fixed, leftOut } = fixingProfile(nodes, benchmark, nodeSelector);
    process.stdout.write(text);
    const unknown = audit.controls.filter(({ result }) => result === 'unknown').length;
    const rest = `leaves out ${leftOut.length}, as its comments explain. Unknown: ${unknown}`;
    say(`The profile fixes ${plural(fixed.length, 'control')} and ${rest}.`);
    const unjudged = unjudgedNodes(audit);
    if (unjudged.length > 0) say(printable(`No control could be judged on ${fewOf(unjudged)}.`));
  }
  return isSuccess(audit) ? EXIT.ok : EXIT.failed;
}
