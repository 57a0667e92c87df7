// Says why containerd ignores a key or a plugin's table, and what to write in its place.
import { isObject, own, sameJson, type Json, type Path } from '../values/json.ts';
import { closest } from '../values/wording.ts';
import { nameOf, type Context, type Finding } from './finding.ts';
import { KEY_DEFAULTS, NEW_CRI_PLUGINS, RELEASES, RENAMED_PLUGINS, schemaOf, typeAt, type KeyType } from './keys.ts';
import { CRI, CRI_IMAGES, CRI_RUNTIME, IMAGE_KEYS, SNAPSHOT_KEYS } from './names.ts';

export interface Unknown {
  path: Path;
  /** The same path with the right names of its tables, and `*` for a name that the user chose. */
  steps: readonly string[];
  value: Json;
  /** The table that it stands in. */
  parent: KeyType;
}

const RUNC_OPTIONS = "the runtime's options table, such as containerd.runtimes.runc.options";
export const SYSTEMD_CGROUP_FIX = `Remove it, and write SystemdCgroup = true in ${RUNC_OPTIONS}.`;

/** For keys that containerd 2 has dropped. */
const SUCCESSORS: Record<string, string> = {
  systemd_cgroup: SYSTEMD_CGROUP_FIX,
  no_pivot: `Write NoPivotRoot in ${RUNC_OPTIONS}.`,
  runtime_engine: `Write BinaryName in ${RUNC_OPTIONS}.`,
  runtime_root: `Write Root in ${RUNC_OPTIONS}.`,
  default_runtime: 'Define it under containerd.runtimes, and name it in default_runtime_name.',
  untrusted_workload_runtime: 'Define it as containerd.runtimes.untrusted.',
  tls: "Put it in the registry's hosts.toml, or in a profile's registries.",
  ...Object.fromEntries(Object.entries(RENAMED_PLUGINS).map(([was, is]) => [was, `Write ${is}.`])),
};
/** No release from 1.6 on has these, but the stock files of kind and other images do. */
const IN_STOCK_FILES = ['subreaper', 'no_subreaper', 'tolerate_missing_hugepages_controller'];

export function explainUnknown(unknown: Unknown, context: Context): Finding | undefined {
  const { path, steps, value } = unknown;
  const name = steps.at(-1) ?? '';
  const moved = movedToNewTable(unknown, context);
  if (moved) return moved;

  const having = RELEASES.filter((each) => typeAt(schemaOf(each, each.configVersion).file, steps));
  const [first] = having;
  if (first) {
    if (changesNothing(steps, value)) return undefined;
    const isLater = RELEASES.indexOf(having.at(-1) ?? first) > RELEASES.indexOf(context.release);
    const isNewCri = NEW_CRI_PLUGINS.includes(name);
    const message = `containerd ignores ${name}, which ${isLater ? 'only later' : 'only earlier'} releases have.`;
    const upgrade = isNewCri ? `Put its keys under ${CRI}.` : `Remove it, or use containerd ${first.name} or later.`;
    const fix = isLater ? upgrade : (own(SUCCESSORS, name) ?? 'Remove it.');
    return { code: 'containerd-ignores', path, message, fix, ifOnlySome: isLater && !isNewCri ? 'drop' : 'warn' };
  }
  if (steps.length === 2 && steps[0] === 'plugins') return unknownPlugin(unknown, context);
  const message = `containerd has no ${nameOf(name, 'such key', context)} here, and ignores it.`;
  const isHarmless = IN_STOCK_FILES.includes(name);
  return { code: 'unknown-field', path, message, fix: fixFor(unknown, context), warnOnly: isHarmless };
}

/** What an upgrade leaves behind from `containerd config default`. */
function changesNothing(steps: readonly string[], value: Json): boolean {
  if (isObject(value)) return Object.entries(value).every(([key, child]) => changesNothing([...steps, key], child));
  const defaults = Object.values(own(KEY_DEFAULTS, steps.join('/')) ?? {});
  return ['', 0, false, [], ...defaults].some((each) => sameJson(each, value));
}

function movedToNewTable({ path, steps }: Unknown, { release, version }: Context): Finding | undefined {
  const [, plugin, name = ''] = steps;
  if (plugin !== CRI || steps.length !== 3 || !release.isSecondGeneration) return undefined;
  if (!typeAt(schemaOf(release, 2).file, steps)) return undefined;
  const message = `With version ${version}, containerd ignores ${name} under ${CRI}.`;
  const fixes: Record<string, string> = {
    sandbox_image: `Write it as sandbox in [plugins."${CRI_IMAGES}".pinned_images].`,
    containerd: `Move it to ${CRI_RUNTIME}, but ${SNAPSHOT_KEYS.join(', ')} to ${CRI_IMAGES}.`,
  };
  const fix = own(fixes, name) ?? `Move it to ${IMAGE_KEYS.includes(name) ? CRI_IMAGES : CRI_RUNTIME}.`;
  return { code: 'containerd-ignores', path, message, fix };
}

/** Other builds of containerd, such as that of k3s, have plugins of their own. */
function unknownPlugin({ path, steps, parent }: Unknown, context: Context): Finding {
  const name = steps.at(-1) ?? '';
  const [kind = '', id = ''] = name.split(/\.(?=[^.]*$)/);
  const known = [...new Set([...parent.keys.keys(), ...NEW_CRI_PLUGINS])];
  const siblings = known.filter((each) => each.startsWith(`${kind}.`));
  const meant =
    siblings.length > 0
      ? siblings.find((each) => closest(id, [each.slice(kind.length + 1)]))
      : closest(
          name,
          known.filter((each) => each.endsWith(`.${id}`)),
        );
  const isSubTable = known.some((each) => name.startsWith(`${each}.`));
  const message = `containerd has no ${nameOf(name, 'such', context)} plugin, and ignores this table.`;
  let fix = meant ? `Did you mean ${meant}?` : 'Check the name, unless your build of containerd has this plugin.';
  if (isSubTable) fix = `Put only the plugin's name in quotes, as in [plugins."${CRI}".registry].`;
  const isOurs = meant !== undefined || isSubTable || name.startsWith('io.containerd.cri.');
  return { code: 'containerd-ignores', path, message, fix, warnOnly: !isOurs };
}

function fixFor({ steps, parent }: Unknown, { release, version }: Context): string {
  const name = steps.at(-1) ?? '';
  if (closest(name, ['SystemdCgroup'])) return SYSTEMD_CGROUP_FIX;
  if (name === 'sandbox_image' && version > 2) return `Write it as sandbox in [plugins."${CRI_IMAGES}".pinned_images].`;
  if (name === 'version') return 'Move it above the first table.';
  const meant = closest(name, parent.keys.keys());
  if (meant) return `Did you mean ${meant}?`;
  if (steps.at(-2) === '*' && ['mirrors', 'configs', 'auths'].includes(steps.at(-3) ?? '')) {
    return 'Check the name. A host with dots needs quotes, as in mirrors."docker.io".';
  }
  const { file, runc } = schemaOf(release, version);
  if (runc.keys.has(name)) return `Move it to ${RUNC_OPTIONS}.`;
  const isCurrent = (home: string[]): boolean => (version > 2 ? home[1] !== CRI : !/\.cri\.v1\./.test(home[1] ?? ''));
  const homes = [...homesOf(name, file, [])].filter((home) => !/default_runtime|untrusted/.test(home.join()));
  const home = homes.find(isCurrent) ?? homes[0];
  if (!home) return 'Remove it. `containerd config default` prints the usual keys.';
  return home.length === 0 ? 'Move it above the first table.' : `Move it to [${tableName(home)}].`;
}

function* homesOf(name: string, table: KeyType, steps: string[]): Iterable<string[]> {
  if (table.keys.has(name)) yield steps;
  for (const [step, child] of table.keys) yield* homesOf(name, child, [...steps, step]);
}

export function tableName(steps: readonly string[]): string {
  return steps.map((step) => (step.includes('.') ? `"${step}"` : step.replace('*', 'NAME'))).join('.');
}
