// The node scripts between real kubelets: each error comes from one, and each result goes back to it.
import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { CONFIG_HEADER } from '../support/documents.ts';
import { run, scratch } from '../support/run.ts';
import { wrapperFor, type Image } from '../support/wrapper.ts';
import { askKubelet, describeReal, FULL, kubeletPath, KUBELETS, OPEN_API } from './support/judges.ts';

const VERSIONS = FULL ? KUBELETS : ['1.29.4', '1.34.3'];
const KEPT = { readOnlyPort: 0, tlsMinVersion: 'VersionTLS13', maxPods: 50 };

/** The whole log of one start, as the journal would hold it. */
async function start(version: string, { dropIns = {}, flags }: Image, machine = {}) {
  const folder = scratch(Object.fromEntries(Object.entries(dropIns).map(([name, text]) => [`conf.d/${name}`, text])));
  const env = { DROPINS: `${folder}/conf.d`, KUBELET_CONFIG_DROPIN_DIR_ALPHA: '1', LOG: `${folder}/log`, ...machine };
  const { status } = await run(
    'lab/kubelet-verdict.sh',
    [kubeletPath(version), 'none', '--config-dir=/case/conf.d', ...flags],
    { env },
  );
  return { accepted: status === 0, log: readFileSync(env.LOG, 'utf8') };
}

/** Each profile is right for the kubelet that it is rendered for, and wrong for those listed. */
const CASES = [
  {
    on: VERSIONS.slice(1),
    renderedFor: '1.29',
    flags: {},
    config: { memorySwap: { swapBehavior: 'UnlimitedSwap' }, featureGates: { NodeSwap: true } },
    aside: 'memorySwap.swapBehavior',
  },
  {
    on: VERSIONS.slice(1),
    renderedFor: '1.29',
    flags: {},
    config: { featureGates: { ExpandedDNSConfig: true, MemoryQoS: true } },
    aside: 'featureGates.ExpandedDNSConfig',
  },
  {
    on: ['1.34.3'],
    renderedFor: '1.29',
    flags: {},
    config: { featureGates: { SidecarContainers: false } },
    aside: 'featureGates.SidecarContainers',
  },
  { on: ['1.34.3'], renderedFor: '1.33', flags: { 'cloud-config': '/dev/null' }, config: {}, aside: '--cloud-config' },
  { on: ['1.29.4'], renderedFor: '1.34', flags: {}, config: { imageMaximumGCAge: '1h' }, aside: 'imageMaximumGCAge' },
  {
    on: ['1.29.4'],
    renderedFor: '1.34',
    flags: {},
    config: {
      cpuManagerPolicy: 'static',
      reservedSystemCPUs: '0',
      cpuManagerPolicyOptions: { 'strict-cpu-reservation': 'true' },
    },
    aside: 'cpuManagerPolicyOptions.strict-cpu-reservation',
  },
  {
    on: VERSIONS,
    renderedFor: '1.29',
    flags: {},
    config: { kubeReserved: { cpu: '1', memory: '100Gi' } },
    aside: 'kubeReserved.memory',
  },
];

/** The sandbox has 8 CPUs on two NUMA nodes. */
const ON_ANOTHER_MACHINE = [
  {
    on: VERSIONS,
    renderedFor: '1.29',
    flags: {},
    config: {
      cpuManagerPolicy: 'static',
      reservedSystemCPUs: '0,32',
      cpuManagerPolicyOptions: { 'full-pcpus-only': 'true' },
    },
    aside: 'reservedSystemCPUs, cpuManagerPolicy, cpuManagerPolicyOptions.full-pcpus-only',
  },
  {
    on: VERSIONS,
    renderedFor: '1.29',
    flags: {},
    config: {
      memoryManagerPolicy: 'Static',
      kubeReserved: { memory: '924Mi' },
      evictionHard: { 'memory.available': '100Mi' },
      reservedMemory: [{ numaNode: 3, limits: { memory: '1Gi' } }],
    },
    aside: 'memoryManagerPolicy, reservedMemory',
  },
];

describeReal('the override between real kubelets', 'tools', () => {
  describe.each([...CASES, ...(FULL ? ON_ANOTHER_MACHINE : [])])(
    'sets aside only $aside',
    ({ on, renderedFor, config, flags, aside }) => {
      it.each(on)('on %s', async (version) => {
        const machine = wrapperFor({ kubelet: { config: { ...KEPT, ...config }, flags } }, { flags: [] }, renderedFor);
        for (let starts = 1; ; starts++) {
          const { accepted, log } = await start(version, machine.start());
          if (accepted) break;
          expect(starts, log.slice(-1000)).toBeLessThan(4);
          machine.stop(log);
        }
        expect(machine.setAside()).toBe(aside);
        const started = machine.start();
        const { configz } = await askKubelet({ version, ...started, flags: [...started.flags, ...OPEN_API] }, true);
        expect({ readOnlyPort: 0, ...configz }).toMatchObject(KEPT);
      });
    },
  );

  it.runIf(FULL).each(VERSIONS)('sets protectKernelDefaults aside where a sysctl differs, on %s', async (version) => {
    const machine = wrapperFor(
      { kubelet: { config: { ...KEPT, protectKernelDefaults: true } } },
      { flags: [] },
      version,
    );
    const { log } = await start(version, machine.start());
    expect(log).toContain('invalid kernel flag');
    machine.stop(log);
    expect(machine.setAside()).toBe('protectKernelDefaults');
    expect((await start(version, machine.start())).log).not.toContain('invalid kernel flag');
  });

  it.runIf(FULL).each(VERSIONS)('sets failSwapOn aside on a machine with swap, on %s', async (version) => {
    const machine = wrapperFor(
      { kubelet: { config: { ...KEPT, failSwapOn: true } } },
      { flags: ['--fail-swap-on=false'] },
      version,
    );
    machine.stop((await start(version, machine.start(), { SWAP: '1' })).log);
    expect(machine.setAside()).toBe('failSwapOn');
    expect((await start(version, machine.start(), { SWAP: '1' })).accepted).toBe(true);
  });

  describe.each<[string, Image]>([
    [
      'a file, as on EKS',
      { config: `${CONFIG_HEADER}systemReservedCgroup: /system\nkubeReservedCgroup: /runtime\n`, flags: [] },
    ],
    ['flags', { flags: ['--system-reserved-cgroup=/system', '--kube-reserved-cgroup=/runtime'] }],
  ])('tunes an image that names reserved cgroups in %s', (_, image) => {
    it.runIf(FULL).each(VERSIONS)('on %s', async (version) => {
      const tuning = { cpu: { reserved: '0-1', isolated: '2-7' } };
      const started = wrapperFor({ tuning }, { ...image, flags: [...image.flags, ...OPEN_API] }, version).start();
      const { configz, message } = await askKubelet({ version, ...started }, true);
      expect(configz, message).toMatchObject({ reservedSystemCPUs: '0-1', cpuManagerPolicy: 'static' });
      expect(configz.systemReservedCgroup).toEqual(undefined);
      expect(configz.kubeReservedCgroup).toEqual(undefined);
    });
  });

  describe.each(['750Mi', '7.3%'])("keeps the image's taints, reservation and threshold of %s", (threshold) => {
    it.each(VERSIONS)('on %s, whose memory manager checks the sum', async (version) => {
      const tuning = { cpu: { reserved: '0-1', isolated: '2-7' }, numa: { topologyPolicy: 'restricted' } };
      const image = {
        config: `${CONFIG_HEADER}kubeReserved: {memory: 3.1Gi}\nevictionHard:\n  memory.available: ${threshold}\nreservedMemory:\n- {numaNode: 1, limits: {memory: 1Gi}}\n`,
        dropIns: {
          '10.conf': `${CONFIG_HEADER}registerWithTaints:\n- key: example.com/network\n  effect: NoExecute\n`,
        },
        flags: ['--system-reserved=memory=2Gi', ...OPEN_API],
      };
      const started = wrapperFor({ tuning, dedicatedTo: ['example.com/gpu'] }, image, version).start();
      const { configz, message } = await askKubelet({ version, ...started }, true);
      expect(configz, message).toMatchObject({
        kubeReserved: { memory: '3328599655' },
        systemReserved: { memory: '2Gi' },
        evictionHard: { 'memory.available': threshold },
        reservedMemory: [{ numaNode: 0 }, { numaNode: 1, limits: { memory: '1Gi' } }],
        registerWithTaints: [{ key: 'example.com/network' }, { key: 'example.com/gpu' }],
      });
      expect((await askKubelet({ version, ...started })).accepted).toBe(true);
    });
  });
});
