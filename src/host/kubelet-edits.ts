// Which of the kubelet's files differ from what it started with. A time only raises the suspicion; content decides.
import { mkdirSync, readlinkSync, statSync } from 'node:fs';
import * as z from 'zod';
import { HOME, KUBELET_UNIT, RUN, STARTED_WITH_PATH, UNIT_FOLDER } from '../core/ensure/host-layout.ts';
import { digestOf } from '../core/change/digest.ts';
import type { RunningKubelet } from '../core/change/facts.ts';
import { compareStart } from '../core/change/units/unit-start.ts';
import { own, parseJson } from '../core/values/json.ts';
import { digestAt, type Host } from './host.ts';
import { writePrivately } from './write-file.ts';

/** systemd prints whole seconds. */
const CLOCK_SLACK_MS = 1000;
const ABSENT = 'absent';

export interface KubeletStart {
  pid: string;
  /** As systemd prints it. */
  startedAt: string;
  /** Before our wrapper edited it. */
  command: string[];
  configFiles: string[];
  configFolder: string | undefined;
  environmentFiles: string[];
  unitFiles: string[];
}

const recordSchema = z.object({
  version: z.literal(1),
  /** Names one run of the kubelet. */
  start: z.string(),
  digests: z.record(z.string(), z.string()),
});
type Digests = Record<string, string>;
type Edits = Pick<RunningKubelet, 'changedSinceStart' | 'writtenSinceStart'>;

export function editsSince(host: Host, start: KubeletStart): Edits {
  const binary = isReplaced(host, start) ? start.command.slice(0, 1) : [];
  const recorded = recordedDigests(host, start);
  if (recorded) {
    const present = presentDigests(host, start);
    const paths = Object.keys({ ...recorded, ...present });
    const edited = paths.filter((path) => (own(recorded, path) ?? ABSENT) !== (own(present, path) ?? ABSENT));
    return { changedSinceStart: [...binary, ...edited] };
  }

  // A writer can set a file's mtime at will, but not its ctime. A folder's tells of a file that was deleted.
  const limit = Date.parse(start.startedAt) + CLOCK_SLACK_MS;
  const isSuspect = (path: string): boolean => (host.stat(path)?.ctimeMs ?? 0) > limit;
  const { configFiles, configFolder, environmentFiles, unitFiles } = start;
  const configs = configFiles.filter(isSuspect);
  if (configs.length === 0 && configFolder !== undefined && isSuspect(configFolder)) configs.push(configFolder);
  const units = [...environmentFiles, ...unitFiles].filter(isSuspect);
  const dropInFolder = `${UNIT_FOLDER}/${KUBELET_UNIT}.d`;
  const verdict = units.length > 0 || isSuspect(dropInFolder) ? compareWithProcess(host, start, units) : 'same';
  // Our own changes write to that folder too, so there only a difference that is certain counts.
  if (verdict === 'differs' && units.length === 0) units.push(dropInFolder);

  const isEdited = verdict === 'differs' || verdict === 'unknown';
  const written = [...configs, ...(verdict === 'unreadable' ? units : [])];
  return {
    changedSinceStart: [...binary, ...(isEdited ? units : [])],
    ...(written.length > 0 && { writtenSinceStart: written }),
  };
}

function compareWithProcess(
  host: Host,
  start: KubeletStart,
  suspects: readonly string[],
): ReturnType<typeof compareStart> | 'unreadable' {
  // A probe may not read it.
  const environment = host.read(`/proc/${start.pid}/environ`);
  if (environment === undefined) return 'unreadable';
  return compareStart({
    unitFiles: start.unitFiles,
    suspects,
    read: (path) => host.read(path),
    command: start.command,
    environment: environment.split('\0'),
    inherited: host.run('systemctl', 'show-environment').stdout.split('\n'),
  });
}

/** Notes that the running kubelet has what its files now hold. A node that has nothing of ours is left without a trace. */
export function recordStart(host: Host, start: KubeletStart): void {
  if (!host.stat(HOME) || recordedDigests(host, start)) return;
  const record = { version: 1, start: nameOf(start), digests: presentDigests(host, start) };
  mkdirSync(host.locate(RUN), { recursive: true });
  writePrivately(host.locate(STARTED_WITH_PATH), JSON.stringify(record), { mode: 0o600 });
}

function recordedDigests(host: Host, start: KubeletStart): Digests | undefined {
  const record = recordSchema.safeParse(parseJson(host.read(STARTED_WITH_PATH) ?? '')).data;
  return record?.start === nameOf(start) ? record.digests : undefined;
}

function nameOf({ pid, startedAt }: KubeletStart): string {
  return `${pid} ${startedAt}`;
}

function presentDigests(host: Host, { configFiles, environmentFiles, unitFiles }: KubeletStart): Digests {
  const digests = [...configFiles, ...environmentFiles, ...unitFiles].map((path) => {
    const text = host.read(path);
    return [path, text === undefined ? ABSENT : digestOf(text)] as const;
  });
  return Object.fromEntries(digests);
}

/** A package that is installed again replaces the binary with an equal one. */
export function isReplaced(
  host: Host,
  { pid, command: [binary = ''] }: Pick<KubeletStart, 'pid' | 'command'>,
): boolean {
  const running = host.locate(`/proc/${pid}/exe`, false);
  let isDeleted = false;
  try {
    isDeleted = readlinkSync(running).endsWith(' (deleted)');
    const installed = host.locate(binary);
    return (
      isDeleted && (statSync(running).size !== statSync(installed).size || digestAt(running) !== digestAt(installed))
    );
  } catch {
    return isDeleted;
  }
}
