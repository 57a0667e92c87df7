// `spec.tuning` and `spec.openshift`. The schema checks types only: a profile may hold part of a tuning,
// so the rules about its values run after merging, in ensure/tuning/rules.ts.
import * as z from 'zod';
import { TUNING_GENERATIONS } from '../values/target-traits.ts';
import { checkedText, labels } from './schema-parts.ts';

const cpu = z.strictObject({
  reserved: z.string().optional().describe('Required. CPUs for the system and the kubelet, such as "0-1".'),
  isolated: z.string().optional().describe('Required. CPUs for latency-sensitive pods.'),
  offlined: z.string().optional().describe('CPUs to switch off at boot.'),
  shared: z
    .string()
    .optional()
    .describe('CPUs that pinned pods may share, with workloadHints.mixedCpus. They join the reserved set.'),
  ovsDpdk: z.string().optional().describe("CPUs for Open vSwitch's DPDK threads. Only for --to performance-profile."),
  balanceIsolated: z
    .boolean()
    .optional()
    .describe('Whether the scheduler balances load across isolated CPUs. Default: true.'),
});

const page = z.strictObject({
  size: z.string().describe('2M or 1G. On arm64 also 64k and 32M; with 64k kernel pages 2M, 512M or 16G.'),
  count: z.int32().optional().describe('How many pages. Default: 0.'),
  node: z.int32().optional().describe('The NUMA node. Without it the kernel spreads the pages.'),
});

const device = z.strictObject({
  interfaceName: z.string().optional().describe('A name; `*` matches anything, and a leading `!` negates.'),
  vendorID: z.string().optional().describe('Such as 0x8086.'),
  deviceID: z.string().optional().describe('Such as 0x1592. Needs vendorID.'),
});

export const tuningSchema = z.strictObject({
  cpu: cpu
    .optional()
    .describe('How the CPUs are divided. Required, unless workloadPartitioning is all that is asked for.'),
  hugepages: z
    .strictObject({
      defaultHugepagesSize: z.string().optional().describe("The kernel's default huge page size."),
      pages: z.array(page).optional().describe('What to allocate at boot.'),
    })
    .optional()
    .describe('Huge pages.'),
  realTimeKernel: z
    .strictObject({ enabled: z.boolean().optional().describe('Default: false.') })
    .optional()
    .describe('Whether to boot the real-time kernel. OpenShift only.'),
  kernelPageSize: z
    .enum(['4k', '64k'])
    .optional()
    .describe('64k is another kernel, for arm64 on OpenShift. Default: 4k.'),
  additionalKernelArgs: z.array(z.string()).optional().describe('More kernel arguments, kept in order.'),
  numa: z
    .strictObject({
      topologyPolicy: z
        .enum(['none', 'best-effort', 'restricted', 'single-numa-node'])
        .optional()
        .describe('The last two also switch on the Static memory manager. Default: best-effort.'),
    })
    .optional()
    .describe("The kubelet's topology manager."),
  net: z
    .strictObject({
      userLevelNetworking: z
        .boolean()
        .optional()
        .describe('Give network cards as many queues as there are reserved CPUs.'),
      devices: z.array(device).optional().describe('Which cards. Default: all.'),
    })
    .optional()
    .describe('Network card queues.'),
  globallyDisableIrqLoadBalancing: z
    .boolean()
    .optional()
    .describe('Keep interrupts off isolated CPUs for good. Default: false.'),
  workloadHints: z
    .strictObject({
      realTime: z.boolean().optional().describe('No watchdogs, and real-time priority for RCU. Default: true.'),
      highPowerConsumption: z.boolean().optional().describe('Keep CPUs out of deep sleep states. Default: false.'),
      perPodPowerManagement: z
        .boolean()
        .optional()
        .describe("Leave power settings to each pod's CRI-O annotations. Default: false."),
      mixedCpus: z.boolean().optional().describe('Let pods ask for cpu.shared. Default: false.'),
    })
    .optional()
    .describe('What to trade for latency.'),
  hardwareTuning: z
    .strictObject({
      isolatedCpuFreq: z.int().optional().describe('For isolated CPUs, in kHz.'),
      reservedCpuFreq: z.int().optional().describe('For reserved CPUs, in kHz.'),
    })
    .optional()
    .describe('The highest CPU frequencies. Give both or neither.'),
  rps: z
    .enum(['None', 'Virtual', 'All'])
    .optional()
    .describe(
      'Which interfaces steer received packets to the reserved CPUs. Default: None, but Virtual with the realTime hint in generation 2023-06.',
    ),
  generation: z
    .enum(TUNING_GENERATIONS)
    .optional()
    .describe(
      'The date of the OpenShift tuning to follow. Default: 2026-08, but 2023-06 for --to openshift. A running node keeps the one that it was rendered with.',
    ),
  runtimePath: checkedText(/^(\/[\w+-][\w.+-]*)+$/, 'an absolute path', 'Write one such as /usr/libexec/crio/crun.')
    .optional()
    .describe("The OCI runtime of CRI-O's high-performance handler. Default: CRI-O's default runtime, from 1.31."),
  operatorAnnotations: z
    .record(
      checkedText(/^[A-Za-z\d]([\w.-]{0,61}[A-Za-z\d])?$/, 'a name', 'Write the part after performance.openshift.io/.'),
      z.string(),
    )
    .optional()
    .describe(
      "Annotations for OpenShift's operator, without performance.openshift.io/. Only for --to performance-profile.",
    ),
  workloadPartitioning: z
    .boolean()
    .optional()
    .describe("Pin OpenShift's own pods to the reserved CPUs. Default: false."),
});

export const openShiftSchema = z.strictObject({
  role: checkedText(
    /^[A-Za-z\d]([\w.-]{0,61}[A-Za-z\d])?$/,
    'a role',
    'Write the name of a MachineConfigPool, such as worker-cnf.',
  )
    .optional()
    .describe('The pool. Default: the role in a node-role.kubernetes.io/ label of nodeSelector.'),
  defaultRuntime: z.enum(['runc', 'crun']).optional().describe("The pool's OCI runtime. Default: runc."),
  machineConfigLabel: labels
    .optional()
    .describe("The MachineConfig's label. Default: machineconfiguration.openshift.io/role: ROLE."),
  machineConfigPoolSelector: labels.optional().describe('The label that the pool itself has. The default is the same.'),
});

export type TuningSpec = z.infer<typeof tuningSchema>;
export type NetDevice = z.infer<typeof device>;
