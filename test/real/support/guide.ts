// Follows a guide in the lab. Only names, addresses and the waiting times differ from what a reader would get.
import { expect } from 'vitest';
import { blocksOf } from '../../support/markdown.ts';
import { CLI, run, scratch, writeFiles } from '../../support/run.ts';
import { IMAGE } from './fleet.ts';
import { onNode } from './lab.ts';

const NODETAILOR = `#!/bin/sh
case $1 in
  inspect | audit | plan | apply | install) set -- "$@" ${IMAGE.join(' ')} ;;
  pressure) set -- "$@" ${IMAGE.join(' ')} --size 10% --ramp 1s --duration 2s --repeats 1 ;;
esac
exec '${process.execPath}' '${CLI}' "$@"
`;
const QUICK_ROLLOUT = '  rollout: {stableFor: 2s, soak: 1s}\n';

interface Reading {
  /** The numbers of the steps to take. By default, all. */
  steps?: number[];
  /** What the reader has at hand. */
  files?: Record<string, string>;
  /** Texts of the guide, and what stands for them in the lab. */
  standIns?: Record<string, string>;
  /** That of an earlier reading, to go on in. */
  folder?: string;
}

function withQuickRollout(text: string): string {
  if (/^ {2}rollout:/m.test(text)) return text;
  return text.replace(/^kind: NodeProfile\n[^]*?^spec:\n/m, `$&${QUICK_ROLLOUT}`);
}

/** Runs a guide's `sh cluster` blocks on the lab's network and its `sh node` blocks on node2. Returns what they print. */
export async function follow(name: string, reading: Reading = {}): Promise<{ printed: string; folder: string }> {
  const { steps, files, standIns = {} } = reading;
  const folder = reading.folder ?? scratch({ 'bin/nodetailor': NODETAILOR, ...files });
  let printed = '';
  for (const { info, step, text: written } of blocksOf(`docs/guides/${name}.md`)) {
    const text = Object.entries(standIns).reduce((each, [from, to]) => each.replaceAll(from, to), written);
    const file = /file=(\S+)/.exec(info)?.[1];
    if (file) writeFiles(folder, { [file]: withQuickRollout(text) });
    if (steps && !steps.includes(step)) continue;
    if (info === 'sh node') printed += await onNode('node2', text);
    for (const command of info === 'sh cluster' ? text.replaceAll('\\\n', '').trim().split('\n') : []) {
      const script = `cd '${folder}'; PATH=$PWD/bin:$PATH; exec 2>&1; ${command}`;
      const { status, stdout } = await run('lab/lab.sh', ['run', 'bash', '-c', script]);
      if (process.env.SHOW) process.stderr.write(`$ ${command}\n${stdout}\n`);
      expect(status, `${command}\n${stdout}`).toBe(Number(/# exits (\d)$/.exec(command)?.[1] ?? 0));
      printed += stdout;
    }
  }
  return { printed, folder };
}
