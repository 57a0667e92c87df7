// Bundles the command and the library into dist/.
import { build } from 'esbuild';
import { chmodSync } from 'node:fs';

const shared = { bundle: true, platform: 'node', target: 'node20', loader: { '.sh': 'text' }, logLevel: 'warning' };


await build({
  ...shared,
  entryPoints: ['src/cli/main.ts'],
  outfile: 'dist/nodetailor.cjs',
  // CommonJS, because Node.js starts it faster than a module.
  format: 'cjs',
  minify: true,
  banner: { js: '#!/usr/bin/env node' },
});
chmodSync('dist/nodetailor.cjs', 0o755);

await build({ ...shared, entryPoints: ['src/index.ts'], outfile: 'dist/index.js', format: 'esm', packages: 'external' });
