// A real kubelet and a real containerd judge the k3s target. k3s itself does not run: stand-ins give its defaults.
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { parse as parseToml } from 'smol-toml';
import { expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { CONTAINERD, DROP_IN, renderTree, SETTINGS } from '../support/k3s.ts';
import { run, scratch } from '../support/run.ts';
import { askKubelet, describeInFull, OPEN_API } from './support/judges.ts';

const DISK = { 'imagefs.available': '5%', 'nodefs.available': '5%' };
const DEFAULTS_FILE = stringify({
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  failSwapOn: false,
  serializeImagePulls: false,
  evictionHard: DISK,
});
const DEFAULT_FLAGS = {
  'fail-swap-on': 'false',
  'serialize-image-pulls': 'false',
  'eviction-hard': 'imagefs.available<5%,nodefs.available<5%',
};

const CONFIG = {
  maxPods: 61,
  readOnlyPort: 10255,
  resolvConf: '',
  evictionHard: { 'memory.available': '200Mi' },
  evictionSoft: { 'memory.available': '300Mi' },
  evictionSoftGracePeriod: { 'memory.available': '1m' },
  kubeReserved: { cpu: '100m', memory: '100Mi' },
  memoryManagerPolicy: 'Static',
  clusterDNS: ['10.43.0.10', '10.43.0.11'],
  featureGates: { KubeletTracing: true },
  registerWithTaints: [{ key: 'a', value: 'b', effect: 'NoSchedule' }],
};

/** As in k3s, an entry of kubelet-arg takes the place of its own flag of that name. */
function commandLine(own: Record<string, string>, entries: string[]): string[] {
  const kept = Object.entries(own).filter(([name]) => !entries.some((entry) => entry.startsWith(`${name}=`)));
  return [...kept.map((pair) => pair.join('=')), ...entries].map((entry) => `--${entry}`);
}

describeInFull('the k3s target', 'tools', () => {
  it.each(['1.29.4', '1.31.4', '1.32.3', '1.34.3'])("gives kubelet %s its settings over k3s's", async (version) => {
    const { texts, errors } = renderTree({ kubelet: { config: CONFIG } }, { kubeletVersion: version });
    expect(errors).toEqual([]);
    const dropIn = texts[DROP_IN];
    const own = { 'read-only-port': '0', ...(dropIn ? {} : DEFAULT_FLAGS) };
    const flags = [...commandLine(own, parse(texts[SETTINGS]!)['kubelet-arg+']), ...OPEN_API];
    const dropIns = dropIn ? { '00-k3s-defaults.conf': DEFAULTS_FILE, 'zz-nodetailor.conf': dropIn } : undefined;
    const { accepted, message, configz } = await askKubelet({ version, flags, dropIns }, true);
    expect(accepted, message).toBe(true);
    expect(configz).toMatchObject({ ...CONFIG, failSwapOn: false });
    expect(configz?.evictionHard).toEqual({ ...DISK, ...CONFIG.evictionHard });
    expect(configz?.reservedMemory).toEqual([{ numaNode: 0, limits: { memory: '300Mi' } }]);
  });

  it.each([false, true])("changes keys in containerd's base tables (base has imports: %s)", async (hasImports) => {
    const config = `version = 2
      [plugins."io.containerd.grpc.v1.cri"]
      max_concurrent_downloads = 7
      enable_unprivileged_ports = false
      [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
      NoNewKeyring = true`;
    const { texts, errors } = renderTree({ containerd: { config } });
    expect(errors).toEqual([]);
    const root = scratch(texts);
    const base = `version = 3
      ${hasImports ? `imports = ["/${CONTAINERD}/config-v3.toml.d/*.toml"]` : ''}
      [plugins.'io.containerd.cri.v1.images']
      snapshotter = "native"
      [plugins.'io.containerd.cri.v1.runtime']
      enable_unprivileged_ports = true
      [plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.runc]
      runtime_type = "io.containerd.runc.v2"
      [plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes.runc.options]
      SystemdCgroup = true`;
    const main = `${root}/config.toml`;
    const generated = texts[`${CONTAINERD}/config-v3.toml.tmpl`]!.replace('{{ template "base" . }}', base);
    writeFileSync(main, generated.replaceAll(`/${CONTAINERD}`, `${root}/${CONTAINERD}`));

    const env = { ...process.env, CONTAINERD_SUITE: 'forky' };
    const bin = `${execFileSync('lab/containerd2.sh', { env, encoding: 'utf8' }).trim()}/usr/bin`;
    const dump = execFileSync(`${bin}/containerd`, ['--config', main, 'config', 'dump'], { encoding: 'utf8' });
    expect(parseToml(dump).plugins).toMatchObject({
      'io.containerd.cri.v1.images': { snapshotter: 'native', max_concurrent_downloads: 7 },
      'io.containerd.cri.v1.runtime': {
        enable_unprivileged_ports: false,
        containerd: { runtimes: { runc: { options: { SystemdCgroup: true, NoNewKeyring: true } } } },
      },
    });
    expect((await run('lab/containerd-verdict.sh', [bin, main])).stdout.trim()).toBe('serves');
  });
});
