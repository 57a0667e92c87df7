// The platforms on which a live change cannot last, and how a host or its Node object gives each away.
import type { Labels } from '../k8s/selector.ts';
import type { PlatformFacts } from './facts.ts';

interface HostSigns {
  /** The ID in os-release. */
  system: string;
  exists: (path: string) => boolean;
}

interface NodeSigns {
  osImage: string;
  labels: Labels;
}

interface Platform {
  /** Why edits cannot last there, and the route that works. */
  refusal: string;
  isHost: (host: HostSigns) => boolean;
  isNode: (node: NodeSigns) => boolean;
}

const PLATFORMS: readonly Platform[] = [
  {
    refusal:
      'This is Talos, which has no systemd. Print a patch for its machine configuration with nodetailor render --to talos.',
    isHost: ({ system }) => system === 'talos',
    isNode: ({ osImage }) => osImage.startsWith('Talos'),
  },
  {
    refusal:
      'This is Bottlerocket, which rewrites /etc at each boot. Print its settings with nodetailor render --to bottlerocket.',
    isHost: ({ system }) => system === 'bottlerocket',
    isNode: ({ osImage }) => osImage.startsWith('Bottlerocket'),
  },
  {
    refusal:
      'This is OpenShift, whose machine-config operator owns the node. Print its settings with nodetailor render --to performance-profile.',
    isHost: ({ system, exists }) => system === 'rhcos' || exists('/etc/machine-config-daemon'),
    isNode: ({ osImage }) => osImage.startsWith('Red Hat Enterprise Linux CoreOS'),
  },
  {
    refusal:
      "This is a Gardener node, whose node agent owns the kubelet. No render target writes a Shoot: set it in the Shoot's kubelet section.",
    isHost: ({ exists }) => exists('/var/lib/gardener-node-agent'),
    isNode: ({ labels }) => 'worker.gardener.cloud/pool' in labels,
  },
  {
    refusal:
      "This node does not run systemd, so nothing could restore it. Change the kubelet in the node's image. For an image that has systemd, nodetailor render --to files --out DIR writes the files.",
    isHost: ({ exists }) => !exists('/run/systemd/system'),
    isNode: () => false,
  },
];

export function refusalOfHost(host: HostSigns): string | undefined {
  return PLATFORMS.find(({ isHost }) => isHost(host))?.refusal;
}

/** What an agent would answer, as far as the Node object tells. */
export function refusalOfNode(node: NodeSigns): string | undefined {
  return PLATFORMS.find(({ isNode }) => isNode(node))?.refusal;
}

/** What the Node object tells of its storage: Container-Optimized OS keeps /var, and builds /etc anew at each boot. */
export function platformOfNode({ osImage }: NodeSigns): PlatformFacts | undefined {
  if (!osImage.startsWith('Container-Optimized OS')) return undefined;
  return { storage: [{ path: '/etc', isReadOnly: false, isVolatile: true }], hasSwap: false, failedTuning: [] };
}
