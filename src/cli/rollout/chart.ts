// The `chart` command: writes the Helm chart into a folder.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import manifest from '../../../package.json' with { type: 'json' };
import { chartFiles } from '../../cluster/install/chart/chart.ts';
import { builtProgram } from '../common/built.ts';
import { EXIT, Failure, type ExitCode } from '../common/exit.ts';
import { printable, say } from '../common/terminal.ts';
import { parseRecord, RECORD } from '../offline/render-record.ts';
import { writeTree } from '../offline/write-tree.ts';
import { DEFAULT_SETTINGS } from './installing.ts';

const TARGET = 'chart';
/** Git's files, and those of a run of ours. */
const NOT_OF_THE_CHART = /^\.(git|nodetailor-)/;

export function run({ out }: { out: string }): ExitCode {
  if (out === '') throw new Failure('give the folder to write into with --out', EXIT.usage);
  refuseOtherFolder(out);
  const texts = {
    ...chartFiles(manifest.version, DEFAULT_SETTINGS, builtProgram('chart')),
    '.helmignore': `.git*\n${RECORD}\n`,
    // A checkout with CRLF would make every file look edited to the next run.
    '.gitattributes': '* -text\n',
  };
  const files = Object.entries(texts).map(([path, content]) => ({ path, content, mode: 0o644 }));
  const outputs = [{ profile: 'nodetailor', prefix: '', files }];
  const { left } = writeTree(out, { target: TARGET, outputs, inputs: [] });
  for (const path of left) say(`Warning: ${printable(path)} is no longer in the chart. It was edited, so it stays.`);
  process.stdout.write(`Wrote the Helm chart into ${printable(out)}.\n`);
  return EXIT.ok;
}

/** Helm stores every file of a chart's folder in the release, and installs whatever is under templates/. */
function refuseOtherFolder(folder: string): void {
  const names = namesIn(folder);
  const other = names.find((name) => !NOT_OF_THE_CHART.test(name));
  if (other === undefined || holdsChart(folder, names)) return;
  const fact = `${folder} holds other files, such as ${other}, which Helm would take for part of the chart`;
  throw new Failure(printable(`nothing was written: ${fact}. Give --out a new or empty folder.`));
}

/** Whether it is our own chart is for `writeTree` to say. A run that was killed may have left only its record. */
function holdsChart(folder: string, names: readonly string[]): boolean {
  if (names.includes('Chart.yaml')) return true;
  const recorded = names.includes(RECORD) ? parseRecord(readFileSync(join(folder, RECORD), 'utf8')) : [];
  return recorded?.some(({ target }) => target === TARGET) ?? false;
}

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder).sort();
  } catch {
    // It is new, or `writeTree` says what is wrong with it.
    return [];
  }
}
