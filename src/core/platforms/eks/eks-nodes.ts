// What the readers of EKS's formats share: the parts of a pool, and the rules for values that depend on the instance.
import type { Argument } from '../../formats/flag-file.ts';
import { withValue, type Located } from '../../formats/located.ts';
import { parseTaint } from '../../k8s/taint.ts';
import { asWarning, diagnose, type Diagnostic, type Position } from '../../values/diagnostic.ts';
import { asObject, getAt, isObject, leaves, sameJson, type JsonObject, type Path } from '../../values/json.ts';
import type { EmbeddedText } from '../pool-embedded.ts';
import { assemble, type FieldRule, type Placed } from '../pool-fields.ts';
import { isPlatforms, type KubeletLayer, type Pool, type Unconverted } from '../pool.ts';
import type { Input } from '../reader.ts';
import type { Notes } from '../user-data/user-data-templates.ts';

/** What a reader collects for one pool, beside its kubelet layers. */
export interface PoolParts extends Notes {
  spec: Placed[];
  containerd: EmbeddedText[];
  unconverted: Unconverted[];
  hasLiteralFiles?: boolean;
}

/** Every EKS image reserves CPU and memory by the instance's size. These stand in: the values of a small instance. */
export const INSTANCE_RESERVED = { cpu: '70m', memory: '574Mi', 'ephemeral-storage': '1Gi' };

export const EVICTION_SIGNALS = [
  'memory.available',
  'nodefs.available',
  'nodefs.inodesFree',
  'imagefs.available',
  'imagefs.inodesFree',
  'pid.available',
];
export const RESERVED_RESOURCES = ['cpu', 'memory', 'ephemeral-storage', 'pid'];

/** A kubelet's map of which a platform allows only these keys. */
export function textMap(to: string, keys: readonly string[]): FieldRule {
  return { fields: Object.fromEntries(keys.map((key) => [key, { to: [to, key], type: 'string' }])) };
}

export function newParts(diagnostics: Diagnostic[]): PoolParts {
  return { diagnostics, skipped: [], spec: [], containerd: [], unconverted: [] };
}

export function skipScript(parts: PoolParts, at: Position, name: string): void {
  parts.skipped.push({ at, reason: `${name} is a script`, isScript: true });
  parts.unconverted.push({ name: 'commands', at, message: `A profile cannot hold ${name}, which is a script.` });
}

export function asMap(located: Located): Located<JsonObject> {
  return withValue(located, asObject(located.value));
}

/** Reports each value of `under` that `over` replaces with another. */
export function reportOverridden(under: Located<JsonObject>, over: Located<JsonObject>, parts: PoolParts): void {
  for (const [path, value] of leaves(under.value)) {
    const winner = getAt(over.value, path);
    if (winner === undefined || isObject(value) || sameJson(winner, value)) continue;
    const at = under.at(path, 'key');
    const message = `${at.path} has no effect, because ${over.at(path).path} is put over it.`;
    parts.diagnostics.push(diagnose('platform-overrides', at, message, 'Remove one of the two.'));
  }
}

/** A repeated flag replaces the taints, so the sound ones share the last. Each other one fails at its own place. */
export function taintFlags(taints: readonly Argument[]): Argument[] {
  const sound = taints.filter(({ text }) => parseTaint(text));
  const faulty = taints.filter(({ text }) => !parseTaint(text));
  const joined = sound[0] ? [{ text: sound.map(({ text }) => text).join(','), at: sound[0].at }] : [];
  return [...faulty, ...joined].map(({ text, at }) => ({ text: `--register-with-taints=${text}`, at }));
}

export function eksPool(
  root: Located<unknown>,
  identity: Pick<Pool, 'format' | 'name' | 'version' | 'names'>,
  layers: KubeletLayer[],
  { spec, containerd, skipped, unconverted, hasLiteralFiles }: PoolParts,
): Input {
  const pool: Pool = {
    ...identity,
    at: root.at([]),
    layers,
    spec: assemble(root, spec),
    containerd,
    skipped,
    unconverted,
    fillsPlaceholders: true,
    hasLiteralFiles,
    // Without layers there is only cloud-init's part, whose files may all be skipped.
    isJudged: layers.length > 0,
    adjust: (diagnostic) => adjust(diagnostic, layers),
  };
  return { kind: 'pool', pool };
}

/** Whether the user gives a field, or the flag with this text in it. */
function isWritten(layers: readonly KubeletLayer[], path: Path, flag: RegExp): boolean {
  return layers.some((layer) =>
    'args' in layer
      ? layer.args.some(({ text }) => flag.test(text))
      : !isPlatforms(layer.config.at([])) && getAt(layer.config.value, path) !== undefined,
  );
}

function keepsNodeadmsCgroups(layers: readonly KubeletLayer[]): boolean {
  const configs = layers.flatMap((layer) => ('config' in layer ? [layer.config] : []));
  return ['kubeReservedCgroup', 'systemReservedCgroup'].some((field) => {
    const winner = configs.findLast(({ value }) => getAt(value, [field]) !== undefined);
    return winner !== undefined && isPlatforms(winner.at([field]));
  });
}

/** Concludes nothing from a reservation that only stands in for the instance's, and says how to undo nodeadm's cgroups. */
function adjust(diagnostic: Diagnostic, layers: readonly KubeletLayer[]): Diagnostic | undefined {
  const reserves = (who: 'kube' | 'system', resource: string): boolean =>
    isWritten(layers, [`${who}Reserved`, resource], new RegExp(`^--${who}-reserved.*${resource}=`));
  if (diagnostic.code === 'reserved-cpu-overridden') {
    return reserves('kube', 'cpu') || reserves('system', 'cpu') ? diagnostic : undefined;
  }
  if (diagnostic.code === 'conflicting-settings' && /(reservedSystemCPUs|--reserved-cpus)$/.test(diagnostic.path)) {
    const fix =
      'nodeadm sets both cgroups. Write kubeReservedCgroup: "" and systemReservedCgroup: "" in kubelet.config.';
    return keepsNodeadmsCgroups(layers) ? { ...diagnostic, fix } : diagnostic;
  }
  if (diagnostic.code !== 'reserved-memory-mismatch' || reserves('kube', 'memory')) return diagnostic;
  return {
    ...asWarning(diagnostic),
    message:
      "The memory manager's reservation must match the kubelet's reserved memory, which depends on the instance.",
    fix: 'Set the reserved memory yourself, so that the sum is the same on every instance.',
  };
}
