// A change as lists of plain steps, which restore.sh carries out on the host with no help from the agent.
import { HOME, STATE_PATH } from '../ensure/host-layout.ts';
import { sortedEntries } from '../values/json.ts';
import { digestOf } from './digest.ts';
import type { Edits, SysctlEdit, UnitEdit } from './edits.ts';
import type { Attributes, FileEdit } from './files/file-edits.ts';
import { parentsOf } from './host-rules.ts';
import { originalOf, SHARED, type HostState } from './host-state.ts';
import { pagesAsFound } from './kernel/huge-pages.ts';
import type { ArgumentsEdit } from './kernel/kernel-arguments.ts';
import { poolPath, type PageCount } from './kernel/page-pools.ts';
import { isReadBySystemd } from './units/unit-paths.ts';

/** A verb and its arguments. A verb that starts with `-` may fail. */
type Step = readonly string[];

/** A unit without which the node runs no pod. The host undoes the change if its process ends. */
export interface VitalUnit {
  role: 'runtime' | 'kubelet';
  name: string;
  isEnabled: boolean;
}

/** A file of the runtime's that somebody edited after it started. */
export interface UntriedFile {
  path: string;
  /** What it held then. */
  started: string;
  /** Of what it holds now; absent if it has been deleted. */
  digest: string | undefined;
}

export interface Transaction extends Edits {
  /** An undo starts the runtime without these edits, and then puts them back, untried as they were. */
  untried?: UntriedFile[];
  restartsKubelet: boolean;
  /** The runtime's units to restart, in order. */
  restartsRuntime: string[];
  /** The runtime's come first. */
  vitalUnits: VitalUnit[];
  /** What the next boot would set. They hold only while the trial lasts. */
  triedSysctls: SysctlEdit[];
  /** Checkpoints to move aside while the kubelet is stopped. */
  checkpoints: { path: string; existed: boolean }[];
  /** The change is made at the shutdown and tried in the next boot, which has these arguments. */
  boot?: ArgumentsEdit | undefined;
  /** Folders of ours that may be left empty. */
  oldFolders: string[];
}

/** The files of a change's folder: its step lists, and the new content that they refer to. */
export type Staged = Record<string, { content: string } & Attributes>;

const REVERT_FORMAT = '2';
/** Stands for an argument that is empty, which the shell would skip. */
const NONE = '-';
const CRIO_MIRRORS = '/etc/containers/registries.conf.d/';

/**
 * `prepare` needs disk space and changes nothing that anyone reads. `do` and `undo` only rename and remove, so they
 * work on a full disk. `undo` and `tidy` are right from any point, and can be repeated.
 */
export function stage(transaction: Transaction, id: string): Staged {
  const { files, checkpoints } = transaction;
  const staged: Staged = {};
  const [prepare, swap, swapBack, tidy]: [Step[], Step[], Step[], Step[]] = [[], [], [], []];
  if (transaction.triedSysctls.length > 0) tidy.push(['-end-tries']);
  const ownFolders = files.filter(({ path }) => path.startsWith(`${HOME}/`)).flatMap(({ path }) => parentsOf(path));
  prepare.push(...[...new Set([...transaction.newFolders, ...ownFolders])].map((folder) => ['folder', folder]));

  files.forEach((edit, index) => {
    const { path, existed, source, guard } = edit;
    const [fresh, old] = [beside(path, `${id}-${index}.new`), beside(path, `${id}-${index}.old`)];
    if (source && 'content' in source) staged[`file-${index}`] = source;
    if (source) prepare.push(['copy', 'copyOf' in source ? source.copyOf : `${HOME}/pending/file-${index}`, fresh]);
    if (existed) prepare.push(['link', path, old]);
    if (guard?.copyAs) prepare.push(['save', path, NONE, guard.copyAs]);
    if (guard) swap.push(['rescue', path, digests(guard.before)]);
    swap.push(source ? ['move', fresh, path] : ['remove', path]);
    swapBack.push(...undoing(edit, old));
    // A program that had the file open has gone on writing to the old one.
    if (guard && existed) tidy.push(['-save', old, digests(guard.before), path]);
    tidy.push(['remove', fresh], ['remove', old]);
  });

  const afterRuntime: Step[] = [];
  (transaction.untried ?? []).forEach(({ path, started, digest }, index) => {
    const [tried, theirs] = [beside(path, `${id}-${index}.tried`), beside(path, `${id}-${index}.theirs`)];
    staged[`tried-${index}`] = { content: started, mode: 0o600 };
    prepare.push(['copy', `${HOME}/pending/tried-${index}`, tried], ...(digest ? [['copy', path, theirs]] : []));
    swapBack.push(['rescue', path, digests(digest, digestOf(started))], ['move', tried, path]);
    afterRuntime.push(digest ? ['move', theirs, path] : ['remove', path]);
    tidy.push(['remove', tried], ['remove', theirs]);
  });

  const aside = checkpoints.map((each, index) => ({ ...each, old: beside(each.path, `${id}-state-${index}.old`) }));
  const moveAside = aside.map(({ path, old }) => ['move', path, old]);
  const moveBack = aside.map(({ path, existed, old }) => (existed ? ['move', old, path] : ['remove', path]));
  tidy.push(...aside.map(({ old }) => ['remove', old]));
  tidy.push(...pruning([...transaction.oldFolders, ...transaction.newFolders]));

  const lists = {
    prepare,
    do: around([...swap, ...pageSteps('pages', transaction.pages?.set)], moveAside, transaction),
    undo: [
      ...around(
        [...swapBack, ...pageSteps('pages-back', transaction.pages?.undo)],
        moveBack,
        { ...reversed(transaction), afterRuntime },
        transaction.vitalUnits,
      ),
      ['-start-stopped'],
    ],
    tidy,
    watch: transaction.vitalUnits.map(({ role, name }) => [role, name]),
    ...(transaction.boot && {
      do: forBoot([...swap, ...moveAside], transaction.units),
      undo: [['-stop-kubelet'], ...forBoot([...swapBack, ...afterRuntime, ...moveBack], reversed(transaction).units)],
    }),
  };
  for (const [name, steps] of Object.entries(lists)) staged[name] = { content: formatSteps(steps), mode: 0o600 };
  return staged;
}

/** Somebody may have written to the path during the trial. */
function undoing({ path, existed, guard, isShared }: FileEdit, old: string): Step[] {
  const back = existed ? ['move', old, path] : ['remove', path];
  if (!guard) return [back];
  const isOurs = isShared === true || path.startsWith(`${HOME}/`);
  if (!existed && !isOurs) return [['give-back', path, digests(guard.after), NONE]];
  return [['rescue', path, digests(guard.before, guard.after)], back];
}

function pageSteps(verb: string, counts: readonly PageCount[] = []): Step[] {
  return counts.map((pool) => [verb, poolPath(pool), String(pool.count)]);
}

function digests(...list: (string | undefined)[]): string {
  return list.filter((digest) => digest !== undefined).join(' ') || NONE;
}

/** The way back to the node as found, for a person who has no agent. */
export function revertSteps(state: HostState, checkpoints: readonly string[], restartsRuntime: string[] = []): Step[] {
  const paths = sortedEntries(state.files);
  const swap = paths.flatMap(([path, { owner, hadOriginal, written, merged }]): Step[] => {
    const original = hadOriginal ? originalOf(path) : NONE;
    // Left in place, such keys would name a file that is gone.
    const namesOurFile = paths.some(([other, known]) => !known.hadOriginal && merged?.includes(other));
    if (owner !== SHARED && written !== undefined && !namesOurFile) return [['give-back', path, written, original]];
    return [
      ['rescue', path, digests(written)],
      ['put-back', path, original],
    ];
  });
  const units = sortedEntries(state.units).map(([name, { enabled, active }]) => {
    return { name, from: { enabled: !enabled, active: true }, to: { enabled, active }, isRewritten: true };
  });
  const sysctls = sortedEntries(state.sysctls).flatMap(([name, { found, written }]) =>
    found === null ? [] : [['-sysctl-back', sysctlPath(name), written || NONE, found]],
  );
  const files = paths.map(([path]) => ({ path, existed: true }));
  const afterRuntime = paths
    .filter(([, { merged }]) => merged !== undefined)
    .flatMap(([path, { hadOriginal }]) =>
      restartsRuntime.map((unit) => ['fall-back', path, hadOriginal ? originalOf(path) : NONE, unit]),
    );
  const pages = pageSteps('pages-back', state.pages && pagesAsFound(state.pages));
  const removals = checkpoints.map((path) => ['remove', path]);
  const steps = around([...swap, ...pruning(state.folders), ...sysctls, ...pages], removals, {
    files,
    units,
    sysctls: [],
    triedSysctls: [],
    modules: [],
    restartsRuntime,
    afterRuntime,
    restartsKubelet: true,
  });
  const atShutdown = state.boot ? [['remove-at-shutdown', ...state.boot.checkpoints]] : [];
  return [['format', REVERT_FORMAT], ...steps, ...atShutdown, ['remove', STATE_PATH]];
}

type Effects = Pick<
  Transaction,
  'files' | 'units' | 'sysctls' | 'triedSysctls' | 'modules' | 'restartsRuntime' | 'restartsKubelet'
> & { afterRuntime?: readonly Step[] };

/** Modules stay loaded: something may have come to depend on them. */
function reversed({ files, units, sysctls, triedSysctls, restartsRuntime, restartsKubelet }: Effects): Effects {
  return {
    files,
    restartsRuntime,
    restartsKubelet,
    modules: [],
    triedSysctls: [],
    units: units.map((unit) => ({ ...unit, from: unit.to, to: unit.from })),
    sysctls: [...triedSysctls, ...sysctls].flatMap(({ name, from, to }) =>
      from === undefined ? [] : [{ name, from: to, to: from, mayFail: true }],
    ),
  };
}

/** Puts the swap of files among the steps that make them take effect. `revived` are started again if they have died. */
function around(
  swap: readonly Step[],
  whileStopped: readonly Step[],
  effects: Effects,
  revived: readonly VitalUnit[] = [],
): Step[] {
  const { files, sysctls, triedSysctls, modules, restartsRuntime, restartsKubelet } = effects;
  // The runtime is never stopped, and has a restart of its own before the units that may need it.
  const idle = (state: UnitEdit['from']): UnitEdit['from'] => ({ ...state, active: false });
  const units = effects.units.map((unit) =>
    restartsRuntime.includes(unit.name) ? { ...unit, from: idle(unit.from), to: idle(unit.to) } : unit,
  );
  const reviving = (wanted: VitalUnit['role']): Step[] =>
    revived
      .filter(({ role, name }) => role === wanted && !restartsRuntime.includes(name))
      .map(({ role, name }) => ['revive', role, name]);
  const setting = (verb: string, edits: readonly SysctlEdit[]): Step[] =>
    edits.map(({ name, to, mayFail }) => [mayFail ? `-${verb}` : verb, sysctlPath(name), to]);
  const reloadsCrio = restartsRuntime.length === 0 && files.some(({ path }) => path.startsWith(CRIO_MIRRORS));
  return [
    ...units.flatMap(windDown),
    ...swap,
    ...(files.some(({ path }) => isReadBySystemd(path)) ? [['reload']] : []),
    ...modules.map((name) => ['modprobe', name]),
    ...setting('sysctl', sysctls),
    ...restartsRuntime.map((name) => ['start-runtime', name]),
    ...(effects.afterRuntime ?? []),
    ...reviving('runtime'),
    ...units.flatMap(windUp),
    ...setting('try-sysctl', triedSysctls),
    ...(reloadsCrio ? [['start', 'reload', 'crio.service']] : []),
    ...(whileStopped.length > 0 ? [['stop-kubelet'], ...whileStopped] : []),
    ...(restartsKubelet ? [['start-kubelet']] : reviving('kubelet')),
    ...revived.filter(({ isEnabled }) => isEnabled).map(({ name }) => ['-keep-enabled', name]),
  ];
}

/** A boot follows, which starts and sets all that the files ask for. */
function forBoot(swap: readonly Step[], units: readonly UnitEdit[]): Step[] {
  const disabled = units.filter(({ from, to }) => from.enabled && !to.enabled);
  const enabled = units.filter(({ from, to, isRewritten }) => to.enabled && (isRewritten || !from.enabled));
  return [
    ...disabled.map(({ name }) => ['-install', 'disable', name]),
    ...swap,
    ...enabled.map(({ name }) => ['install', 'enable', name]),
  ];
}

/** While the unit's old files are still there. These may fail, since an undo can find the unit not yet installed. */
function windDown({ name, from, to, isRewritten }: UnitEdit): Step[] {
  return [
    ...(from.active && !to.active ? [['-systemctl', 'stop', name]] : []),
    ...(!to.active && (from.active || isRewritten) ? [['-systemctl', 'reset-failed', name]] : []),
    ...(from.enabled && !to.enabled ? [['-systemctl', 'disable', name]] : []),
  ];
}

function windUp({ name, from, to, isRewritten }: UnitEdit): Step[] {
  return [
    ...(to.enabled && (isRewritten || !from.enabled) ? [['systemctl', 'enable', name]] : []),
    ...(to.active && (isRewritten || !from.active) ? [['start', 'restart', name]] : []),
  ];
}

function pruning(folders: readonly string[]): Step[] {
  return [...new Set(folders)]
    .sort()
    .reverse()
    .map((folder) => ['-prune', folder]);
}

/** In the same folder, so on the same file system; and hidden, so that no program takes it for configuration. */
function beside(path: string, suffix: string): string {
  return `${path.slice(0, path.lastIndexOf('/'))}/.nodetailor-${suffix}`;
}

/** In a sysctl's name a dot stands for a slash, and a slash for a dot. */
export function sysctlPath(name: string): string {
  return `/proc/sys/${name.replace(/[./]/g, (mark) => (mark === '.' ? '/' : '.'))}`;
}

/** One step a line, with tabs between its words. The script reads them as data. */
export function formatSteps(steps: readonly Step[]): string {
  const unsafe = steps.flat().find((word) => /[\t\n]/.test(word));
  if (unsafe !== undefined) throw new Error(`${JSON.stringify(unsafe)} holds a tab or a line break`);
  return steps.map((step) => `${step.join('\t')}\n`).join('');
}
