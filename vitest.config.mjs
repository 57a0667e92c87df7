import { readdirSync, readFileSync } from 'node:fs';
import { defineConfig } from 'vitest/config';

const shellScriptsAsText = {
  name: 'shell-scripts-as-text',
  load: (id) => (id.endsWith('.sh') ? `export default ${JSON.stringify(readFileSync(id, 'utf8'))};` : undefined),
};

const EXHAUSTIVE = [
  'test/**/*.exhaustive.test.ts',
  // These start a program for each case: the node's shell scripts on the fake host, or the built command.
  'test/host/{engine,faults,files,owners,platforms,whole-node}.test.ts',
  'test/cli/cri/*.test.ts',
  'test/cli/offline/{init-from,render-out}.test.ts',
  'test/cli/pressure/output-files.test.ts',
  'test/webhook/server.test.ts',
];

// `unit` runs a sample of these files' cases, and `exhaustive` runs them all.
const SWEEPS = readdirSync('test', { recursive: true, encoding: 'utf8' })
  .map((path) => `test/${path}`)
  .filter((path) => path.endsWith('.test.ts') && readFileSync(path, 'utf8').includes('/support/sweep.ts'));
// A second sample would only repeat `unit`.
const WHOLE_SWEEPS = process.env.NODETAILOR_SWEEPS === 'sample' ? [] : SWEEPS;

export default defineConfig({
  plugins: [shellScriptsAsText],
  test: {
    globalSetup: 'test/support/global-setup.mjs',
    // Most tests wait for a child process, so the main process needs no core of its own.
    maxWorkers: '100%',
    projects: [
      {
        extends: true,
        test: {
          name: 'unit',
          include: ['test/**/*.test.ts'],
          exclude: ['test/real/**', ...EXHAUSTIVE],
          env: { NODETAILOR_SWEEPS: 'sample' },
          testTimeout: 60_000,
          isolate: false,
        },
      },
      {
        extends: true,
        test: { name: 'exhaustive', include: [...EXHAUSTIVE, ...WHOLE_SWEEPS], testTimeout: 300_000, isolate: false },
      },
      {
        extends: true,
        // There is one lab, so one file at a time.
        test: {
          name: 'real',
          include: ['test/real/*.test.ts'],
          fileParallelism: false,
          testTimeout: 900_000,
          hookTimeout: 600_000,
        },
      },
    ],
  },
});
