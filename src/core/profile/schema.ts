// The one schema of a NodeProfile. The types, the JSON Schema and docs/profile.md all come from it.
// It has no defaults, because those apply only after profiles have been merged.
import * as z from 'zod';
import { QUANTITY_FIX } from '../kubelet/decode.ts';
import { HIGHEST_CPU } from '../values/cpu-set.ts';
import { parseIp } from '../values/ip.ts';
import type { JsonObject } from '../values/json.ts';
import { hasControlCharacter, isCleanPath, isDnsSubdomain, isExtendedResource } from '../values/names.ts';
import { parseQuantity } from '../values/quantity.ts';
import { TAINT_EFFECTS } from '../k8s/taint.ts';
import { parseVersion } from '../values/version.ts';
import { API_VERSION } from '../k8s/kinds.ts';
import { gateSchema } from './gate-schema.ts';
import { registrySchema, type mirrorSchema } from './registry-schema.ts';
import { RESERVE_FORMULAS } from './reserve.ts';
import {
  anyText,
  checkedText,
  cpuList,
  duration,
  ifExists,
  labelKey,
  labels,
  labelValue,
  nodeSelector,
  oneLine,
  podSelector,
  valueSource,
} from './schema-parts.ts';
import { openShiftSchema, tuningSchema } from './tuning-schema.ts';
import { windowSchema } from './window-schema.ts';

const UNIT_NAME =
  /^\w[\w:.\\-]{0,200}(@[\w:.\\-]{0,40})?\.(service|socket|timer|path|mount|automount|swap|target|slice)$/;

export const machineSchema = z.strictObject({
  kubeletVersion: checkedText(
    (text) => parseVersion(text) !== undefined,
    'a Kubernetes version',
    'Write a version such as "1.34".',
  )
    .optional()
    .describe('Such as "1.34" or "v1.34.2". Default: 1.34.'),
  runtime: z.enum(['containerd', 'cri-o', 'docker']).optional().describe('Default: containerd.'),
  arch: z.enum(['amd64', 'arm64']).optional().describe('The processor architecture.'),
  cpus: z
    .int()
    .min(1)
    .max(HIGHEST_CPU + 1)
    .optional()
    .describe('How many logical CPUs there are, numbered from 0.'),
  memory: checkedText((text) => (parseQuantity(text) ?? 0n) > 0n, 'a quantity above zero', QUANTITY_FIX)
    .optional()
    .describe("The node's memory capacity, such as 32Gi."),
  siblings: z.array(cpuList).optional().describe('The threads of each core, such as "0,4".'),
  numa: z.array(cpuList).optional().describe('The CPUs of each NUMA node, from node 0 on.'),
  cgroupVersion: z.int().min(1).max(2).optional().describe('1 or 2.'),
});

const taint = z.strictObject({
  key: labelKey.describe("The taint's key."),
  value: labelValue.optional().describe("The taint's value."),
  effect: z.enum(TAINT_EFFECTS).describe('What happens to pods that do not tolerate it.'),
});

const FLAG_NAME = /^(--)?[a-z][\w-]*$/i;

const kubelet = z.strictObject({
  config: (z.record(z.string(), z.unknown()) as z.ZodType<JsonObject>)
    .optional()
    .describe('Any KubeletConfiguration field. Maps merge by key with what the node has; lists replace it.'),
  flags: z
    .record(checkedText(FLAG_NAME, 'the name of a flag', 'Write the name alone, as in max-pods: "60".'), oneLine)
    .optional()
    .describe('Any kubelet flag, without its dashes. A flag that has a configuration field means that field.'),
  reserve: z
    .enum(RESERVE_FORMULAS)
    .optional()
    .describe(
      "Reserve CPU and memory by this platform's formula, for each node's own size and pod limit. A key in config wins over it.",
    ),
  removeFlags: z
    .array(checkedText(FLAG_NAME, 'the name of a flag', 'Write the name alone, as in pod-infra-container-image.'))
    .optional()
    .describe(
      "Flags of the image's that the kubelet must not get, without their dashes. The lists of several profiles add up.",
    ),
  removeFeatureGates: z
    .array(checkedText(/^[A-Za-z][A-Za-z\d]*$/, 'the name of a feature gate', 'Write the name alone, as in NodeSwap.'))
    .optional()
    .describe(
      'Feature gates that the image sets, in a flag or a file, and that the kubelet must not get. The lists of several profiles add up.',
    ),
});

const containerd = z.strictObject({
  config: anyText
    .optional()
    .describe(
      "TOML as in containerd's config.toml, with its version (2, 3 or 4). It is merged by key into the node's own, and translated to the version that the node uses.",
    ),
});

function isWritablePath(path: string): boolean {
  const fitsFileSystem =
    path.length < 2048 && path.split('/').every((step) => new TextEncoder().encode(step).length <= 255);
  const isKernelPath = /^\/(proc|sys|dev)(\/|$)/.test(path);
  return (
    path !== '/' &&
    isCleanPath(path) &&
    fitsFileSystem &&
    !isKernelPath &&
    !hasControlCharacter(path) &&
    !/\p{Cs}/u.test(path)
  );
}

const file = z.strictObject({
  path: checkedText(
    isWritablePath,
    'a path that can be written',
    'Write an absolute path outside /proc, /sys and /dev, with no "..", doubled slash or line break.',
  ).describe('An absolute path.'),
  mode: checkedText(/^(0o?)?[0-7]{3}$/, 'a file mode', 'Write three octal digits in quotes, such as "0644".')
    .optional()
    .describe(
      'Octal permissions. Default: those of the file that it replaces, or "0644" for a new file. Ignition and a tree of files always use "0644".',
    ),
  content: anyText.optional().describe('Written exactly as given. A file needs this or contentFrom.'),
  contentFrom: valueSource
    .optional()
    .describe('Where the content is kept, as UTF-8 text. A file from a Secret has the default mode "0600".'),
  ifExists: ifExists
    .optional()
    .describe('Keep writes the file only where there is none, and never rewrites it. Default: Replace.'),
});

const unit = z.strictObject({
  name: checkedText(UNIT_NAME, 'a unit name', 'Write a name with its type, such as example.service.').describe(
    'Such as example.service.',
  ),
  enabled: z.boolean().optional().describe('Whether it starts at boot. Left as it is when absent.'),
  content: anyText.optional().describe("The unit file. Leave it out to keep the machine's own."),
  dropIns: z
    .array(
      z.strictObject({
        name: checkedText(
          /^\w[\w.@-]{0,200}\.conf$/,
          'a drop-in name',
          'Write a name that ends in .conf, such as 10-limits.conf.',
        ).describe('Such as 10-limits.conf.'),
        content: anyText.describe('The drop-in file.'),
      }),
    )
    .optional()
    .describe('Files that amend the unit.'),
});

const hostName = checkedText(
  (text) => text === '' || isDnsSubdomain(text.toLowerCase()),
  'a DNS name',
  'Use letters, digits, "-" and ".".',
);

const bootstrap = z.strictObject({
  clusterDNS: z
    .array(checkedText((text) => parseIp(text) !== undefined, 'an IP address', 'Write an address such as 10.96.0.10.'))
    .optional()
    .describe("The addresses of the cluster's DNS service."),
  clusterDomain: hostName.optional().describe('Default: cluster.local.'),
  cloudProvider: checkedText(/^([a-z][a-z\d-]*)?$/, 'a provider name', 'Write a name such as aws.')
    .optional()
    .describe('Such as aws. From kubelet 1.29 it needs external.'),
  external: z.boolean().optional().describe('Whether an external cloud controller manager sets the node up.'),
  hostname: hostName.optional().describe("The node's name. Default: the machine's host name."),
  ipFamily: z
    .enum(['IPv4', 'IPv6', 'IPv4+IPv6', 'IPv6+IPv4'])
    .optional()
    .describe('The primary family comes first. Default: IPv4.'),
  runtimeDependency: z
    .enum(['Wants', 'Requires'])
    .optional()
    .describe(
      "How the kubelet's unit depends on the runtime's. With Requires it stops when that does. Default: Wants.",
    ),
  disableSwap: z.boolean().optional().describe('Switch swap off for good. Default: true, unless failSwapOn is false.'),
  pauseImage: checkedText(
    /^([a-zA-Z\d][\w./:@-]*)?$/,
    'an image name',
    'Write a name such as registry.k8s.io/pause:3.10.',
  )
    .optional()
    .describe('Kept from image garbage collection. An error from kubelet 1.35.'),
  taints: z.array(taint).optional().describe('Taints that the node registers with.'),
});

const hugePages = z.strictObject({
  size: z.string().describe('2M or 1G. On arm64 also 64k and 32M; with 64k kernel pages 2M, 512M or 16G.'),
  count: z.int32().min(0).describe('How many pages.'),
  node: z.int32().min(0).optional().describe('The NUMA node. Without it the kernel spreads the pages.'),
});

const rollout = z.strictObject({
  canary: z.int().min(0).optional().describe('How many nodes change first. Default: 1.'),
  soak: duration.optional().describe('How long the canary is watched before the rest follow. Default: 1m.'),
  maxUnavailable: z
    .union([z.int().min(1), checkedText(/^(100|[1-9]\d?)%$|^[1-9]\d*$/, 'a count or a percentage', 'Write 3, or 10%.')])
    .optional()
    .describe('How many nodes may be changing or down at once; at least one. Default: 10%.'),
  topologyKey: labelKey
    .optional()
    .describe(
      'A node label, such as topology.kubernetes.io/zone. Nodes with different values of it never change at once; see [Zones](zones.md).',
    ),
  stableFor: duration.optional().describe('How long a node must be healthy before its change is kept. Default: 30s.'),
  verifyTimeout: duration.optional().describe('After this an unverified node restores itself. Default: 2m.'),
  drain: z
    .enum(['Auto', 'Always', 'Never'])
    .optional()
    .describe(
      'Auto drains only when the change needs it. Always drains for every change, except one of cost none. Auto or Always, written here, is consent to drain. Left out, it is Auto, but a drain needs a confirmed plan.',
    ),
  deleteEmptyDirData: z
    .boolean()
    .optional()
    .describe('A drain may evict pods with an emptyDir or ephemeral volume, whose data is then lost. Default: false.'),
  evictUnmanagedPods: z
    .boolean()
    .optional()
    .describe('A drain may evict pods that no controller would start again. Default: false.'),
  drainTimeout: duration.optional().describe('How long a drain may take. Default: 10m.'),
  waitForPods: podSelector
    .optional()
    .describe('A node does not change while it runs a pod with these labels; see [Holding back](holding.md).'),
  testPod: z
    .enum(['Required', 'Skip'])
    .optional()
    .describe(
      'Required starts a pod on each node before and after its change, and undoes a change that breaks it. Default: Required.',
    ),
  reboot: z
    .enum(['Never', 'Auto', 'Signal'])
    .optional()
    .describe(
      'For a change that needs a reboot. Never refuses it. Auto drains and reboots the node. Signal prepares the boot and leaves the reboot to kured, by /var/run/reboot-required. Default: Never.',
    ),
  rebootTimeout: duration.optional().describe('A boot that is not confirmed by then falls back. Default: 10m.'),
  windows: z
    .array(windowSchema)
    .min(1)
    .optional()
    .describe(
      'A node starts to change only inside one of these; see [Maintenance windows](windows.md). Default: at any time.',
    ),
  gates: z
    .array(gateSchema)
    .optional()
    .describe('All must pass before a node starts to change, and after it has; see [Health gates](gates.md).'),
  gateTimeout: duration
    .optional()
    .describe('A changed node whose gates do not pass by then halts the rollout. Default: 10m.'),
  paused: z.boolean().optional().describe('No further node starts to change. Default: false.'),
  deletionPolicy: z
    .enum(['Revert', 'Keep'])
    .optional()
    .describe('What deleting the profile does to its nodes. Default: Revert.'),
  startupTaint: labelKey.optional().describe('A taint that is lifted from a joining node once it is verified.'),
});

const spec = z.strictObject({
  nodeSelector: nodeSelector
    .optional()
    .describe('Which nodes the profile is for. Control-plane nodes match only if it names their role.'),
  priority: z.int32().optional().describe('Of several profiles that select a node, the higher wins. Default: 0.'),
  machine: machineSchema
    .optional()
    .describe('What offline commands assume. A rule that needs a missing fact is skipped.'),
  kubelet: kubelet.optional().describe('Kubelet settings.'),
  containerd: containerd.optional().describe('containerd settings.'),
  registries: z.array(registrySchema).optional().describe('Image registry mirrors.'),
  labels: labels.optional().describe('Labels that are kept on the Node, and that a new node registers with.'),
  taints: z
    .array(taint)
    .optional()
    .describe(
      'Taints that are kept on the Node, and that a new node registers with. Profiles merge by key and effect.',
    ),
  dedicatedTo: z
    .array(
      checkedText(isExtendedResource, 'an extended resource', 'Write a name with a domain, such as nvidia.com/gpu.'),
    )
    .optional()
    .describe('Extended resources that the nodes are kept for. Each taints them NAME:NoSchedule.'),
  tuning: tuningSchema
    .optional()
    .describe('Low-latency tuning, with the fields of a PerformanceProfile; see [Tuning](tuning.md).'),
  kernelArguments: z
    .array(z.string())
    .optional()
    .describe('Kernel arguments, kept in order, after those of the image and of tuning. Profiles merge by parameter.'),
  hugepages: z.array(hugePages).optional().describe('Huge pages. Profiles merge by size and NUMA node.'),
  sysctls: z
    .record(
      checkedText(/^\w[\w-]*([./][\w*:@-]+)+$/, 'a sysctl name', 'Write a name such as vm.max_map_count.'),
      checkedText(
        /^[!-~]([\t -~]*[!-~])?$/,
        'a sysctl value',
        'Write one line of ASCII text with no blank at either end.',
      ),
    )
    .optional()
    .describe('Kernel settings, applied at every boot.'),
  kernelModules: z
    .array(checkedText(/^\w[\w-]*$/, 'a module name', 'Write a name such as br_netfilter, with no options.'))
    .optional()
    .describe('Modules to load at every boot.'),
  files: z.array(file).optional().describe('Files, owned by root.'),
  units: z.array(unit).optional().describe('systemd units and drop-ins.'),
  bootstrap: bootstrap
    .optional()
    .describe('For a new machine with no kubelet unit of its own: write the whole service.'),
  openshift: openShiftSchema.optional().describe('Which pool `render --to openshift` configures.'),
  rollout: rollout.optional().describe('How a change reaches running nodes. It has no effect on what is rendered.'),
});

export const profileSchema = z.strictObject({
  apiVersion: z.literal(API_VERSION).describe('The version of this format.'),
  kind: z.literal('NodeProfile').describe('The kind of document.'),
  metadata: z
    .looseObject({
      name: checkedText(isDnsSubdomain, 'a valid name', 'Use lower-case letters, digits, "-" and ".".').describe(
        "The profile's name.",
      ),
    })
    .describe('Kubernetes object metadata.'),
  spec: spec.optional().describe('Every part is optional: a profile changes only what it names.'),
});

export type NodeProfile = z.infer<typeof profileSchema>;
export type ProfileSpec = z.infer<typeof spec>;
export type MachineSpec = z.infer<typeof machineSchema>;
export type RegistrySpec = z.infer<typeof registrySchema>;
export type MirrorSpec = z.infer<typeof mirrorSchema>;
export type BootstrapSpec = z.infer<typeof bootstrap>;
export type UnitSpec = z.infer<typeof unit>;
export type FileSpec = z.infer<typeof file>;
