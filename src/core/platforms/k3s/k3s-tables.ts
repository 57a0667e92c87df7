// What k3s and RKE2 set themselves, and where they keep their files. Their readers and their writers share it.
import { setBy } from '../../kubelet/preset.ts';
import type { JsonObject } from '../../values/json.ts';
import type { Minor, Timeline } from '../../values/version.ts';
import { platformConfig, type KubeletLayer } from '../pool.ts';

export interface Distribution {
  platform: string;
  /** As in its paths. */
  name: string;
  /** A node runs one of these, and it starts both containerd and the kubelet. */
  services: readonly string[];
  /** Flags that it gives the kubelet at every version. They beat any drop-in. */
  flags: Readonly<Record<string, string>>;
  /** The unsafe sysctls that it allows for pods of its own. */
  unsafeSysctls: readonly string[];
}

export const K3S: Distribution = {
  platform: 'k3s',
  name: 'k3s',
  services: ['k3s.service', 'k3s-agent.service'],
  flags: { 'read-only-port': '0' },
  unsafeSysctls: ['net.ipv4.ip_forward', 'net.ipv6.conf.all.forwarding'],
};

export const RKE2: Distribution = {
  platform: 'RKE2',
  name: 'rke2',
  services: ['rke2-server.service', 'rke2-agent.service'],
  flags: {
    ...K3S.flags,
    'file-check-frequency': '5s',
    'sync-frequency': '30s',
    'volume-plugin-dir': '/var/lib/kubelet/volumeplugins',
  },
  unsafeSysctls: [],
};

/** What both write into the kubelet's first drop-in, or gave it as flags before there were drop-ins. */
export const KUBELET_DEFAULTS: JsonObject = {
  failSwapOn: false,
  serializeImagePulls: false,
  evictionHard: { 'imagefs.available': '5%', 'nodefs.available': '5%' },
  evictionMinimumReclaim: { 'imagefs.available': '10%', 'nodefs.available': '10%' },
};

export const KUBELET_DROP_INS_SINCE: Minor = 32;

interface ContainerdFacts {
  /** The first patch release that has containerd 2. */
  firstPatch: number;
  /** Every patch release imports the drop-in folder without being told to. */
  importsDropIns: boolean;
}

/** Before the first entry they have containerd 1, where an imported table replaces all of a plugin's settings. */
export const CONTAINERD_2: Timeline<ContainerdFacts> = {
  31: { firstPatch: 6, importsDropIns: false },
  32: { firstPatch: 2, importsDropIns: false },
  33: { firstPatch: 0, importsDropIns: false },
  36: { firstPatch: 0, importsDropIns: true },
};

/** The keys of config.yaml that take lists. */
export const LIST_KEYS = { args: 'kubelet-arg', labels: 'node-label', taints: 'node-taint' } as const;

/** registries.yaml's name for every registry that has no entry of its own. */
export const ANY_REGISTRY = '*';

type PathName = 'config' | 'registries' | 'authorities' | 'kubeletDropIns' | 'containerdTemplate' | 'containerdDropIns';

export function pathsOf({ name }: Distribution): Record<PathName, string> {
  const [settings, agent] = [`/etc/rancher/${name}`, `/var/lib/rancher/${name}/agent/etc`];
  return {
    config: `${settings}/config.yaml`,
    registries: `${settings}/registries.yaml`,
    authorities: `${settings}/nodetailor-ca`,
    kubeletDropIns: `${agent}/kubelet.conf.d`,
    containerdTemplate: `${agent}/containerd/config-v3.toml.tmpl`,
    containerdDropIns: `${agent}/containerd/config-v3.toml.d`,
  };
}

export function platformLayers({ platform, flags }: Distribution): KubeletLayer[] {
  const args = Object.entries(flags).map(([name, value]) => ({ text: `--${name}=${value}`, at: setBy(platform) }));
  return [platformConfig(platform, KUBELET_DEFAULTS), { args }];
}

/** An endpoint's own path is the root of its API. With any other path, containerd would have added /v2. */
export function overridesPath(url: string): boolean {
  const path = pathOfEndpoint(url);
  return path !== '' && !path.endsWith('/v2');
}

export function pathOfEndpoint(url: string): string {
  return url.replace(/^(\w+:\/\/)?[^/]*/, '').replace(/\/+$/, '');
}
