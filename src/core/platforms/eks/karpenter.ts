// Karpenter's EC2NodeClass: spec.kubelet, and the user data that Karpenter merges it with.
import { overlay, TEXT_START, within, withValue, type Located } from '../../formats/located.ts';
import { lifetimeOf } from '../../kubelet/release.ts';
import { asWarning, diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { getAt, isObject, own, sameJson, type JsonObject, type Path } from '../../values/json.ts';
import { bottlerocketLayers, readSettings, settingsIn } from '../bottlerocket/bottlerocket.ts';
import { KUBERNETES_SETTINGS } from '../bottlerocket/bottlerocket-settings.ts';
import { asMap, eksPool, newParts, reportOverridden, skipScript, type PoolParts } from './eks-nodes.ts';
import { DROPPED_SETTINGS, KUBELET_FIELDS, TEXT_SETTINGS } from './karpenter-fields.ts';
import { withNodePools } from './karpenter-node-pool.ts';
import { warnOfUnseen, withoutCpuHints } from './karpenter-prediction.ts';
import { reportMisplaced, type Layout } from '../misplaced.ts';
import { bootstrapScriptLayers, mergeConfigs, mergeNodeConfigs, nodeadmLayers, nodeConfigIn } from './nodeadm.ts';
import { embeddedYaml, textAt, type EmbeddedText } from '../pool-embedded.ts';
import { assemble, checkValue, readFields, type Placed } from '../pool-fields.ts';
import type { KubeletLayer } from '../pool.ts';
import type { Input } from '../reader.ts';
import { kindOfUserData, readMime, readPlainUserData } from '../user-data/user-data.ts';

type Config = Located<JsonObject>;
type FamilyReader = (kubelet: Config, userData: EmbeddedText | undefined, parts: PoolParts) => KubeletLayer[];

export const PLATFORM = 'Karpenter';
const LARGEST_USER_DATA = 16 * 1024;

const LAYOUT: Layout = {
  platform: PLATFORM,
  outline: { spec: { kubelet: true, userData: true, amiFamily: true, amiSelectorTerms: true } },
  home: 'spec.kubelet',
};
/** Of every API version. Windows has one more for each of its releases. */
const FAMILY_NAMES = ['AL2', 'AL2023', 'Bottlerocket', 'Custom', 'Ubuntu'];
/** An indented call may stand behind a test, and be meant for another image. */
const BOOTSTRAP_CALL = /^(sudo )?\/etc\/eks\/bootstrap\.sh\b/;

/** By `amiFamily` in lower case, which is also how an alias begins. */
const FAMILIES: Record<string, FamilyReader> = {
  al2023: readAl2023,
  bottlerocket: readBottlerocket,
  al2: readScripted,
  ubuntu: readScripted,
};

export function readNodeClass(document: Located, diagnostics: Diagnostic[]): Input[] {
  const parts = newParts(diagnostics);
  const spec = within(document, ['spec']);
  const kubelet = readKubelet(within(spec, ['kubelet']), diagnostics);
  reportMisplaced(document, LAYOUT, diagnostics);
  checkFamily(within(spec, ['amiFamily']), diagnostics);
  const read = own(FAMILIES, familyOf(spec)) ?? readCustom;
  const layers = read(kubelet, userDataOf(spec, diagnostics), parts);
  const name = getAt(document.value, ['metadata', 'name']);
  const identity = { format: 'Karpenter EC2NodeClass', name: typeof name === 'string' ? name : undefined };
  const input = eksPool(document, identity, layers, parts);
  if (input.kind !== 'pool') return [input];
  return [{ ...input, pool: { ...input.pool, relate: (find) => withNodePools(input.pool, find) } }];
}

function checkFamily(family: Located, diagnostics: Diagnostic[]): void {
  const { value } = family;
  if (typeof value !== 'string' || !/^[a-z][a-z\d]*$/i.test(value) || /^Windows\d{4}$/.test(value)) return;
  checkValue(family, { oneOf: FAMILY_NAMES }, PLATFORM, diagnostics);
}

/** In lower case. Empty if the EC2NodeClass does not say, as in a patch. */
export function familyOf({ value: spec }: Located): string {
  const family = getAt(spec, ['amiFamily']) ?? getAt(spec, ['amiSelectorTerms', 0, 'alias']);
  return typeof family === 'string' ? family.replace(/@.*/s, '').toLowerCase() : '';
}

function userDataOf(spec: Located, diagnostics: Diagnostic[]): EmbeddedText | undefined {
  const field = within(spec, ['userData']);
  if (field.value !== null) checkValue(field, { type: 'string' }, PLATFORM, diagnostics);
  const userData = textAt(spec, ['userData']);
  if (!userData || userData.text.trim() === '') return undefined;
  if (Buffer.byteLength(userData.text) > LARGEST_USER_DATA) {
    const message = 'userData is larger than the 16 KiB that EC2 allows.';
    diagnostics.push(diagnose('platform-refuses', field.at([], 'key'), message, 'Let a short script fetch the rest.'));
  }
  return userData;
}

function readKubelet(written: Located, diagnostics: Diagnostic[]): Config {
  const entries = Object.entries(asMap(written).value);
  const others = entries.map(([name]) => name).filter((name) => !own(KUBELET_FIELDS, name));
  for (const name of others.filter((field) => lifetimeOf('fields', field))) {
    const message = `Karpenter up to 1.14 has no ${name} in spec.kubelet, and refuses or drops it.`;
    const fix = 'Set it in userData, unless your Karpenter is newer.';
    diagnostics.push(asWarning(diagnose('platform-refuses', written.at([name], 'key'), message, fix)));
  }
  const listed = Object.fromEntries(entries.filter(([name]) => own(KUBELET_FIELDS, name)));
  const closed = isObject(written.value) ? withValue(written, listed) : written;
  const kubelet = assemble(written, [
    ...readFields(closed, KUBELET_FIELDS, { platform: PLATFORM, unknown: 'refused' }, diagnostics),
    ...others.map((name): Placed => [[name], within(written, [name])]),
  ]);
  checkPairs(written, kubelet, diagnostics);
  checkLimits(kubelet, diagnostics);
  return kubelet;
}

/** The kubelet takes any percentage, and the CRD only one with up to two decimals. */
export function checkLimits(kubelet: Config, diagnostics: Diagnostic[]): void {
  for (const field of ['evictionHard', 'evictionSoft']) {
    for (const [signal, value] of Object.entries(asMap(within(kubelet, [field])).value)) {
      if (typeof value !== 'string' || !/^\d*\.\d{3,}%$|^\.\d+%$/.test(value)) continue;
      const message = `Karpenter refuses the percentage ${value}.`;
      const fix = 'Write it with a digit before the point, and at most two after it.';
      diagnostics.push(diagnose('platform-refuses', kubelet.at([field, signal]), message, fix));
    }
  }
}

/** The CRD pairs soft thresholds and grace periods both ways. One without its partner is taken out of `kubelet`. */
function checkPairs(written: Located, kubelet: Config, diagnostics: Diagnostic[]): void {
  const pairs = [
    ['evictionSoft', 'evictionSoftGracePeriod', 'grace period'],
    ['evictionSoftGracePeriod', 'evictionSoft', 'threshold'],
  ] as const;
  for (const [field, partner, noun] of pairs) {
    const signals = asMap(within(kubelet, [field])).value;
    for (const signal of Object.keys(signals)) {
      if (getAt(written.value, [partner, signal]) !== undefined) continue;
      const message = `${field} has ${signal}, but ${partner} has no ${noun} for it, so Karpenter refuses the object.`;
      const fix = `Add ${signal} to ${partner}, or remove it here.`;
      diagnostics.push(diagnose('missing-setting', written.at([field, signal], 'key'), message, fix));
      delete signals[signal];
    }
  }
}

/** Karpenter adds a NodeConfig of its own after the user's. */
function readAl2023(kubelet: Config, userData: EmbeddedText | undefined, parts: PoolParts): KubeletLayer[] {
  const { config, args } = mergeNodeConfigs(userData ? nodeConfigsOf(userData, parts) : [], parts);
  if (userData) reportBootstrapCall(userData, parts);
  const kept = config && withoutKarpenters(config, kubelet, parts);
  if (kept) {
    reportOverridden(kept, kubelet, parts);
    warnOfUnseen(kept, kubelet, parts);
  }
  return nodeadmLayers({ config: mergeConfigs([kept, withoutCpuHints(kubelet, kept, parts)]), args });
}

function reportBootstrapCall(userData: EmbeddedText, parts: PoolParts): void {
  const line = userData.text.split('\n').findIndex((text) => BOOTSTRAP_CALL.test(text)) + 1;
  if (line === 0) return;
  const message = 'On AL2023, bootstrap.sh only prints an error and fails, so its arguments have no effect.';
  const fix = 'Remove the call, and put its settings in spec.kubelet or in a NodeConfig.';
  parts.diagnostics.push(diagnose('ignored-value', userData.at({ line, column: 1 }), message, fix));
}

/** Karpenter labels whatever is a YAML map a NodeConfig, and all else a script. */
function nodeConfigsOf(userData: EmbeddedText, parts: PoolParts): Located[] {
  const kind = kindOfUserData(userData.text);
  if (kind === 'mime') return readMime(userData, true, parts);
  if (kind === 'nodeadm') return nodeConfigIn(userData, parts);
  const [first] = embeddedYaml(userData, []);
  if (kind === 'bottlerocket') refuseFamily(userData, "Bottlerocket's TOML", 'AL2023', parts);
  else if (!isObject(first?.value)) skipScript(parts, userData.at(TEXT_START), 'userData');
  else if (!/^\s*#(!|cloud-config)/.test(userData.text)) return nodeConfigIn(userData, parts);
  else {
    const message = 'This userData is also a YAML map, so Karpenter labels it a NodeConfig, and nodeadm fails on it.';
    const fix = 'Wrap it in MIME, as a part of type text/cloud-config or text/x-shellscript.';
    parts.diagnostics.push(diagnose('platform-refuses', userData.at(TEXT_START), message, fix));
  }
  return [];
}

function refuseFamily(userData: EmbeddedText, found: string, family: string, parts: PoolParts): void {
  const message = `userData is ${found}, which the AMI family ${family} does not read.`;
  const fix = "Write it in that family's format, or choose another AMI.";
  parts.diagnostics.push(diagnose('platform-refuses', userData.at(TEXT_START), message, fix));
}

/** Karpenter writes the pod limit and the taints, whether or not the EC2NodeClass names them. */
function withoutKarpenters(config: Config, kubelet: Config, parts: PoolParts): Config {
  const { maxPods, registerWithTaints, ...rest } = config.value;
  if (maxPods !== undefined && !sameJson(maxPods, kubelet.value.maxPods)) {
    const at = config.at(['maxPods'], 'key');
    const message = `Karpenter always puts its own pod limit over ${at.path}.`;
    parts.diagnostics.push(diagnose('platform-overrides', at, message, 'Set spec.kubelet.maxPods instead.'));
  }
  if (registerWithTaints !== undefined) parts.diagnostics.push(taintsOverridden(config, ['registerWithTaints']));
  return withValue(config, rest);
}

function taintsOverridden(owner: Located<unknown>, path: Path): Diagnostic {
  const at = owner.at(path, 'key');
  const message = `Karpenter replaces ${at.path} with the taints of the NodePool.`;
  return diagnose('platform-overrides', at, message, "Move them to the NodePool's spec.template.spec.taints.");
}

/** Each field of spec.kubelet replaces its setting whole. */
function readBottlerocket(written: Config, userData: EmbeddedText | undefined, parts: PoolParts): KubeletLayer[] {
  const { podsPerCore, ...fields } = written.value;
  const kubelet = withValue(written, fields);
  if (podsPerCore) {
    const message = 'Karpenter ignores podsPerCore on Bottlerocket.';
    parts.diagnostics.push(diagnose('ignored-value', written.at(['podsPerCore'], 'key'), message, 'Use maxPods.'));
  }
  const settings = userData && bottlerocketSettingsOf(userData, parts);
  if (!settings) return bottlerocketLayers({ config: kubelet, labels: [], taints: [] });

  checkPassedOn(within(settings, ['kubernetes']), parts.diagnostics);
  const { config, labels, taints } = readSettings(settings, parts);
  if (taints.length > 0) parts.diagnostics.push(taintsOverridden(settings, ['kubernetes', 'node-taints']));
  const kept = withoutKarpenters(config, kubelet, parts);
  for (const [name, value] of Object.entries(fields)) {
    const replaced = own(kept.value, name);
    delete kept.value[name];
    if (replaced === undefined || sameJson(replaced, value)) continue;
    const [key = ''] = isObject(replaced) ? Object.keys(replaced) : [];
    const message = `Karpenter replaces all of this setting with spec.kubelet.${name}.`;
    const at = config.at(key === '' ? [name] : [name, key], 'key');
    parts.diagnostics.push(diagnose('platform-overrides', at, message, `Keep its values in spec.kubelet.${name}.`));
  }
  warnOfUnseen(kept, kubelet, parts);
  return bottlerocketLayers({ config: overlay(kept, kubelet), labels, taints: [] });
}

function bottlerocketSettingsOf(userData: EmbeddedText, parts: PoolParts): Located | undefined {
  const kind = kindOfUserData(userData.text);
  const isScript = /^\s*#!/.test(userData.text) && !/^[ \t]*\[{1,2}settings/m.test(userData.text);
  if (kind !== 'mime' && kind !== 'nodeadm' && !isScript) return settingsIn(userData, parts);
  refuseFamily(userData, 'not TOML but meant for Amazon Linux', 'Bottlerocket', parts);
  return undefined;
}

/** Karpenter decodes `settings.kubernetes` into a type of its own, and writes that out again. */
function checkPassedOn(kubernetes: Located, diagnostics: Diagnostic[]): void {
  for (const name of Object.keys(asMap(kubernetes).value).filter((key) => own(KUBERNETES_SETTINGS, key))) {
    if (TEXT_SETTINGS.includes(name)) checkValue(within(kubernetes, [name]), { type: 'string' }, PLATFORM, diagnostics);
    if (!DROPPED_SETTINGS.includes(name)) continue;
    const message = `Karpenter up to 1.14 drops ${name} from the user data.`;
    const fix = 'Set it from a bootstrap command, or use amiFamily: Custom, unless your Karpenter is newer.';
    diagnostics.push(asWarning(diagnose('platform-overrides', kubernetes.at([name], 'key'), message, fix)));
  }
}

/** Karpenter passes spec.kubelet to the image's bootstrap script. */
function readScripted(kubelet: Config, userData: EmbeddedText | undefined, parts: PoolParts): KubeletLayer[] {
  if (userData && kindOfUserData(userData.text) === 'bottlerocket') {
    refuseFamily(userData, "Bottlerocket's TOML", 'of this EC2NodeClass', parts);
  } else if (userData && readPlainUserData(userData, 'userData', parts).length > 0) {
    refuseFamily(userData, "for AL2023's nodeadm", 'of this EC2NodeClass', parts);
  }
  return bootstrapScriptLayers({ config: kubelet, args: [] });
}

/** Nothing is merged, so spec.kubelet only tells Karpenter what the user data does. */
function readCustom(kubelet: Config, userData: EmbeddedText | undefined, parts: PoolParts): KubeletLayer[] {
  const settings = userData && kindOfUserData(userData.text) === 'bottlerocket' ? userData : undefined;
  const table = settings && settingsIn(settings, parts);
  if (table) {
    const found = readSettings(table, parts);
    return bottlerocketLayers({
      ...found,
      config: overlay(withoutCpuHints(kubelet, found.config, parts), found.config),
    });
  }
  const documents = userData && !settings ? readPlainUserData(userData, 'userData', parts) : [];
  if (documents.length === 0) return bootstrapScriptLayers({ config: kubelet, args: [] });
  const { config, args } = mergeNodeConfigs(documents, parts);
  return nodeadmLayers({ config: mergeConfigs([withoutCpuHints(kubelet, config, parts), config]), args });
}
