// Kills `render --out` at each step that changes the folder.
import { chmodSync, readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { modeOf, pathsIn, RECORD, render, withFiles } from '../../support/render-out.ts';
import { scratch } from '../../support/run.ts';

it('finishes a run that was killed at any step', { timeout: 120_000 }, async () => {
  const killer = scratch({
    'kill.cjs': `const fs = require('fs'); let left = Number(process.env.KILL_AT);
      for (const name of ['renameSync', 'unlinkSync', 'rmdirSync']) {
        const real = fs[name];
        fs[name] = (...args) => { if (left-- === 0) process.kill(process.pid, 'SIGKILL'); return real(...args); };
      }`,
  });
  for (let step = 0; step < 6; step++) {
    const cwd = scratch();
    await render(cwd, withFiles('a', { '/d/old': '1', '/x': '1' }));
    chmodSync(`${cwd}/out/x`, 0o600);
    const env = { NODE_OPTIONS: `--require ${killer}/kill.cjs`, KILL_AT: String(step) };
    expect((await render(cwd, withFiles('a', { '/d': '2', '/x': '2' }), 'files', env)).status).toBe(null);
    expect((await render(cwd, withFiles('a', { '/x': '3' }))).status).toBe(0);
    expect(pathsIn(cwd)).toEqual([RECORD, 'x']);
    expect(readFileSync(`${cwd}/out/x`, 'utf8')).toEqual('3');
    expect(modeOf(cwd, 'x')).toEqual(0o600);
  }
});
