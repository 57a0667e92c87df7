import { cpSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, it } from 'vitest';
import { generatedFiles } from '../scripts/generated-files.ts';
import { check } from '../src/index.ts';
import { blocksOf, PAGES, stepsOf } from './support/markdown.ts';
import { CLI, run, scratch, writeFiles } from './support/run.ts';

it.each(Object.entries(generatedFiles()))('%s is up to date (npm run generate)', (path, content) => {
  expect(readFileSync(path, 'utf8')).toBe(content);
});

it.each(readdirSync('examples').filter((name) => name.endsWith('.yaml')))(
  'examples/%s passes a strict check',
  (name) => {
    expect(check(readFileSync(`examples/${name}`, 'utf8')).diagnostics).toEqual([]);
  },
);

it.each(PAGES)('the links in %s lead somewhere', (page) => {
  const targets = [...readFileSync(page, 'utf8').matchAll(/\]\((?!https?:)([^)#]+)/g)].map(([, target]) =>
    join(dirname(page), target!),
  );
  expect(targets.filter((target) => !existsSync(target))).toEqual([]);
});

it.each(PAGES.filter((page) => blocksOf(page).some(({ info }) => info === 'console')))(
  'the commands in %s print what it shows',
  async (page) => {
    const cwd = scratch({ 'bin/nodetailor': `#!/bin/sh\nexec '${process.execPath}' '${CLI}' "$@"\n` });
    cpSync('examples', `${cwd}/examples`, { recursive: true });
    for (const { info, text } of blocksOf(page)) {
      const file = /file=(\S+)/.exec(info)?.[1];
      if (file) writeFiles(cwd, { [file]: text });
      for (const { command, shown, fails } of info === 'console' ? stepsOf(text) : []) {
        const { stdout, status } = await run('bash', ['-o', 'pipefail', '-c', `exec 2>&1\n${command}`], {
          cwd,
          env: { PATH: `${cwd}/bin:${process.env.PATH}` },
        });
        expect(stdout, command).toMatch(shown);
        expect(status, `${command}\n${stdout}`).toBe(fails ? 1 : 0);
      }
    }
  },
);
