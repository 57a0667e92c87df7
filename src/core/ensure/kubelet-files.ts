// How the kubelet's settings reach a machine: in a service of our own, or as an override of the image's.
import { locatedAt, overlay, withValue, type Located } from '../formats/located.ts';
import { commandWord, writeUnit } from '../formats/unit.ts';
import { writeYaml } from '../formats/yaml-write.ts';
import type { FlagUse } from '../kubelet/command-line.ts';
import { CONFIG_HEADER } from '../kubelet/decode.ts';
import { flagOfField } from '../kubelet/flag-fields.ts';
import type { KubeletSetup } from '../kubelet/layers.ts';
import {
  formatRules,
  planOverride,
  wrapSetup,
  type KubeletOverride,
  type KubeletSettings,
} from '../kubelet/override.ts';
import type { Release } from '../kubelet/release.ts';
import { withoutRemoved } from '../kubelet/removals.ts';
import type { Position } from '../values/diagnostic.ts';
import { mergeByKey, own, sortedEntries, sortKeys, type Json, type JsonObject } from '../values/json.ts';
import { formatTaint, uniqueTaints, type Taint } from '../k8s/taint.ts';
import { holdsSecret } from '../values/redact.ts';
import { KUBELET_CONFIG_PATH } from './bootstrap-flags.ts';
import { fitFields } from './kubelet-fit.ts';
import { formatSetAsideTable, setAsideTable } from './kubelet-set-aside.ts';
import { HARDENED_MODE, type KubeletService, type NodeConfig, type NodeFile, type NodeUnit } from './node-config.ts';
import { withClearedCgroups } from './reserved-cgroups.ts';
import { withSettings } from './script.ts';
import fitScript from './scripts/fit.sh';
import refreshScript from './scripts/refresh.sh';
import removeGatesScript from './scripts/remove-gates.sh';
import stoppedScript from './scripts/stopped.sh';
import wrapScript from './scripts/wrap.sh';
import { CONFIG_FILE, FLAGS_FILE, KUBELET_UNIT, OWN_FOLDER } from './host-layout.ts';

export interface FilesAndUnits {
  files: NodeFile[];
  units: NodeUnit[];
}

/** The kubelet's settings with the config's taints among them. */
export function kubeletSettings({ kubelet, taints }: NodeConfig): KubeletSettings {
  const listed = kubelet.config.value.registerWithTaints ?? [];
  const [first] = taints;
  if (!first || !Array.isArray(listed)) return kubelet;
  const isTaint = (item: Json): item is Taint => typeof item === 'object' && item !== null;
  if (!listed.every(isTaint)) return kubelet;

  const registerWithTaints = uniqueTaints([...listed, ...taints.map(({ taint }) => taint)]);
  const value = { ...kubelet.config.value, registerWithTaints };
  const config =
    listed.length > 0 ? kubelet.config : overlay(kubelet.config, locatedAt({ registerWithTaints }, first.origin));
  return { ...kubelet, config: withValue(config, value) };
}

export function overrideOf(config: NodeConfig, release: Release): KubeletOverride {
  const replacesTaints = 'registerWithTaints' in config.kubelet.config.value;
  return planOverride(
    withClearedCgroups(kubeletSettings(config)),
    replacesTaints ? [] : config.taints.map(({ taint }) => taint),
    release,
  );
}

/** The fields whose values wrap.sh settles only at each start, when the image's own can be read. */
function fittedFields({ kubelet, taints }: NodeConfig): string[] {
  const joinsTaints = taints.length > 0 && !('registerWithTaints' in kubelet.config.value);
  return [...(kubelet.fitted?.fields ?? []), ...(joinsTaints ? ['registerWithTaints'] : [])];
}

/** The config with those fields settled, for a machine that has `base` of its own. */
export function fitToImage(config: NodeConfig, image: KubeletSetup): NodeConfig {
  const { kubelet } = config;
  const base = withoutRemoved(image, kubelet.removals?.value ?? {});
  const ours = kubeletSettings(config).config;
  const fitted = fitFields(fittedFields(config), ours.value, base, kubelet.fitted?.memory);
  // Our taints alone stay out of the fields, where they would replace those of the image's flag.
  const isJoinedByFlag = base.flags.some(({ name }) => name === 'register-with-taints');
  if (isJoinedByFlag) delete fitted.registerWithTaints;
  const positions = 'registerWithTaints' in fitted ? ours : kubelet.config;
  return { ...config, kubelet: { ...kubelet, config: withValue(positions, mergeByKey(kubelet.config.value, fitted)) } };
}

/** What the kubelet will start with, on a machine that has `base` of its own. */
export function resultingSetup(config: NodeConfig, base: KubeletSetup, release: Release): KubeletSetup {
  if (!config.kubeletService) return wrapSetup(base, overrideOf(fitToImage(config, base), release));
  const { file, flags } = serviceSetup(config, release);
  return { file, dropIns: base.dropIns, flags: [...base.flags, ...flags] };
}

export function kubeletFiles(config: NodeConfig, release: Release): FilesAndUnits {
  const service = config.kubeletService;
  if (!service) return overrideFiles(overrideOf(config, release), fittedFields(config), config.kubelet.config.at([]));
  const { file, flags } = serviceSetup(config, release);
  const { origin } = service;
  const content = serviceUnit(service, flags, release);
  return {
    files: [configFile(KUBELET_CONFIG_PATH, file.value, origin)],
    units: [{ name: KUBELET_UNIT, enabled: true, content, isHardened: true, dropIns: [], origin }],
  };
}

/** `check` wants only the paths of these files, so their text is made when it is read. */
function configFile(path: string, config: JsonObject, origin: Position): NodeFile {
  return {
    path,
    mode: HARDENED_MODE,
    isOnlyHardened: !holdsSecret(config),
    get content(): string {
      return writeYaml(sortKeys(config));
    },
    origin,
  };
}

function serviceSetup(config: NodeConfig, release: Release): { file: Located<JsonObject>; flags: FlagUse[] } {
  const settings = kubeletSettings(config);
  const fields = { ...settings.config.value };
  const flags = sortedEntries(settings.flags.value).map(([name, text]) => ({
    name,
    text,
    at: settings.flags.at([name], 'key'),
  }));
  for (const field of release.behaviours.flagOnlyFields) {
    const value = fields[field];
    if (value === undefined) continue;
    delete fields[field];
    flags.push({ name: flagOfField([field])!, text: flagText(value), at: settings.config.at([field]) });
  }
  return { file: withValue(settings.config, { ...CONFIG_HEADER, ...fields }), flags };
}

function flagText(value: Json): string {
  if (Array.isArray(value)) return (value as Taint[]).map(formatTaint).join(',');
  return typeof value === 'string' ? value : JSON.stringify(value);
}

function serviceUnit(service: KubeletService, flags: readonly FlagUse[], release: Release): string {
  const words = flags.map(({ name, text }) => {
    const isBare = text === 'true' && own(release.flags, name) === 'bool';
    return commandWord(isBare ? `--${name}` : `--${name}=${text}`);
  });
  for (const [name, variable] of Object.entries(service.variableFlags)) {
    words.push(`--${name}${name === 'node-ip' ? ' ' : '='}\${${variable}}`);
  }
  return writeUnit([
    [
      'Unit',
      [
        'Description=kubelet: The Kubernetes Node Agent',
        'Documentation=https://kubernetes.io/docs/home/',
        `${service.runtimeDependency}=${service.runtimeUnit}`,
        `After=${service.runtimeUnit}`,
      ],
    ],
    [
      'Service',
      [
        'User=root',
        'Restart=always',
        'RestartSec=10',
        'StartLimitInterval=0',
        'CPUAccounting=true',
        'MemoryAccounting=true',
        'Environment="PATH=/opt/bin:/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin/"',
        'EnvironmentFile=-/etc/environment',
        ...service.preparations.map((script) => `ExecStartPre=/bin/bash ${script}`),
        ['ExecStart=/opt/bin/kubelet $KUBELET_EXTRA_ARGS', ...words].join(' \\\n  '),
      ],
    ],
    ['Install', ['WantedBy=multi-user.target']],
  ]);
}

function overrideFiles(override: KubeletOverride, fitted: string[], origin: Position): FilesAndUnits {
  const { dropIn, rules } = override;
  if (!dropIn && rules.length === 0) return { files: [], units: [] };
  const table = setAsideTable(override);
  const [FITTED, PROTECTS] = [fitted.join(' '), String(table.some(({ when }) => when === 'never'))];
  const script = (name: string, text: string, settings: Record<string, string>): NodeFile => ({
    path: `${OWN_FOLDER}/${name}`,
    mode: 0o755,
    get content(): string {
      return withSettings(text, settings);
    },
    origin,
  });
  const files = [
    ...(dropIn ? [configFile(CONFIG_FILE, dropIn.value, origin)] : []),
    { path: FLAGS_FILE, mode: 0o644, content: formatRules(rules), origin },
    ...(fitted.length > 0 ? [script('fit.sh', fitScript, {})] : []),
    script('refresh.sh', refreshScript, { PROTECTS }),
    ...(rules.some(({ action }) => action === 'remove-gate') ? [script('remove-gates.sh', removeGatesScript, {})] : []),
    script('stopped.sh', stoppedScript, { FITTED, SETTINGS: formatSetAsideTable(table) }),
    script('wrap.sh', wrapScript, { FITTED, PROTECTS }),
  ];
  const hooks = [`ExecStartPre=-/bin/sh ${OWN_FOLDER}/refresh.sh`, `ExecStopPost=-/bin/sh ${OWN_FOLDER}/stopped.sh`];
  const content = writeUnit([['Service', hooks]]);
  const dropIns = [{ name: 'zz-nodetailor.conf', content, isHardened: true }];
  return { files, units: [{ name: KUBELET_UNIT, dropIns, origin }] };
}
