// What a change would do to one node, worked out from its facts by the rules that its agent will use.
import type { Cost } from '../rollout/node-state.ts';
import { isAgent } from '../rollout/agent-pod.ts';
import { assessor, type Assessment, type Assessor } from '../change/assess.ts';
import { inWords, type ChangeItem } from '../change/describe-change.ts';
import type { HostFacts, Observation } from '../change/facts.ts';
import { rootDirOf, type SettingChange } from '../change/kubelet/kubelet-changes.ts';
import { allocatable } from '../change/pods/pod-safety.ts';
import type { Pod } from '../k8s/pods.ts';
import { redactField } from '../change/kubelet/secrets.ts';
import type { KeyChange } from '../change/containerd/containerd-keys.ts';
import { MAIN_FILE } from '../containerd/names.ts';
import { NAMESPACE } from '../k8s/kinds.ts';
import { usualInputsOf } from '../change/units/service-inputs.ts';
import { KUBELET_UNIT } from '../ensure/host-layout.ts';
import type { Profile } from '../profile/profile.ts';
import type { ProfileSpec } from '../profile/schema.ts';
import { errorsIn, type Diagnostic } from '../values/diagnostic.ts';
import { sameJson } from '../values/json.ts';
import { formatBytes, formatCount } from '../values/quantity.ts';
import {
  assumedContainerd,
  needsContainerd,
  reportedContainerd,
  type SimulatedContainerd,
} from './simulated-containerd.ts';
import { simulatedHost } from './simulated-host.ts';
import { mirrorItems } from './other-changes.ts';
import type { PlannedKey, PlannedNode, PlannedSetting } from './plan-types.ts';
import type { NodePlanInput } from './proposal.ts';
import { pinnedDefaults, possibleRemovals } from './quiet-changes.ts';
import { releaseOn } from '../inspect/containerd.ts';
import { CONFIGZ, factsKey, namesIdentity, type Facts } from '../inspect/reading.ts';
import { layerFinder, type SetBy, type Setting } from '../inspect/set-by.ts';

export interface Prediction extends Pick<
  PlannedNode,
  'settings' | 'containerd' | 'allocatable' | 'otherChanges' | 'drainReasons' | 'kernelArguments'
> {
  hasWork: boolean;
  cost: Cost;
  rebootReasons: string[];
  /** Why the node may find that it needs a reboot after all. */
  mayReboot?: string | undefined;
  warnings: string[];
  refusal?: string | undefined;
  /** Why these facts are not enough to judge the change. */
  doubt?: string | undefined;
}

type KnownInput = NodePlanInput & { wanted: Profile[]; applied: Profile[] };

interface Evaluation {
  host: HostFacts;
  assess: Assessor;
  setBy: (setting: Setting) => SetBy;
  /** From the first assessment: pods have no say in it. */
  pinned?: string[];
}

const PROBE_READS_IT = 'plan --probe reads it';
const UNSEEN_KERNEL =
  "/configz does not show the node's kernel, its arguments, NUMA nodes or boot loader; plan --probe does. The agent may find that it needs no reboot, or may refuse the change.";
const GIGANTIC_KILOBYTES = 1024 ** 2;
const IN_TABLE: readonly ChangeItem['kind'][] = ['setting', 'containerd', 'allocatable', 'kernel-arguments'];

/** It takes one of the node's places for pods, so it is counted before it is there. */
const FUTURE_AGENT: Pod = { metadata: { name: 'agent', namespace: NAMESPACE, uid: '' }, spec: { containers: [] } };

/** Evaluates the profiles once for all the nodes that have the same facts. */
export class Predictor {
  private readonly evaluations = new Map<string, Evaluation>();

  predict(input: KnownInput, facts: Facts, pods: readonly Pod[]): Prediction {
    const { node, wanted, applied } = input;
    const evaluation = this.evaluationFor(input, facts);
    const { host, assess, setBy } = evaluation;
    const seen: Observation = {
      labels: node.labels,
      allocatable: node.allocatable,
      isReady: node.isReady,
      pressures: node.pressures.map(({ type }) => type),
      // An agent that is left from an earlier profile gives way to the new one.
      pods: facts.source === 'agent' ? [...pods] : [...pods.filter((pod) => !isAgent(pod)), FUTURE_AGENT],
    };
    const assessment = assess(seen, 'possible');
    const { diagnostics, changes, items, transaction, cost, drainReasons } = assessment;
    const errors = errorsIn(diagnostics);
    const warnings = diagnostics.filter(({ severity }) => severity === 'warning').map(sentenceOf);
    const mirrors = mirrorItems(applied, wanted);
    const isAssumed = !facts.report.containerd && host.containerd() !== undefined;
    const keys = items.flatMap((item) => (item.kind === 'containerd' ? [plannedKey(item, isAssumed)] : []));
    if (isAssumed && keys.length + mirrors.length > 0) {
      warnings.push(
        `${unseenContainerd(facts)}. The agent may find that it needs no restart, or needs a drain, or may refuse the change.`,
      );
    }
    if (facts.source === 'configz') warnings.push(...unseenKubeletFiles(wanted));
    if (facts.source === 'configz' && wanted.some(({ spec }) => dependsOnBoot(spec.value))) {
      warnings.push(UNSEEN_KERNEL);
    }
    const notInTable = items.filter(({ kind }) => !IN_TABLE.includes(kind));
    const removals = facts.source === 'configz' ? possibleRemovals(wanted) : [];
    const pinned = (evaluation.pinned ??= pinnedDefaults(assessment, host.machine.kubeletVersion));
    return {
      hasWork: transaction !== undefined,
      cost: cost === 'none' && removals.length > 0 ? 'restart' : cost,
      settings: changes.map((change) => plannedSetting(change, setBy(change))),
      containerd: keys,
      allocatable: allocatableChanges(assessment, host, seen),
      otherChanges: [...removals, ...pinned, ...[...mirrors, ...notInTable].map(inWords)],
      drainReasons,
      rebootReasons: assessment.rebootReasons,
      mayReboot: mayReboot(items),
      kernelArguments: plannedArguments(items, facts),
      warnings,
      refusal: errors.length > 0 ? errors.map(sentenceOf).join(' ') : undefined,
      doubt:
        (facts.source === 'configz' ? blindSpot(input, changes, errors.length > 0) : undefined) ??
        doubtedRefusal(errors, input, facts, isAssumed),
    };
  }

  private evaluationFor(input: KnownInput, facts: Facts): Evaluation {
    const { node, state, hash, wanted, applied } = input;
    const disk = node.capacity['ephemeral-storage'] ?? '';
    const specs = [...wanted, ...applied].map(({ spec }) => spec.value);
    const ownIdentity = specs.some(({ kubelet }) => namesIdentity(JSON.stringify(kubelet ?? {}))) ? node.name : '';
    // Command lines name disks and the like, so they count only where the profiles depend on them.
    const kernel = specs.some(dependsOnBoot) ? [...facts.report.kernelArguments, JSON.stringify(node.capacity)] : [];
    const key = [
      hash,
      state?.status?.applied?.hash,
      disk,
      ownIdentity,
      releaseOn(node),
      ...kernel,
      factsKey(facts, node),
    ].join('\n');

    let evaluation = this.evaluations.get(key);
    if (!evaluation) {
      const containerd = containerdFor(input, facts);
      const host = simulatedHost({ facts, applied, wanted, capacity: node.capacity, containerd });
      evaluation = { host, assess: assessor(wanted, host), setBy: layerFinder(facts) };
      this.evaluations.set(key, evaluation);
    }
    return evaluation;
  }
}

function dependsOnBoot({ tuning, kernelArguments, hugepages }: ProfileSpec): boolean {
  return [tuning, kernelArguments, hugepages].some((part) => part !== undefined);
}

/** Memory that has been in use seldom has gaps of this size, and only trying shows whether it has. */
function mayReboot(items: readonly ChangeItem[]): string | undefined {
  const gigantic = items.find(
    (item) => item.kind === 'pages' && item.kilobytes >= GIGANTIC_KILOBYTES && item.after > item.before,
  );
  return gigantic && `only if the running kernel cannot give the ${gigantic.name}`;
}

function plannedArguments(items: readonly ChangeItem[], { source }: Facts): PlannedNode['kernelArguments'] {
  const item = items.find((each) => each.kind === 'kernel-arguments');
  return item && { before: source === 'configz' ? undefined : [...item.before], after: [...item.after] };
}

function containerdFor({ node, wanted, applied }: KnownInput, { report }: Facts): SimulatedContainerd | undefined {
  if (report.containerd) return reportedContainerd(report.containerd);
  const isNeeded = report.machine.runtime === 'containerd' && [...wanted, ...applied].some(needsContainerd);
  return isNeeded ? assumedContainerd(report, releaseOn(node)) : undefined;
}

function unseenContainerd({ source }: Facts): string {
  if (source === 'configz') return `/configz does not show containerd's configuration; ${PROBE_READS_IT}`;
  return `The ${source} did not report containerd's configuration`;
}

/** A refusal that rests on an assumption or a stand-in is no refusal. */
function doubtedRefusal(
  errors: readonly Diagnostic[],
  input: KnownInput,
  facts: Facts,
  isAssumed: boolean,
): string | undefined {
  const [first] = errors;
  // k3s and RKE2 refuse by what a profile touches, whatever their containerd or the content is.
  if (!first || facts.report.kubelet.supervisor) return undefined;
  const isOfContainerd = ({ path, file }: Diagnostic): boolean =>
    /^spec\.(containerd|registries$)/.test(path) || file === MAIN_FILE;
  if (isAssumed && errors.every(isOfContainerd)) {
    return `it may be refused: ${first.message} ${unseenContainerd(facts)}`;
  }
  const fillsFiles = input.wanted.some(({ spec }) => spec.value.files?.some(({ contentFrom }) => contentFrom));
  const isOfFiles = (error: Diagnostic): boolean => error.path.startsWith('spec.files') || isOfContainerd(error);
  if (!input.hasStandIns || !fillsFiles || !errors.every(isOfFiles)) return undefined;
  return `it may be refused, depending on content that you may not read: ${first.message}`;
}

function plannedKey({ name, before, after, isHidden }: KeyChange, isAssumed: boolean): PlannedKey {
  if (isHidden) return { name, hidden: true };
  // The value is the same only where the file has it, and nothing shows that the daemon does.
  return isAssumed || sameJson(before, after) ? { name, after, beforeUnknown: true } : { name, before, after };
}

function unseenKubeletFiles(wanted: readonly Profile[]): string[] {
  const paths = wanted.flatMap(({ spec }) => (spec.value.files ?? []).map(({ path }) => path));
  return paths
    .filter((path) => usualInputsOf(KUBELET_UNIT).includes(path))
    .map(
      (path) =>
        `The agent refuses ${path} if it configures this node's kubelet. /configz does not show that; plan --probe does.`,
    );
}

function blindSpot(
  { wanted, applied }: KnownInput,
  changes: readonly SettingChange[],
  isRefused: boolean,
): string | undefined {
  if (applied.length > 0) {
    return `its agent has no current report, and /configz does not show what lies under our changes; ${PROBE_READS_IT}`;
  }
  // Without a refusal, the plan is for the most that a tuning can cost.
  if (isRefused && wanted.some(({ spec }) => spec.value.tuning)) {
    return `tuning depends on the node's topology and kernel arguments, which /configz does not show; ${PROBE_READS_IT}`;
  }
  const flag = changes.find(({ path, cost }) => path.length === 0 && cost === 'new node');
  return (
    flag &&
    `${flag.name} cannot change on a running node, and /configz does not show its present value; ${PROBE_READS_IT}`
  );
}

function sentenceOf({ message, fix, file, line, path }: Diagnostic): string {
  const isInProfile = path.startsWith('spec.') && file !== CONFIGZ;
  const place = line > 0 ? `${file}:${line}` : `profile ${file}`;
  return `${message} ${fix}${isInProfile ? ` (${place})` : ''}`;
}

function plannedSetting({ name, path, before, after }: SettingChange, setBy: SetBy): PlannedSetting {
  const field = String(path[0]);
  return { name, before: before && redactField(field, before), after: after && redactField(field, after), setBy };
}

function allocatableChanges(assessment: Assessment, host: HostFacts, seen: Observation): PlannedNode['allocatable'] {
  const { before, after, changes } = assessment;
  const restart = {
    host,
    seen,
    changes,
    before: before.config,
    after: after.config,
    rootDir: rootDirOf(before),
    pages: assessment.transaction?.pages?.totals,
  };
  return (['cpu', 'memory', 'ephemeral-storage'] as const).flatMap((resource) => {
    const amounts = allocatable(resource, restart);
    const format = resource === 'cpu' ? formatCount : formatBytes;
    if (amounts.before === amounts.after) return [];
    return [{ resource, before: format(amounts.before), after: format(amounts.after) }];
  });
}
