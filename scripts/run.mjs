// Runs one of the project's TypeScript scripts: Node.js 20 cannot load TypeScript, and none loads a .sh import.
import { build } from 'esbuild';
import { basename, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';

const [entry] = process.argv.splice(2, 1);
const outfile = resolve('node_modules/.cache/nodetailor', `${basename(entry, '.ts')}.mjs`);

await build({
  entryPoints: [entry],
  outfile,
  bundle: true,
  platform: 'node',
  format: 'esm',
  packages: 'external',
  loader: { '.sh': 'text' },
});
await import(pathToFileURL(outfile).href);
