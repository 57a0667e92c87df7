import { readdirSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { suggest } from '../../src/cli/completion/suggest.ts';
import { createWholeProgram } from '../../src/cli/whole-program.ts';
import { CLI, output, scratch } from '../support/run.ts';

const program = createWholeProgram();

it.each([
  ['ch', ['check', 'chart']],
  ['comp', ['completion']],
  ['help ren', ['render']],
  ['help pressure ', ['run', 'compare', 'cleanup']],
  ['pressure help c', ['compare', 'cleanup']],
  ['help audit ', []],
  ['pressure c', ['compare', 'cleanup']],
  ['pressure compare ', 'files'],
  ['pressure compare before.json ', 'files'],
  ['nonsense ', []],
  ['check --str', ['--strict']],
  ['check ', 'files'],
  ['check --strict a.yaml ', 'files'],
  ['check -o sa', ['sarif']],
  ['check -o json ', 'files'],
  ['check --kubelet-version ', []],
  ['render a.yaml --to cl', ['cloud-init']],
  ['render a.yaml --to=cl', ['cloud-init']],
  ['render a.yaml --out ', 'files'],
  ['init --from a.yaml ', 'files'],
  ['init workers > ', 'files'],
  ['status ', []],
  ['status --kubeconfig ', 'files'],
  ['completion ', ['bash', 'zsh', 'fish']],
  ['completion bash ', []],
])('completes "%s" with %j', (line, expected) => {
  const suggestions = suggest(program, line.split(' '));
  expect(suggestions === 'files' ? suggestions : suggestions.map(({ value }) => value)).toEqual(expected);
});

describe('the script for bash', () => {
  async function complete(beforeCursor: string, afterCursor = '') {
    const cwd = scratch({ 'bin/nodetailor': `#!/bin/sh\nexec '${process.execPath}' '${CLI}' "$@"\n` });
    const script = `eval "$(nodetailor completion bash)"; COMP_LINE=$1$2 COMP_POINT=\${#1}; _nodetailor; echo "\${COMPREPLY[*]}"`;
    const env = { PATH: `${cwd}/bin:${process.env.PATH}` };
    const offered = await output('bash', ['-c', script, '_', beforeCursor, afterCursor], { cwd, env });
    return { offered: offered.trim(), files: readdirSync(cwd) };
  }

  it('completes the word at the cursor', async () => {
    expect((await complete('nodetailor render --to ig', ' a.yaml')).offered).toBe('ignition');
  });

  it('runs nothing of the typed line', async () => {
    expect(await complete('nodetailor init $(touch made) > workers.yaml')).toEqual({ offered: '', files: ['bin'] });
  });
});
