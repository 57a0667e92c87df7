// Writes the TuneD profile of a tuning plan.
import { argumentGroups } from '../../ensure/tuning/kernel-arguments.ts';
import { CONNTRACK_HASH_SIZE, latencySysctls, type TuningPlan } from '../../ensure/tuning/plan.ts';
import { writeUnit, type Section } from '../../formats/unit.ts';
import type { NetDevice } from '../../profile/tuning-schema.ts';
import { cpusIn, type CpuSet } from '../../values/cpu-set.ts';

/** TuneD works these out on each node. */
const VARIABLES = {
  isolated: '${isolated_cores}',
  otherMask: '${not_isolated_cpumask}',
  otherList: '${not_isolated_cores_expanded}',
};

/** The text of the TuneD profile. Its format is close enough to a unit's to share the writer. */
export function tunedProfile(plan: TuningPlan, setsRpsMask: boolean): string {
  const fullPower = [
    'force_latency=cstate.id:1|3',
    'governor=performance',
    'energy_perf_bias=performance',
    'min_perf_pct=100',
  ];
  const leavesInterruptsToCrio = !plan.isolatesInterrupts;
  const scheduler = [
    'runtime=0',
    ...['ksoftirqd', 'rcuc', 'ktimers'].map((thread) => `group.${thread}=0:f:11:*:${thread}.*`),
    'sched_min_granularity_ns=10000000',
    'sched_migration_cost_ns=5000000',
    ...(leavesInterruptsToCrio ? plan.generation.leaveInterrupts : []),
  ];
  const hasMask = setsRpsMask && (plan.rps !== 'None' || plan.generation.realTimeRps !== 'None');
  const timers = plan.generation.stoppedTimers.map((name) => `service.${name}=stop,disable`);
  const sysctls = { ...latencySysctls(plan), ...(hasMask && { 'net.core.rps_default_mask': VARIABLES.otherMask }) };
  // The blank after this one plus sign means nothing to TuneD, but OpenShift's own profile has it.
  const commandLine = argumentGroups(plan, VARIABLES).map(
    ([name, words]) => `cmdline_${name}=+${name === 'hugepages' ? ' ' : ''}${words.join(' ')}`,
  );

  const sections: Section[] = [
    ['main', ['summary=Low-latency tuning written by nodetailor', 'include=openshift-node,cpu-partitioning']],
    [
      'variables',
      [
        `isolated_cores=${plan.spelling.isolated}`,
        'not_isolated_cores_expanded=${f:cpulist_invert:${isolated_cores_expanded}}',
      ],
    ],
    ['cpu', plan.perPodPower ? ['enabled=false'] : fullPower],
    ['service', [...timers, `service.stalld=${plan.realTime ? 'start,enable' : 'stop,disable'}`]],
    ['vm', ['transparent_hugepages=never']],
    ['irqbalance', leavesInterruptsToCrio ? ['enabled=false'] : []],
    ['scheduler', scheduler],
    ['sysctl', Object.entries(sysctls).map(([name, value]) => `${name}=${value}`)],
    ['selinux', ['avc_cache_threshold=8192']],
    ...netSections(plan),
    // The included profile would build an initrd, which OpenShift's nodes cannot use.
    ['bootloader', ['initrd_remove_dir=', 'initrd_dst_img=', 'initrd_add_dir=', ...commandLine]],
    ['sysfs', frequencyLimits(plan)],
  ];
  return writeUnit(sections.filter(([, lines]) => lines.length > 0));
}

function netSections({ queueDevices, reserved }: TuningPlan): Section[] {
  const hashSize = `nf_conntrack_hashsize=${CONNTRACK_HASH_SIZE}`;
  if (!queueDevices) return [['net', [hashSize]]];
  const settings = [`channels=combined ${cpusIn(reserved).length}`, hashSize];
  if (queueDevices.length === 0) return [['net', settings]];
  return queueDevices.map((device, index) => [
    index === 0 ? 'net' : `net_${index}`,
    ['type=net', `devices_udev_regex=${udevPattern(device)}`, ...settings],
  ]);
}

/** Matches a device's udev properties, which TuneD lists one a line in this order. */
function udevPattern({ deviceID, vendorID, interfaceName }: NetDevice): string {
  const name = interfaceName?.replaceAll('*', '.*').replace(/^!(.*)/, '(?!$1)');
  const properties = Object.entries({ ID_MODEL_ID: deviceID, ID_VENDOR_ID: vendorID, INTERFACE: name });
  return properties.flatMap(([key, value]) => (value === undefined ? [] : [`^${key}=${value}`])).join('[\\s\\S]*');
}

function frequencyLimits({ frequencies, isolated, reserved }: TuningPlan): string[] {
  const limits = (cpus: CpuSet, kilohertz: number): string[] =>
    cpusIn(cpus).map((cpu) => `/sys/devices/system/cpu/cpufreq/policy${cpu}/scaling_max_freq=${kilohertz}`);
  return frequencies ? [...limits(isolated, frequencies.isolated), ...limits(reserved, frequencies.reserved)] : [];
}
