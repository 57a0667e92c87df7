// `pressure compare`: says whether the second result is better or worse than the first.
import { compareResults, failsAsRegression } from '../../core/pressure/compare.ts';
import { reportPage } from '../../core/pressure/report/page.ts';
import type { PressureResult } from '../../core/pressure/result.ts';
import { EXIT, type ExitCode } from '../common/exit.ts';
import type { OutputOption } from '../common/options.ts';
import { replaceFile } from '../common/replace-file.ts';
import { printJson, say } from '../common/terminal.ts';
import { checkOutputs, checkWritable, refuseResult } from './output-files.ts';
import { formatComparison } from './print.ts';
import { readResult } from './result-files.ts';

export interface VerdictOptions extends OutputOption {
  html?: string;
  failOn?: 'regression' | 'inconclusive';
}

export function run(beforePath: string, afterPath: string, options: VerdictOptions): ExitCode {
  checkWritable(options.html);
  checkOutputs(
    { '--html': options.html },
    [
      ['the first result', beforePath],
      ['the second result', afterPath],
    ],
    { prints: true },
  );
  return giveVerdict(readResult(beforePath), readResult(afterPath), options);
}

export function giveVerdict(
  before: PressureResult,
  after: PressureResult,
  { output, html, failOn }: VerdictOptions,
): ExitCode {
  const comparison = compareResults(before, after);
  if (output === 'json') printJson(comparison);
  else process.stdout.write(formatComparison(before, after, comparison));
  if (html !== undefined) {
    // A run may have stored one there since the first check.
    refuseResult('--html', html);
    replaceFile(html, reportPage(before, after, comparison));
    say(`Wrote ${html}.`);
  }
  const fails = { regression: failsAsRegression(comparison), inconclusive: comparison.verdict !== 'better' };
  return failOn && fails[failOn] ? EXIT.failed : EXIT.ok;
}
