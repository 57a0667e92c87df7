// What speaks against restarting this kubelet with these settings, apart from its pods.
import { RESERVED_CGROUPS } from '../../kubelet/rules/cgroups.ts';
import { NAMESPACE } from '../../k8s/kinds.ts';
import { eksMemoryMiB } from '../../profile/reserve.ts';
import { diagnose, startOf, type Diagnostic } from '../../values/diagnostic.ts';
import { getAt, own } from '../../values/json.ts';
import { formatMebibytes, MEBI, parseQuantity } from '../../values/quantity.ts';
import { formatVersion } from '../../values/version.ts';
import { listOf } from '../../values/wording.ts';
import { describeSetting } from './kubelet-changes.ts';
import type { Restart } from '../pods/pod-safety.ts';
import { isRunning, somePods, staticSourceOf } from '../../k8s/pods.ts';

const KEEPS_READINESS_FROM = 35;

const STATIC_SOURCES: Readonly<Record<string, string>> = { staticPodPath: 'file', staticPodURL: 'http' };

const RULES = [needNewNode, lostStaticPods, untriedEdits, missingCgroups, outgrownReservation, readinessFlaps];

export function checkRestart(restart: Restart): Diagnostic[] {
  return RULES.flatMap((rule) => rule(restart));
}

function needNewNode({ changes }: Restart): Diagnostic[] {
  const fix = 'Give it to new nodes instead, with nodetailor render.';
  return changes
    .filter(({ cost }) => cost === 'new node')
    .map((change) => {
      const message = `${describeSetting(change)} cannot be done on a running node: ${change.reason}.`;
      return diagnose('needs-new-node', change.at, message, fix);
    });
}

function lostStaticPods({ changes, seen }: Restart): Diagnostic[] {
  return changes.flatMap(({ name, at }) => {
    const source = own(STATIC_SOURCES, name);
    const pods = seen.pods.filter((pod) => source !== undefined && staticSourceOf(pod) === source);
    if (pods.length === 0) return [];
    const message = `Changing ${name} would stop the static pods that come from it: ${somePods(pods)}.`;
    return [diagnose('needs-new-node', at, message, 'Give it to new nodes instead, with nodetailor render.')];
  });
}

export function untriedEdits({ host }: Restart): Diagnostic[] {
  const { changedSinceStart: paths, writtenSinceStart = [] } = host.kubelet;
  const [first] = paths;
  if (first === undefined) return uncomparedFiles(writtenSinceStart);
  const message = `${listOf(paths)} changed after the kubelet started. A restart would bring that in, and no restore could undo it.`;
  return [diagnose('untried-edit', startOf(first), message, 'Restart the kubelet on this node first.')];
}

/** Only `plan` gets here. An agent settles the question before it plans. */
function uncomparedFiles(paths: readonly string[]): Diagnostic[] {
  const [first] = paths;
  if (first === undefined) return [];
  const message = `Something wrote to ${listOf(paths)} after the kubelet started. The node refuses a restart unless the kubelet already runs with that content.`;
  return [diagnose('needs-attention', startOf(first), message, 'If it was edited, restart the kubelet first.')];
}

function missingCgroups({ changes, after, host }: Restart): Diagnostic[] {
  const enforced = (after.enforceNodeAllocatable ?? []) as string[];
  const root = host.machine.cgroupVersion === 1 ? '/sys/fs/cgroup/memory' : '/sys/fs/cgroup';
  return Object.entries(RESERVED_CGROUPS).flatMap(([scope, field]) => {
    const name = after[field];
    const cause = changes.find(({ path }) => path[0] === field || path[0] === 'enforceNodeAllocatable');
    if (!cause || typeof name !== 'string' || name === '' || !enforced.includes(scope)) return [];
    if (host.entry(`${root}/${name}`) || host.entry(`${root}/${name}.slice`)) return [];
    const message = `The cgroup ${name} does not exist on this node, and the kubelet does not create it.`;
    return [diagnose('not-on-this-node', cause.at, message, 'Create it in the image, or name one that exists.')];
  });
}

/** EKS works its reservation out once, for the instance's own pod limit. */
function outgrownReservation({ changes, before, after }: Restart): Diagnostic[] {
  const change = changes.find(({ name }) => name === 'maxPods');
  const reserved = parseQuantity((getAt(after, ['kubeReserved', 'memory']) as string | undefined) ?? '0');
  const formula = (maxPods: unknown): bigint => BigInt(eksMemoryMiB(Number(maxPods))) * MEBI;
  if (!change || reserved !== formula(before.maxPods) || formula(after.maxPods) <= reserved) return [];
  const needed = formatMebibytes(formula(after.maxPods));
  const message = `EKS's formula gives ${needed} of kubeReserved.memory for ${Number(after.maxPods)} pods, but ${formatMebibytes(reserved)} stays in effect.`;
  return [diagnose('needs-attention', change.at, message, `Set kubeReserved.memory to ${needed} too.`)];
}

function readinessFlaps({ host, seen }: Restart): Diagnostic[] {
  const probed = seen.pods
    .filter((pod) => isRunning(pod) && pod.metadata.namespace !== NAMESPACE)
    .filter(({ spec }) => spec.containers.some((each) => each.readinessProbe));
  if (probed.length === 0 || host.machine.kubeletVersion >= KEEPS_READINESS_FROM) return [];
  const message = `Before ${formatVersion(KEEPS_READINESS_FROM)} a restart briefly marks probed pods unready: ${somePods(probed)}.`;
  return [
    diagnose('needs-attention', startOf('the kubelet'), message, 'Give their services a replica on another node.'),
  ];
}
