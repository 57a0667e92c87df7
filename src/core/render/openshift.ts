// The objects that OpenShift's machine config and node tuning operators take.
import { combineUnits, kernelFiles } from '../ensure/host-content.ts';
import type { FilesAndUnits } from '../ensure/kubelet-files.ts';
import type { Gap, NodeConfig } from '../ensure/node-config.ts';
import { pinningFiles, RUNTIME_HANDLER } from '../ensure/tuning/crio.ts';
import type { TuningPlan } from '../ensure/tuning/plan.ts';
import { writeYaml } from '../formats/yaml-write.ts';
import type { Profile } from '../profile/profile.ts';
import { diagnose } from '../values/diagnostic.ts';
import type { JsonObject } from '../values/json.ts';
import { holdsSecret } from '../values/redact.ts';
import { formatLabels, type Labels } from '../k8s/selector.ts';
import { OPENSHIFT } from '../values/target-traits.ts';
import { WHOLE_MACHINE } from './claims.ts';
import { documentMode, storeKeptFiles } from './first-boot.ts';
import { ignitionSections, longLines } from './ignition.ts';
import { openShiftKubelet } from './openshift-kubelet.ts';
import type { RenderTarget, TargetOutput, TargetRequest } from './target.ts';
import { tunedProfile } from './tuned-profile.ts';

const MACHINE_CONFIG_API = 'machineconfiguration.openshift.io/v1';
const ROLE_LABEL = 'machineconfiguration.openshift.io/role';
const NODE_ROLE = 'node-role.kubernetes.io/';

interface Pool {
  role: string | undefined;
  configLabels: Labels;
  poolLabels: Labels;
  nodeLabels: Labels;
}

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
    const message = 'OpenShift configures whole pools, and this profile names none.';
    const fix = 'Add openshift: {role: worker-cnf}, with the name of a MachineConfigPool.';
    return {
      files: [],
      gaps: [],
      notes: [],
      diagnostics: [diagnose('missing-setting', profile.spec.at(['openshift']), message, fix)],
    };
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
  if (kubelet.config) {
    const spec = { machineConfigPoolSelector: { matchLabels: pool.poolLabels }, kubeletConfig: kubelet.config };
    owned.push({ apiVersion: MACHINE_CONFIG_API, kind: 'KubeletConfig', metadata: { name }, spec });
  }
  if (tuning) owned.push(tuned(`openshift-node-${name}`, tuning, pool, profile), runtimeClass(name, pool));

  const objects = [...partitioningConfig(config, pool), ...owned.map((object) => withOwner(object, profile))];
  const file = {
    path: `${profile.name}.openshift.yaml`,
    mode: holdsSecret(kubelet.config ?? {}) ? 0o600 : documentMode(content.files),
    content: objects.map(writeYaml).join('---\n'),
  };

  return {
    files: [file],
    gaps: [...kubelet.gaps, ...content.units.flatMap(longLines), ...profileGaps(profile, tuning)],
    notes: kubelet.config
      ? [
          `The MachineConfigPool needs the label ${formatLabels(pool.poolLabels)}, or the KubeletConfig selects nothing.`,
        ]
      : [],
  };
}

function poolOf({ spec }: Profile): Pool | undefined {
  const { openshift = {}, nodeSelector } = spec.value;
  const given = (labels: Labels | undefined): Labels | undefined =>
    Object.keys(labels ?? {}).length > 0 ? labels : undefined;
  const roles = Object.keys(nodeSelector?.matchLabels ?? {}).filter((key) => key.startsWith(NODE_ROLE));
  const role =
    openshift.role ??
    openshift.machineConfigLabel?.[ROLE_LABEL] ??
    (roles.length === 1 ? roles[0]!.slice(NODE_ROLE.length) : undefined);
  const byRole = role === undefined ? undefined : { [ROLE_LABEL]: role };

  const configLabels = given(openshift.machineConfigLabel) ?? byRole;
  const poolLabels = given(openshift.machineConfigPoolSelector) ?? byRole;
  const nodeLabels = given(nodeSelector?.matchLabels) ?? (role === undefined ? {} : { [NODE_ROLE + role]: '' });
  return configLabels && poolLabels && { role, configLabels, poolLabels, nodeLabels };
}

function machineConfig(name: string, labels: Labels, content: FilesAndUnits, kernel: JsonObject = {}): JsonObject {
  // The machine config operator always overwrites, and sets that flag itself.
  const config = { ignition: { version: '3.2.0' }, ...ignitionSections(content, {}) };
  return {
    apiVersion: MACHINE_CONFIG_API,
    kind: 'MachineConfig',
    metadata: { name, labels },
    spec: { config, ...kernel },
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
    yield { name: 'match-expressions', message: 'A RuntimeClass selects nodes by plain labels only.', origin };
  }
}
