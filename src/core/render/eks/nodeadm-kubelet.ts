// The kubelet's settings, in the form that nodeadm takes.
import { poolSetup } from '../../check/pool-setup.ts';
import { fitToImage, kubeletSettings } from '../../ensure/kubelet-files.ts';
import type { Gap, NodeConfig } from '../../ensure/node-config.ts';
import { withClearedCgroups } from '../../ensure/reserved-cgroups.ts';
import type { Argument } from '../../formats/flag-file.ts';
import { locatedAt, overlay, withValue, type Located } from '../../formats/located.ts';
import { formatTaint, parseTaint, TAINTS_FLAG, uniqueTaints, type Taint } from '../../k8s/taint.ts';
import { splitFlags } from '../../kubelet/command-line.ts';
import { withoutHeader } from '../../kubelet/decode.ts';
import { removalRules } from '../../kubelet/override.ts';
import { releaseOf, type Release } from '../../kubelet/release.ts';
import { memoryReservedFor, nodeadmLayers, type NodeadmKubelet } from '../../platforms/eks/nodeadm.ts';
import { diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { clone, getAt, isObject, setAt, sortedEntries, type JsonObject } from '../../values/json.ts';
import type { Machine } from '../../values/machine.ts';

export interface KubeletPart {
  config: Located<JsonObject>;
  /** Each is `--name=value`. */
  flags: Argument[];
}

export interface RenderedKubelet extends KubeletPart {
  gaps: Gap[];
  notes: string[];
  diagnostics: Diagnostic[];
}

const RESERVED_MEMORY = ['kubeReserved', 'memory'];
const USUAL_POD_LIMIT = 110;
/** nodeadm writes the flags unquoted into an environment file, which systemd splits into words. */
const SPLITS_OR_QUOTES = /[\s'"\\\p{Cc}]/u;

/** `users` are the settings of the NodeConfigs that come before ours. */
export function nodeadmKubelet(
  given: NodeConfig,
  machine: Machine,
  users: NodeadmKubelet = { config: undefined, args: [] },
): RenderedKubelet {
  const release = releaseOf(machine.kubeletVersion);
  const { config, ...memory } = withSettledMemory(given, users, release);
  const settings = withClearedCgroups(kubeletSettings(config));
  const flags = sortedEntries(settings.flags.value).map(([name, value]) => ({
    text: `--${name}=${value}`,
    at: settings.flags.at([name], 'key'),
  }));
  const isSafe = ({ text }: Argument): boolean => !SPLITS_OR_QUOTES.test(text);
  const part = {
    config: withValue(settings.config, withoutHeader(settings.config.value)),
    flags: flags.filter(isSafe),
  };
  const addsTaints = !('registerWithTaints' in given.kubelet.config.value);
  return {
    ...(addsTaints ? withUsersTaints(part, users, release) : part),
    ...memory,
    gaps: [...flags.filter((flag) => !isSafe(flag)).map(unsafeFlag), ...removalGaps(config)],
  };
}

function unsafeFlag({ text, at }: Argument): Gap {
  const message = `nodeadm does not quote flags, so ${text.split('=')[0]} cannot hold a blank, a quote or a backslash.`;
  return { name: 'kubelet.flags', message, origin: at };
}

function removalGaps({ kubelet: { removals } }: NodeConfig): Gap[] {
  return (removals ? removalRules(removals) : []).map(({ action, flag, text, at }) => ({
    name: action === 'remove' ? 'kubelet.removeFlags' : 'kubelet.removeFeatureGates',
    message: `A NodeConfig only adds settings, so it cannot take ${text ?? `--${flag}`} away from the kubelet.`,
    origin: at,
  }));
}

/** Our list would replace that of an earlier NodeConfig, and its flag would hide ours. */
function withUsersTaints({ config, flags }: KubeletPart, users: NodeadmKubelet, release: Release): KubeletPart {
  const { registerWithTaints, ...rest } = config.value;
  if (!Array.isArray(registerWithTaints)) return { config, flags };
  const joined = (theirs: readonly Taint[]): Taint[] => uniqueTaints([...theirs, ...(registerWithTaints as Taint[])]);
  const flag = splitFlags(users.args, release).findLast(({ name }) => name === TAINTS_FLAG);
  if (flag) {
    const items = (flag.text ?? '').split(',').filter((item) => item !== '');
    // What does not parse may be a template's placeholder.
    const unparsed = items.filter((item) => !parseTaint(item));
    const taints = [...unparsed, ...joined(items.flatMap((item) => parseTaint(item) ?? [])).map(formatTaint)];
    const added = { text: `--${TAINTS_FLAG}=${taints.join(',')}`, at: config.at(['registerWithTaints']) };
    return { config: withValue(config, rest), flags: [...flags, added] };
  }
  const listed = users.config?.value.registerWithTaints;
  const theirs = Array.isArray(listed) ? (listed.filter(isObject) as Taint[]) : [];
  return { config: withValue(config, { ...rest, registerWithTaints: joined(theirs) }), flags };
}

/**
 * nodeadm reserves memory by the instance type, so a default of ours might lower that. The Static memory manager
 * needs the total to the byte, though, so for it the reservation has to be the same on every instance.
 */
function withSettledMemory(
  config: NodeConfig,
  users: NodeadmKubelet,
  release: Release,
): Pick<RenderedKubelet, 'notes' | 'diagnostics'> & { config: NodeConfig } {
  const { config: fields, fitted } = config.kubelet;
  const isDefault = (name: string): boolean => fitted?.fields.includes(name) ?? false;
  const fit = (settled: Located<JsonObject>): NodeConfig => {
    const base = poolSetup(nodeadmLayers(users), release, fields.at([]));
    return fitToImage({ ...config, taints: [], kubelet: { ...config.kubelet, config: settled } }, base);
  };
  const result = (settled: Located<JsonObject>): NodeConfig => ({ ...fit(settled), taints: config.taints });

  const isOwn = getAt(fields.value, RESERVED_MEMORY) !== undefined && !isDefault(RESERVED_MEMORY.join('.'));
  if (isOwn || getAt(users.config?.value, RESERVED_MEMORY) !== undefined) {
    return { config: result(fields), notes: [], diagnostics: [] };
  }
  if (fields.value.memoryManagerPolicy !== 'Static') {
    return { config: withoutReservation(result(fields)), notes: [], diagnostics: [] };
  }
  const at = fields.at(['memoryManagerPolicy']);
  if ('reservedMemory' in fields.value && !isDefault('reservedMemory')) {
    const message = 'reservedMemory must equal the reserved total, and nodeadm reserves memory by the instance type.';
    const fix = 'Set kubeReserved.memory too, or leave reservedMemory out.';
    const diagnostics = [diagnose('missing-setting', fields.at(['reservedMemory'], 'key'), message, fix)];
    return { config: result(fields), notes: [], diagnostics };
  }
  const maxPods = fields.value.maxPods ?? users.config?.value.maxPods;
  const pods = typeof maxPods === 'number' && maxPods > 0 ? maxPods : USUAL_POD_LIMIT;
  const memory = memoryReservedFor(pods);
  const settled = result(overlay(fields, locatedAt<JsonObject>({ kubeReserved: { memory } }, at)));
  const note = `The Static memory manager needs a fixed kubeReserved.memory, so it is what nodeadm reserves for ${pods} pods. For more pods, set maxPods or kubeReserved.memory in the profile.`;
  return { config: settled, notes: [note], diagnostics: [] };
}

function withoutReservation(config: NodeConfig): NodeConfig {
  const fields = clone(config.kubelet.config.value);
  if (getAt(fields, RESERVED_MEMORY) === undefined) return config;
  setAt(fields, RESERVED_MEMORY, undefined);
  if (Object.keys(fields.kubeReserved ?? {}).length === 0) delete fields.kubeReserved;
  return { ...config, kubelet: { ...config.kubelet, config: withValue(config.kubelet.config, fields) } };
}
