// The one schema of a NodeProfile. The types, the JSON Schema and docs/profile.md all come from it.
// It has no defaults, because those apply only after profiles have been merged.
import * as z from 'zod';
import { QUANTITY_FIX } from '../kubelet/decode.ts';
import { HIGHEST_CPU } from '../values/cpu-set.ts';
import type { JsonObject } from '../values/json.ts';
import { isDnsSubdomain, isExtendedResource } from '../values/names.ts';
import { parseQuantity } from '../values/quantity.ts';
import { parseVersion } from '../values/version.ts';
import { API_VERSION } from '../k8s/kinds.ts';
import { bootstrapSchema } from './bootstrap-schema.ts';
import { fileSchema, unitSchema } from './content-schema.ts';
import { registrySchema, type mirrorSchema } from './registry-schema.ts';
import { RESERVE_FORMULAS } from './reserve.ts';
import { rolloutSchema } from './rollout-schema.ts';
import { anyText, checkedText, cpuList, labels, nodeSelector, oneLine, taint } from './schema-parts.ts';
import { openShiftSchema, tuningSchema } from './tuning-schema.ts';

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

const hugePages = z.strictObject({
  size: z.string().describe('2M or 1G. On arm64 also 64k and 32M; with 64k kernel pages 2M, 512M or 16G.'),
  count: z.int32().min(0).describe('How many pages.'),
  node: z.int32().min(0).optional().describe('The NUMA node. Without it the kernel spreads the pages.'),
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
  files: z.array(fileSchema).optional().describe('Files, owned by root.'),
  units: z.array(unitSchema).optional().describe('systemd units and drop-ins.'),
  bootstrap: bootstrapSchema
    .optional()
    .describe('For a new machine with no kubelet unit of its own: write the whole service.'),
  openshift: openShiftSchema
    .optional()
    .describe('Which pool the targets `performance-profile` and `openshift` configure.'),
  rollout: rolloutSchema
    .optional()
    .describe('How a change reaches running nodes. It has no effect on what is rendered.'),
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
export type BootstrapSpec = z.infer<typeof bootstrapSchema>;
export type UnitSpec = z.infer<typeof unitSchema>;
export type FileSpec = z.infer<typeof fileSchema>;
