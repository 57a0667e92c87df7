// Talos's machine configuration: whole, as a strategic or JSON patch, and as separate documents.
import type { Argument } from '../../formats/flag-file.ts';
import { within, withValue, type Located } from '../../formats/located.ts';
import { asWarning, diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { asObject, getAt, isObject, type Json } from '../../values/json.ts';
import { isTalos } from '../distro-signs.ts';
import { assemble, checkValue, flagsAt, withoutForbidden, type Placed } from '../pool-fields.ts';
import { platformConfig, versionAt, type KubeletLayer, type Pool, type Skipped } from '../pool.ts';
import type { DocumentContext, Input } from '../reader.ts';
import { TalosMachine } from './talos-machine.ts';
import { applyOperations, withoutDeletions } from './talos-patch.ts';
import {
  DEFAULTS,
  FIXED,
  FORBIDDEN_FIELDS,
  FORBIDDEN_FLAGS,
  KUBELET_DOCUMENT,
  SECCOMP_DEFAULT,
} from './talos-tables.ts';

const VERSION_KEY = 'Talos kubelet image';

/** The first of a file's Talos documents reads them all. */
export function readTalos(document: Located, diagnostics: Diagnostic[], { siblings }: DocumentContext): Input[] {
  const holder = siblings.find(({ value }) => firstTalosIn(value) !== undefined);
  const read: Input = { kind: 'related', key: 'Talos document', document };
  if (!holder) return [];
  if (firstTalosIn(holder.value) !== document.value) return [read];

  const documents = siblings.filter(({ value }) => firstTalosIn(value) !== undefined);
  const separate = documents.filter(({ value }) => getAt(value, ['kind']) !== undefined).map(withoutDeletions);
  const mains = documents.filter(({ value }) => getAt(value, ['kind']) === undefined);
  // The separate documents go with the first configuration.
  const [first, ...others] = mains;
  return [
    ...inputsOf(first, separate, holder, diagnostics),
    ...others.flatMap((main) => inputsOf(main, [], main, diagnostics)),
  ];
}

/** A JSON patch is a list of operations. */
function firstTalosIn(value: Json): Json | undefined {
  return (Array.isArray(value) ? value : [value]).find((each) => isObject(each) && isTalos(each));
}

function inputsOf(main: Located | undefined, separate: Located[], root: Located, diagnostics: Diagnostic[]): Input[] {
  const skipped: Skipped[] = [];
  const before = diagnostics.length;
  const config =
    main && (Array.isArray(main.value) ? applyOperations(main, skipped, diagnostics) : withoutDeletions(main));
  const machine = new TalosMachine(skipped, diagnostics);
  const kubelets: Kubelet[] = [];
  if (config) {
    machine.addMachine(within(config, ['machine']));
    const section = within(config, ['machine', 'kubelet']);
    if (isObject(section.value)) kubelets.push({ section, configKey: 'extraConfig' });
  }
  for (const document of separate.filter(({ value }) => value !== null)) {
    machine.addDocument(document);
    if (getAt(document.value, ['kind']) !== 'KubeletConfig') continue;
    machine.checkKubelet(document, KUBELET_DOCUMENT, 'config');
    kubelets.push({ section: document, configKey: 'config' });
  }

  const [at, spec] = [root.at([]), machine.spec(root)];
  const { containerd, unconverted } = machine;
  const isWhole =
    getAt(config?.value, ['machine', 'type']) !== undefined && getAt(config?.value, ['version']) !== undefined;
  const labels = { maps: config ? [within(config, ['machine', 'nodeLabels'])] : [] };
  const labelKeys = labels.maps.flatMap(({ value }) => Object.keys(value ?? {}));
  const parts = [kubelets, labelKeys, Object.keys(spec.value), containerd, unconverted, diagnostics.slice(before)];
  if (!isWhole && parts.every(({ length }) => length === 0)) {
    const nothing = { at, reason: 'this Talos patch sets nothing that nodetailor checks' };
    return (skipped.length > 0 ? skipped : [nothing]).map((each) => ({ kind: 'skipped', ...each }));
  }

  const format = isWhole ? 'Talos configuration' : 'Talos patch';
  const rest = { spec, labels, containerd, unconverted, skipped, fillsPlaceholders: true };
  const pool: Pool = { format, at, ...kubeletOf(kubelets, diagnostics), ...rest };
  if (pool.version) {
    const images = kubelets.map(({ section }) => within(section, ['image']));
    return [
      { kind: 'pool', pool },
      ...images.map((document): Input => ({ kind: 'related', key: VERSION_KEY, document })),
    ];
  }
  // A patch is for the kubelet that the nearest configurations name, if they agree.
  const relate: Pool['relate'] = (find) => {
    const versions = isWhole ? [] : find(VERSION_KEY).flatMap((image) => versionAt(image, []) ?? []);
    return [versions.every(({ minor }) => minor === versions[0]?.minor) ? { ...pool, version: versions[0] } : pool];
  };
  return [{ kind: 'pool', pool: { ...pool, relate } }];
}

/** `machine.kubelet`, or a KubeletConfig document. */
interface Kubelet {
  section: Located;
  configKey: string;
}

/** The kubelet that a `machine.kubelet` comes to. */
export function talosKubelet(section: Located, diagnostics: Diagnostic[]): Pool {
  return {
    format: 'Talos patch',
    at: section.at([]),
    ...kubeletOf([{ section, configKey: 'extraConfig' }], diagnostics),
  };
}

function kubeletOf(
  kubelets: readonly Kubelet[],
  diagnostics: Diagnostic[],
): Pick<Pool, 'layers' | 'version' | 'adjust'> {
  const users = kubelets.flatMap((kubelet) => layersOf(kubelet, diagnostics));
  const reserves = kubelets.some(({ section, configKey }) => getAt(section.value, [configKey, 'systemReserved']));
  return {
    version: kubelets.map(({ section }) => versionAt(section, ['image'])).findLast((version) => version !== undefined),
    layers: [platformConfig('Talos', DEFAULTS), ...users, platformConfig('Talos', FIXED)],
    adjust(diagnostic) {
      // Talos decodes extraConfig strictly, and starts no kubelet with a field that it does not know.
      if (diagnostic.code === 'unknown-field' && diagnostic.effect) {
        const message = `This kubelet has no field for ${diagnostic.path}, so Talos does not start it.`;
        return { ...diagnostic, message, effect: 'refuses' };
      }
      return diagnostic.code === 'reserved-memory-mismatch' && !reserves ? asWarning(diagnostic) : diagnostic;
    },
  };
}

function layersOf({ section, configKey }: Kubelet, diagnostics: Diagnostic[]): KubeletLayer[] {
  const [dns, seccomp] = [within(section, ['clusterDNS']), within(section, [SECCOMP_DEFAULT])];
  const own: Placed[] = [];
  if (Array.isArray(dns.value)) own.push([['clusterDNS'], dns]);
  if (typeof seccomp.value === 'boolean') own.push([['seccompDefault'], seccomp]);
  const written = within(section, [configKey]);
  const config = withValue(written, asObject(written.value));
  const driver = within(config, ['cgroupDriver']);
  // There is no systemd to manage cgroups.
  if (driver.value === 'systemd') checkValue(driver, { oneOf: ['cgroupfs'] }, 'Talos', diagnostics);
  return [
    { config: assemble(section, own) },
    { config: withoutForbidden(config, FORBIDDEN_FIELDS, 'Talos', diagnostics), as: 'fields' },
    { args: argumentsOf(within(section, ['extraArgs']), diagnostics) },
  ];
}

function argumentsOf(extraArgs: Located, diagnostics: Diagnostic[]): Argument[] {
  const { value: flags } = withoutForbidden(extraArgs, FORBIDDEN_FLAGS, 'Talos', diagnostics);
  return Object.entries(asObject(flags)).flatMap(([name, value]) => {
    const at = extraArgs.at([name], 'key');
    if (name.startsWith('-') || isObject(value)) {
      const message = `Talos cannot make a flag of ${name}.`;
      diagnostics.push(diagnose('invalid-flag', at, message, 'Write the name without dashes, and its value as text.'));
      return [];
    }
    if (!Array.isArray(value)) return flagsAt(withValue(extraArgs, { [name]: value }));
    // Releases after 1.12 repeat the flag for each item.
    return value.map((item) => ({ text: `--${name}=${typeof item === 'string' ? item : JSON.stringify(item)}`, at }));
  });
}
