// The performance-profile target: what an administrator of OpenShift applies, and its operators then carry out.
import { ensureAll } from '../../ensure/ensure.ts';
import { combineUnits, kernelFiles } from '../../ensure/host-content.ts';
import type { Gap } from '../../ensure/node-config.ts';
import { withValue } from '../../formats/located.ts';
import { writeYaml } from '../../formats/yaml-write.ts';
import { builtInPoolLabels, OWN_PREFIX } from '../../platforms/openshift/openshift-labels.ts';
import { HEADER } from '../../platforms/openshift/performance-profile.ts';
import type { Profile } from '../../profile/profile.ts';
import { diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { sameJson, type JsonObject } from '../../values/json.ts';
import { holdsSecret } from '../../values/redact.ts';
import { OPENSHIFT } from '../../values/target-traits.ts';
import { WHOLE_MACHINE } from '../claims.ts';
import { documentMode, storeKeptFiles } from '../first-boot.ts';
import { longLines } from '../user-data/ignition.ts';
import { kubeletConfig, machineConfig, poolLabelNote, poolOf, withoutPool } from './openshift-pool.ts';
import { pauseGaps, selectorGaps } from './openshift-reach.ts';
import { operatorKubelet, workerBase } from './performance-kubelet.ts';
import { performanceProfile, SPEC_FIELDS } from './performance-object.ts';
import { withoutOperatorsOwn } from './performance-owners.ts';
import type { RenderTarget, TargetOutput, TargetRequest } from '../target.ts';

const TUNING_FIELDS = [...SPEC_FIELDS, 'rps', 'operatorAnnotations', 'workloadPartitioning', 'generation'];
const GENERATION = '2026-08';

export const PERFORMANCE_PROFILE: RenderTarget = {
  platform: 'OpenShift',
  traits: { ...OPENSHIFT, takesTuning: true, tuningGeneration: GENERATION },
  output: 'document',
  claims: [
    ...WHOLE_MACHINE.filter((part) => part !== 'tuning' && part !== 'bootstrap'),
    ...TUNING_FIELDS.map((field) => `tuning.${field}`),
  ],
  fixFor: (part) => (part.startsWith('tuning.') ? 'The operator decides this itself: remove it' : undefined),
  kubeletBase: workerBase,
  about: {
    writes: 'A PerformanceProfile or a KubeletConfig, and a MachineConfig',
    handOver: 'oc apply -f workers.performance-profile.yaml',
    judge: "OpenShift's CRDs",
  },
  clashes,
  write,
};

function write(request: TargetRequest): TargetOutput {
  const { profile, config, machine } = request;
  const pool = poolOf(profile);
  if (!pool) return withoutPool(profile);
  const gaps = [...partitioningGaps(profile), ...generationGaps(profile)];
  const diagnostics: Diagnostic[] = [];
  const notes: string[] = [];
  const name = profile.name.replaceAll('+', '-');
  const objects: JsonObject[] = [];

  // Each KubeletConfig of a pool gives a whole kubelet.conf, and only one counts. A tuned pool's is the operator's.
  const kubelet = operatorKubelet(request, gaps);
  if (config.tuning) {
    objects.push(performanceProfile({ name, profile, pool, kubelet }, diagnostics));
    notes.push(
      `The operator makes this pool's KubeletConfig. Delete any other that selects the pool, such as an earlier ${OWN_PREFIX}${name}.`,
    );
  } else if (kubelet) {
    const builtIn = profile.spec.value.openshift?.machineConfigPoolSelector ? undefined : builtInPoolLabels(pool.role);
    objects.push(kubeletConfig(OWN_PREFIX + name, builtIn ?? pool.poolLabels, kubelet));
    notes.push('The pool may have no other KubeletConfig, and no PerformanceProfile: only one of them takes effect.');
    if (!builtIn) notes.push(poolLabelNote(pool.poolLabels));
  }

  const { tuning: _tuning, ...untuned } = profile.spec.value;
  const asked = ensureAll({ ...profile, spec: withValue(profile.spec, untuned) }, machine);
  const rest = withoutOperatorsOwn(asked, config.tuning, gaps);
  const content = { files: storeKeptFiles([...rest.files, ...kernelFiles(rest)]), units: combineUnits(rest.units) };
  const words = rest.kernelArguments?.words ?? [];
  if (content.files.length + content.units.length + words.length > 0) {
    // The operator's own is 50-performance-NAME.
    const kernel: JsonObject = words.length > 0 ? { kernelArguments: words } : {};
    objects.push(machineConfig(`50-${OWN_PREFIX}${name}`, pool.configLabels, content, kernel));
  }
  // The operator acts on a PerformanceProfile only if a pool has its label. Nothing checks that for other objects.
  const isPoolsLabel = objects.every(({ kind }) => kind === HEADER.kind);
  gaps.push(...selectorGaps(profile, pool, isPoolsLabel), ...pauseGaps(profile, objects));

  const file = {
    path: `${profile.name}.performance-profile.yaml`,
    mode: holdsSecret(kubelet ?? {}) ? 0o600 : documentMode(content.files),
    content: objects.map(writeYaml).join('---\n'),
  };
  return { files: [file], gaps: [...gaps, ...content.units.flatMap(longLines)], notes, diagnostics };
}

/** A PerformanceProfile that was read has it from the cluster's own Infrastructure, so there it is on already. */
function partitioningGaps({ spec, performanceProfile: source }: Profile): Gap[] {
  if (!spec.value.tuning?.workloadPartitioning || source) return [];
  return [
    {
      name: 'workload-partitioning',
      message: 'Workload partitioning is chosen for the whole cluster, when it is installed.',
      origin: spec.at(['tuning', 'workloadPartitioning']),
      fix: 'Set cpuPartitioningMode: AllNodes in install-config.yaml and remove it here',
    },
  ];
}

function generationGaps({ spec }: Profile): Gap[] {
  if ((spec.value.tuning?.generation ?? GENERATION) === GENERATION) return [];
  const message = "The cluster's operator applies the tuning of its own release.";
  return [{ name: 'tuning.generation', message, origin: spec.at(['tuning', 'generation']), fix: 'Use --to openshift' }];
}

/** The objects of two profiles would replace each other's kubelet.conf and sysctl file. */
function clashes(profiles: readonly Profile[]): Diagnostic[] {
  const sharePool = (first: Profile, second: Profile): boolean => {
    const [a, b] = [poolOf(first), poolOf(second)];
    return !!a && !!b && (sameJson(a.configLabels, b.configLabels) || sameJson(a.poolLabels, b.poolLabels));
  };
  return profiles.flatMap((profile, index) => {
    const other = profiles.slice(0, index).find((earlier) => sharePool(earlier, profile));
    if (!other) return [];
    const message = `${profile.name} and ${other.name} are for one pool, where the objects of one would undo the other's.`;
    const fix = "Merge them: add --node-labels with the labels of the pool's nodes.";
    return [diagnose('profile-conflict', profile.spec.at([], 'key'), message, fix)];
  });
}
