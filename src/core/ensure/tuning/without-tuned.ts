// What TuneD does on OpenShift, for machines that do not have it.
import { cpusIn, formatCpuMask, type CpuSet } from '../../values/cpu-set.ts';
import { LONGEST_ARGUMENTS } from '../../values/kernel-arguments.ts';
import type { Machine } from '../../values/machine.ts';
import { UNIT_FOLDER } from '../host-layout.ts';
import { ensureItems, type Gap, type NodeConfig } from '../node-config.ts';
import { withSettings } from '../script.ts';
import queuesScript from '../scripts/set-net-queues.sh';
import tuneScript from '../scripts/tune-kernel.sh';
import verifyScript from '../scripts/verify-boot-tuning.sh';
import type { BootSteps } from './boot-steps.ts';
import { fieldsThatNeedCrio, RUNTIME_HANDLER } from './crio.ts';
import { kernelArguments } from './kernel-arguments.ts';
import { CONNTRACK_HASH_SIZE, latencySysctls, PAGE_KILOBYTES, type TuningPlan } from './plan.ts';

/** Writing this fails on a machine with no such watchdog, as in most VMs. */
const MAY_FAIL = ['kernel.nmi_watchdog'];
/** Unlike disabling a unit, this also works on a machine that lacks it, or gets it later. */
const NEVER_START = '[Unit]\nConditionPathExists=!/\n';

export function withoutTuned(config: NodeConfig, plan: TuningPlan, steps: BootSteps, machine: Machine): NodeConfig {
  const words = kernelArguments(plan);
  const origin = plan.at();
  const sysctls = Object.entries(latencySysctls(plan))
    .filter(([name]) => !config.sysctls.some((set) => set.name === name))
    .map(([name, value]) => ({ name, value, origin, mayFail: MAY_FAIL.includes(name) }));

  const after = { unit: ['After=set-cpus-offline.service systemd-sysctl.service'] };
  const setsQueues = plan.queueDevices !== undefined;
  const files = [
    steps.file('/etc/modprobe.d/nodetailor.conf', `options nf_conntrack hashsize=${CONNTRACK_HASH_SIZE}\n`),
    ...plan.generation.stoppedTimers.map((name) => steps.file(`${UNIT_FOLDER}/${name}.d/nodetailor.conf`, NEVER_START)),
    steps.script('tune-kernel', withSettings(tuneScript, kernelSettings(plan))),
    steps.script('verify-boot-tuning', withSettings(verifyScript, expectations(plan, words))),
    ...(setsQueues ? [steps.script('set-net-queues', withSettings(queuesScript, queueSettings(plan)))] : []),
  ];
  const allocations = config.units.map(({ name }) => name).filter((name) => name.startsWith('hugepages-allocation-'));
  const units = [
    steps.beforeKubelet('tune-kernel', 'Tune the kernel for low latency', 'tune-kernel', after),
    steps.beforeKubelet('verify-boot-tuning', 'Check that the kernel took its tuning', 'verify-boot-tuning', {
      unit: allocations.map((name) => `After=${name}`),
    }),
    ...(setsQueues
      ? [
          steps.beforeKubelet('set-net-queues', 'Fit network queues to the reserved CPUs', 'set-net-queues', {
            unit: ['After=network.target'],
          }),
        ]
      : []),
  ];
  const notes = machine.runtime === 'cri-o' ? handlerNotes(plan) : [];
  return ensureItems(
    { ...config, kernelArguments: { words, origin } },
    {
      sysctls,
      files,
      units,
      notes,
      gaps: Array.from(gaps(plan, words, machine), (gap) => ({ ...gap, dependsOnTarget: true })),
    },
  );
}

function handlerNotes({ runtimePath }: TuningPlan): string[] {
  const create = `Create a RuntimeClass with the handler ${RUNTIME_HANDLER}, for pods that use CRI-O's annotations.`;
  if (runtimePath === undefined) return [create];
  return [create, `That handler runs ${runtimePath}. If the image has its runtime elsewhere, set tuning.runtimePath.`];
}

function kernelSettings(plan: TuningPlan): Record<string, string> {
  const limits = (cpus: CpuSet, kilohertz: number): string[] => cpusIn(cpus).map((cpu) => `${cpu}:${kilohertz}`);
  const { frequencies } = plan;
  return {
    HOUSEKEEPING_MASK: formatCpuMask(plan.housekeeping),
    FULL_POWER: String(!plan.perPodPower),
    MAX_FREQUENCIES: frequencies
      ? [...limits(plan.isolated, frequencies.isolated), ...limits(plan.reserved, frequencies.reserved)].join(' ')
      : '',
    MOVE_INTERRUPTS: String(plan.isolatesInterrupts),
    REAL_TIME: String(plan.realTime),
  };
}

function expectations(plan: TuningPlan, words: string[]): Record<string, string> {
  // A count for one node replaces that node's share of the pages that the kernel spread.
  const spread = plan.pages.filter(({ size }) =>
    plan.pages.every((page) => page.size !== size || page.node === undefined),
  );
  return {
    ARGUMENTS: words.join(' '),
    PAGES: spread.map(({ size, count }) => `${PAGE_KILOBYTES[size]}:${count}`).join(' '),
    NEEDS_RPS: String(plan.rps !== 'None'),
  };
}

function queueSettings({ reserved, queueDevices = [] }: TuningPlan): Record<string, string> {
  const id = (text: string | undefined): string => (text ? `0x${text.slice(2).toLowerCase().padStart(4, '0')}` : '*');
  const filters = queueDevices.map(
    ({ vendorID, deviceID, interfaceName = '*' }) => `${id(vendorID)}/${id(deviceID)}/${interfaceName}`,
  );
  return { QUEUES: String(cpusIn(reserved).length), DEVICES: filters.length > 0 ? filters.join(' ') : '*/*/*' };
}

function* gaps(plan: TuningPlan, words: string[], { runtime }: Machine): Iterable<Gap> {
  if (plan.kernelType === 'realtime') {
    const message =
      'Only OpenShift can install the real-time kernel (realTimeKernel); elsewhere the image must bring it.';
    yield { name: 'real-time-kernel', message, origin: plan.at('realTimeKernel', 'enabled') };
  }
  if (plan.kernelType === '64k-pages') {
    const message =
      'Only OpenShift can install the kernel with 64k pages (kernelPageSize); elsewhere the image must bring it.';
    yield { name: 'kernel-page-size', message, origin: plan.at('kernelPageSize') };
  }
  for (const { name, path } of runtime === 'cri-o' ? [] : fieldsThatNeedCrio(plan)) {
    const message = `${name} works through CRI-O's annotations, and ${runtime} has none.`;
    yield { name: 'crio-annotations', message, origin: plan.at(...path) };
  }
  if (words.join(' ').length > LONGEST_ARGUMENTS) {
    const message = `The kernel arguments take ${words.join(' ').length} bytes, and the kernel may cut them short. Use ranges in CPU lists.`;
    yield { name: 'long-kernel-arguments', message, origin: plan.at('cpu') };
  }
}
