// What each node's containerd runs with, and which nodes are alike in that.
import { withRelease, type FileView } from '../change/containerd/containerd-files.ts';
import { hostFolders } from '../change/containerd/containerd-hosts.ts';
import { differingKeys } from '../change/containerd/containerd-keys.ts';
import { reportedValue, runningOn, runningValue, type Running } from '../change/containerd/containerd-running.ts';
import type { Entry, RunningContainerd } from '../change/facts.ts';
import { loadConfig } from '../containerd/load.ts';
import { CONFIG_PATH_KEY, CRI_IMAGES, CRI_RUNTIME, formatKey, RUNTIMES_KEY } from '../containerd/names.ts';
import { formatContainerdVersion, parseContainerdVersion } from '../containerd/versions.ts';
import { DEFAULT_MODE } from '../ensure/node-config.ts';
import { textsOf, type ContainerdReport } from '../rollout/report/containerd-report.ts';
import { compareText, getAt, isObject, sameJson, type Json, type JsonObject, type Path } from '../values/json.ts';
import { listOf } from '../values/wording.ts';
import type { Claim, ProfileRef } from './applied.ts';
import type { Inspected } from './groups.ts';
import type { SurveyedNode } from './node.ts';

export interface ContainerdGroup {
  nodes: string[];
  release: string;
  /** Absent, like the rest, where only the Node object was read. */
  configFile?: string;
  /** By the names in `SUMMARY`. What is left to containerd's default, and not reported, is absent. */
  summary?: JsonObject;
  /** Every key that the files of any node set, by its name in config version 3. */
  config?: JsonObject;
  /** Names in `summary` and `config` whose value the daemon is not shown to have. They have none here. */
  unknown?: string[];
  /** The keys that profiles have changed. */
  setByProfiles?: string[];
  /** For each key whose running value is what a profile's `containerd.config` asks for. */
  profiles?: Record<string, ProfileRef>;
}

export interface ContainerdInspection {
  /** The largest comes first. */
  groups: ContainerdGroup[];
  /** The names whose values differ between the groups that were read. */
  differences: string[];
}

interface Daemon {
  running: Running;
  /** Its files do not say what it started with, so only its own report counts. */
  isInDoubt: boolean;
  ours: Path[];
}

interface Alike {
  nodes: string[];
  release: string;
  daemon: Daemon | undefined;
  asked: [string, Claim<Json>][];
}

const UNKNOWN = Symbol('unknown');
type Value = Json | undefined | typeof UNKNOWN;

const DEFAULT_RUNTIME = ['plugins', CRI_RUNTIME, 'containerd', 'default_runtime_name'];
export const SUMMARY = {
  configPath: configPathOf,
  cgroupDriver: cgroupDriverOf,
  snapshotter: (daemon) => valueOf(daemon, ['plugins', CRI_IMAGES, 'snapshotter']),
  sandboxImage: (daemon) => valueOf(daemon, ['plugins', CRI_IMAGES, 'pinned_images', 'sandbox']),
  defaultRuntime: (daemon) => valueOf(daemon, DEFAULT_RUNTIME),
  runtimes: runtimesOf,
} satisfies Record<string, (daemon: Daemon) => Value>;

/** Absent if no node runs containerd. */
export function inspectContainerd(inspected: readonly Inspected[]): ContainerdInspection | undefined {
  const alike = new Map<string, Alike>();
  for (const { node, facts, claims } of inspected) {
    const report = facts.report.containerd;
    const release = releaseOn(node) ?? report?.version;
    if (release === undefined) continue;
    const asked = [...(claims?.containerd ?? [])];
    const key = JSON.stringify([release, report, asked]);
    const known = alike.get(key) ?? { nodes: [], release, asked, daemon: report && daemonIn(report) };
    known.nodes.push(node.name);
    alike.set(key, known);
  }
  if (alike.size === 0) return undefined;

  const paths = [...alike.values()].flatMap(({ daemon }) => (daemon ? keysOf(daemon) : []));
  const keys = [...new Map(paths.map((path) => [formatKey(path), path]))].sort(([a], [b]) => compareText(a, b));
  const byValues = new Map<string, ContainerdGroup>();
  for (const { nodes, release, daemon, asked } of alike.values()) {
    const values = { release, ...(daemon && valuesOf(daemon, keys, asked)) };
    const group = byValues.get(JSON.stringify(values)) ?? { nodes: [], ...values };
    group.nodes.push(...nodes);
    byValues.set(JSON.stringify(values), group);
  }
  const groups = [...byValues.values()].sort((a, b) => b.nodes.length - a.nodes.length);
  for (const { nodes } of groups) nodes.sort(compareText);
  return { groups, differences: differencesOf(groups, [...Object.keys(SUMMARY), ...keys.map(([name]) => name)]) };
}

export function containerdWarnings(report: ContainerdReport | undefined): string[] {
  if (!report) return [];
  const { changedSinceStart, isReplaced, withheld } = report;
  const warnings: string[] = [];
  if (changedSinceStart.length > 0) warnings.push(`${listOf(changedSinceStart)} changed after containerd started`);
  if (isReplaced) warnings.push("containerd's binary changed after it started");
  if (withheld.length > 0) warnings.push(`containerd's values are not shown, since a Secret fills ${listOf(withheld)}`);
  return warnings;
}

/** The daemon's own word, which the kubelet passes on. */
export function releaseOn({ runtimeVersion }: SurveyedNode): string | undefined {
  const release = runtimeVersion.startsWith('containerd:') ? parseContainerdVersion(runtimeVersion) : undefined;
  return release && formatContainerdVersion(release);
}

/** The daemon as the node's agent sees it, but for what is redacted. */
export function runningIn(report: ContainerdReport): RunningContainerd {
  const { version, configFile, unit, changedSinceStart, isReplaced, reported, started } = report;
  const startedWith = started && textsOf(report, started);
  return { version, configFile, unit, changedSinceStart, isReplaced, reported, startedWith };
}

/** Only these files, and these folders with nothing in them. */
export function viewOf(entries: ReadonlyMap<string, Entry | undefined>): Required<Pick<FileView, 'entry' | 'list'>> {
  const list = (folder: string): string[] => {
    const inside = [...entries].filter(([path, entry]) => entry && path.startsWith(`${folder}/`));
    return [...new Set(inside.map(([path]) => path.slice(folder.length + 1).replace(/\/.*/, '')))].sort();
  };
  return { entry: (path) => entries.get(path), list };
}

export function entriesOf(texts: Readonly<Record<string, string>>): [string, Entry][] {
  return Object.entries(texts).map(([path, content]) => [path, { kind: 'file', content, mode: DEFAULT_MODE }]);
}

function daemonIn(report: ContainerdReport): Daemon | undefined {
  const daemon = withRelease(runningIn(report));
  if (!daemon) return undefined;
  const running = runningOn(viewOf(new Map(entriesOf(textsOf(report)))), daemon);
  const load = (texts: Record<string, string>): JsonObject =>
    loadConfig({ main: report.configFile, texts }, daemon.release).config;
  const isWithheld = report.withheld.length > 0;
  const ours = isWithheld ? [] : differingKeys(load(textsOf(report, report.asFound)), load(textsOf(report)));
  return { running, isInDoubt: running.isUnsure || isWithheld, ours };
}

function keysOf({ running, ours }: Daemon): Path[] {
  return [...running.keys.map(({ path }) => path), ...ours];
}

/** A file that was edited may have lost keys as well as gained them, and may have overruled any other file. */
function valueOf({ running, isInDoubt }: Daemon, path: Path): Value {
  if (!isInDoubt) return runningValue(running, path);
  return reportedValue(running.daemon.reported, path) ?? UNKNOWN;
}

function configPathOf(daemon: Daemon): Value {
  const { config, daemon: started } = daemon.running;
  return daemon.isInDoubt ? valueOf(daemon, CONFIG_PATH_KEY) : hostFolders(config, started.release).configPath;
}

function cgroupDriverOf(daemon: Daemon): Value {
  const name = valueOf(daemon, DEFAULT_RUNTIME) ?? 'runc';
  if (typeof name !== 'string') return UNKNOWN;
  const isSystemd = valueOf(daemon, [...RUNTIMES_KEY, name, 'options', 'SystemdCgroup']);
  if (typeof isSystemd !== 'boolean') return isSystemd;
  return isSystemd ? 'systemd' : 'cgroupfs';
}

function runtimesOf({ running, isInDoubt }: Daemon): Value {
  const reported = reportedValue(running.daemon.reported, RUNTIMES_KEY);
  if (reported === undefined && isInDoubt) return UNKNOWN;
  const table = reported ?? getAt(running.config, RUNTIMES_KEY);
  return isObject(table) ? Object.keys(table).sort() : undefined;
}

function valuesOf(
  daemon: Daemon,
  keys: readonly [string, Path][],
  asked: Alike['asked'],
): Omit<ContainerdGroup, 'nodes' | 'release'> {
  const unknown: string[] = [];
  const known = (values: [string, Value][]): JsonObject => {
    const result: JsonObject = {};
    for (const [name, value] of values) {
      if (value === UNKNOWN) unknown.push(name);
      else if (value !== undefined) result[name] = value;
    }
    return result;
  };
  const summary = known(Object.entries(SUMMARY).map(([name, read]) => [name, read(daemon)]));
  const config = known(keys.map(([name, path]) => [name, valueOf(daemon, path)]));
  const inEffect = asked.filter(([name, { value }]) => sameJson(value, getAt(config, [name])));
  return {
    configFile: daemon.running.daemon.configFile,
    summary,
    config,
    unknown,
    setByProfiles: daemon.ours.map(formatKey),
    profiles: Object.fromEntries(inEffect.map(([name, { by }]) => [name, by])),
  };
}

export function valueIn({ summary, config }: ContainerdGroup, name: string): Json | undefined {
  return getAt(Object.hasOwn(SUMMARY, name) ? summary : config, [name]);
}

/** What is unknown is not said to differ. */
function differencesOf(groups: readonly ContainerdGroup[], names: readonly string[]): string[] {
  const differing = names.filter((name) => {
    const values = groups.filter(({ unknown }) => unknown?.includes(name) === false).map((each) => valueIn(each, name));
    return values.some((value) => !sameJson(value, values[0]));
  });
  return new Set(groups.map(({ release }) => release)).size > 1 ? ['release', ...differing] : differing;
}
