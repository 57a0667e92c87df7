// A profile's tuning, as a PerformanceProfile.
import { CONFIG_HEADER } from '../../kubelet/decode.ts';
import type { Labels } from '../../k8s/selector.ts';
import { NODE_ROLE, ROLE_LABEL } from '../../platforms/openshift/openshift-labels.ts';
import { KUBELET_ANNOTATION, writeAnnotations } from '../../platforms/openshift/performance-annotations.ts';
import { HEADER } from '../../platforms/openshift/performance-profile.ts';
import type { Profile } from '../../profile/profile.ts';
import { diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { getAt, sameJson, type JsonObject } from '../../values/json.ts';
import type { Pool } from './openshift-pool.ts';
import { differsFromPool } from './openshift-reach.ts';

/** The fields of a tuning that a PerformanceProfile's spec has too. */
export const SPEC_FIELDS = [
  'cpu',
  'hugepages',
  'realTimeKernel',
  'kernelPageSize',
  'additionalKernelArgs',
  'numa',
  'net',
  'globallyDisableIrqLoadBalancing',
  'workloadHints',
  'hardwareTuning',
] as const;

interface Parts {
  name: string;
  profile: Profile;
  pool: Pool;
  kubelet: JsonObject | undefined;
}

export function performanceProfile({ name, profile, pool, kubelet }: Parts, diagnostics: Diagnostic[]): JsonObject {
  const { tuning = {}, rollout } = profile.spec.value;
  const settings = Object.entries(kubelet ?? {}).filter(([field]) => !Object.hasOwn(CONFIG_HEADER, field));
  const annotations = {
    ...(settings.length > 0 && { [KUBELET_ANNOTATION]: JSON.stringify(Object.fromEntries(settings)) }),
    ...writeAnnotations(tuning, rollout?.paused === true),
  };
  const fields = SPEC_FIELDS.filter((field) => tuning[field] !== undefined).map((field) => [field, tuning[field]]);
  diagnostics.push(...unmetNeeds(profile));
  return {
    ...HEADER,
    metadata: { name, ...(Object.keys(annotations).length > 0 && { annotations }) },
    spec: { ...selectors(profile, pool, diagnostics), ...(Object.fromEntries(fields) as JsonObject) },
  };
}

/** The one label by which the operator finds the pool. */
function nodeLabel(profile: Profile, pool: Pool): Labels {
  return pool.role !== undefined && differsFromPool(profile, pool) ? { [NODE_ROLE + pool.role]: '' } : pool.nodeLabels;
}

/** The operator's webhook takes one label in each, and works the last two out from the first where they are absent. */
function selectors(profile: Profile, pool: Pool, diagnostics: Diagnostic[]): JsonObject {
  const { spec } = profile;
  const { machineConfigLabel, machineConfigPoolSelector = {} } = spec.value.openshift ?? {};
  const nodeSelector = nodeLabel(profile, pool);
  const [, impliedRole] = (Object.keys(nodeSelector)[0] ?? '').split('/');
  const isImplied = impliedRole !== undefined && sameJson(pool.configLabels, { [ROLE_LABEL]: impliedRole });
  // Without a selector the operator takes all the labels of the pool that it finds.
  const namesPool = impliedRole === undefined || Object.keys(machineConfigPoolSelector).length === 1;
  const written = {
    nodeSelector,
    ...((machineConfigLabel !== undefined || !isImplied) && { machineConfigLabel: pool.configLabels }),
    ...(namesPool && { machineConfigPoolSelector: pool.poolLabels }),
  };
  for (const [field] of Object.entries(written).filter(([, labels]) => Object.keys(labels).length !== 1)) {
    const at = spec.at(field === 'nodeSelector' ? [field] : ['openshift', field]);
    const message = `A PerformanceProfile needs exactly one label in ${field}.`;
    diagnostics.push(diagnose('platform-refuses', at, message, 'Give one label.'));
  }
  return written;
}

/** What depends on the cluster, which `render` cannot see. */
function* unmetNeeds({ spec }: Profile): Iterable<Diagnostic> {
  const { tuning = {}, kubelet } = spec.value;
  const isStrict = getAt(kubelet?.config, ['cpuManagerPolicyOptions', 'strict-cpu-reservation']) === 'true';
  if (tuning.cpu?.ovsDpdk && !isStrict && !tuning.workloadPartitioning) {
    const message = 'The operator takes cpu.ovsDpdk only with workload partitioning or strict-cpu-reservation.';
    const fix = 'Unless the cluster is partitioned, add strict-cpu-reservation: "true" to cpuManagerPolicyOptions.';
    yield diagnose('needs-attention', spec.at(['tuning', 'cpu', 'ovsDpdk']), message, fix);
  }
  if (tuning.cpu?.shared && !tuning.workloadHints?.mixedCpus) {
    const message = 'Without mixedCpus the operator does not reserve cpu.shared, so pods get pinned to those CPUs.';
    const fix = 'Set workloadHints.mixedCpus, or add them to cpu.reserved.';
    yield diagnose('needs-attention', spec.at(['tuning', 'cpu', 'shared']), message, fix);
  }
}
