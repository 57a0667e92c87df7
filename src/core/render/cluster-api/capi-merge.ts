// Merges a NodeConfig into a Cluster API bootstrap object.
import { poolSetup } from '../../check/pool-setup.ts';
import { kernelFiles, combineUnits, unitFiles } from '../../ensure/host-content.ts';
import { OWN_FOLDER } from '../../ensure/host-layout.ts';
import { fitToImage, kubeletSettings } from '../../ensure/kubelet-files.ts';
import { emptyConfig, type Gap, type NodeConfig, type NodeFile } from '../../ensure/node-config.ts';
import { clearedCgroups } from '../../ensure/reserved-cgroups.ts';
import { within, withValue, type Located } from '../../formats/located.ts';
import { writeYaml } from '../../formats/yaml-write.ts';
import { CONFIG_HEADER } from '../../kubelet/decode.ts';
import type { KubeletSetup } from '../../kubelet/layers.ts';
import type { Release } from '../../kubelet/release.ts';
import { readFiles } from '../../platforms/cluster-api/cluster-api-files.ts';
import { BODIES, PHASES } from '../../platforms/cluster-api/cluster-api-tables.ts';
import { dialectOf, isOwnCommand, kubeletLayers, patchFolder } from '../../platforms/cluster-api/cluster-api.ts';
import type { KubeletLayer } from '../../platforms/pool.ts';
import { diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import {
  asObject,
  clone,
  compareText,
  getAt,
  isObject,
  listAt,
  own,
  setAt,
  sortKeys,
  textIn,
} from '../../values/json.ts';
import type { Json, JsonObject, Path } from '../../values/json.ts';
import { holdsSecret } from '../../values/redact.ts';
import { BodyEditor, RECORD_ANNOTATION } from './capi-body.ts';
import { commandsFor, fileEntry } from './capi-host.ts';
import { register } from './capi-kubelet.ts';
import { storeKeptFiles } from '../first-boot.ts';

/** kubeadm applies patches in the order of their names, and the last one wins. */
const PATCH_NAME = 'kubeletconfigurationzz-nodetailor+merge.yaml';
const USUAL_PATCHES = '/etc/kubernetes/patches';
const RECORD_PATH = ['metadata', 'annotations', RECORD_ANNOTATION];

export interface Merged {
  object: Located<JsonObject>;
  /** Ours, before they were encoded. */
  files: NodeFile[];
  gaps: Gap[];
  notes: string[];
  diagnostics: Diagnostic[];
}

export function bodyPathOf({ value }: Located): Path {
  return own<Path>(BODIES, textIn(value, ['kind'])) ?? [];
}

function isControlPlane(object: Located): boolean {
  const body = getAt(object.value, bodyPathOf(object));
  const kind = textIn(object.value, ['kind']);
  const starts = kind === 'KubeadmConfig' && isObject(getAt(body, ['initConfiguration']));
  return kind.includes('ControlPlane') || starts || isObject(getAt(body, ['joinConfiguration', 'controlPlane']));
}

/** A control plane's first node reads initConfiguration, and every other node joinConfiguration. */
export function phasesOf(object: Located): string[] {
  const hasInit = isObject(getAt(object.value, [...bodyPathOf(object), 'initConfiguration']));
  return hasInit || textIn(object.value, ['kind']).includes('ControlPlane') ? PHASES : ['joinConfiguration'];
}

export function layersOf(object: Located, phase: string): KubeletLayer[] {
  return kubeletLayers(within(object, bodyPathOf(object)), phase, dialectOf(object));
}

/** The object as it would be without any render. Its positions are those of the user's file, or near them. */
export function withoutRendered(object: Located<JsonObject>, release: Release): Located<JsonObject> {
  return merge(object, emptyConfig(object.at([])), release, () => ({ flags: [] })).object;
}

export function mergeInto(object: Located<JsonObject>, config: NodeConfig, release: Release): Merged {
  const bare = withoutRendered(object, release);
  return merge(object, config, release, (phase) => poolSetup(layersOf(bare, phase), release, object.at([])));
}

function merge(
  object: Located<JsonObject>,
  config: NodeConfig,
  release: Release,
  baseOf: (phase: string) => KubeletSetup,
): Merged {
  const value = clone(object.value);
  const written = getAt(value, bodyPathOf(object));
  const earlier = new Set(textIn(value, RECORD_PATH).split('\n'));
  const editor = new BodyEditor(asObject(written), dialectOf(object).shape, earlier);
  const merged: Merged = { object: withValue(object, value), files: [], gaps: [], notes: [], diagnostics: [] };

  const patches = phasesOf(object).flatMap((phase) => {
    const base = baseOf(phase);
    const settings = kubeletSettings({ ...fitToImage({ ...config, taints: [] }, base), taints: config.taints });
    const fields = register(settings, { ...merged, editor, phase, release, isControlPlane: isControlPlane(object) });
    for (const field of Object.keys(clearedCgroups(settings))) {
      if (getAt(base.file?.value, [field])) fields[field] = '';
    }
    return patchFile(editor, phase, withOtherThresholds(fields, base, release), config);
  });
  const content = {
    files: storeKeptFiles([...kernelFiles(config), ...config.files]),
    units: combineUnits(config.units),
  };
  const hostFiles = [...content.files, ...content.units.flatMap(unitFiles)].sort((a, b) => compareText(a.path, b.path));
  merged.files = [...onePerPath(patches, merged.diagnostics), ...hostFiles];
  setFiles(editor, within(object, bodyPathOf(object)), merged);
  setCommands(editor, commandsFor(config, content));

  if (!isObject(written) && Object.keys(editor.body).length > 0) setAt(value, bodyPathOf(object), editor.body);
  const record = [...editor.added].sort().map((line) => `${line}\n`);
  new BodyEditor(value, undefined, earlier).put(RECORD_PATH, record.join(''));
  return merged;
}

/** A main file that names one threshold has only that one, and kubeadm's own names none. */
function withOtherThresholds(fields: JsonObject, base: KubeletSetup, release: Release): JsonObject {
  if (!isObject(fields.evictionHard) || isObject(getAt(base.file?.value, ['evictionHard']))) return fields;
  return { ...fields, evictionHard: { ...(release.defaults.evictionHard as JsonObject), ...fields.evictionHard } };
}

/** kubeadm reads one folder, and fails if that is missing. */
function patchFile(editor: BodyEditor, phase: string, fields: JsonObject, config: NodeConfig): NodeFile[] {
  const usersPaths = listAt(editor.body, ['files'])
    .map((file) => textIn(file, ['path']))
    .filter((path) => !editor.wasAdded('file', path));
  const isUsed = (folder: string): boolean => usersPaths.some((path) => path.startsWith(`${folder}/`));
  const named = patchFolder({ value: editor.body }, phase);
  const isOurs = named === '' || editor.wasAdded(phase, 'patches');
  if (Object.keys(fields).length === 0) {
    if (isOurs && !isUsed(named)) editor.put([phase, 'patches', 'directory'], '');
    return [];
  }
  // To name a folder that has patches of the user's would put those into effect too.
  const folder = named || (isUsed(USUAL_PATCHES) ? `${OWN_FOLDER}/patches` : USUAL_PATCHES);
  if (named === '') editor.put([phase, 'patches', 'directory'], folder);
  if (isOurs) editor.record(phase, 'patches');
  const content = writeYaml({ ...CONFIG_HEADER, ...sortKeys(fields) });
  return [
    {
      path: `${folder}/${PATCH_NAME}`,
      mode: holdsSecret(fields) ? 0o600 : 0o644,
      content,
      origin: config.kubelet.config.at([]),
    },
  ];
}

function onePerPath(patches: NodeFile[], diagnostics: Diagnostic[]): NodeFile[] {
  const [first, second] = patches;
  if (!first || first.path !== second?.path) return patches;
  if (first.content !== second.content) {
    const message =
      'initConfiguration and joinConfiguration share a folder of patches, but their flags need different ones.';
    const fix = 'Give the two the same kubeletExtraArgs, or each a patches.directory of its own.';
    diagnostics.push(diagnose('file-conflict', first.origin, message, fix));
  }
  return [first];
}

/** A file of the user's is never replaced. One that already says the same stays as it is written. */
function setFiles(editor: BodyEditor, body: Located, { files, gaps, diagnostics }: Merged): void {
  const theirs = new Map(readFiles(body, []).map((file) => [file.path.value, file]));
  const isIgnition = editor.body.format === 'ignition';
  const entries = files.flatMap((file) => {
    const existing = editor.wasAdded('file', file.path) ? undefined : theirs.get(file.path);
    if (!existing) return fileEntry(file, isIgnition, gaps) ?? [];
    const hasSameText = typeof existing.content !== 'string' && existing.content.text === file.content;
    if (hasSameText && parseInt(existing.mode?.value ?? '644', 8) === file.mode) return [];
    const message = `The object already writes ${file.path}, with other content or permissions.`;
    diagnostics.push(diagnose('file-conflict', file.origin, message, 'Take it out of the object, or of the profile.'));
    return [];
  });
  const pathOf = (file: Json): string => textIn(file, ['path']);
  editor.put(['files'], editor.merge('file', listAt(editor.body, ['files']), entries, pathOf));
}

/** Ours come last at first, since the user's may install what they act on. After that they keep their place. */
function setCommands(editor: BodyEditor, ours: readonly string[]): void {
  const before = listAt(editor.body, ['preKubeadmCommands']);
  const theirs = before.filter((command) => !isOwnCommand(command));
  const place = before.findIndex(isOwnCommand);
  editor.put(['preKubeadmCommands'], theirs.toSpliced(place < 0 ? theirs.length : place, 0, ...ours));
}
