// Today's Gardener objects, through the webhook's reviewer: what it does depends on what the API server holds.
import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { applyEdits } from '../../../src/core/formats/edit.ts';
import { readProviderFile } from '../../../src/core/mutate/provider-file.ts';
import { check, mutate } from '../../../src/index.ts';
import { controlPlaneReviewer } from '../../../src/webhook/review.ts';
import { cluster, IN_PLACE, inline, KUBELET_FILE, LOCAL_PROVIDER, machineManager } from '../../support/gardener.ts';
import { poolConfig, providerWith, SHOOT, textOf } from '../../support/gardener.ts';
import { sweep } from '../../support/sweep.ts';

const machine = { kubeletVersion: '1.34' };
const POOL = 'worker.gardener.cloud/pool';
const withKubelet = (config: object, spec = {}) => providerWith({ machine, kubelet: { config } }, spec);
const NOTHING = providerWith({ machine });

/** An update keeps the stored annotations, as Gardener's merge patch does. A second pass must change nothing. */
async function admit(document: object | string, written: any, oldObject?: any, shoot?: any) {
  const content = typeof document === 'string' ? document : JSON.stringify(document);
  const { provider, diagnostics } = readProviderFile({ file: '', content });
  expect(provider, JSON.stringify(diagnostics)).toBeDefined();
  const review = controlPlaneReviewer(
    provider!,
    async () => shoot,
    () => true,
  );
  const object = structuredClone(written);
  if (oldObject?.metadata.annotations) {
    object.metadata.annotations = { ...oldObject.metadata.annotations, ...object.metadata.annotations };
  }
  const operation = oldObject ? 'UPDATE' : 'CREATE';
  const { edits, refusal, warnings = [] } = await review({ uid: 'u', operation, object, oldObject });
  if (refusal) return { refusal: refusal.message, warnings };
  const stored: any = applyEdits(object, edits);
  const again = await review({ uid: 'u', operation: 'UPDATE', object: stored, oldObject: stored });
  expect([again.edits, again.refusal]).toEqual([[], undefined]);
  return { stored, warnings };
}

describe('the sidecar', () => {
  const image = 'example.com/provider:1';
  const provider = (sidecar = {}) => providerWith({}, { sidecar: { image, ...sidecar } });
  const sidecarIn = ({ stored }: any) => stored.spec.template.spec.containers[1];

  it("runs the image's entrypoint, with Gardener's flags, port and requests", async () => {
    const sidecar = sidecarIn(await admit(provider({ flags: { v: '5', zone: 'a b' } }), machineManager()));
    expect(sidecar).toMatchObject({
      ports: [{ name: 'providermetrics', containerPort: 10259, protocol: 'TCP' }],
      resources: { requests: { cpu: '10m', memory: '20Mi' } },
      securityContext: { allowPrivilegeEscalation: false },
      volumeMounts: [{ name: 'kubeconfig' }],
    });
    expect(sidecar.command).toBeUndefined();
    expect(sidecar.args.slice(1, 3)).toEqual(['--kube-api-qps=100', '--kube-api-burst=200']);
    expect(sidecar.args.slice(-2)).toEqual(['--v=5', '--zone=a b']);
  });

  const selfHosted = cluster('1.34.1', [{ name: 'a' }, { name: 'b', controlPlane: {} }]);
  it.each([
    ['kube-system', '', selfHosted],
    [SHOOT, 'none', selfHosted],
    ['kube-system', '', undefined],
    [SHOOT, 'none', undefined],
  ])('of a self-hosted shoot in %s has the target "%s" and no mount', async (namespace, target, shoot) => {
    const deployment = machineManager(namespace, shoot ? 'unread' : target);
    const outcome = await admit(provider(), deployment, undefined, shoot);
    expect(sidecarIn(outcome).args).toContain(`--target-kubeconfig=${target}`);
    expect([sidecarIn(outcome).volumeMounts, outcome.warnings]).toEqual([undefined, []]);
  });

  it('keeps the program that its image runs by, and says that it restarts', async () => {
    const { stored } = await admit(LOCAL_PROVIDER, machineManager());
    expect(await admit(LOCAL_PROVIDER, machineManager(), stored)).toEqual({ stored, warnings: [] });

    const released = readFileSync('test/data/released/examples/gardener-local.yaml', 'utf8');
    const upgraded = await admit(released, machineManager(), stored);
    expect(sidecarIn(upgraded).command[0]).toBe('./machine-controller');
    expect(upgraded.warnings.join()).toMatch(/keeps its command.*restarts/);
    for (const sidecar of [{}, { image: sidecarIn(upgraded).image, command: [] }]) {
      expect(sidecarIn(await admit(provider(sidecar), machineManager(), stored)).command).toBeUndefined();
    }
  });

  it('keeps that program in a manifest too', async () => {
    const { stored } = await admit(provider({ command: ['./machine-controller'] }), machineManager());
    expect(mutate(stored, { provider: provider() }).result).toEqual(stored);
  });
});

describe('a kubelet edit', () => {
  const HELD = /hold back.*in the Shoot/;
  const STOPS = /undrained.*_manager_state/;
  const STATIC = { cpuManagerPolicy: 'static' };
  const MEMORY = { memoryManagerPolicy: 'Static', reservedMemory: [{ numaNode: 0, limits: { memory: '1124Mi' } }] };

  it.each([
    [STATIC, {}, {}, STOPS],
    [STATIC, {}, IN_PLACE, HELD],
    [{ kubeReserved: { memory: '2Gi' } }, {}, IN_PLACE, HELD],
    [{ kubeReserved: { memory: '1024Mi' } }, {}, IN_PLACE, HELD],
    [{ evictionHard: { 'nodefs.available': '7%' } }, {}, IN_PLACE, HELD],
    [{ kubeReserved: { cpu: '2' } }, STATIC, {}, STOPS],
    [{ reservedSystemCPUs: '1' }, STATIC, IN_PLACE, STOPS],
    [MEMORY, {}, {}, STOPS],
  ])('%j, over %j in a pool with %j, is for new pools only', async (config, shoot, spec, harm) => {
    const provider = withKubelet(config);
    const written = () => poolConfig(shoot, spec);
    expect((await admit(provider, written(), written())).refusal).toMatch(harm);
    expect(mutate(written(), { provider }).result).toBeUndefined();

    const { stored } = await admit(provider, written());
    expect((await admit(provider, written(), stored)).stored.spec).toEqual(stored.spec);
    expect((await admit(NOTHING, written(), stored)).refusal).toMatch(harm);
    const elsewhere = withKubelet(config, { poolSelector: { matchLabels: { [POOL]: 'b' } } });
    expect((await admit(elsewhere, written(), stored)).refusal).toMatch(harm);

    // As 0.1.0 left it, with no record.
    const released = { ...written(), spec: stored.spec };
    expect((await admit(provider, written(), released)).stored.spec).toEqual(stored.spec);
  });

  it.each([
    [{ maxPods: 50 }, {}, IN_PLACE],
    [{ evictionHard: { 'pid.available': '5%' } }, {}, IN_PLACE],
    [{ systemReserved: { cpu: '2' } }, {}, IN_PLACE],
    [{ kubeReserved: { cpu: '2' }, evictionHard: { 'memory.available': '1Gi' } }, {}, {}],
    [{ reservedSystemCPUs: '0' }, {}, {}],
    [{ kubeReserved: { cpu: '900m' } }, STATIC, {}],
  ])('%j, over %j in a pool with %j, comes and goes freely', async (config, shoot, spec) => {
    const { stored } = await admit(withKubelet(config), poolConfig(shoot, spec), poolConfig(shoot, spec));
    expect(parse(textOf(stored, KUBELET_FILE))).toMatchObject(config);
    expect((await admit(NOTHING, poolConfig(shoot, spec), stored)).refusal).toBeUndefined();
  });

  it("lets the Shoot's own changes through, and lets the Shoot take a value over", async () => {
    const provider = withKubelet({ kubeReserved: { memory: '2Gi' } });
    let { stored } = await admit(provider, poolConfig({}, IN_PLACE));
    for (const [document, kubelet] of [
      [provider, { ...STATIC, kubeReserved: { cpu: '2', memory: '1Gi' } }],
      [provider, { kubeReserved: { cpu: '2', memory: '2Gi' } }],
      [NOTHING, { kubeReserved: { cpu: '2', memory: '3Gi' } }],
      [withKubelet(STATIC), STATIC],
    ] as const) {
      const outcome = await admit(document, poolConfig(kubelet, IN_PLACE), stored);
      expect(outcome.refusal).toBeUndefined();
      stored = outcome.stored;
    }
    expect(Object.keys(stored.metadata.annotations)).toEqual(['gardener.cloud/timestamp']);
  });

  it("takes a refused value once the Shoot has it, as the refusal says, but not the Shoot's old one", async () => {
    const reserving = (memory: string) => ({ kubeReserved: { cpu: '80m', memory } });
    const { stored } = await admit(withKubelet(reserving('2Gi')), poolConfig({}, IN_PLACE));
    for (const provider of [withKubelet(reserving('3Gi')), withKubelet(reserving('1Gi')), NOTHING]) {
      expect((await admit(provider, poolConfig({}, IN_PLACE), stored)).refusal).toMatch(HELD);
      expect((await admit(provider, poolConfig(reserving('3Gi'), IN_PLACE), stored)).refusal).toBeUndefined();
    }
  });

  it('is not blamed for what a later webhook sets', async () => {
    const provider = withKubelet({ kubeReserved: { memory: '2Gi' } });
    const { stored } = await admit(provider, poolConfig({}, IN_PLACE));
    stored.spec = poolConfig({ ...STATIC, kubeReserved: { memory: '5Gi' } }, IN_PLACE).spec;
    for (const each of [provider, NOTHING]) {
      expect((await admit(each, poolConfig({}, IN_PLACE), stored)).refusal).toBeUndefined();
    }
  });

  it("must agree with containerd's cgroup driver, unless the pool runs with it already", async () => {
    const provider = withKubelet({ cgroupDriver: 'cgroupfs' });
    expect((await admit(provider, poolConfig())).refusal).toMatch(/cgroupDriver.*containerd/);
    expect(await admit(provider, poolConfig(), poolConfig({ cgroupDriver: 'cgroupfs' }))).toMatchObject({
      stored: {},
      warnings: [expect.stringContaining('cgroupDriver')],
    });
  });

  it("says which of the Shoot's settings it overrides", async () => {
    const shoot = cluster('1.34.1', [{ name: 'a', kubernetes: { kubelet: { maxPods: 110, kubeReserved: {} } } }]);
    const { warnings } = await admit(withKubelet({ maxPods: 50 }), poolConfig(), undefined, shoot);
    expect(warnings).toEqual(["The provider overrides the Shoot's maxPods for the pool a."]);
  });
});

describe('registries', () => {
  const PATH = '/etc/containerd/certs.d/a.example/hosts.toml';
  const url = 'https://mirror.example';
  const withRegistry = (rest = {}, mirror = {}, spec = {}) =>
    providerWith({ machine, registries: [{ host: 'a.example', mirrors: [{ url, ...mirror }], ...rest }] }, spec);
  const entriesOf = (config: any): any[] => config.spec.criConfig.containerd?.registries ?? [];
  const filesOf = (config: any): string[] =>
    config.spec.files.map(({ path }: any) => path).filter((path: string) => path !== KUBELET_FILE);
  const OURS = {
    upstream: 'a.example',
    server: 'https://a.example',
    hosts: [{ url, capabilities: ['pull', 'resolve'] }],
  };
  const THEIRS = { upstream: 'a.example', hosts: [{ url: 'https://cache.example' }], readinessProbe: true };
  const OTHER = { upstream: 'b.example' };

  it.each([
    ['a new one', withRegistry(), [OTHER], [OTHER, OURS], []],
    ['Replace', withRegistry(), [THEIRS, OTHER], [{ ...OURS, readinessProbe: true }, OTHER], []],
    ['Keep', withRegistry({ ifExists: 'Keep' }), [THEIRS], [THEIRS], []],
    ['Keep, with headers', withRegistry({ ifExists: 'Keep' }, { headers: { a: 'b' } }), [THEIRS], [THEIRS], []],
    ['headers', withRegistry({}, { headers: { a: 'b' } }), [THEIRS, OTHER], [OTHER], [PATH]],
    ['skipVerify', withRegistry({}, { skipVerify: true }), [], [], [PATH]],
    ['no mirror', withRegistry({ mirrors: undefined, server: url }), [], [], [PATH]],
  ])('in a new pool: %s', async (_what, provider, before, entries, files) => {
    const { stored } = await admit(provider, poolConfig({}, {}, before));
    expect([entriesOf(stored), filesOf(stored)]).toEqual([entries, files]);
  });

  it('stay files in a provision config', async () => {
    const written = poolConfig({}, { purpose: 'provision', criConfig: { name: 'containerd' } });
    const { stored } = await admit(withRegistry({}, {}, { useNodeAgent: true }), written);
    expect([stored.spec.criConfig, filesOf(stored)]).toEqual([{ name: 'containerd' }, [PATH]]);
  });

  it('stay as they are in a pool that got them as files', async () => {
    const { criConfig } = poolConfig().spec;
    const { stored } = await admit(LOCAL_PROVIDER, poolConfig({}, { criConfig: { name: 'containerd' } }));
    stored.spec.criConfig = criConfig;
    expect(filesOf(stored)).toHaveLength(7);
    expect((await admit(LOCAL_PROVIDER, poolConfig(), stored)).stored.spec).toEqual(stored.spec);
  });

  it('refuses headers for a pool that has the entry, unless it runs with both already', async () => {
    const provider = withRegistry({}, { headers: { a: 'b' } });
    const running = poolConfig({}, {}, [THEIRS]);
    expect((await admit(provider, poolConfig(), running)).refusal).toMatch(/headers.*poolSelector/);
    running.spec.files.push(inline(PATH, ''));
    expect((await admit(provider, poolConfig({}, {}, [THEIRS]), running)).warnings).toHaveLength(1);
  });

  it('never loses a form that the nodes have, which the node agent would delete', async () => {
    const step = fc.record({ keep: fc.boolean(), skipVerify: fc.boolean(), entry: fc.boolean(), file: fc.boolean() });
    const property = fc.asyncProperty(fc.array(step, { minLength: 2, maxLength: 4 }), async (steps) => {
      let running: any;
      for (const { keep, skipVerify, entry, file } of steps) {
        const written = poolConfig({}, {}, entry ? [THEIRS] : []);
        if (file) written.spec.files.push(inline(PATH, '# theirs'));
        const provider = withRegistry({ ifExists: keep ? 'Keep' : 'Replace' }, { skipVerify });
        const { stored = running } = await admit(provider, written, running);
        expect(entriesOf(stored).length + filesOf(stored).length).toBeGreaterThan(0);
        if (running) {
          expect(entriesOf(stored).length).toBeGreaterThanOrEqual(entriesOf(running).length);
          expect(filesOf(stored).length).toBeGreaterThanOrEqual(filesOf(running).length);
        }
        running = stored;
      }
    });
    await fc.assert(property, { seed: 3, numRuns: sweep(40, 400) });
  });
});

describe('poolSelector', () => {
  it.each([
    [{ matchLabels: { [POOL]: 'a' } }, 50],
    [{ matchLabels: { [POOL]: 'b' } }, 110],
    [{ matchExpressions: [{ key: POOL, operator: 'NotIn', values: ['a'] }] }, 110],
  ])('%j gives the pool a %i pods', async (poolSelector, maxPods) => {
    const { stored } = await admit(withKubelet({ maxPods: 50 }, { poolSelector }), poolConfig());
    expect(parse(textOf(stored, KUBELET_FILE)).maxPods).toBe(maxPods);
  });

  it('knows no other label', () => {
    const provider = providerWith({}, { poolSelector: { matchLabels: { zone: 'a' } } });
    expect(check(JSON.stringify(provider)).diagnostics).toMatchObject([{ code: 'cannot-express' }]);
  });
});
