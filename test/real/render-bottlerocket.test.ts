// A real kubelet judges what the bottlerocket target's settings come to. Bottlerocket itself is not run.
import { parse } from 'smol-toml';
import { expect, it } from 'vitest';
import { stringify } from 'yaml';
import { CONFIG_HEADER, profile, rendered, SANDBOX } from '../support/documents.ts';
import { askKubelet, describeInFull, OPEN_API } from './support/judges.ts';

/**
 * A fake of Bottlerocket's template, written down apart from our own table, for an instance with 58 pods. Its paths,
 * cgroups, credentials and protectKernelDefaults are left to the sandbox.
 */
function start(kubernetes: any, observe = false) {
  const maxPods = kubernetes['max-pods'] ?? 58;
  const reservedMemory = Object.entries<any>(kubernetes['memory-manager-reserved-memory'] ?? {})
    .filter(([, { enabled }]) => enabled)
    .map(([node, { memory }]) => ({ numaNode: Number(node), limits: { memory } }));
  const options: string[] = kubernetes['cpu-manager-policy-options'] ?? [];
  const config = {
    cgroupDriver: 'systemd',
    serializeImagePulls: false,
    podPidsLimit: 1048576,
    maxPods,
    kubeReserved: {
      cpu: '90m',
      memory: `${255 + 11 * maxPods}Mi`,
      'ephemeral-storage': '1Gi',
      ...kubernetes['kube-reserved'],
    },
    systemReserved: kubernetes['system-reserved'],
    evictionHard: kubernetes['eviction-hard'],
    reservedSystemCPUs: kubernetes['reserved-cpus'],
    cpuManagerPolicy: kubernetes['cpu-manager-policy'],
    cpuManagerReconcilePeriod: kubernetes['cpu-manager-reconcile-period'],
    cpuManagerPolicyOptions: Object.fromEntries(options.map((name) => [name, 'true'])),
    topologyManagerPolicy: kubernetes['topology-manager-policy'],
    ...(reservedMemory.length > 0 && { memoryManagerPolicy: kubernetes['memory-manager-policy'], reservedMemory }),
  };
  const labels = Object.entries(kubernetes['node-labels'] ?? {}).map(([key, value]) => `${key}=${value as string}`);
  const taints = Object.entries<string[]>(kubernetes['node-taints'] ?? {}).flatMap(([key, values]) =>
    values.map((value) => `${key}=${value}`),
  );
  const flags = [...OPEN_API, `--node-labels=${labels.join()}`, `--register-with-taints=${taints.join()}`];
  return askKubelet({ version: '1.34.3', config: CONFIG_HEADER + stringify(config), flags }, observe);
}

function settingsFor(spec: object): any {
  const options = { to: 'bottlerocket' as const, kubeletVersion: '1.34', allowMissing: ['tuning'] };
  return (parse(rendered(profile({ machine: SANDBOX, ...spec }), options)['test.toml']!) as any).settings.kubernetes;
}

describeInFull("a kubelet over Bottlerocket's base", 'tools', () => {
  it('keeps the other reservations and thresholds, and takes the taints', async () => {
    const config = { kubeReserved: { cpu: '200m' }, evictionHard: { 'memory.available': '300Mi' } };
    const spec = {
      kubelet: { config },
      labels: { 'a.io/b': 'c' },
      taints: [{ key: 'a.io/gpu', effect: 'NoSchedule' }],
    };
    const { accepted, configz } = await start(settingsFor(spec), true);
    expect(accepted).toBe(true);
    expect(configz).toMatchObject({
      kubeReserved: { cpu: '200m', memory: '893Mi' },
      evictionHard: { 'memory.available': '300Mi', 'nodefs.available': '10%', 'imagefs.available': '15%' },
      registerWithTaints: [{ key: 'a.io/gpu', effect: 'NoSchedule' }],
    });
  });

  it("starts the memory manager with our sum, and not with one that leaves out Bottlerocket's share", async () => {
    const ours = settingsFor({ kubelet: { config: { memoryManagerPolicy: 'Static', maxPods: 40 } } });
    expect(await start(ours, true)).toMatchObject({ accepted: true, configz: { memoryManagerPolicy: 'Static' } });
    const naive = { ...ours, 'memory-manager-reserved-memory': { 0: { enabled: true, memory: '100Mi' } } };
    expect(await start(naive)).toMatchObject({ accepted: false });
  });

  it('starts with a tuning', async () => {
    const tuning = { cpu: { reserved: '0-1', isolated: '2-7' }, numa: { topologyPolicy: 'single-numa-node' } };
    const settings = settingsFor({ tuning, kubelet: { config: { kubeReserved: { memory: '1Gi' } } } });
    expect(await start(settings, true)).toMatchObject({
      accepted: true,
      configz: { reservedSystemCPUs: '0-1', cpuManagerPolicy: 'static', memoryManagerPolicy: 'Static' },
    });
  });
});
