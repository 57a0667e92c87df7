// The objects that OpenShift's machine config and node tuning operators take.
import { combineUnits, kernelFiles } from '../../ensure/host-content.ts';
import type { Gap, NodeConfig } from '../../ensure/node-config.ts';
import { pinningFiles, RUNTIME_HANDLER } from '../../ensure/tuning/crio.ts';
import type { TuningPlan } from '../../ensure/tuning/plan.ts';
import { writeYaml } from '../../formats/yaml-write.ts';
import { ROLE_LABEL } from '../../platforms/openshift/openshift-labels.ts';
import type { Profile } from '../../profile/profile.ts';
import type { JsonObject } from '../../values/json.ts';
import { holdsSecret } from '../../values/redact.ts';
import { OPENSHIFT } from '../../values/target-traits.ts';
import { WHOLE_MACHINE } from '../claims.ts';
import { documentMode, storeKeptFiles } from '../first-boot.ts';
import { longLines } from '../user-data/ignition.ts';
import { openShiftKubelet } from './openshift-kubelet.ts';
import { kubeletConfig, machineConfig, poolLabelNote, poolOf, withoutPool, type Pool } from './openshift-pool.ts';
import { pauseGaps, selectorGaps } from './openshift-reach.ts';
import type { RenderTarget, TargetOutput, TargetRequest } from '../target.ts';
import { tunedProfile } from './tuned-profile.ts';

const OTHER_TARGET_NOTE =
  "These objects stand in for those of the Node Tuning Operator, whose own differ with each release. If the cluster has that operator's PerformanceProfile (OpenShift 4.11 and later), use --to performance-profile.";

export const OPENSHIFT_OBJECTS: RenderTarget = {
  platform: 'OpenShift',
  traits: OPENSHIFT,
  output: 'document',
  claims: WHOLE_MACHINE,
  about: {
    writes: 'MachineConfig, KubeletConfig, Tuned and RuntimeClass objects',
    handOver: 'oc apply -f workers.openshift.yaml',
    judge: "OpenShift's CRDs and TuneD",
  },
  write,
};

function write({ config, machine, profile }: TargetRequest): TargetOutput {
  const pool = poolOf(profile);
  if (!pool || (config.workloadPartitioning && pool.role === undefined)) {
    return withoutPool(profile);
  }
  const { tuning, kernelArguments } = config;
  const name = `${tuning ? 'performance' : 'nodetailor'}-${profile.name.replaceAll('+', '-')}`;
  const content = {
    files: storeKeptFiles([...config.files, ...kernelFiles(config)]),
    units: combineUnits(config.units),
  };
  const kubelet = openShiftKubelet(config, machine);

  const owned: JsonObject[] = [];
  if (content.files.length + content.units.length > 0 || kernelArguments) {
    const kernel = {
      ...(kernelArguments && { kernelArguments: kernelArguments.words }),
      ...(tuning && { kernelType: tuning.kernelType }),
    };
    owned.push(machineConfig(`50-${name}`, pool.configLabels, content, kernel));
  }
  if (kubelet.config) owned.push(kubeletConfig(name, pool.poolLabels, kubelet.config));
  if (tuning) owned.push(tuned(`openshift-node-${name}`, tuning, pool, profile), runtimeClass(name, pool));

  const objects = [...partitioningConfig(config, pool), ...owned.map((object) => withOwner(object, profile))];
  const file = {
    path: `${profile.name}.openshift.yaml`,
    mode: holdsSecret(kubelet.config ?? {}) ? 0o600 : documentMode(content.files),
    content: objects.map(writeYaml).join('---\n'),
  };

  return {
    files: [file],
    gaps: [
      ...kubelet.gaps,
      ...content.units.flatMap(longLines),
      ...profileGaps(profile, tuning),
      ...reachGaps(profile, pool, tuning),
      ...pauseGaps(profile, objects),
    ],
    notes: [...(kubelet.config ? [poolLabelNote(pool.poolLabels)] : []), ...(tuning ? [OTHER_TARGET_NOTE] : [])],
  };
}

/** Nodes must join with partitioning on, if with no CPUs yet. This outlives the profile, so it has no owner. */
function partitioningConfig({ workloadPartitioning }: NodeConfig, { role }: Pool): JsonObject[] {
  if (!workloadPartitioning || role === undefined) return [];
  const { kubelet, crio } = pinningFiles('', '01-workload-pinning-default.conf', workloadPartitioning.origin);
  return [machineConfig(`01-${role}-cpu-partitioning`, { [ROLE_LABEL]: role }, { files: [kubelet, crio], units: [] })];
}

function tuned(name: string, plan: TuningPlan, pool: Pool, profile: Profile): JsonObject {
  // OpenShift's own profile sets the mask even without the realTime hint. Only an outright None takes it out.
  const data = tunedProfile(plan, profile.spec.value.tuning?.rps !== 'None');
  return {
    apiVersion: 'tuned.openshift.io/v1',
    kind: 'Tuned',
    metadata: { name, namespace: 'openshift-cluster-node-tuning-operator' },
    spec: {
      profile: [{ name, data }],
      recommend: [{ machineConfigLabels: pool.configLabels, priority: 20, profile: name }],
    },
  };
}

function runtimeClass(name: string, { nodeLabels }: Pool): JsonObject {
  return {
    apiVersion: 'node.k8s.io/v1',
    kind: 'RuntimeClass',
    metadata: { name },
    handler: RUNTIME_HANDLER,
    scheduling: { nodeSelector: nodeLabels },
  };
}

function withOwner(object: JsonObject, { name, performanceProfile }: Profile): JsonObject {
  const uid = performanceProfile?.uid;
  if (uid === undefined) return object;
  const ownerReferences = [{ apiVersion: 'performance.openshift.io/v2', kind: 'PerformanceProfile', name, uid }];
  return { ...object, metadata: { ...(object.metadata as JsonObject), ownerReferences } };
}

function reachGaps(profile: Profile, pool: Pool, tuning: TuningPlan | undefined): Gap[] {
  // A PerformanceProfile's one label is its pool's by definition.
  if (profile.performanceProfile) return [];
  // A tuning's expressions are the gap match-expressions, and one name must be enough to allow them.
  if (tuning && profile.spec.value.nodeSelector?.matchExpressions?.length) return [];
  // The profile names its pool, and a custom pool may select its nodes by any one label.
  return selectorGaps(profile, pool, true);
}

function* profileGaps({ spec }: Profile, tuning: TuningPlan | undefined): Iterable<Gap> {
  if (spec.value.bootstrap) {
    yield {
      name: 'bootstrap',
      message: "OpenShift's nodes have a kubelet service of their own.",
      origin: spec.at(['bootstrap']),
    };
  }
  if (tuning && spec.value.nodeSelector?.matchExpressions?.length) {
    const origin = spec.at(['nodeSelector', 'matchExpressions']);
    yield {
      name: 'match-expressions',
      message: 'OpenShift would change the whole pool, and a RuntimeClass selects nodes by plain labels only.',
      origin,
    };
  }
}
