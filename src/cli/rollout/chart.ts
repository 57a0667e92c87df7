// The `chart` command: writes the Helm chart into a folder.
import manifest from '../../../package.json' with { type: 'json' };
import { chartFiles } from '../../cluster/install/chart/chart.ts';
import { builtProgram } from '../common/built.ts';
import { EXIT, Failure, type ExitCode } from '../common/exit.ts';
import { printable, say } from '../common/terminal.ts';
import { RECORD } from '../offline/render-record.ts';
import { writeTree } from '../offline/write-tree.ts';
import { DEFAULT_SETTINGS } from './installing.ts';

export function run({ out }: { out: string }): ExitCode {
  if (out === '') throw new Failure('give the folder to write into with --out', EXIT.usage);
  const texts = {
    ...chartFiles(manifest.version, DEFAULT_SETTINGS, builtProgram('chart')),
    '.helmignore': `${RECORD}\n`,
  };
  const files = Object.entries(texts).map(([path, content]) => ({ path, content, mode: 0o644 }));
  const outputs = [{ profile: 'nodetailor', prefix: '', files }];
  const { left } = writeTree(out, { target: 'chart', outputs, inputs: [] });
  for (const path of left) say(`Warning: ${printable(path)} is no longer in the chart. It was edited, so it stays.`);
  process.stdout.write(`Wrote the Helm chart into ${printable(out)}.\n`);
  return EXIT.ok;
}
