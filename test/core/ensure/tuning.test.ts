import fc from 'fast-check';
import { readdirSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { parse, parseAllDocuments } from 'yaml';
import { formatCpuMask, HIGHEST_CPU, parseCpuSet } from '../../../src/core/values/cpu-set.ts';
import { check, render } from '../../../src/index.ts';
import { codesOf, profile, rendered } from '../../support/documents.ts';
import { FULL_TUNING } from '../../support/everything.ts';
import { nodetailor, scratch } from '../../support/run.ts';
import { CONFORMANCE, describeWithUpstream, upstream } from '../../support/upstream.ts';

const cpu = { reserved: '0-1', isolated: '2-7' };
const tuned = (tuning: object, rest = {}) =>
  profile({ openshift: { role: 'rt' }, tuning: { cpu, ...tuning }, ...rest });
const performance = (spec: object, annotations = {}, name = 'test') =>
  JSON.stringify({
    apiVersion: 'performance.openshift.io/v2',
    kind: 'PerformanceProfile',
    metadata: { name, annotations },
    spec: { nodeSelector: { 'node-role.kubernetes.io/rt': '' }, cpu, ...spec },
  });

function openShift(input: any) {
  const objects = parseAllDocuments(Object.values(rendered(input, { to: 'openshift' }))[0]!).map((document) =>
    document.toJS(),
  );
  const ofKind = (kind: string) => objects.findLast((object) => object.kind === kind);
  const { storage, systemd } = ofKind('MachineConfig')?.spec.config ?? {};
  const files = (storage?.files ?? []).map((file: any) => [
    file.path.split('/').at(-1),
    Buffer.from(file.contents.source.split(',')[1], 'base64').toString(),
  ]);
  return {
    objects,
    ofKind,
    files: Object.fromEntries(files),
    units: (systemd?.units ?? []).map((unit: any) => unit.name),
    kubelet: ofKind('KubeletConfig')?.spec.kubeletConfig,
    tuned: ofKind('Tuned')?.spec.profile[0].data as string,
  };
}

describe('the rules', () => {
  const machine = { cpus: 8, memory: '16Gi', numa: ['0-3', '4-7'], arch: 'amd64' as const };
  const page = (more: object) => ({ hugepages: { pages: [{ size: '1G', count: 1, ...more }] } });
  it.each<[object, string]>([
    [{ cpu: { reserved: '0-7' } }, 'missing-setting'],
    [{ cpu: { ...cpu, isolated: '2-8192' } }, 'invalid-value'],
    [{ cpu: { ...cpu, isolated: '2-8' } }, 'not-on-machine'],
    [{ cpu: { ...cpu, isolated: '2-6' } }, 'unassigned-cpus'],
    [{ cpu: { ...cpu, shared: '1' } }, 'conflicting-settings'],
    [{ cpu: { reserved: '1', isolated: '2-7', offlined: '0' } }, 'invalid-value'],
    [{ cpu: { ...cpu, ovsDpdk: '1' } }, 'conflicting-settings'],
    [page({ count: -1 }), 'invalid-value'],
    [page({ node: -1 }), 'invalid-value'],
    [page({ node: 2 }), 'not-on-machine'],
    [page({ count: 16 }), 'reservation-exceeds-capacity'],
    [page({ count: 15 }), 'reservation-exceeds-capacity'],
    [page({ size: '512M' }), 'invalid-value'],
    [{ kernelPageSize: '64k' }, 'conflicting-settings'],
    [{ numa: { topologyPolicy: 'single' } }, 'invalid-value'],
    [{ additionalKernelArgs: ['a\n[script]'] }, 'invalid-value'],
    [{ additionalKernelArgs: ['${f:exec:reboot}'] }, 'unfilled-placeholder'],
    [{ net: { userLevelNetworking: true, devices: [{ interfaceName: 'a\nb' }] } }, 'invalid-value'],
    [{ realTimeKernel: { enabled: true }, workloadHints: { realTime: false } }, 'conflicting-settings'],
    [{ workloadHints: { mixedCpus: true } }, 'missing-setting'],
    [{ hardwareTuning: { isolatedCpuFreq: 1 } }, 'invalid-value'],
  ])('%j gives %s', (tuning, code) => {
    expect(codesOf(tuned(tuning), { machine })).toEqual([code]);
    expect(codesOf(performance(tuning), { machine })).toEqual([code]);
  });

  it('reports all faults of a PerformanceProfile at its own lines', () => {
    const text = `apiVersion: performance.openshift.io/v2
kind: PerformanceProfile
metadata: {name: a}
spec:
  nodeSelector: {a: b}
  cpu: {reserved: "0-", isolated: "1", offlined: "1"}
  hugepages:
    pages:
    - {size: 3M, count: 1}
    - {size: 3M, count: 1}
`;
    expect(check(text).diagnostics.map(({ line, path }) => `${line} ${path}`)).toEqual([
      '5 spec.nodeSelector',
      '6 spec.cpu.reserved',
      '6 spec.cpu.offlined',
      '9 spec.hugepages.pages[0].size',
      '10 spec.hugepages.pages[1]',
      '10 spec.hugepages.pages[1].size',
    ]);
  });

  it('warns about a core split between sets, but not about a thread that is off', () => {
    const options = { machine: { cpus: 4, siblings: ['0,2', '1,3'] } };
    expect(codesOf(tuned({ cpu: { reserved: '0', isolated: '1-3' } }), options)).toEqual(['split-core']);
    expect(codesOf(tuned({ cpu: { reserved: '0', isolated: '1', offlined: '2-3' } }), options)).toEqual([]);
  });

  it.each([
    [{ 'kubeletconfig.experimental': '{"maxPods": ' }, 'syntax'],
    [{ 'kubeletconfig.experimental': '{"maxPods": -1}' }, 'invalid-value'],
    [{ 'kubeletconfig.experimental': '{"cpuManagerPolicy": "none"}' }, 'ignored-value'],
    [{ 'performance.openshift.io/exec-cpu-afinity': 'disable' }, 'unsupported-field'],
    [{ 'performance.openshift.io/enable-rps': 'yes' }, 'ignored-value'],
  ])('the annotation %j gives %s', (annotations, code) =>
    expect(codesOf(performance({}, annotations))).toEqual([code]),
  );

  it('refuses two PerformanceProfiles with one selector', () => {
    expect(codesOf([performance({}, {}, 'a'), performance({}, {}, 'b')])).toEqual(['profile-conflict']);
  });
});

it('writes masks in 32-bit words, exactly, up to the highest CPU', () => {
  expect(formatCpuMask(parseCpuSet('0-1,40-41')!)).toBe('00000300,00000003');
  const property = fc.property(fc.uniqueArray(fc.nat(HIGHEST_CPU), { minLength: 1 }), (cpus) => {
    const words = Array.from({ length: (Math.max(...cpus) >> 5) + 1 }, () => 0);
    for (const each of cpus) words[each >> 5]! += 2 ** (each % 32);
    expect(formatCpuMask(parseCpuSet(cpus.join(','))!)).toBe(
      words
        .map((word) => word.toString(16).padStart(8, '0'))
        .reverse()
        .join(','),
    );
  });
  fc.assert(property, { seed: 1 });
});

describe('OpenShift', () => {
  const ENABLE = 'performance.openshift.io/enable-rps';
  const PHYSICAL = 'performance.openshift.io/enable-physical-dev-rps';
  it.each([
    [true, {}, true, true],
    [true, { [ENABLE]: 'false' }, false, false],
    [true, { [PHYSICAL]: 'true' }, true, false],
    [false, {}, false, false],
    [false, { [PHYSICAL]: 'true' }, false, false],
    [false, { [ENABLE]: 'true' }, true, true],
  ])(
    'with realTime %s and %j has a mask: %s, clears physical devices: %s',
    (realTime, annotations, hasMask, clears) => {
      const { files, units } = openShift(performance({ workloadHints: { realTime } }, annotations));
      expect('99-default-rps-mask.conf' in files).toEqual(hasMask);
      expect('set-rps-mask.sh' in files).toEqual(hasMask);
      expect('99-netdev-physical-rps.rules' in files).toEqual(clears);
      expect(units.includes('update-rps@.service')).toEqual(clears);
    },
  );

  it.each<[object, string[], string[]]>([
    [
      { workloadHints: { realTime: false } },
      ['service.stalld=stop,disable'],
      ['cmdline_realtime', 'cmdline_pstate', 'vm.stat_interval'],
    ],
    [
      { workloadHints: { perPodPowerManagement: true } },
      ['[cpu]\nenabled=false', 'intel_pstate=passive'],
      ['governor'],
    ],
    [
      { workloadHints: { highPowerConsumption: true } },
      ['=+processor.max_cstate=1 intel_idle.max_cstate=0', '=+idle=poll'],
      [],
    ],
    [{ globallyDisableIrqLoadBalancing: true }, [], ['[irqbalance]', 'default_irq_smp_affinity']],
    [{ hugepages: { pages: [{ size: '2M', count: 4 }] } }, ['cmdline_hugepages=+ hugepagesz=2M hugepages=4'], []],
    [{ net: { userLevelNetworking: true } }, ['[net]\nchannels=combined 2'], []],
    [
      FULL_TUNING,
      [
        'devices_udev_regex=^ID_MODEL_ID=0x1592[\\s\\S]*^ID_VENDOR_ID=0x8086',
        '[net_1]',
        '^INTERFACE=(?!eno.*)',
        '=+a=1 a=1',
      ],
      [],
    ],
    [{ rps: 'None' }, [], ['rps_default_mask']],
  ])('the Tuned profile for %j', (tuning, present, absent) => {
    const text = openShift(tuned(tuning)).tuned;
    expect(present.filter((part) => !text.includes(part))).toEqual([]);
    expect(absent.filter((part) => text.includes(part))).toEqual([]);
  });

  it('carries the newer fields', () => {
    const { files, kubelet } = openShift(tuned(FULL_TUNING));
    expect(files['99-runtimes.conf']).toMatch(/shared_cpuset = "1"[^]*"cpu-shared.crio.io"/);
    expect(kubelet.reservedSystemCPUs).toBe('0-1');
    expect(
      openShift(tuned({ kernelPageSize: '64k', hugepages: { pages: [{ size: '512M', count: 1, node: 0 }] } })),
    ).toMatchObject({
      objects: [{ spec: { kernelType: '64k-pages' } }, {}, {}, {}],
      units: expect.arrayContaining(['hugepages-allocation-524288kB-NUMA0.service']),
    });
  });

  it('takes crun, partitioning and pool labels from the cluster objects beside a PerformanceProfile', () => {
    const api = 'machineconfiguration.openshift.io/v1';
    const cluster = [
      {
        apiVersion: api,
        kind: 'MachineConfigPool',
        metadata: { labels: { pool: 'rt' } },
        spec: { nodeSelector: { matchLabels: { 'node-role.kubernetes.io/rt': '' } } },
      },
      {
        apiVersion: api,
        kind: 'ContainerRuntimeConfig',
        spec: {
          machineConfigPoolSelector: { matchLabels: { pool: 'rt' } },
          containerRuntimeConfig: { defaultRuntime: 'crun' },
        },
      },
      { apiVersion: 'config.openshift.io/v1', kind: 'Infrastructure', status: { cpuPartitioning: 'AllNodes' } },
    ];
    const { objects, ofKind, files } = openShift([performance({}), JSON.stringify(cluster)]);
    expect(objects[0].metadata.name).toBe('01-rt-cpu-partitioning');
    expect(ofKind('KubeletConfig').spec.machineConfigPoolSelector).toEqual({ matchLabels: { pool: 'rt' } });
    expect(files['99-runtimes.conf']).toContain('runtime_path = "/usr/bin/crun"');
    expect(JSON.parse(files['openshift-workload-pinning'])).toEqual({ management: { cpuset: '0-1' } });
  });

  it('derives reservedMemory from the annotation, and from a percentage when it knows the memory', () => {
    const spec = { numa: { topologyPolicy: 'restricted' } };
    const { kubelet } = openShift(
      performance(spec, { 'kubeletconfig.experimental': '{"systemReserved": {"memory": "11Gi"}}' }),
    );
    expect(kubelet.reservedMemory).toEqual([{ numaNode: 0, limits: { memory: '11864Mi' } }]);
    const percent = {
      machine: { memory: '16Gi' },
      kubelet: { config: { evictionHard: { 'memory.available': '25%' } } },
    };
    expect(openShift(tuned(spec, percent)).kubelet.reservedMemory[0].limits.memory).toBe('5096Mi');
  });

  it("carries a NodeProfile's other parts, and names what it cannot", () => {
    const spec = {
      openshift: { role: 'rt' },
      sysctls: { 'a.b': '1' },
      units: [{ name: 'a.service', enabled: true }],
      kubelet: { config: { evictionHard: { 'pid.available': '5%' } } },
    };
    expect(openShift(profile(spec))).toMatchObject({
      files: { 'zz-nodetailor.conf': 'a.b = 1\n' },
      units: ['a.service'],
      kubelet: { evictionHard: { 'pid.available': '5%', 'memory.available': '100Mi' } },
    });
    const refused = render(
      profile({ ...spec, bootstrap: {}, kubelet: { config: { clusterDomain: 'a' }, flags: { 'node-labels': 'a=b' } } }),
      { to: 'openshift' },
    );
    expect(refused.diagnostics.map(({ fix }) => fix.split(' ').at(-1))).toEqual([
      'clusterDomain.',
      'kubelet-flags.',
      'bootstrap.',
    ]);
  });
});

describe('other targets', () => {
  it('name what they cannot express', () => {
    const { diagnostics } = render(tuned({ realTimeKernel: { enabled: true }, workloadPartitioning: true }), {
      to: 'cloud-init',
    });
    expect(diagnostics.map(({ fix }) => fix.split(' ').at(-1)!).sort((a, b) => a.localeCompare(b))).toEqual([
      'real-time-kernel.',
      'workload-partitioning.',
    ]);
  });

  it.each([[[]], [['crio-annotations']]])(
    'render a tuning for containerd, with %j allowed to be missing',
    (allowMissing) => {
      const { outputs, diagnostics } = render(tuned({}), { to: 'ignition', allowMissing });
      expect([outputs.length, diagnostics]).toEqual([1, []]);
    },
  );

  it.each([
    ['workloadHints.perPodPowerManagement', { workloadHints: { perPodPowerManagement: true } }],
    ['cpu.shared', { cpu: { reserved: '0', shared: '1', isolated: '2-7' }, workloadHints: { mixedCpus: true } }],
  ])('need CRI-O for %s', (field, tuning) => {
    expect(render(tuned(tuning), { to: 'ignition' }).diagnostics).toMatchObject([
      { severity: 'error', path: `spec.tuning.${field}`, fix: expect.stringContaining('crio-annotations') },
    ]);
    expect(render(tuned(tuning), { to: 'ignition', allowMissing: ['crio-annotations'] }).outputs).toHaveLength(1);
    expect(render(tuned(tuning, { machine: { runtime: 'cri-o' } }), { to: 'ignition' }).outputs).toHaveLength(1);
  });

  it('keep kernel arguments in order, with repeats, in entries that Ignition will not drop', () => {
    const pages = [
      { size: '1G', count: 4 },
      { size: '2M', count: 4 },
    ];
    const spec = tuned(
      { hugepages: { pages }, additionalKernelArgs: ['a', 'a', 'a', 'nohz=on'], workloadHints: { realTime: false } },
      { machine: { runtime: 'cri-o' } },
    );
    const entries: string[] = JSON.parse(rendered(spec, { to: 'ignition' })['test.ign']!).kernelArguments.shouldExist;
    const expected =
      'nohz=on rcu_nocbs=2-7 tuned.non_isolcpus=00000003 systemd.cpu_affinity=0,1 nohz_full=2-7 skew_tick=1 isolcpus=managed_irq,2-7 ' +
      'intel_iommu=on iommu=pt intel_pstate=active amd_pstate=guided hugepagesz=1G hugepages=4 hugepagesz=2M hugepages=4 a a a nohz=on';
    const addIfMissing = (line: string, entry: string) =>
      `${line} `.includes(` ${entry} `) ? line : `${line} ${entry}`;
    expect(entries.reduce(addIfMissing, '').trim()).toBe(expected);
    expect(rendered(spec)['etc/default/grub.d/zz-nodetailor.cfg']).toContain(expected);
  });
});

describe('init', () => {
  const init = async (text: string) =>
    (await nodetailor(['init', '--from', 'file'], { cwd: scratch({ file: text }) })).stdout;

  it('fills the machine from lscpu -p, and proposes whole cores', async () => {
    const rows = [0, 1, 2, 3, 4, 5, 6, 7].map((id) => `${id},${id % 4},${(id % 4) >> 1},${(id % 4) >> 1},,0,0,0,0`);
    expect(
      parse(
        await init(
          `# The following is the parsable format\n# CPU,Core,Socket,Node,,L1d,L1i,L2,L3\n${rows.join('\n')}\n`,
        ),
      ).spec,
    ).toEqual({
      machine: {
        kubeletVersion: '1.34',
        cpus: 8,
        siblings: ['0,4', '1,5', '2,6', '3,7'],
        numa: ['0-1,4-5', '2-3,6-7'],
      },
      tuning: { cpu: { reserved: '0,2,4,6', isolated: '1,3,5,7' } },
    });
  });

  it('converts a PerformanceProfile to one that renders the same', async () => {
    const original = performance(FULL_TUNING, {
      'kubeletconfig.experimental': '{"maxPods": 9}',
      'performance.openshift.io/enable-physical-dev-rps': 'true',
    });
    expect(openShift(await init(original)).objects).toEqual(openShift(original).objects);
  });
});

describeWithUpstream("the node tuning operator's test data", () => {
  const IGNORED = ['creationTimestamp', 'status', 'ownerReferences', 'logging'];
  const withoutNoise = (text: string) =>
    text
      .split('\n')
      .map((line) =>
        line
          .trimEnd()
          .replace(/^summary=.*/, '')
          .replace(/(?<=^cmdline_.*) +/g, ' '),
      )
      .filter((line) => !/^(#|$)/.test(line));

  function comparable(value: any, key = ''): any {
    if (key === 'data') return withoutNoise(value);
    if (value?.path?.endsWith('.sh')) return { path: value.path, mode: value.mode };
    if (key === 'source') return withoutNoise(Buffer.from(value.split(',')[1], 'base64').toString());
    if (Array.isArray(value)) return value.map((item) => comparable(item));
    if (typeof value !== 'object' || value === null) {
      return [null, '0s', false].includes(value) || (value === '' && !key.includes('/')) ? undefined : value;
    }
    const entries = Object.entries(value)
      .filter(([name]) => !IGNORED.includes(name))
      .map(([name, child]) => [name, comparable(child, name)]);
    const kept = entries.filter(([, child]) => child !== undefined);
    return kept.length > 0 ? Object.fromEntries(kept) : undefined;
  }
  const expected = (path: string) => comparable(parse(upstream(`tuning/${path}.yaml`)));

  it('seed/manual', () => {
    const inputs = ['performance_profile', 'machine_config_pool'].map((name) =>
      upstream(`tuning/seed/manual/input/${name}.yaml`),
    );
    const kinds = ['machineconfig', 'kubeletconfig', 'tuned', 'runtimeclass'];
    expect(comparable(openShift(inputs).objects)).toEqual(
      kinds.map((kind) => expected(`seed/manual/expected/manual_${kind}`)),
    );
  });

  it.each(['master', 'worker'])('newest/pinned for %s', (role) => {
    expect(
      comparable(openShift(profile({ openshift: { role }, tuning: { workloadPartitioning: true } })).objects),
    ).toEqual([expected(`newest/pinned/expected/01_01-${role}-cpu-partitioning_workload_pinning_machineconfig`)]);
  });

  it.each<any>(JSON.parse(upstream('tuning/validation-cases.json')))(
    'validation: $name',
    ({ profile: document, valid, field = '' }) => {
      const paths = check(JSON.stringify(document))
        .diagnostics.filter(({ severity }) => severity === 'error')
        .map(({ path }) => path.toLowerCase());
      expect(paths.some((path) => path.startsWith(field.toLowerCase()))).toBe(!valid);
    },
  );

  it('CPU lists', () => {
    const { masks, invalid } = JSON.parse(upstream('tuning/cpu-lists.json'));
    expect(masks.map(({ cpus }: any) => ({ cpus, mask: formatCpuMask(parseCpuSet(cpus)!) }))).toEqual(masks);
    expect(invalid.filter((list: string) => parseCpuSet(list) !== undefined)).toEqual([]);
  });

  it.each(readdirSync(`${CONFORMANCE}/wild/profiles`))('%s renders, or is refused with its cause', (name) => {
    const { outputs, diagnostics } = render(upstream(`wild/profiles/${name}`), { to: 'openshift' });
    const cause = name.includes('template') ? 'unfilled-placeholder' : name.includes('base') && 'missing-setting';
    expect(outputs).toHaveLength(cause ? 0 : 1);
    if (cause) expect(diagnostics.map(({ code }) => code)).toContain(cause);
  });
});
