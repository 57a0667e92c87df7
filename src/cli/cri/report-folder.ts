// Keeps the reports of a test from being replaced, or taken for those of a later one.
import { mkdirSync, mkdtempSync, readdirSync, renameSync } from 'node:fs';
import { basename, join } from 'node:path';
import { TEST_NAME } from '../../core/pressure/scenario-report.ts';
import { parseReportName } from '../../core/pressure/telescope/records.ts';
import { reasonOf } from '../../core/values/wording.ts';
import { EXIT, Failure } from '../common/exit.ts';
import { destinationOf } from '../common/replace-file.ts';
import { printable, say } from '../common/terminal.ts';

export const RESULT_FILE = 'nodetailor-result.json';

export function isReport(name: string): boolean {
  if (name === 'junit.xml' || name === RESULT_FILE || parseReportName(name)) return true;
  return name.includes(`_${TEST_NAME}_`) && /_\d{4}-\d\d-\d\dT.*\.json$/.test(name);
}

/** In any folder, and whether it exists or not: `collect` would later read it as a report. */
export function refuseReport(flag: string, path: string): void {
  if (!isReport(basename(destinationOf(path)))) return;
  throw new Failure(printable(`${flag} names ${path}, which is the name of a test's report; give another`), EXIT.usage);
}

/** `collect` would take an earlier run's reports for this one's, so they move into a folder of their own. */
export function clearReports(folder: string): void {
  try {
    mkdirSync(folder, { recursive: true });
    const earlier = readdirSync(folder).filter(isReport);
    if (earlier.length === 0) return;
    const aside = mkdtempSync(join(folder, 'earlier-'));
    for (const name of earlier) renameSync(join(folder, name), join(aside, name));
    say(`Moved the reports of an earlier run to ${aside}.`);
  } catch (error) {
    throw new Failure(`cannot write into ${folder}: ${reasonOf(error)}`, EXIT.usage);
  }
}
