// The objects that render writes for OpenShift's operators.
import { existsSync, readFileSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { convert } from '../../../src/core/check/convert.ts';
import { render } from '../../../src/index.ts';
import { converted } from '../../support/distros.ts';
import { profile } from '../../support/documents.ts';
import { POOL, renderForOperators, renderPool, TUNED, UNTUNED } from '../../support/performance-profile.ts';
import { sweep } from '../../support/sweep.ts';
import { CONFORMANCE } from '../../support/upstream.ts';

const cpu = { reserved: '0-1', isolated: '2-7' };
const PREFIX = 'performance.openshift.io/';
const ROLE = 'machineconfiguration.openshift.io/role';
const DRA = { operatorAnnotations: { 'dra-resource-management': 'true' } };
const tuned = (tuning: object = {}, rest: object = {}) => ({ tuning: { cpu, ...tuning }, ...rest });
const config = (fields: object) => ({ kubelet: { config: fields } });
const file = (path: string) => ({ files: [{ path, content: '# a\n' }] });
const named = (spec: object) => renderPool(spec).objects.map(({ kind, metadata }) => `${kind} ${metadata.name}`);
const annotation = (spec: object) =>
  JSON.parse(renderPool(spec).objects[0].metadata.annotations['kubeletconfig.experimental']);
const document = (annotations: object) => ({
  file: 'given.json',
  content: JSON.stringify({
    apiVersion: 'performance.openshift.io/v2',
    kind: 'PerformanceProfile',
    metadata: { name: 'given', annotations },
    spec: { cpu, nodeSelector: POOL.nodeSelector.matchLabels },
  }),
});

describe('render --to performance-profile', () => {
  it("gives a pool one source of kubelet settings, and takes none of the operator's names", () => {
    expect(named(TUNED)).toEqual(['PerformanceProfile test', 'MachineConfig 50-nodetailor-test']);
    expect(named(UNTUNED)).toEqual(['KubeletConfig nodetailor-test', 'MachineConfig 50-nodetailor-test']);
    expect(named(tuned({ rps: 'Virtual' }, config({ maxPods: 9 })))).toEqual(['PerformanceProfile test']);
  });

  it.each([
    ['tuned', TUNED],
    ['paused', { ...POOL, ...tuned(), rollout: { paused: true } }],
    ['untuned', { ...UNTUNED, nodeSelector: undefined, openshift: { role: 'worker' } }],
  ])('gives a whole %s profile back, which renders the same', (_, spec) => {
    const { content, errors } = renderPool(spec);
    expect(errors).toEqual([]);
    const back = converted({ 'out.yaml': content });
    expect(back).toMatchObject({ errors: [], spec: JSON.parse(JSON.stringify(spec)) });
    expect(renderForOperators(profile(back.spec as object)).content).toBe(content);
  });

  it('gives the name back, so that the next objects replace these', () => {
    const sources = [{ file: 'out.yaml', content: renderPool(UNTUNED).content }];
    expect(convert(sources, { absolutePath: (path) => path, readNamed: () => undefined }).name).toBe('test');
  });

  it('does not lose a mode that has become text', () => {
    const content = renderPool(UNTUNED).content.replace('mode: 416', 'mode: "416"');
    expect(converted({ 'out.yaml': content }).errors).toEqual(['cannot-express']);
  });

  it('does not render half of its own output', () => {
    const { errors } = renderForOperators({ file: 'out.yaml', content: renderPool(TUNED).content });
    expect(errors.map(({ code }) => code)).toEqual(['unrecognised-input']);
  });

  it('gives any tuning back', () => {
    const some = (model: Record<string, fc.Arbitrary<unknown>>) =>
      fc.record(model, { requiredKeys: [], noNullPrototype: true });
    const tunings = some({
      rps: fc.constantFrom('None', 'Virtual', 'All'),
      numa: some({ topologyPolicy: fc.constantFrom('none', 'best-effort', 'restricted', 'single-numa-node') }),
      workloadHints: some({ realTime: fc.boolean(), perPodPowerManagement: fc.boolean() }),
      globallyDisableIrqLoadBalancing: fc.boolean(),
      additionalKernelArgs: fc.subarray(['audit=0', 'a=1 b=2']),
      hugepages: some({ pages: fc.subarray([{ size: '1G', count: 2, node: 0 }, { size: '2M' }]) }),
    });
    const fields = some({ maxPods: fc.integer({ min: 9, max: 400 }), kubeReserved: fc.constant({ memory: '2Gi' }) });
    const property = fc.property(tunings, fields, (tuning, kubelet) => {
      const { content, errors } = renderPool(tuned(tuning, config(kubelet)));
      expect(errors).toEqual([]);
      const { spec } = converted({ 'out.yaml': content }) as any;
      expect([spec.tuning, spec.kubelet.config]).toEqual([{ cpu, ...tuning }, kubelet]);
    });
    fc.assert(property, { seed: 21, numRuns: sweep(10, 300) });
  });

  it('derives reservedMemory only where the operator does not', () => {
    const restricted = { numa: { topologyPolicy: 'restricted' } };
    const limits = (memory: string) => [{ numaNode: 0, limits: { memory } }];
    expect(annotation(tuned(restricted, config({ maxPods: 9 })))).toEqual({ maxPods: 9 });
    expect(annotation(tuned({}, config({ memoryManagerPolicy: 'Static' }))).reservedMemory).toEqual(limits('1100Mi'));
    const share = { ...config({ evictionHard: { 'memory.available': '25%' } }), machine: { memory: '8Gi' } };
    expect(annotation(tuned(restricted, share)).reservedMemory).toEqual(limits('3048Mi'));
    expect(renderPool(config({ memoryManagerPolicy: 'Static' })).objects[0].spec.kubeletConfig).toMatchObject({
      systemReserved: { memory: '1Gi' },
      reservedMemory: limits('1124Mi'),
    });
  });

  it('keeps the other eviction thresholds on where the operator does not', () => {
    const one = config({ evictionHard: { 'memory.available': '1Gi' } });
    const all = { evictionHard: { 'memory.available': '1Gi', 'nodefs.available': '10%', 'imagefs.available': '15%' } };
    expect(renderPool(one).objects[0].spec.kubeletConfig).toMatchObject(all);
    expect(annotation(tuned(DRA, one))).toMatchObject(all);
    expect(annotation(tuned({}, one))).toEqual(one.kubelet.config);
  });

  it('names the pool as the operators look for it', () => {
    const worker = { nodeSelector: undefined, openshift: { role: 'worker' } };
    expect(renderPool({ ...worker, ...config({ maxPods: 9 }) }).objects[0].spec.machineConfigPoolSelector).toEqual({
      matchLabels: { 'pools.operator.machineconfiguration.openshift.io/worker': '' },
    });
    expect(renderPool(tuned({}, worker)).objects[0].spec).toEqual({
      cpu,
      nodeSelector: { 'node-role.kubernetes.io/worker': '' },
    });
    const plain = { nodeSelector: { matchLabels: { ran: 'du' } }, openshift: { role: 'du' } };
    expect(renderPool(tuned({}, plain)).objects[0].spec).toMatchObject({
      machineConfigLabel: { [ROLE]: 'du' },
      machineConfigPoolSelector: { [ROLE]: 'du' },
    });
  });

  it.each([
    ['worker-cnf', 'node-role.kubernetes.io/worker'],
    ['worker-cnf', 'node-role.kubernetes.io/infra'],
    ['worker', 'example.com/fast'],
  ])('does not lead the operator from the pool %s to that of %s', (role, label) => {
    const spec = tuned({}, { openshift: { role }, nodeSelector: { matchLabels: { [label]: '' } } });
    expect(renderPool(spec).errors.map(({ fix }) => fix)).toEqual([expect.stringContaining('missing nodeSelector.')]);
    expect(renderPool(spec, ['nodeSelector']).objects[0].spec).toEqual({
      cpu,
      nodeSelector: { [`node-role.kubernetes.io/${role}`]: '' },
    });
  });

  it.each([config({ maxPods: 9 }), file('/etc/a'), tuned({}, file('/etc/a'))])(
    "does not give one node's %j to a whole custom pool",
    (part) => {
      const nodeSelector = { matchLabels: { 'kubernetes.io/hostname': 'a' } };
      const { errors } = renderPool({ ...part, nodeSelector, openshift: { role: 'worker-cnf' } });
      expect(errors.map(({ fix }) => fix)).toEqual([expect.stringContaining('missing nodeSelector.')]);
    },
  );

  it.each<[string, object, string]>([
    ['sysctls.vm.swappiness', tuned({}, { sysctls: { 'vm.swappiness': '1' } }), 'sysctl'],
    ['kernelArguments', tuned({}, { kernelArguments: ['isolcpus=3'] }), 'isolcpus'],
    ['kernelArguments', tuned({}, { kernelArguments: ['amd_pstate=active'] }), 'pstate'],
    ['kernelArguments', tuned({}, { kernelArguments: ['transparent_hugepage=always'] }), 'always'],
    ['files', tuned({}, file('/etc/sysconfig/stalld-backend')), 'stalld'],
    ['files', file('/etc/containers/registries.conf'), 'registries'],
    ['files', file('/usr/share/a'), '/usr'],
    ['units', { units: [{ name: 'crio.service', content: '[Service]\nExecStart=/usr/bin/crio\n' }] }, 'crio'],
    ['kubelet.config.serverTLSBootstrap', config({ serverTLSBootstrap: false }), 'TLS'],
    ['kubelet.config.protectKernelDefaults', tuned({}, config({ protectKernelDefaults: false })), 'protect'],
    ['kubelet.config.cpuManagerPolicy', tuned(DRA, config({ cpuManagerPolicy: 'static' })), 'static'],
    ['featureGates', tuned({}, config({ featureGates: { KubeletTracing: true } })), 'Tracing'],
    ['workload-partitioning', tuned({ workloadPartitioning: true }), 'artition'],
    ['nodeSelector', { ...config({ maxPods: 9 }), openshift: { role: 'worker' } }, 'cnf'],
    ['rollout.paused', { ...config({ maxPods: 9 }), rollout: { paused: true } }, 'pause'],
    ['tuning.generation', tuned({ generation: '2023-06' }), '2023'],
    ['tuning.runtimePath', tuned({ runtimePath: '/bin/crun' }), 'crun'],
    [
      'nodeSelector',
      tuned({}, { nodeSelector: { matchLabels: { ...POOL.nodeSelector.matchLabels, zone: 'a' } } }),
      'zone',
    ],
  ])('names the gap %s in %j', (name, spec, lost) => {
    expect(renderPool(spec).errors.map(({ fix }) => fix)).toEqual([
      expect.stringContaining(`--allow-missing ${name}.`),
    ]);
    const { errors, content } = renderPool(spec, [name]);
    expect(errors).toEqual([]);
    expect(content).not.toContain(lost);
  });

  it.each<[object, string]>([
    [{ sysctls: { 'vm.overcommit_memory': '2' } }, 'kernel-defaults'],
    [tuned({}, config({ reservedSystemCPUs: '5' })), 'ignored-value'],
    [tuned({ cpu: { ...cpu, ovsDpdk: '7' } }), 'conflicting-settings'],
    [tuned({ ...DRA, cpu: { ...cpu, shared: '8' }, workloadHints: { mixedCpus: true } }), 'conflicting-settings'],
    [tuned({ operatorAnnotations: { 'exec-cpu-affinity': 'off' } }), 'ignored-value'],
    [tuned({ operatorAnnotations: { 'enable-rps': 'true' } }), 'invalid-value'],
    [tuned({}, { openshift: { machineConfigLabel: { a: 'b', c: 'd' } } }), 'platform-refuses'],
    [tuned({}, { nodeSelector: undefined }), 'missing-setting'],
  ])('refuses %j', (spec, code) => expect(renderPool(spec).errors.map((error) => error.code)).toEqual([code]));

  it('refuses two profiles for one pool, unless they are merged', () => {
    const both = [profile({ ...POOL, ...tuned() }, 'a'), profile({ ...POOL, ...config({ maxPods: 9 }) }, 'b')];
    expect(renderForOperators(both).errors.map(({ code }) => code)).toEqual(['profile-conflict']);
    const { objects } = renderForOperators(both, { nodeLabels: POOL.nodeSelector.matchLabels });
    expect(objects.map(({ metadata }) => metadata)).toEqual([
      { name: 'a-b', annotations: { 'kubeletconfig.experimental': '{"maxPods":9}' } },
    ]);
  });

  it.each([
    ['true', 'true'],
    ['enable', 'true'],
    ['false', 'false'],
    ['disable', 'false'],
  ])('reads enable-rps: %s', (given, written) => {
    const { objects, diagnostics } = renderForOperators(document({ [`${PREFIX}enable-rps`]: given }));
    expect([diagnostics, objects[0].metadata.annotations]).toEqual([[], { [`${PREFIX}enable-rps`]: written }]);
  });

  it.each(['ignore-cgroups-version', 'dra-resource-management', 'of-a-later-release'])('passes %s on', (name) => {
    const annotations = { [PREFIX + name]: 'true' };
    expect(renderForOperators(document(annotations)).objects[0].metadata.annotations).toEqual(annotations);
  });

  it.each(['openshift', 'ignition'] as const)("leaves the operator's own parts as gaps of %s", (to) => {
    const { diagnostics } = render(profile({ ...POOL, ...tuned({ ...DRA, cpu: { ...cpu, ovsDpdk: '8' } }) }), { to });
    const gaps = diagnostics.filter(
      ({ severity, fix }) => severity === 'error' && fix?.includes('performance-profile'),
    );
    expect(gaps).toHaveLength(2);
  });

  it("takes one label for a named custom pool's own with --to openshift, as 0.1.0 did", () => {
    const pool = { openshift: { role: 'rt' }, nodeSelector: { matchLabels: { pool: 'workers' } } };
    expect(render(profile({ ...pool, ...config({ maxPods: 9 }) }), { to: 'openshift' }).outputs).toHaveLength(1);
  });

  it.each<[string, object]>([
    ['nodeSelector', { openshift: { role: 'worker' } }],
    ['nodeSelector', { nodeSelector: { matchLabels: { ...POOL.nodeSelector.matchLabels, zone: 'a' } } }],
    ['rollout.paused', { rollout: { paused: true } }],
  ])('shares the gap %s with --to openshift, for %j', (name, rest) => {
    for (const part of [tuned(), config({ maxPods: 9 })]) {
      const input = profile({ ...POOL, ...part, ...rest });
      const errors = render(input, { to: 'openshift' }).diagnostics.filter(({ severity }) => severity === 'error');
      expect(errors.map(({ fix }) => fix)).toEqual([expect.stringContaining(`missing ${name}.`)]);
      expect(render(input, { to: 'openshift', allowMissing: [name] }).outputs).toHaveLength(1);
    }
  });

  it('is what --to openshift points to for a tuning', () => {
    const notes = (spec: object) => render(profile({ ...POOL, ...spec }), { to: 'openshift' }).outputs[0]!.notes.join();
    expect(notes(tuned())).toContain('--to performance-profile');
    expect(notes(UNTUNED)).not.toContain('--to performance-profile');
  });

  it.skipIf(!existsSync(CONFORMANCE)).each(['default', 'arm'])("writes the operator's own %s case back", (name) => {
    const content = readFileSync(`${CONFORMANCE}/openshift-current/${name}/input/performance_profile.yaml`, 'utf8');
    expect(renderForOperators({ file: 'given.yaml', content }).objects).toEqual([parse(content)]);
  });
});
