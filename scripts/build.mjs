// Bundles the command and the library into dist/.
import { build } from 'esbuild';
import { isAscii } from 'node:buffer';
import { execFileSync } from 'node:child_process';
import { chmodSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import { brotliCompressSync, constants } from 'node:zlib';
import { loadedAtFirstUse } from './lazy-imports.mjs';

const shared = { bundle: true, platform: 'node', target: 'node20', loader: { '.sh': 'text' }, logLevel: 'warning' };

/** commander loads this module at start-up for external subcommands, which we do not have. */
const commanderWithoutChildProcess = {
  name: 'commander-without-child-process',
  setup(bundler) {
    bundler.onResolve({ filter: /^node:child_process$/ }, ({ importer }) =>
      importer.includes('commander') ? { path: 'unused', namespace: 'empty' } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: 'empty' }, () => ({ contents: '' }));
  },
};

/** Modules that most runs never call. */
const LAZY = [
  /offline\/(sarif|annotations|compiler-settings)/,
  /cli\/common\/walk-folder/,
  /core\/platforms\//,
  /core\/containerd\//,
  /core\/check\/(pool|containerd|gather-(k3s|tree)|hosts|mirror-warnings)/,
  /core\/formats\/(toml|mime|yaml-(edit|join))/,
  /core\/check\/content\/(syntax|static-pod|cni|containerd)/,
  // Only profiles need these, and building their schema is the costliest part of a start.
  /core\/profile\/(schema|provider|profile|validate)\.ts/,
  /core\/check\/(losses|huge-pages|kernel-arguments|content\/content)\.ts/,
  /core\/ensure\/(booted-machine|ensure|host-content|kubelet-files|reserve)\.ts/,
];

const program = {
  ...shared,
  // CommonJS, because Node.js starts it faster than a module.
  format: 'cjs',
  minify: true,
  supported: { 'dynamic-import': false },
  // yaml's build for Node.js reads the environment for every token. This one is the same code without that.
  alias: { yaml: './node_modules/yaml/browser/index.js' },
  plugins: [commanderWithoutChildProcess],
};

/** What the launcher compiles and calls. */
const launched = { ...program, banner: { js: '(function (require, __dirname) {' }, footer: { js: '})' } };

// V8 would take a stale cache for any bundle of the same length.
mkdirSync('dist', { recursive: true });
for (const file of readdirSync('dist').filter((name) => /\.(cjs|br|cache)$/.test(name))) rmSync(`dist/${file}`);
await Promise.all([
  build({ ...launched, entryPoints: ['src/cli/main.ts'], outfile: 'dist/cli.cjs' }),
  build({
    ...launched,
    entryPoints: ['src/cli/offline-main.ts'],
    outfile: 'dist/offline.cjs',
    plugins: [...program.plugins, loadedAtFirstUse(LAZY)],
  }),
  build({
    ...program,
    entryPoints: ['src/cli/launcher.ts'],
    outfile: 'dist/nodetailor.cjs',
    banner: { js: '#!/usr/bin/env node' },
  }),
  build({ ...shared, entryPoints: ['src/index.ts'], outfile: 'dist/index.js', format: 'esm', packages: 'external' }),
]);
chmodSync('dist/nodetailor.cjs', 0o755);
// esbuild escapes other characters in strings, but not in regular expressions.
for (const file of ['dist/cli.cjs', 'dist/offline.cjs']) {
  if (!isAscii(readFileSync(file))) throw new Error(`${file} must be ASCII: write other characters as \\u escapes.`);
}

// What runs in pods. The small programs stay readable, since they stand in the manifests for anyone to check.
const entryPoints = {
  loader: 'src/cluster/shared/loader.ts',
  watchdog: 'src/cluster/updater/watchdog.ts',
  load: 'src/pressure/load.ts',
};
await build({ ...program, minify: false, entryPoints, outdir: 'dist', outExtension: { '.js': '.cjs' } });
// Each src/cluster/**/NAME/main.ts becomes NAME.br, which travels in ConfigMaps.
const params = { [constants.BROTLI_PARAM_QUALITY]: 9, [constants.BROTLI_PARAM_LGWIN]: 20 };
for (const folder of ['agent', 'controller', 'probe', 'updater', 'install/chart']) {
  const { outputFiles } = await build({ ...program, entryPoints: [`src/cluster/${folder}/main.ts`], write: false });
  writeFileSync(`dist/${basename(folder)}.br`, brotliCompressSync(outputFiles[0].contents, { params }));
}

// The cache holds only the functions that this run calls, so it checks both common kinds of file.
const input = 'apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\nclusterDNS: [10.0.0.10]\n';
const env = { ...process.env, NODETAILOR_WRITE_CODE_CACHE: '1' };
execFileSync(process.execPath, ['dist/nodetailor.cjs', 'check', 'examples/gpu-workers.yaml', '-'], { env, input });
