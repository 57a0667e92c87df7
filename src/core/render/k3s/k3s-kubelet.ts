// The kubelet's settings, labels and taints on k3s and RKE2: a drop-in of config.yaml, and one of the kubelet's.
import { layersFor, poolSetup } from '../../check/pool-setup.ts';
import { fitToImage, kubeletSettings } from '../../ensure/kubelet-files.ts';
import type { Gap, NodeConfig, NodeFile } from '../../ensure/node-config.ts';
import { withValue, type Located } from '../../formats/located.ts';
import { writeYaml } from '../../formats/yaml-write.ts';
import { formatTaint } from '../../k8s/taint.ts';
import { CONFIG_HEADER, withoutHeader } from '../../kubelet/decode.ts';
import { fieldOfFlag, flagOfField } from '../../kubelet/flag-fields.ts';
import { flagTexts } from '../../kubelet/flag-texts.ts';
import type { Release } from '../../kubelet/release.ts';
import { KUBELET_DEFAULTS, KUBELET_DROP_INS_SINCE, LIST_KEYS } from '../../platforms/k3s/k3s-tables.ts';
import { pathsOf, platformLayers, type Distribution } from '../../platforms/k3s/k3s-tables.ts';
import { LABELS_FLAG } from '../../profile/node-labels.ts';
import { diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import {
  asObject,
  clone,
  getAt,
  isObject,
  leaves,
  setAt,
  sortedEntries,
  sortKeys,
  type JsonObject,
} from '../../values/json.ts';
import { holdsSecret } from '../../values/redact.ts';
import { formatVersion } from '../../values/version.ts';
import { listOf } from '../../values/wording.ts';

/** Both folders are read in the order of the names, and the last file wins. */
export const LAST_NAME = 'zz-nodetailor';

interface KubeletOutput {
  files: NodeFile[];
  gaps: Gap[];
  diagnostics: Diagnostic[];
}

export function kubeletOutput(config: NodeConfig, distribution: Distribution, release: Release): KubeletOutput {
  const fields = fittedFields(config, distribution, release);
  const origin = fields.at([]);
  const { inFile, args, gaps } = splitFields(fields, distribution, release);
  const { [LABELS_FLAG]: labels = '', ...flags } = config.kubelet.flags.value;
  const taints = 'registerWithTaints' in fields.value ? [] : config.taints;
  // Without the `+`, each list would replace that of the node's own config.yaml.
  const lists = {
    [`${LIST_KEYS.args}+`]: [...args, ...sortedEntries(flags).map(([name, text]) => `${name}=${text}`)],
    [`${LIST_KEYS.labels}+`]: labels.split(',').filter((label) => label !== ''),
    [`${LIST_KEYS.taints}+`]: taints.map(({ taint }) => formatTaint(taint)),
  };

  const paths = pathsOf(distribution);
  const mode = holdsSecret(fields.value) ? 0o600 : 0o644;
  // Each is written even when it is empty, so that it replaces the file of an earlier render.
  const files = [{ path: `${paths.config}.d/${LAST_NAME}.yaml`, mode, content: writeYaml(lists), origin }];
  if (release.version >= KUBELET_DROP_INS_SINCE) {
    const content = writeYaml({ ...CONFIG_HEADER, ...(sortKeys(inFile) as JsonObject) });
    files.push({ path: `${paths.kubeletDropIns}/${LAST_NAME}.conf`, mode, content, origin });
  }
  return { files, gaps, diagnostics: lostSysctls(fields, distribution) };
}

/** A profile's own `registerWithTaints` replaces the node's list, so its other taints then join that field. */
function fittedFields(config: NodeConfig, distribution: Distribution, release: Release): Located<JsonObject> {
  const at = config.kubelet.config.at([]);
  const layers = layersFor({ format: distribution.platform, at, layers: platformLayers(distribution) }, release);
  const taints = 'registerWithTaints' in config.kubelet.config.value ? config.taints : [];
  const { config: fields } = kubeletSettings(fitToImage({ ...config, taints }, poolSetup(layers, release, at)));
  return withValue(fields, withoutHeader(fields.value));
}

interface SplitFields {
  inFile: JsonObject;
  args: string[];
  gaps: Gap[];
}

function splitFields(fields: Located<JsonObject>, distribution: Distribution, release: Release): SplitFields {
  const hasDropIns = release.version >= KUBELET_DROP_INS_SINCE;
  // The distribution's own flags beat a drop-in, and some kubelets ignore resolvConf in one.
  const needsFlag = (flag = ''): boolean => flag === 'resolv-conf' || Object.hasOwn(distribution.flags, flag);
  const inFile = hasDropIns ? clone(fields.value) : {};
  const args = new Map<string, string[]>();
  const gaps = new Map<string, Gap>();
  for (const [leaf] of leaves(fields.value)) {
    const flag = flagOfField(leaf);
    if (leaf.length === 0 || (hasDropIns && !needsFlag(flag))) continue;
    const path = (flag && fieldOfFlag(flag)) || leaf;
    const texts = flag && flagTexts(flag, withPlatformKeys(fields.value, path), release);
    if (flag && texts) {
      args.set(flag, texts);
      setAt(inFile, path, undefined);
      continue;
    }
    const field = path.join('.');
    const since = formatVersion(KUBELET_DROP_INS_SINCE);
    const message = hasDropIns
      ? `${distribution.platform} takes ${field} only as the flag --${flag}, which cannot hold this value.`
      : `Before ${since}, ${distribution.platform} takes only flags for the kubelet, and none can hold this ${field}.`;
    const fix = hasDropIns ? 'Remove it' : `Render for ${since} or later, remove it`;
    gaps.set(field, { name: `kubelet.config.${path[0]}`, message, fix, origin: fields.at(path) });
    setAt(inFile, path, undefined);
  }
  const sorted = sortedEntries(Object.fromEntries(args));
  return {
    inFile,
    args: sorted.flatMap(([flag, texts]) => texts.map((text) => `${flag}=${text}`)),
    gaps: [...gaps.values()],
  };
}

/** A flag under kubelet-arg replaces the distribution's own, so a map takes along the keys that it does not name. */
function withPlatformKeys(fields: JsonObject, path: readonly (string | number)[]): JsonObject[string] {
  const [value = null, platforms] = [getAt(fields, path), getAt(KUBELET_DEFAULTS, path)];
  if (!isObject(value)) return value;
  const merged = { ...asObject(platforms), ...value };
  return Object.fromEntries(Object.entries(merged).filter(([, item]) => item !== null));
}

function lostSysctls(fields: Located<JsonObject>, { platform, unsafeSysctls }: Distribution): Diagnostic[] {
  const listed = fields.value.allowedUnsafeSysctls;
  if (!Array.isArray(listed)) return [];
  const allows = (name: string): boolean =>
    listed.some((item) => item === name || (typeof item === 'string' && matchesPrefix(item, name)));
  const lost = unsafeSysctls.filter((name) => !allows(name));
  if (lost.length === 0) return [];
  const message = `This list replaces that of ${platform}, whose ServiceLB pods cannot start without ${listOf(lost)}.`;
  const fix = 'Add what is missing, unless the cluster runs with --disable servicelb.';
  return [diagnose('needs-attention', fields.at(['allowedUnsafeSysctls']), message, fix)];
}

function matchesPrefix(pattern: string, name: string): boolean {
  return pattern.endsWith('*') && name.startsWith(pattern.slice(0, -1));
}
