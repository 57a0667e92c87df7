// The config.yaml of k3s and RKE2, with the files of config.yaml.d.
import type { Argument } from '../../formats/flag-file.ts';
import { itemsAt, within, withValue, type Located } from '../../formats/located.ts';
import { parseTaint } from '../../k8s/taint.ts';
import { flagOfField } from '../../kubelet/flag-fields.ts';
import { lifetimeOf } from '../../kubelet/release.ts';
import { asWarning, describePosition, diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { compareText, isObject, type JsonObject } from '../../values/json.ts';
import { formatVersion, type Minor } from '../../values/version.ts';
import { closest, show } from '../../values/wording.ts';
import {
  K3S,
  KUBELET_DEFAULTS,
  KUBELET_DROP_INS_SINCE,
  LIST_KEYS,
  platformLayers,
  RKE2,
  type Distribution,
} from './k3s-tables.ts';
import { filesBeside } from './k3s-tree.ts';
import { textAt } from '../pool-embedded.ts';
import { assemble, type Placed } from '../pool-fields.ts';
import { placeholderIn } from '../pool-placeholders.ts';
import type { FindRelated, KubeletLayer, Pool, Skipped, Unconverted } from '../pool.ts';
import type { DocumentContext, Input } from '../reader.ts';

/** Keys that stand for a field of the kubelet's. */
const FIELDS = { 'protect-kernel-defaults': 'protectKernelDefaults', 'resolv-conf': 'resolvConf' };
const LISTS: string[] = Object.values(LIST_KEYS);
const JUDGED = [...LISTS, ...Object.keys(FIELDS)];
/** Keys that configure the node in a way that only k3s and RKE2 have. */
const UNCONVERTED = [
  'container-runtime-endpoint',
  'default-runtime',
  'docker',
  'disable-default-registry-endpoint',
  'image-credential-provider-bin-dir',
  'image-credential-provider-config',
  'nonroot-devices',
  'pause-image',
  'profile',
  'selinux',
  'snapshotter',
];
/** The kubelet's settings that share no name with an option of k3s or RKE2. */
const KUBELET_ONLY =
  /^(max-?pods|pods?-?(per|max|pids)|eviction|(kube|system)-?reserved|reserved|image-?gc|container-?log|(cpu|memory|topology)-?manager|cpu-?cfs|cgroup-?driver|fail-?swap|feature-?gates|serialize|allowed-?unsafe|register-?with)/i;
const DROP_IN = /\.d[\\/][^\\/]+\.ya?ml$/i;

/** Each key's values, after all files. */
type Entries = Map<string, Located[]>;

export function readK3sConfig(document: Located, _diagnostics: Diagnostic[], { file }: DocumentContext): Input[] {
  const key = `k3s ${file.replace(DROP_IN, '')}`;
  const distribution = distributionOf(document, file);
  const own: Pool = { format: `${distribution.platform} config.yaml`, at: document.at([]), layers: [] };
  const relate: Pool['relate'] = (find, diagnostics) => {
    // config.yaml sorts before config.yaml.d/, and the first file answers for all.
    const files = find(key, 'all').toSorted((a, b) => compareText(a.at([]).file, b.at([]).file));
    if (files[0] && files[0].value !== document.value) return [own];
    const pool = poolOf(own, distribution, files.length > 0 ? files : [document], diagnostics);
    return [withTree(pool, distribution, find)];
  };
  return [
    { kind: 'related', key, document },
    { kind: 'pool', pool: { ...own, relate } },
  ];
}

function distributionOf({ value }: Located, file: string): Distribution {
  const { server, cni, profile } = value as JsonObject;
  const joinsRke2 = typeof server === 'string' && server.includes(':9345');
  return /rke2/i.test(file) || joinsRke2 || cni !== undefined || profile !== undefined ? RKE2 : K3S;
}

/** Adds the other files of the node, where the folder has its layout. */
function withTree(pool: Pool, { platform }: Distribution, find: FindRelated): Pool {
  const { file } = pool.at;
  const dropIns = filesBeside(file, 'kubelet drop-in', find);
  const layers = dropIns.map((config): KubeletLayer => ({ config, as: 'drop-in', since: KUBELET_DROP_INS_SINCE }));
  const message = `${platform} reads the kubelet's drop-ins only from ${formatVersion(KUBELET_DROP_INS_SINCE)}.`;
  const ignored = (version: Minor): Diagnostic[] =>
    (version < KUBELET_DROP_INS_SINCE ? dropIns : []).map((dropIn) =>
      diagnose('ignored-drop-in', dropIn.at([]), message, 'Give these settings as flags, under kubelet-arg.'),
    );
  return {
    ...pool,
    layers: [...pool.layers, ...layers],
    containerd: filesBeside(file, 'containerd drop-in', find).flatMap((text) => textAt(text, []) ?? []),
    faultsFor: ignored,
  };
}

function poolOf(own: Pool, distribution: Distribution, files: readonly Located[], diagnostics: Diagnostic[]): Pool {
  const { platform } = distribution;
  const entries = mergeFiles(files, platform, diagnostics);
  const skipped: Skipped[] = [];
  const unconverted = UNCONVERTED.flatMap((name): Unconverted[] => {
    const at = entries.get(name)?.[0]?.at([]);
    return at ? [{ name, at, message: `A profile has no place for ${name} of ${platform}.` }] : [];
  });
  const fields = Object.entries(FIELDS).flatMap(([name, field]) =>
    (entries.get(name) ?? []).map((entry): Placed => [[field], asFlagValue(entry)]),
  );
  const taints = taintsOf(entries.get(LIST_KEYS.taints) ?? [], skipped, diagnostics);
  const labels = labelsOf(entries.get(LIST_KEYS.labels) ?? [], skipped);

  const { args, configs } = kubeletArguments(entries.get(LIST_KEYS.args) ?? []);
  for (const { at } of configs) {
    skipped.push({ at, reason: 'kubelet-arg names a configuration file on the node', overridesKubelet: true });
    unconverted.push({ name: 'kubelet-config', at, message: 'kubelet-arg names a configuration file on the node.' });
  }
  // What one setting needs may stand in that file.
  const mayBeElsewhere = ({ code }: Diagnostic): boolean =>
    configs.length > 0 && ['missing-setting', 'gate-required', 'conflicting-settings'].includes(code);
  return {
    ...own,
    layers: [
      ...platformLayers(distribution),
      { config: assemble(files[0]!, [...fields, ...taints]) },
      { args: [...labels, ...args] },
    ],
    skipped,
    unconverted,
    fillsPlaceholders: true,
    adjust(diagnostic) {
      if (diagnostic.code === 'partial-eviction' && keepsThresholds(args)) return undefined;
      return mayBeElsewhere(diagnostic) ? asWarning(diagnostic) : diagnostic;
    },
  };
}

/** The kubelet's other thresholds are off on these platforms anyway, so such a flag turns nothing off. */
function keepsThresholds(args: readonly Argument[]): boolean {
  const flags = args.filter(({ text }) => text.startsWith('--eviction-hard='));
  const signals = Object.keys(KUBELET_DEFAULTS.evictionHard as JsonObject);
  return signals.every((signal) => flags.some(({ text }) => text.includes(`${signal}<`)));
}

/** A key's last value wins, lists too, unless the key ends in `+`. */
function mergeFiles(files: readonly Located[], platform: string, diagnostics: Diagnostic[]): Entries {
  const entries: Entries = new Map();
  for (const file of files) {
    for (const key of Object.keys(file.value as JsonObject)) {
      const [name, at] = [key.replace(/\+$/, ''), file.at([key], 'key')];
      if (!JUDGED.includes(name) && !UNCONVERTED.includes(name)) {
        const fix = adviceFor(name);
        const message = `${platform} has no option ${name}, and ignores it.`;
        if (fix) diagnostics.push(diagnose('unknown-field', at, message, fix));
        continue;
      }
      const earlier = entries.get(name) ?? [];
      if (name === key && earlier[0] && LISTS.includes(name)) {
        const message = `${name} replaces the whole list of ${describePosition(earlier[0].at([]))}, which is not checked.`;
        diagnostics.push(asWarning(diagnose('ignored-value', at, message, `Write ${name}+ to add to it.`)));
      }
      const values = valuesOf(within(file, [key]), name, diagnostics);
      entries.set(name, name === key ? values : [...earlier, ...values]);
    }
  }
  return entries;
}

/** Nothing for a name that may be one of the many options that are not judged. */
function adviceFor(name: string): string | undefined {
  const meant = closest(name, JUDGED);
  if (meant) return `Did you mean ${meant}?`;
  if (!KUBELET_ONLY.test(name)) return undefined;
  const flag = lifetimeOf('flags', name) ? name : flagOfField([name]);
  return flag && `It is the kubelet's: write ${flag}=VALUE under kubelet-arg.`;
}

function valuesOf(field: Located, name: string, diagnostics: Diagnostic[]): Located[] {
  const items = Array.isArray(field.value) ? itemsAt(field) : [field];
  return items.filter((item) => {
    if (typeof item.value !== 'object') return item.value !== '';
    // An unquoted {{ name }} reads as a map.
    const isTemplate = isObject(item.value) && Object.keys(item.value).some((key) => key.startsWith('{'));
    if (item.value === null || isTemplate) return false;
    const fix = 'Write a list of texts, each as name=value, with no colon after the name.';
    diagnostics.push(diagnose('wrong-type', item.at([]), `A value of ${name} must be text.`, fix));
    return false;
  });
}

function textOf(entry: Located): string {
  return entry.spelling([]) ?? String(entry.value as string);
}

/** Every value becomes a word on a command line, so "true" in quotes is as good as true. */
function asFlagValue(entry: Located): Located {
  return entry.value === 'true' || entry.value === 'false' ? withValue(entry, entry.value === 'true') : entry;
}

function labelsOf(entries: readonly Located[], skipped: Skipped[]): Argument[] {
  return entries.flatMap((entry) => {
    const [text, at] = [textOf(entry), entry.at([])];
    if (!placeholderIn(text)) return [{ text: `--node-labels=${text}`, at }];
    skipped.push({ at, reason: 'node-label holds a placeholder' });
    return [];
  });
}

function taintsOf(entries: readonly Located[], skipped: Skipped[], diagnostics: Diagnostic[]): Placed[] {
  const taints = entries.flatMap((entry) => {
    const [text, at] = [textOf(entry), entry.at([])];
    const taint = parseTaint(text);
    if (taint) return [withValue(entry, taint)];
    const fix = 'Write key=value:Effect, with the effect NoSchedule, PreferNoSchedule or NoExecute.';
    if (placeholderIn(text)) skipped.push({ at, reason: 'node-taint holds a placeholder' });
    else diagnostics.push(diagnose('invalid-value', at, `node-taint ${show(text)} is not a taint.`, fix));
    return [];
  });
  return taints.map((taint, index) => [['registerWithTaints', index], taint]);
}

/** The dashes are optional, a name alone means true, and `+` or `-` after a name adds to the platform's own value. */
function kubeletArguments(entries: readonly Located[]): { args: Argument[]; configs: Argument[] } {
  const args: Argument[] = [];
  const configs: Argument[] = [];
  let isPath = false;
  for (const entry of entries) {
    const [written = '', ...value] = textOf(entry).replace(/^--/, '').split('=');
    const name = written.replace(/[+-]$/, '');
    const argument = { text: `--${name}=${value.length > 0 ? value.join('=') : 'true'}`, at: entry.at([]) };
    const isConfig = name === 'config' || name === 'config-dir';
    if (!isPath) (isConfig ? configs : args).push(argument);
    isPath = isConfig && value.length === 0;
  }
  return { args, configs };
}
