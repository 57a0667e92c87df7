// The settings of a running kubelet that another node must not be given, and why.
import { sizeOf } from '../ensure/reserve.ts';
import { eksMemoryMiB, fitsSize, reservationFor, type NodeSize, type ReserveFormula } from '../profile/reserve.ts';
import { LEGACY_DEFAULTS } from '../kubelet/defaults.ts';
import { formatPath, getAt, leaves, sameJson, type JsonObject, type Path } from '../values/json.ts';
import type { Machine } from '../values/machine.ts';
import { MEBI, ONE, parseQuantity } from '../values/quantity.ts';

/** The node that answered, where it is known. */
export interface AdoptedNode {
  /** Its name and its addresses. */
  identities: readonly string[];
  machine: Machine;
}

export interface Exclusion {
  /** Settings by name. The name of a map covers its keys. */
  names: readonly string[];
  reason: string;
  fix: string;
}

const LEAVE = 'Leave that to the image, or to whatever sets up each node.';
const ANY_NODES_ADDRESS = /^(0\.0\.0\.0|::1?|127\.[\d.]+)$/;

const ALWAYS: readonly Exclusion[] = [
  {
    names: ['staticPodURL', 'staticPodURLHeader'],
    reason: 'the source of static pods may hold credentials',
    fix: 'If every node needs it, add it to kubelet.config yourself.',
  },
  {
    names: ['tlsCertFile', 'tlsPrivateKeyFile', 'authentication.x509.clientCAFile'],
    reason: 'a kubelet exits if a certificate that it is given is not on its node',
    fix: LEAVE,
  },
  {
    names: [
      'staticPodPath',
      'resolvConf',
      'volumePluginDir',
      'podLogsDir',
      'containerRuntimeEndpoint',
      'imageServiceEndpoint',
      'cgroupRoot',
      'kubeletCgroups',
      'systemCgroups',
      'kubeReservedCgroup',
      'systemReservedCgroup',
    ],
    reason: "another image may not have this node's paths and cgroups",
    fix: LEAVE,
  },
  {
    names: ['reservedSystemCPUs', 'reservedMemory'],
    reason: "another machine may not have this one's CPUs and NUMA nodes",
    fix: 'Add them to a profile that selects only machines of this type.',
  },
  {
    names: ['registerWithTaints'],
    reason: 'the node registered with these taints, and may have lost them since',
    fix: 'Put those that the nodes should keep in spec.taints.',
  },
  {
    names: ['mergeDefaultEvictionSettings'],
    reason: "a profile's thresholds always merge with the node's",
    fix: 'Nothing is needed.',
  },
];

/** `shown` is the whole of /configz. The first exclusion that names a setting gives the reason. */
export function exclusionsFor(shown: JsonObject, node: AdoptedNode | undefined): Exclusion[] {
  return [...ALWAYS, ownIdentity(shown, node), ...rewrittenCpu(shown), ...legacyDefaults(shown), ...sized(shown, node)];
}

function ownIdentity(shown: JsonObject, node: AdoptedNode | undefined): Exclusion {
  const addresses = ['address', 'healthzBindAddress'].filter(
    (field) => !ANY_NODES_ADDRESS.test(textOf(shown, [field])),
  );
  const namesNode = (text: string): boolean =>
    [...text.split(/[^\w.-]+/), ...text.split(/[^\da-f:]+/i)].some((word) => node?.identities.includes(word));
  const naming = leaves(shown).filter(([, value]) => [value].flat().some((each) => isText(each) && namesNode(each)));
  return {
    names: ['providerID', 'podCIDR', ...addresses, ...naming.map(([path]) => formatPath(path))],
    reason: 'each node has its own name and addresses',
    fix: LEAVE,
  };
}

function rewrittenCpu({ reservedSystemCPUs }: JsonObject): Exclusion[] {
  if (!reservedSystemCPUs) return [];
  const reason = 'the kubelet works it out from reservedSystemCPUs';
  return [{ names: ['systemReserved.cpu'], reason, fix: 'Nothing is needed.' }];
}

function legacyDefaults(shown: JsonObject): Exclusion[] {
  const defaults = leaves(LEGACY_DEFAULTS);
  if (!defaults.every(([path, value]) => sameJson(getAt(shown, path), value))) return [];
  return [
    {
      names: defaults.map(([path]) => formatPath(path)),
      reason: "these defaults of a kubelet with no --config file open the kubelet's API to anyone",
      fix: 'Set safer values in kubelet.config.',
    },
  ];
}

function sized(shown: JsonObject, node: AdoptedNode | undefined): Exclusion[] {
  const formula = formulaBehind(shown, node);
  if (!formula) return [];
  return [
    {
      // EKS takes the pod limit from the instance type, and the reservation from that.
      names: ['kubeReserved.cpu', 'kubeReserved.memory', ...(formula === 'eks' ? ['maxPods'] : [])],
      reason: `these look like the ${formula} formula's figures for this machine's size`,
      fix: `Unless the image works them out itself, set kubelet.reserve: ${formula}.`,
    },
  ];
}

const USUAL_CPU_COUNTS = [1, 2, 4, 6, 8, 12, 16, 20, 24, 32, 36, 40, 48, 64, 72, 96, 128, 192];
/** The leanest machine types have about this much memory for each CPU. */
const LEAST_MIB_PER_CPU = 900;
/** Room for a platform that counts the memory differently from the kernel. */
const LEAST_SHARE_OF_OWN = 0.9;

/** OpenShift's figures are round, and so cannot be told from ones that somebody chose. */
function formulaBehind(shown: JsonObject, node: AdoptedNode | undefined): ReserveFormula | undefined {
  const memoryText = textOf(shown, ['kubeReserved', 'memory']);
  const [cpu, memory] = [parseQuantity(textOf(shown, ['kubeReserved', 'cpu'])), parseQuantity(memoryText)];
  if (cpu === undefined || memory === undefined) return undefined;
  const maxPods = Number(shown.maxPods);
  const figure = (formula: ReserveFormula, size: NodeSize, resource: string): bigint | undefined =>
    parseQuantity(textOf(reservationFor(formula, size), ['kubeReserved', resource]));
  const own = node && sizeOf(node.machine, shown);
  // Figures for another size than the node has are somebody's choice.
  const leanSizes = own?.cpus
    ? [{ cpus: own.cpus, memoryMiB: own.memoryMiB * LEAST_SHARE_OF_OWN, maxPods }]
    : USUAL_CPU_COUNTS.map((cpus) => ({ cpus, memoryMiB: cpus * LEAST_MIB_PER_CPU, maxPods }));

  return (['eks', 'aks', 'gke'] as const).find((formula) => {
    if (own && figure(formula, own, 'cpu') === cpu && fitsSize(memoryText, formula, own)) return true;
    const lean = leanSizes.find((size) => figure(formula, size, 'cpu') === cpu);
    if (!lean || !Number.isInteger(maxPods)) return false;
    if (formula === 'eks') return memory === BigInt(eksMemoryMiB(maxPods)) * MEBI;
    if (formula === 'aks' && memory === figure(formula, { ...lean, memoryMiB: Infinity }, 'memory')) return true;
    return !isRound(memory) && memory >= figure('gke', lean, 'memory')!;
  });
}

/** As people write them: 500Mi, 768Mi, 1Gi or 500M. */
function isRound(size: bigint): boolean {
  return [50n * MEBI, 64n * MEBI, 50_000_000n * ONE].some((step) => size % step === 0n);
}

function isText(value: unknown): value is string {
  return typeof value === 'string';
}

function textOf(config: JsonObject, path: Path): string {
  const value = getAt(config, path);
  return isText(value) ? value : '';
}
