// Which of a node's paths cannot be written, and which are lost at a reboot.
import { cut } from '../../values/go-syntax.ts';
import type { HostFacts, Storage } from '../facts.ts';

const PLAIN: Storage = { path: '/', isReadOnly: false, isVolatile: false };
const IN_MEMORY = ['tmpfs', 'ramfs', 'rootfs'];

interface Mount extends Storage {
  upperFolder: string | undefined;
}

export function isUnder(path: string, folder: string): boolean {
  return folder === '/' || path === folder || path.startsWith(`${folder}/`);
}

/** The entry that `path` lies under. */
export function storageIn(table: readonly Storage[], path: string): Storage {
  const above = table.filter((each) => isUnder(path, each.path));
  return above.reduce((nearest, each) => (each.path.length >= nearest.path.length ? each : nearest), PLAIN);
}

export function storageOf(host: HostFacts, path: string): Storage {
  return storageIn(host.platform?.storage ?? [], host.canonical?.(path) ?? path);
}

/** Reads /proc/PID/mountinfo, but for the mounts that `isWanted` turns down. */
export function readMounts(
  text: string,
  isWanted: (path: string) => boolean,
  exists: (path: string) => boolean,
): Storage[] {
  let mounts: Mount[] = [];
  for (const mount of text.split('\n').flatMap(parseMount)) {
    if (!isWanted(mount.path)) continue;
    // A later mount hides those beneath it. The root alone may be listed after what is mounted on it.
    const isHidden = ({ path }: Mount): boolean => (mount.path === '/' ? path === '/' : isUnder(path, mount.path));
    mounts = [...mounts.filter((each) => !isHidden(each)), mount];
  }
  return mounts.map(({ upperFolder, ...storage }) => {
    // A container's root names a folder of the machine outside, which says nothing in here.
    if (upperFolder === undefined || (storage.path === '/' && !exists(upperFolder))) return storage;
    return { ...storage, isVolatile: storageIn(mounts, upperFolder).isVolatile };
  });
}

function parseMount(line: string): Mount[] {
  const [general, specific] = cut(line, ' - ') ?? [];
  const [path, options] = general?.split(' ').slice(4) ?? [];
  const [type = '', , superOptions = ''] = specific?.split(' ') ?? [];
  if (path === undefined) return [];
  const upperFolder = type === 'overlay' ? /(?:^|,)upperdir=([^,]+)/.exec(superOptions)?.[1] : undefined;
  return [
    {
      path: unescaped(path),
      isReadOnly: `${options},${superOptions}`.split(',').includes('ro'),
      isVolatile: IN_MEMORY.includes(type),
      upperFolder: upperFolder && unescaped(upperFolder),
    },
  ];
}

/** Where a process's `path` is on the host, given the /proc/PID/mountinfo of each. */
export function pathOnHost(path: string, inside: string, outside: string): string | undefined {
  const mount = bindingsIn(inside)
    .filter(({ point }) => isUnder(path, point))
    .sort((a, b) => a.point.length - b.point.length)
    .at(-1);
  if (!mount) return undefined;
  const onDevice = moved(path, mount.point, mount.root);
  const views = bindingsIn(outside).filter(({ device, root }) => device === mount.device && isUnder(onDevice, root));
  const view = views.find(({ point, root }) => point === mount.point && root === mount.root) ?? views[0];
  return view && moved(onDevice, view.root, view.point);
}

/** Each mount shows the folder `root` of a device at `point`. */
function bindingsIn(mountinfo: string): { device: string; root: string; point: string }[] {
  return mountinfo.split('\n').flatMap((line) => {
    const [device, root, point] = line.split(' ').slice(2);
    return device && root && point ? [{ device, root: unescaped(root), point: unescaped(point) }] : [];
  });
}

function moved(path: string, from: string, to: string): string {
  const rest = from === '/' ? path : path.slice(from.length);
  return (to === '/' ? rest : to + rest) || '/';
}

function unescaped(path: string): string {
  return path.replace(/\\([0-7]{3})/g, (_, code: string) => String.fromCharCode(parseInt(code, 8)));
}

/** The same answers from the fewest entries. */
export function withoutRepeats(table: readonly Storage[]): Storage[] {
  const kept: Storage[] = [];
  for (const each of table.toSorted((a, b) => a.path.length - b.path.length)) {
    const above = storageIn(kept, each.path);
    if (above.isReadOnly !== each.isReadOnly || above.isVolatile !== each.isVolatile) kept.push(each);
  }
  return kept;
}
