import { Refusal, type Host } from './host.ts';

interface Platform {
  /** Why edits cannot last there, and the route that works. */
  refusal: string;
  isIt(host: Host, system: string): boolean;
}

const RENDER = 'Print its settings with nodetailor render';

const PLATFORMS: readonly Platform[] = [
  {
    refusal: "This is Talos, which has no systemd. Set machine.kubelet in the node's machine configuration.",
    isIt: (_host, system) => system === 'talos',
  },
  {
    refusal: 'This is Bottlerocket, which rewrites /etc at each boot. Use its settings.kubernetes API.',
    isIt: (_host, system) => system === 'bottlerocket',
  },
  {
    refusal: `This is OpenShift, whose machine-config operator owns the node. ${RENDER} --to openshift.`,
    isIt: (host, system) => system === 'rhcos' || host.stat('/etc/machine-config-daemon') !== undefined,
  },
  {
    refusal: "This is a Gardener node, whose node agent owns the kubelet. Set it in the Shoot's kubelet section.",
    isIt: (host) => host.stat('/var/lib/gardener-node-agent') !== undefined,
  },
  {
    refusal: 'This is k3s or RKE2, which starts the kubelet itself. Use kubelet-arg in its config.yaml.',
    isIt: (host) => ['k3s', 'rke2'].some((name) => host.stat(`/var/lib/rancher/${name}/agent/kubelet.kubeconfig`)),
  },
  {
    refusal: "This node does not run systemd, so nothing could restore it. Change the kubelet in the node's image.",
    isIt: (host) => host.stat('/run/systemd/system') === undefined,
  },
];

export function refuseUnsuitablePlatform(host: Host): void {
  const release = host.read('/etc/os-release') ?? host.read('/usr/lib/os-release') ?? '';
  const system = /^ID=["']?([\w.-]+)/m.exec(release)?.[1] ?? '';
  const platform = PLATFORMS.find((each) => each.isIt(host, system));
  if (platform) throw new Refusal(platform.refusal);
}
