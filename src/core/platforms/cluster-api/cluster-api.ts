// Cluster API's kubeadm bootstrap configurations, and the objects that give them a version.
import { within, withValue, type Located } from '../../formats/located.ts';
import { asWarning, diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { getAt, isObject, keysOf, listAt, own, textIn, type Json, type Path } from '../../values/json.ts';
import { closest } from '../../values/wording.ts';
import { carryFiles, type LeftOut, type NodeFile } from '../carried-files.ts';
import { folderOf, hasPlaceholder, isKubeletPatch, KubeletFiles, readFiles } from './cluster-api-files.ts';
import { BODIES, LIMITS, OWN_COMMAND, PHASES, SHAPES } from './cluster-api-tables.ts';
import { kubeadmDefaults, misplacedFields, registrationFlags, type Dialect } from '../kubeadm/kubeadm-node.ts';
import { reportMisplaced, type Layout, type Outline } from '../misplaced.ts';
import { assemble, unknownName, type Placed } from '../pool-fields.ts';
import { versionAt, type FindRelated, type KubeletLayer, type Pool, type PoolVersion } from '../pool.ts';
import type { Input } from '../reader.ts';

/** Where each kind has the spec of its machines, with their version and their bootstrap configuration. */
const MACHINES: Readonly<Record<string, Path>> = {
  Machine: ['spec'],
  MachineSet: ['spec', 'template', 'spec'],
  MachineDeployment: ['spec', 'template', 'spec'],
  MachinePool: ['spec', 'template', 'spec'],
};

const SCRIPTS = ['bootCommands', 'preKubeadmCommands', 'postKubeadmCommands'];
const HOST_SETUP = ['diskSetup', 'mounts', 'ntp', 'users', 'ignition'];

function keyOf(kind: string, name: string): string {
  return `cluster-api/${kind}/${name}`;
}

/** A machine, a ClusterClass or a Cluster, filed under each object that it refers to. */
export function readClusterApiReferrer(document: Located): Input[] {
  const { value } = document;
  const className =
    textIn(value, ['spec', 'topology', 'class']) || textIn(value, ['spec', 'topology', 'classRef', 'name']);
  const keys = new Set(className ? [keyOf('ClusterClass', className)] : referencesIn(getAt(value, ['spec'])));
  const related = [...keys].map((key): Input => ({ kind: 'related', key, document }));
  if (!/kubeletExtraArgs|\/files\b/.test(JSON.stringify(listAt(value, ['spec', 'patches'])))) return related;
  const at = document.at(['spec', 'patches'], 'key');
  return [...related, { kind: 'skipped', at, reason: "a ClusterClass's patches are not applied to its templates" }];
}

function referencesIn(value: Json | undefined): string[] {
  if (typeof value !== 'object' || value === null) return [];
  const [kind, name] = [textIn(value, ['kind']), textIn(value, ['name'])];
  return own<Path>(BODIES, kind) && name ? [keyOf(kind, name)] : Object.values(value).flatMap(referencesIn);
}

export function readClusterApi(document: Located, diagnostics: Diagnostic[]): Input[] {
  const kind = textIn(document.value, ['kind']);
  const path = own<Path>(BODIES, kind);
  if (!path) return [];
  const body = within(document, path);
  if (isForWindows(body)) return [{ kind: 'skipped', at: document.at([]), reason: `this ${kind} is for Windows` }];

  const dialect = dialectOf(document);
  const files = readFiles(body, diagnostics);
  diagnostics.push(...misplacedFields(body), ...misspeltParts(body));
  reportMisplaced(document, layoutOf(path), diagnostics);
  if (dialect.shape === 'list') diagnostics.push(...pastLimits(body));

  const name = textIn(document.value, ['metadata', 'name']);
  const base: Pool = {
    format: `Cluster API ${kind}`,
    name: name === '' ? undefined : name,
    at: document.at([]),
    version: versionAt(document, ['spec', 'version']),
    layers: [],
    fillsPlaceholders: true,
    hasLiteralFiles: !listAt(body.value, ['files']).some(isTemplate),
  };
  const relate = (find: FindRelated, found: Diagnostic[]): Pool[] => {
    const referrers = referrersOf(document, find);
    const isPatched = referrers.some(({ value }) => listAt(value, ['spec', 'patches']).length > 0);
    const pools = poolsOf(
      base,
      { body, files, dialect, isPatched, isControlPlane: kind.includes('ControlPlane') },
      found,
    );
    const versions = base.version ? [] : versionsOf(referrers, find);
    return versions.length === 0 ? pools : versions.flatMap((version) => pools.map((pool) => ({ ...pool, version })));
  };
  return [{ kind: 'pool', pool: { ...base, relate } }];
}

export function dialectOf({ value }: Located): Dialect {
  const api = textIn(value, ['apiVersion']);
  return { api, shape: own(SHAPES, api.replace(/^.*\//, '')) };
}

/** The kubelet of the node that reads this phase, over kubeadm's defaults. The reader reports the faults on the way. */
export function kubeletLayers(body: Located, phase: string, dialect: Dialect): KubeletLayer[] {
  const files = new KubeletFiles(readFiles(body, []), { diagnostics: [], skipped: [] });
  return [kubeadmDefaults(), ...phaseLayers({ body, dialect }, phase, files, [])];
}

/** Nothing is filled in inside encoded content. */
function isTemplate(file: Json): boolean {
  return hasPlaceholder(textIn(file, ['encoding']) ? textIn(file, ['path']) : JSON.stringify(file));
}

function layoutOf(path: Path): Layout {
  const body: Outline = { initConfiguration: true, joinConfiguration: true, files: true };
  const outline = path.reduceRight((below: Outline, key) => ({ [key]: below }), body);
  return { platform: 'Cluster API', outline, home: 'nodeRegistration.kubeletExtraArgs, or a patch in files' };
}

export function isForWindows({ value }: Located): boolean {
  const registration = JSON.stringify(getAt(value, ['joinConfiguration', 'nodeRegistration']) ?? '');
  const hasDrive = listAt(value, ['files']).some((file) => /^[a-z]:[\\/]/i.test(textIn(file, ['path'])));
  return hasDrive || /npipe:|"windows-(priorityclass|service)"/.test(registration);
}

function referrersOf({ value }: Located, find: FindRelated): Located[] {
  const namespace = textIn(value, ['metadata', 'namespace']);
  return find(keyOf(textIn(value, ['kind']), textIn(value, ['metadata', 'name']))).filter(
    (referrer) => namespace === '' || ['', namespace].includes(textIn(referrer.value, ['metadata', 'namespace'])),
  );
}

function versionsOf(referrers: readonly Located[], find: FindRelated): PoolVersion[] {
  const all = referrers.flatMap((referrer) => {
    const machine = own(MACHINES, textIn(referrer.value, ['kind']));
    if (machine) return versionAt(referrer, [...machine, 'version']) ?? [];
    const clusters = referrersOf(referrer, find);
    return clusters.flatMap((cluster) => versionAt(cluster, ['spec', 'topology', 'version']) ?? []);
  });
  return [...new Map(all.map((version) => [version.minor, version])).values()];
}

function misspeltParts(body: Located): Diagnostic[] {
  const known = [...PHASES, 'files'];
  return keysOf(body.value)
    .filter((name) => !known.includes(name) && closest(name, known) !== undefined)
    .flatMap((name) => unknownName(body, name, known, { platform: 'Cluster API', unknown: 'refused' }));
}

export function pastLimits(body: Located): Diagnostic[] {
  const refuse = (path: Path, message: string, fix: string): Diagnostic =>
    diagnose('platform-refuses', body.at(path, 'key'), message, fix);
  const tooLong = (path: Path, limit: number, fix: string): Diagnostic[] =>
    Array.from(textIn(body.value, path)).length > limit
      ? [refuse(path, `Cluster API v1beta2 allows at most ${limit} characters here.`, fix)]
      : [];
  const contents = listAt(body.value, ['files']).flatMap((_, index) =>
    tooLong(['files', index, 'content'], LIMITS.content, 'Use the encoding gzip+base64, or contentFrom.'),
  );
  const flags = PHASES.flatMap((phase) => {
    const path = [phase, 'nodeRegistration', 'kubeletExtraArgs'];
    const seen = new Set<string>();
    return listAt(body.value, path).flatMap((item, index) => {
      const name = textIn(item, ['name']);
      const isRepeat = name !== '' && seen.has(name);
      seen.add(name);
      return isRepeat
        ? [refuse([...path, index], `Cluster API allows ${name} only once in kubeletExtraArgs.`, 'Merge the two.')]
        : tooLong([...path, index, 'value'], LIMITS.flagValue, 'Move the setting to a patch.');
    });
  });
  return [...contents, ...flags];
}

interface Bootstrap {
  body: Located;
  files: NodeFile[];
  dialect: Dialect;
  isControlPlane: boolean;
  /** Whether a ClusterClass patches it. */
  isPatched: boolean;
}

/** One pool for the node that starts the cluster, and one for those that join it. */
function poolsOf(base: Pool, bootstrap: Bootstrap, diagnostics: Diagnostic[]): Pool[] {
  const { body, files } = bootstrap;
  const leftOut = otherParts(body);
  const kubeletFiles = new KubeletFiles(files, { diagnostics, skipped: leftOut.skipped });
  const written = PHASES.filter((phase) => isObject(getAt(body.value, [phase])));
  const kubelets = (written.length > 0 ? written : ['joinConfiguration']).map((phase) =>
    phaseLayers(bootstrap, phase, kubeletFiles, diagnostics),
  );

  const strays = files.filter((file) => isKubeletPatch(file) && !kubeletFiles.used.has(file));
  const unnamed = strays.filter((file) => !PHASES.some((phase) => patchFolder(body, phase) === folderOf(file)));
  const doubtful = unnamed.filter((file) => mayBeNamedElsewhere(file, bootstrap));
  const presumed = [...new Set(doubtful.map(folderOf))].flatMap((folder) => kubeletFiles.patches(folder));
  diagnostics.push(...unnamed.filter((file) => !doubtful.includes(file)).map(unnamedPatch), ...halfPatched(bootstrap));

  const others = files.filter((file) => !kubeletFiles.used.has(file));
  const spec = assemble(body, [...carryFiles(others, leftOut), ...switchedUnits(body)]);
  return kubelets.map((layers) => ({ ...base, ...leftOut, spec, layers: [kubeadmDefaults(), ...presumed, ...layers] }));
}

function phaseLayers(
  { body, dialect }: Pick<Bootstrap, 'body' | 'dialect'>,
  phase: string,
  files: KubeletFiles,
  diagnostics: Diagnostic[],
): KubeletLayer[] {
  const args = [...registrationFlags(within(body, [phase]), dialect, diagnostics), ...files.extraFlags()];
  const named = files.namedBy(args);
  const folder = patchFolder(body, phase);
  return [...(folder ? files.patches(folder) : []), ...named, { args }];
}

export function patchFolder(body: Pick<Located, 'value'>, phase: string): string {
  return textIn(body.value, [phase, 'patches', 'directory']).replace(/\/+$/, '');
}

function mayBeNamedElsewhere(file: NodeFile, { body, isPatched }: Bootstrap): boolean {
  const commands = SCRIPTS.flatMap((name) => listAt(body.value, [name])).filter((each) => typeof each === 'string');
  const mentions = (command: string): boolean => command.includes(file.path.value) || command.includes('patches');
  const folders = [folderOf(file), ...PHASES.map((phase) => patchFolder(body, phase))];
  return isPatched || commands.some(mentions) || folders.some(hasPlaceholder);
}

function unnamedPatch(file: NodeFile): Diagnostic {
  const message = `kubeadm never applies ${file.path.value}, because no patches.directory names its folder.`;
  const fix = `Set joinConfiguration.patches.directory to ${folderOf(file)}, and for a control plane that of initConfiguration too.`;
  return diagnose('ignored-value', file.path.at([]), message, fix);
}

/** A control plane's first node reads initConfiguration, and every later one joinConfiguration. */
function halfPatched({ body, files, isControlPlane, isPatched }: Bootstrap): Diagnostic[] {
  return files.filter(isKubeletPatch).flatMap((file) => {
    const [lacking, ...more] = PHASES.filter((phase) => patchFolder(body, phase) !== folderOf(file));
    const isInit = lacking === 'initConfiguration';
    if (lacking === undefined || more.length > 0 || isPatched || (isInit && !isControlPlane)) return [];
    const twin = patchFolder(body, lacking) + file.path.value.slice(folderOf(file).length);
    if (files.some(({ path }) => path.value === twin)) return [];
    const message = `${isInit ? 'The first node' : 'A node that joins'} does not get this patch: ${lacking} does not name its folder.`;
    const fix = `Set ${lacking}.patches.directory to ${folderOf(file)}.`;
    return [asWarning(diagnose('ignored-value', file.path.at([]), message, fix))];
  });
}

function otherParts(body: Located): LeftOut {
  const present = (names: readonly string[]): string[] =>
    names.filter((name) => Object.values(getAt(body.value, [name]) ?? {}).some((item) => !isOwnCommand(item)));
  const at = (name: string): Pool['at'] => body.at([name], 'key');
  const owned = listAt(body.value, ['files']).flatMap((file, index) =>
    /^(root|0)?(:(root|0))?$/.test(textIn(file, ['owner'])) ? [] : [body.at(['files', index, 'owner'])],
  );
  return {
    skipped: present(SCRIPTS).map((name) => ({ at: at(name), reason: `${name} is a script`, isScript: true })),
    unconverted: [
      ...present(SCRIPTS).map((name) => ({ name: 'commands', at: at(name), message: `A profile cannot run ${name}.` })),
      ...present(HOST_SETUP).map((name) => ({ name, at: at(name), message: `A profile has no place for ${name}.` })),
      ...owned.map((owner) => ({ name: 'file-owners', at: owner, message: "A profile's files belong to root." })),
    ],
  };
}

export function isOwnCommand(command: unknown): command is string {
  return typeof command === 'string' && command.endsWith(OWN_COMMAND);
}

/** Our other commands only put the files into effect. */
function switchedUnits(body: Located): Placed[] {
  const units = listAt(body.value, ['preKubeadmCommands']).flatMap((command, index) => {
    const [, verb, names = ''] =
      (isOwnCommand(command) && /^systemctl (enable|disable --now) (.*) #/.exec(command)) || [];
    const written = within(body, ['preKubeadmCommands', index]);
    return (names.match(/[^ ']+/g) ?? []).map((name) => withValue(written, { name, enabled: verb === 'enable' }));
  });
  return units.map((unit, index) => [['units', index], unit]);
}
