// The containerd that serves the kubelet, read from its process: its version, its files and what it reports.
import { mkdirSync, rmSync } from 'node:fs';
import { posix } from 'node:path';
import * as z from 'zod';
import { folderOf, importFolders, presentFiles, type FileView } from '../core/change/containerd/containerd-files.ts';
import type { HostFacts, RunningContainerd } from '../core/change/facts.ts';
import { CONTAINERD_UNIT } from '../core/change/units/runtime-units.ts';
import { loadConfig } from '../core/containerd/load.ts';
import { MAIN_FILE } from '../core/containerd/names.ts';
import { parseContainerdVersion } from '../core/containerd/versions.ts';
import { RUN } from '../core/ensure/host-layout.ts';
import { layerConfig, type EffectiveConfig } from '../core/kubelet/layers.ts';
import { releaseOf } from '../core/kubelet/release.ts';
import { clone, getAt, isObject, own, parseJson, type JsonObject } from '../core/values/json.ts';
import { runtimeConfig } from './cri.ts';
import type { Host } from './host.ts';
import { isReplaced } from './kubelet-edits.ts';
import { flagIn, linkAt } from './services.ts';
import { writePrivately } from './write-file.ts';

const STARTED_WITH_PATH = `${RUN}/containerd-started-with.json`;
const DEFAULT_SOCKET = '/run/containerd/containerd.sock';
/** systemd prints whole seconds, and the kernel counts hundredths. */
const [SECOND_MS, TICK_MS, KERNEL_SLACK_MS] = [1000, 10, 100];
/** Where `starttime` stands in /proc/PID/stat, counted from after the program's name. */
const START_FIELD = 19;

const recordSchema = z.object({
  version: z.literal(1),
  /** Names one run of the daemon. */
  start: z.string(),
  texts: z.record(z.string(), z.string()),
});

interface Process {
  pid: string;
  command: string[];
  version: string;
  configFile: string;
  unit?: string;
  /** As systemd prints it. */
  startedAt?: string | undefined;
}

export function filesOn(host: Host): FileView {
  return {
    entry: (path) => host.entry(path),
    list: (folder) => host.list(folder),
    linkTarget: (path) => host.resolve(path),
  };
}

export function discoverContainerd(
  host: Host,
  kubelet: EffectiveConfig,
  files = filesOn(host),
): RunningContainerd | undefined {
  const process = processOf(host, kubelet, files);
  if (!process) return undefined;
  const { version, configFile, unit } = process;
  const { texts } = presentFiles(files, process);
  const record = recordSchema.safeParse(parseJson(readRecord(host))).data;
  const startedWith = record?.start === nameOf(host, process) ? record.texts : undefined;
  const changedSinceStart = startedWith
    ? Object.keys({ ...startedWith, ...texts }).filter((path) => own(startedWith, path) !== own(texts, path))
    : writtenSinceStart(host, process, Object.keys(texts), files);
  return { version, configFile, unit, changedSinceStart, startedWith, isReplaced: isReplaced(host, process) };
}

/** A probe may not read it. */
function readRecord(host: Host): string {
  const entry = host.entry(STARTED_WITH_PATH);
  return entry?.kind === 'file' ? entry.content : '';
}

/** Notes what the daemon started from: `texts`, or else its files, if nothing has written to them since. */
export function recordContainerdStart(host: Host, kubelet: EffectiveConfig, texts?: Record<string, string>): void {
  const files = filesOn(host);
  const process = processOf(host, kubelet, files);
  if (!process) return;
  const present = presentFiles(files, process).texts;
  if (!texts && writtenSinceStart(host, process, Object.keys(present), files).length > 0) return;
  const record = { version: 1, start: nameOf(host, process), texts: texts ?? present };
  try {
    mkdirSync(host.locate(RUN), { recursive: true });
    writePrivately(host.locate(STARTED_WITH_PATH), JSON.stringify(record), { mode: 0o600 });
  } catch {
    // Without the record, as when /run is full, an edited file counts as unknown.
    rmSync(host.locate(STARTED_WITH_PATH), { force: true });
  }
}

/** The same facts, with what containerd reports of its configuration. */
export async function withReported(host: Host, facts: HostFacts): Promise<HostFacts> {
  const daemon = facts.containerd();
  if (!daemon) return facts;
  const kubelet = layerConfig(facts.kubelet.running, releaseOf(facts.machine.kubeletVersion));
  const complete = { ...daemon, reported: await reportedBy(host, kubelet) };
  return { ...facts, containerd: () => complete };
}

/** Releases before 2.0 report their registries' passwords, so those go no further than this. */
export async function reportedBy(host: Host, kubelet: EffectiveConfig): Promise<JsonObject | undefined> {
  const config = await runtimeConfig(host, kubelet).catch(() => undefined);
  if (!config || !isObject(config.registry)) return config;
  return clone({ ...config, registry: { configPath: config.registry.configPath ?? null } });
}

/** A node may run a second containerd, as for Docker, so the socket decides. */
function processOf(host: Host, { config }: EffectiveConfig, files: FileView): Process | undefined {
  const endpoint = typeof config.containerRuntimeEndpoint === 'string' ? config.containerRuntimeEndpoint : '';
  const socket = host.resolve(endpoint.replace(/^unix:\/\//, '') || DEFAULT_SOCKET);
  const serves = (process: Process): boolean => host.resolve(socketOf(process, files)) === socket;
  const unit = host.show(CONTAINERD_UNIT, 'Names', 'MainPID', 'ExecMainStartTimestamp');
  const main = describe(host, unit.MainPID ?? '');
  const ofUnit = main && { ...main, unit: CONTAINERD_UNIT, startedAt: unit.ExecMainStartTimestamp };
  if (ofUnit && serves(ofUnit)) return ofUnit;

  const others = host
    .list('/proc')
    .filter((pid) => /^\d+$/.test(pid) && pid !== unit.MainPID && isHostDaemon(host, pid));
  // The unit's own may have had its address edited since it started.
  return others.flatMap((pid) => describe(host, pid) ?? []).find(serves) ?? ofUnit;
}

/** Its binary is run to learn its version, so it must be root's own, and not a pod's or a user's. */
function isHostDaemon(host: Host, pid: string): boolean {
  const status = host.read(`/proc/${pid}/status`) ?? '';
  if (!/^Name:\tcontainerd$/m.test(status) || !/^Uid:\t0\t0\t/m.test(status)) return false;
  const isInContainer = /^NSpid:\t\d+\t\d/m.test(status) || host.read(`/proc/${pid}/cgroup`)?.includes('kubepods');
  return !isInContainer;
}

function describe(host: Host, pid: string): Process | undefined {
  const [program = '', ...args] = (host.read(`/proc/${pid}/cmdline`) ?? '').split('\0').filter(Boolean);
  if (posix.basename(program.trim()) !== 'containerd' || args.includes('config')) return undefined;
  const linked = linkAt(host, `/proc/${pid}/exe`)?.replace(/ \(deleted\)$/, '');
  const binary = program.startsWith('/') ? program : (linked ?? program.trim());
  const version = /\d+\.\d+\.\d+/.exec(host.run(binary, '--version').stdout)?.[0];
  const folder = linkAt(host, `/proc/${pid}/cwd`) ?? '/';
  const configFile = posix.resolve(folder, flagIn(args, 'config', 'c') ?? MAIN_FILE);
  return version === undefined ? undefined : { pid, command: [binary, ...args], version, configFile };
}

function socketOf(process: Process, files: FileView): string {
  const release = parseContainerdVersion(process.version);
  const configured = release && getAt(loadConfig(presentFiles(files, process), release).config, ['grpc', 'address']);
  return flagIn(process.command, 'address', 'a') ?? ((typeof configured === 'string' && configured) || DEFAULT_SOCKET);
}

function startTicks(host: Host, pid: string): string | undefined {
  const stat = host.read(`/proc/${pid}/stat`);
  return stat?.slice(stat.lastIndexOf(') ') + 2).split(' ')[START_FIELD];
}

function nameOf(host: Host, { pid, startedAt = '' }: Process): string {
  return `${pid} ${startTicks(host, pid) ?? startedAt}`;
}

/** The kernel's figure is the finer one, but it is off by any step that the clock has made since. */
function latestStart(host: Host, { pid, startedAt = '' }: Process): number {
  const uptimeMs = Number.parseFloat(host.read('/proc/uptime') ?? '') * SECOND_MS;
  const byKernel = Date.now() - uptimeMs + Number(startTicks(host, pid)) * TICK_MS + KERNEL_SLACK_MS;
  const bySystemd = Date.parse(startedAt);
  if (Number.isNaN(bySystemd)) return byKernel;
  const agrees = byKernel >= bySystemd && byKernel <= bySystemd + SECOND_MS + KERNEL_SLACK_MS;
  return agrees ? byKernel : bySystemd + SECOND_MS;
}

/** A writer can set a file's mtime at will, but not its ctime. A folder's tells of an import that was deleted. */
function writtenSinceStart(host: Host, process: Process, paths: readonly string[], files: FileView): string[] {
  const limit = latestStart(host, process);
  const isSuspect = (path: string): boolean => (host.stat(path)?.ctimeMs ?? 0) > limit;
  const written = paths.filter(isSuspect);
  const folders = importFolders(files, process).filter((folder) => folder !== folderOf(process.configFile));
  return written.length > 0 ? written : folders.filter(isSuspect);
}
