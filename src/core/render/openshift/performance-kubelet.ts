// The kubelet fields to hand to OpenShift's operators, which add some and overwrite others.
import { fitToImage } from '../../ensure/kubelet-files.ts';
import type { Gap, NodeConfig } from '../../ensure/node-config.ts';
import { leavesResourcesToDra } from '../../ensure/tuning/operator-only.ts';
import { locatedAt, withValue } from '../../formats/located.ts';
import { WORKER_CONFIG } from '../../platforms/openshift/openshift-kubelet-config.ts';
import { platformConfig, type KubeletLayer } from '../../platforms/pool.ts';
import { getAt, isObject, mergeByKey, textIn, type Json, type JsonObject } from '../../values/json.ts';
import { openShiftKubelet } from './openshift-kubelet.ts';
import type { TargetRequest } from '../target.ts';

/** The Machine Config Operator sets these, and its merge skips a value that is false or empty. */
const ALWAYS_SET = ['rotateCertificates', 'serverTLSBootstrap', 'cgroupRoot', 'systemCgroups', 'systemReservedCgroup'];
const OFF_UNDER_DRA = ['cpuManagerPolicy', 'cpuManagerPolicyOptions', 'topologyManagerPolicy', 'memoryManagerPolicy'];
const SYSTEM_MEMORY = ['systemReserved', 'memory'];

/** Without the reservations, which a tuning replaces and a cluster may size for each node. */
export function workerBase(): KubeletLayer[] {
  const { systemReserved: _reserved, ...fields } = WORKER_CONFIG;
  return [platformConfig('OpenShift', fields)];
}

/** For the PerformanceProfile's annotation if the pool is tuned, and else for a KubeletConfig. */
export function operatorKubelet(request: TargetRequest, gaps: Gap[]): JsonObject | undefined {
  const { config, profile, machine } = request;
  const usesDra = leavesResourcesToDra(profile.spec.value.tuning);
  const fields = { ...(config.tuning ? tunedFields(request, usesDra) : untunedFields(config)) };
  const leaveOut = (field: string, message: string): void => {
    gaps.push({ name: `kubelet.config.${field}`, message, origin: config.kubelet.config.at([field]) });
    delete fields[field];
  };

  // The Node Tuning Operator drops a false before the Machine Config Operator, which looks for this one, can see it.
  for (const field of [...ALWAYS_SET, ...(config.tuning ? ['protectKernelDefaults'] : [])]) {
    const isCleared = field === 'systemReservedCgroup' && config.kubelet.config.value.reservedSystemCPUs;
    if ((fields[field] === false || fields[field] === '') && !isCleared) {
      leaveOut(field, `OpenShift keeps its own ${field} in place of a value that is false or empty.`);
    }
  }
  for (const field of OFF_UNDER_DRA.filter((name) => usesDra && isOn(fields[name]))) {
    leaveOut(field, `With dra-resource-management the operator switches ${field} off.`);
  }

  // Under DRA the operator adds no eviction thresholds, so they are completed as for an untuned pool.
  const { tuning: _tuning, ...untuned } = config;
  const kubelet = { ...config.kubelet, config: withValue(config.kubelet.config, fields) };
  const written = openShiftKubelet({ ...(usesDra ? untuned : config), kubelet }, machine);
  gaps.push(...written.gaps);
  return written.config;
}

function isOn(value: Json | undefined): boolean {
  return isObject(value) ? Object.keys(value).length > 0 : typeof value === 'string' && !/^(none)?$/i.test(value);
}

/** Only the profile's own, so that the operator's release decides the rest. */
function tunedFields({ config, profile }: TargetRequest, usesDra: boolean): JsonObject {
  const own = profile.spec.value.kubelet?.config ?? {};
  const { reservedMemory } = config.kubelet.config.value;
  // The operator adds reservedMemory up only for these policies, and fails on a threshold that is a percentage.
  const isDerived =
    ['restricted', 'single-numa-node'].includes(config.tuning?.topologyPolicy ?? '') &&
    !textIn(own, ['evictionHard', 'memory.available']).endsWith('%');
  return reservedMemory === undefined || isDerived || usesDra ? own : { reservedMemory, ...own };
}

/** A derived reservedMemory must count OpenShift's own reservation, which may then not move. */
function untunedFields(config: NodeConfig): JsonObject {
  if (!config.kubelet.fitted?.fields.includes('reservedMemory')) return config.kubelet.config.value;
  const reserved = { systemReserved: { memory: getAt(WORKER_CONFIG, SYSTEM_MEMORY)! } };
  const base = { file: locatedAt(reserved, config.kubelet.config.at([])), flags: [] };
  return mergeByKey(reserved, fitToImage(config, base).kubelet.config.value);
}
