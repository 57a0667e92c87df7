// The package as a user gets it: packed from a copy of this tree, and installed outside the checkout.
import { cpSync, existsSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { delimiter, dirname, join, relative, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { nodetailor, output, scratch, writeFiles } from '../support/run.ts';
import { IMAGE, kubeletConfig, showLogsOnFailure, useFleetLab } from './support/fleet.ts';
import { describeReal, FULL, LAB_DIR } from './support/judges.ts';
import { configz, get, lab } from './support/lab.ts';

const RUNNING = Number.parseInt(process.versions.node, 10);
const MAJORS = FULL ? [24, 20] : [RUNNING];
const SOURCES = FULL ? ['tarball', 'git URL'] : ['tarball'];
const PATH = process.env.PATH ?? '';
const BIN = 'node_modules/.bin/nodetailor';
const PACKAGE = 'node_modules/nodetailor';
const TSC = resolve('node_modules/typescript/bin/tsc');

const PROFILE = resolve('examples/gpu-workers.yaml');
const POD = {
  apiVersion: 'v1',
  kind: 'Pod',
  spec: { containers: [{ name: 'main', resources: { limits: { 'example.com/device': 1 } } }] },
};
const TOLERATIONS = [{ key: 'example.com/device', operator: 'Exists', effect: 'NoSchedule' }];

const PROGRAM = `
import { check, mutate, parse, render, type Diagnostic, type NodeProfile } from 'nodetailor';

const profile: NodeProfile = {
  apiVersion: 'nodetailor.dev/v1alpha1',
  kind: 'NodeProfile',
  metadata: { name: 'workers' },
  spec: { kubelet: { config: { evictionHard: { 'memory.available': '500Mi' } } } },
};
// @ts-expect-error: the types have not decayed to any.
export const wrongProfile: NodeProfile = { ...profile, kind: 'Pod' };
// @ts-expect-error: nor have those of the options.
export const wrongTarget = () => render(profile, { to: 'floppy' });

const faults: Diagnostic[] = check(JSON.stringify(profile).replace('500Mi', '500MB')).diagnostics;
console.log(JSON.stringify({
  names: parse(JSON.stringify(profile)).profiles.map(({ metadata }) => metadata.name),
  codes: faults.map(({ code }) => code),
  paths: render(profile, { to: 'files' }).outputs.flatMap(({ files }) => files.map(({ path }) => path)),
  pod: mutate(${JSON.stringify(POD)}).result,
}));
`;
// Every package's declarations are checked; only TypeScript's own are not.
const COMPILER_OPTIONS = {
  strict: true,
  skipLibCheck: false,
  skipDefaultLibCheck: true,
  module: 'nodenext',
  target: 'es2022',
  types: [],
};

const made = new Map<string, Promise<string>>();
function once(key: string, make: () => Promise<string>): Promise<string> {
  if (!made.has(key)) made.set(key, make());
  return made.get(key)!;
}

const prefixOf = (major: number) => join(LAB_DIR, 'nodejs', String(major));
const nodeOf = (major: number) => (major === RUNNING ? process.execPath : join(prefixOf(major), 'bin/node'));

function whyNotOn(major: number): string | undefined {
  const hasMicromamba = PATH.split(delimiter).some((folder) => existsSync(join(folder, 'micromamba')));
  return existsSync(nodeOf(major)) || hasMicromamba ? undefined : `installing Node.js ${major} needs micromamba`;
}

/** Tests for one version of Node.js, which is installed on first use. */
function describeOn(major: number, name: string, tests: () => void): void {
  const reason = whyNotOn(major);
  if (reason) console.warn(`Skipped "${name}": ${reason}.`);
  describe(name, () => {
    if (reason) return it.skip(reason, () => {});
    beforeAll(async () => {
      if (existsSync(nodeOf(major))) return;
      await output('micromamba', ['create', '-q', '-y', '-p', prefixOf(major), '-c', 'conda-forge', `nodejs=${major}`]);
    });
    return tests();
  });
}

/** Runs a command in a folder, with this version as `node`. */
function on(major: number, cwd: string, [command, ...args]: string[], input?: string): Promise<string> {
  return output(command!, args, { cwd, input, env: { PATH: `${dirname(nodeOf(major))}${delimiter}${PATH}` } });
}

/** Packing rebuilds dist/, so it must not happen in the checkout. */
async function copyOfTree(): Promise<string> {
  const folder = scratch();
  const listed = await output('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard']);
  for (const file of listed.split('\0').filter((path) => existsSync(path))) cpSync(file, join(folder, file));
  return folder;
}

function tarball(): Promise<string> {
  return once('tarball', async () => {
    const [tree, destination] = [await copyOfTree(), scratch()];
    symlinkSync(resolve('node_modules'), join(tree, 'node_modules'));
    await on(RUNNING, tree, ['npm', 'pack', '--pack-destination', destination]);
    return join(destination, readdirSync(destination)[0]!);
  });
}

function gitUrl(): Promise<string> {
  return once('git URL', async () => {
    const cwd = await copyOfTree();
    const commit = '-c user.name=Test -c user.email=test@example.com -c commit.gpgsign=false commit -qm Copy';
    for (const args of ['init -q', 'add .', commit]) await output('git', args.split(' '), { cwd });
    return `git+${pathToFileURL(cwd).href}`;
  });
}

/** A new project that depends on nodetailor alone. */
function installed(source: string, major: number): Promise<string> {
  return once(`${source} on ${major}`, async () => {
    const project = scratch({ 'package.json': JSON.stringify({ private: true, type: 'module' }) });
    const spec = await (source === 'tarball' ? tarball() : gitUrl());
    await on(major, project, ['npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', spec]);
    return project;
  });
}

function filesUnder(folder: string): string[] {
  const paths = readdirSync(folder, { recursive: true, encoding: 'utf8' });
  return paths.filter((path) => statSync(join(folder, path)).isFile()).sort();
}

// Not `describeReal`: npm needs neither root nor the lab.
describe('the packed files', () => {
  let folder = '';
  beforeAll(async () => {
    folder = join(await installed('tarball', RUNNING), PACKAGE);
  });

  it('satisfy publint', async () => {
    expect(await output('node_modules/.bin/publint', ['--strict', await tarball()])).toContain('All good');
  });

  it('are the built programs, the types, the schema, the GitOps files and the licences', () => {
    const others = filesUnder(folder).filter((path) => !/^dist\/.*\.(cjs|cache|br|d\.ts)$/.test(path));
    expect(others).toEqual([
      'LICENSE',
      'README.md',
      'dist/THIRD-PARTY-NOTICES.txt',
      'dist/index.js',
      'gitops/alerts.yaml',
      'gitops/argocd-health.lua',
      'package.json',
      'schema/nodeprofile.json',
    ]);
  });

  it('declare only what the types of the library lead to', async () => {
    const types = join(folder, 'dist/types');
    const args = [TSC, '--listFilesOnly', '--module', 'nodenext', join(types, 'index.d.ts')];
    const read = (await output(process.execPath, args, { cwd: folder })).split('\n');
    const own = read.filter((path) => path.startsWith(types)).map((path) => relative(types, path));
    expect(new Set(filesUnder(types))).toEqual(new Set(own));
  });

  it.each(['commander', 'yaml', 'pino', 'sonic-boom', '@peculiar/x509'])('pass on the licence of %s', (name) => {
    const notices = readFileSync(join(folder, 'dist/THIRD-PARTY-NOTICES.txt'), 'utf8').split('\n=== ');
    expect(notices.find((notice) => notice.startsWith(`${name} `))).toMatch(/Copyright/);
  });
});

for (const source of SOURCES) {
  for (const major of MAJORS) {
    describeOn(major, `installed from a ${source} on Node.js ${major}`, () => {
      let project = '';
      const command = (args: string[], input?: string) => on(major, project, [join(project, BIN), ...args], input);
      beforeAll(async () => {
        project = await installed(source, major);
        expect(await on(major, project, ['node', '--version'])).toMatch(`v${major}.`);
      });

      it('checks', async () => {
        expect(await command(['check', PROFILE])).toContain('Checked 1 file against kubelet 1.34: ok.');
      });

      it('installs a kubectl plugin', async () => {
        const plugin = join(project, 'node_modules/.bin/kubectl-nodetailor');
        expect(await on(major, project, [plugin, '--help'])).toContain('Usage: kubectl nodetailor');
      });

      it('renders what the checkout does', async () => {
        const args = ['render', PROFILE, '--to', 'cloud-init'];
        const rendered = await command(args);
        expect(rendered).toMatch(/^#cloud-config/);
        expect(rendered).toBe((await nodetailor(args)).stdout);
      });

      it('prints the manifests to install', async () => {
        const documents = parseAllDocuments(await command(['install', '--dry-run']));
        expect(documents.map((document) => document.get('kind'))).toEqual(
          expect.arrayContaining(['CustomResourceDefinition', 'ConfigMap', 'Deployment', 'DaemonSet']),
        );
      });

      it('mutates', async () => {
        const [pod] = parseAllDocuments(await command(['mutate', '-'], JSON.stringify(POD)));
        expect(pod!.toJS().spec.tolerations).toEqual(TOLERATIONS);
      });

      it('type-checks and runs a strict program that uses the library', async () => {
        const tsconfig = JSON.stringify({ compilerOptions: COMPILER_OPTIONS, files: ['main.ts'] });
        writeFiles(project, { 'main.ts': PROGRAM, 'tsconfig.json': tsconfig });
        await on(major, project, ['node', TSC]);
        expect(JSON.parse(await on(major, project, ['node', 'main.js']))).toMatchObject({
          names: ['workers'],
          codes: expect.arrayContaining(['invalid-value']),
          paths: expect.arrayContaining([expect.stringContaining('kubelet')]),
          pod: { spec: { tolerations: TOLERATIONS } },
        });
      });
    });
  }
}

if (FULL) {
  describeReal('the installed command in a cluster', 'cluster', () => {
    useFleetLab(1, 1);
    beforeEach(showLogsOnFailure);

    for (const major of MAJORS) {
      describeOn(major, `run by Node.js ${major}`, () => {
        it('applies a profile, and deletes it', async () => {
          const command = ['run', nodeOf(major), join(await installed('tarball', major), BIN)];
          const options = ['--yes', '--timeout', '4m'];
          const before = (await configz('node1')).maxPods;
          const input = JSON.stringify(kubeletConfig({ maxPods: 40 + major }));

          await lab([...command, 'apply', '-', ...options, ...IMAGE], { input });
          expect((await configz('node1')).maxPods).toBe(40 + major);

          await lab([...command, 'delete', 'workers', ...options]);
          expect((await configz('node1')).maxPods).toBe(before);
          expect((await get('nodeprofiles')).items).toEqual([]);
        });
      });
    }
  });
}
