// What release 0.1.0 promised, and the files that it wrote. The data in test/data/released came from its own build.
import { chmodSync, cpSync, existsSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { describe, expect, it } from 'vitest';
import { decide } from '../src/core/rollout/decide.ts';
import { viewOf } from '../src/core/rollout/objects.ts';
import { readReport } from '../src/core/rollout/report/report.ts';
import { CODES } from '../src/core/values/codes.ts';
import * as library from '../src/index.ts';
import { FakeHost } from './support/fake-host/index.ts';
import { keyPaths } from './support/json-keys.ts';
import { inParallel, nodetailor, scratch, writeFiles } from './support/run.ts';

const DATA = resolve('test/data/released');
const stored = (name: string) => JSON.parse(readFileSync(`${DATA}/${name}.json`, 'utf8'));
const RELEASE = stored('interface');

function unpack(folder: string, files: Record<string, any>): string {
  for (const [path, { content, mode, link }] of Object.entries(files)) {
    mkdirSync(dirname(`${folder}/${path}`), { recursive: true });
    if (link) {
      symlinkSync(link, `${folder}/${path}`);
      continue;
    }
    writeFiles(folder, { [path]: content });
    chmodSync(`${folder}/${path}`, parseInt(mode, 8));
  }
  return folder;
}

function inCopyOfData(command: string) {
  const cwd = scratch({
    'bad.yaml': readFileSync(`${DATA}/examples/workers.yaml`, 'utf8').replace('maxPods', 'maxPod'),
  });
  cpSync(DATA, cwd, { recursive: true });
  return nodetailor(command.split(' '), { cwd });
}

describe('the interface of 0.1.0', () => {
  it('still has every command and option', async () => {
    await inParallel(Object.entries<string[]>(RELEASE.commands), async ([command, options]) => {
      const { stdout } = await nodetailor([...command.split(' ').filter(Boolean), '--help']);
      expect(stdout).toContain(`Usage: nodetailor ${command}`);
      const offered = [...stdout.matchAll(/^ {2}((?:-\w, )?--[\w-]+)/gm)].flatMap(([, names]) => names!.split(', '));
      expect(offered, command).toEqual(expect.arrayContaining(options));
    });
  });

  it('still has every diagnostic code', () => {
    expect(Object.keys(CODES)).toEqual(expect.arrayContaining(RELEASE.codes));
  });

  it('still has every profile field', () => {
    const schema = JSON.parse(readFileSync('schema/nodeprofile.json', 'utf8'));
    const find = (field: string) =>
      field.split('.').reduce((parent, name) => (parent?.items ?? parent)?.properties?.[name], schema);
    expect(RELEASE.profileFields.filter((field: string) => !find(field))).toEqual([]);
  });

  it.each([
    ['init workers', 0],
    ['init workers --reserve eks --cpus 8 --memory 32Gi', 0],
    ['check --strict examples/gpu-workers.yaml examples/low-latency.yaml examples/new-machine.yaml', 0],
    ['check examples/gardener-local.yaml', 0],
    ['check bad.yaml', 1],
    ['check absent.yaml', 2],
    ['check --no-such-option', 2],
    ['render examples/gpu-workers.yaml --to cloud-init', 0],
    ['render examples/new-machine.yaml --to ignition', 0],
    ['render examples/new-machine.yaml --to files --out rootfs', 0],
    ['render bad.yaml --to ignition', 1],
    ['install --provider examples/gardener-local.yaml --dry-run', 0],
    ['cri modify-kubelet --custom_kubelet_config=--max-pods=60', 0],
    ['cri modify-kubelet --revert', 0],
    ['plan examples/workers.yaml --kubeconfig absent', 2],
    ['pressure compare pressure-result.json pressure-result.json --fail-on inconclusive', 1],
  ])('nodetailor %s exits with %i', async (command, code) => {
    const { status, stderr } = await inCopyOfData(command);
    expect(status, stderr).toBe(code);
  });

  it.each([
    ['check bad.yaml', 'diagnostics.', 'code severity effect message file line column path fix'],
    ['explain failCgroupV1', 'explanations.', 'kind name description facts'],
    ['install --dry-run', '', 'apiVersion kind items'],
    [
      'pressure compare pressure-result.json pressure-result.json',
      '',
      'verdict reason comparable mismatches changes allocatable figures notes',
    ],
  ])('nodetailor %s -o json has its keys', async (command, parent, keys) => {
    const printed = JSON.parse((await inCopyOfData(`${command} -o json`)).stdout);
    expect(keyPaths(printed)).toEqual(expect.arrayContaining(keys.split(' ').map((key) => parent + key)));
  });

  it('still runs the example for the library', () => {
    const profile = {
      apiVersion: 'nodetailor.dev/v1alpha1',
      kind: 'NodeProfile',
      metadata: { name: 'workers' },
      spec: { kubelet: { config: { maxPods: 150 } } },
    } as const;
    expect(library.check(profile, { kubeletVersion: '1.35' })).toMatchObject({ diagnostics: [] });
    expect(library.render(profile, { to: 'cloud-init' }).outputs).toMatchObject([
      {
        name: 'workers',
        files: [{ path: expect.any(String), mode: expect.any(Number), content: expect.stringContaining('maxPods') }],
        notes: expect.any(Array),
      },
    ]);
    expect(library.parse(JSON.stringify(profile)).profiles).toEqual([profile]);
    expect(library.mutate({ apiVersion: 'v1', kind: 'Pod' }).result).toEqual({ apiVersion: 'v1', kind: 'Pod' });
  });
});

describe('what 0.1.0 stored', () => {
  const cluster = stored('cluster');
  const [{ spec }] = cluster.profiles;

  function changedNode(): FakeHost {
    const running = { 'fake/units/example.service.enabled': '', 'fake/units/example.service.active': '' };
    const fake = FakeHost.create({ 'proc/sys/net/core/somaxconn': '1024\n', ...running });
    unpack(fake.root, stored('node-files'));
    fake.startKubelet();
    return fake;
  }

  it('in a cluster is a finished rollout, with the same hashes', () => {
    const byName = (objects: any[]) => new Map(objects.map((object) => [object.metadata.name, object]));
    const fleet = {
      profiles: byName(cluster.profiles),
      revisions: byName(cluster.revisions),
      states: byName(cluster.states),
      nodes: byName(cluster.nodes.map(viewOf)),
    };
    const { nodeStatuses, budgets, actions } = decide(
      fleet,
      Date.parse(cluster.states[0].status.reportedAt) + 3_600_000,
    );
    expect(nodeStatuses).toMatchObject([{ phase: 'Updated', drift: [] }]);
    expect(budgets).toMatchObject([{ rollout: { needsRevision: false, isGood: true, faults: [] } }]);
    expect(actions).toEqual([]);
  });

  it("as a node's report is read", () => {
    expect(readReport(cluster.states[0].status.report)?.machine).toMatchObject({ kubeletVersion: 34 });
  });

  it('on a node needs no change, and gets the newest scripts without a restart', async () => {
    const fake = changedNode();
    const { starts } = fake;
    expect(await fake.apply(spec, { mayChange: () => false })).toMatchObject({ result: 'unchanged' });
    expect(fake.starts).toBe(starts);

    const fresh = FakeHost.create({ 'proc/sys/net/core/somaxconn': '4096\n' });
    await fresh.apply(spec);
    for (const script of ['wrap.sh', 'refresh.sh', 'stopped.sh'].map((name) => `etc/nodetailor/${name}`)) {
      expect(fake.read(script), script).toBe(fresh.read(script));
    }
    expect(fake.read('var/lib/nodetailor/restore.sh')).toBe(fresh.read('var/lib/nodetailor/restore.sh'));
  });

  it('on a node needs no change if it has node-labels and registerWithTaints', async () => {
    const running = { 'fake/units/example.service.enabled': '', 'fake/units/example.service.active': '' };
    const fake = FakeHost.create({ 'proc/sys/net/core/somaxconn': '1024\n', ...running });
    const files = stored('node-files');
    files['etc/nodetailor/flags'].content =
      'drop --max-pods\ndrop --register-with-taints\ndrop --v\nadd --node-labels=b=2,a=1\n';
    files['etc/nodetailor/kubelet.conf'].content += 'registerWithTaints:\n- effect: NoSchedule\n  key: a\n';
    unpack(fake.root, files);
    fake.startKubelet();
    const kubelet = {
      config: { ...spec.kubelet.config, registerWithTaints: [{ key: 'a', effect: 'NoSchedule' }] },
      flags: { ...spec.kubelet.flags, 'node-labels': 'b=2,a=1' },
    };
    // The first sync migrates the record, and the second reads the result.
    for (let sync = 1; sync <= 2; sync++) {
      expect(await fake.apply({ ...spec, kubelet }, { mayChange: () => false })).toMatchObject({ result: 'unchanged' });
    }
  });

  it.each([
    ['an agent', (fake: FakeHost) => fake.apply(undefined)],
    ['restore.sh', (fake: FakeHost) => fake.shell('restore')],
    ['restore.sh after an upgrade', (fake: FakeHost) => fake.apply(spec).then(() => fake.shell('restore'))],
  ])('on a node is taken back by %s', async (_who, takeBack) => {
    const fake = changedNode();
    await takeBack(fake);
    expect(fake.read('etc/example.conf')).toBe('theirs\n');
    expect(fake.read('proc/sys/net/core/somaxconn')).toBe('4096\n');
    const ours = ['etc/nodetailor', 'etc/example/new.conf', 'fake/units/example.service.active'];
    expect(ours.filter((path) => existsSync(`${fake.root}/${path}`))).toEqual([]);
  });

  it("as render's record lets the next run replace and remove its files, and no others", async () => {
    const out = unpack(scratch({ 'notes.txt': 'mine' }), stored('rendered-folder'));
    const next = readFileSync(`${DATA}/examples/workers.yaml`, 'utf8')
      .replace('ours', 'newer')
      .replace(/^.*new\.conf.*\n/m, '');
    const { status, stderr } = await nodetailor(['render', '-', '--to', 'files', '--out', out], { input: next });
    expect(status, stderr).toBe(0);
    expect(readFileSync(`${out}/etc/example.conf`, 'utf8')).toBe('newer\n');
    expect(existsSync(`${out}/etc/example/new.conf`)).toBe(false);
    expect(readFileSync(`${out}/notes.txt`, 'utf8')).toBe('mine');
  });

  it('as a pressure result keeps its figures', async () => {
    const { stdout } = await inCopyOfData('pressure compare pressure-result.json pressure-result.json');
    expect(stdout).toMatch(/lowest available memory +1079Mi +1079Mi/);
  });
});
