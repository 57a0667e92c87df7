// Adds to dist/ what only the package needs: the library's types, and the licences of the bundled dependencies.
import { build } from 'esbuild';
import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import ts from 'typescript';

const TYPES = 'dist/types';

function filesUnder(folder, ending) {
  const names = readdirSync(folder, { recursive: true });
  return names.filter((name) => name.endsWith(ending)).map((name) => join(folder, name));
}

/** tsc declares every module that the library runs. Only those that its types lead to are kept. */
function writeTypes() {
  rmSync(TYPES, { recursive: true, force: true });
  execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', '-p', 'tsconfig.build.json'], {
    stdio: 'inherit',
  });
  const reachable = new Map([[join(TYPES, 'index.d.ts'), '']]);
  for (const file of reachable.keys()) {
    const text = readFileSync(file, 'utf8');
    reachable.set(file, text);
    for (const { fileName } of ts.preProcessFile(text).importedFiles) {
      const imported = join(dirname(file), fileName.replace(/\.[jt]s$/, '.d.ts'));
      if (fileName.startsWith('.') && !reachable.has(imported)) reachable.set(imported, '');
    }
  }
  rmSync(TYPES, { recursive: true });
  for (const [file, text] of reachable) {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text);
  }
}

/** The folders of the packages that src/ draws in, whichever bundle they end up in. */
async function bundledPackages() {
  const { metafile } = await build({
    entryPoints: filesUnder('src', '.ts').filter((file) => !/\.(test|d)\.ts$/.test(file)),
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    loader: { '.sh': 'text' },
    outdir: 'dist',
    write: false,
    metafile: true,
    logLevel: 'error',
  });
  const folders = Object.keys(metafile.inputs).map((file) => /.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0]);
  return [...new Set(folders.filter(Boolean))];
}

/** These name their licence only in package.json. */
const WITHOUT_LICENCE_FILE = ['@bomb.sh/tab'];

function noticeOf(folder) {
  const { name, version, license, author, homepage } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice|copyright)/i.test(file));
  const texts = files.map((file) => readFileSync(join(folder, file), 'utf8').trim());
  if (texts.length === 0) {
    if (!WITHOUT_LICENCE_FILE.includes(name)) {
      throw new Error(`${name} is bundled, but has no licence file to pass on.`);
    }
    texts.push(`By ${author}. The package declares the ${license} licence, and has no licence file. See ${homepage}`);
  }
  return [`=== ${name} ${version}${license ? ` (${license})` : ''}`, ...texts].join('\n\n');
}

writeTypes();
const notices = new Set((await bundledPackages()).map(noticeOf).sort((a, b) => a.localeCompare(b, 'en')));
const heading = 'The programs in this folder include code from these packages.';
writeFileSync('dist/THIRD-PARTY-NOTICES.txt', `${[heading, ...notices].join('\n\n')}\n`);
