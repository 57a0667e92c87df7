// The agent's side of a change. The host's side, which makes and undoes it, is scripts/restore.sh.
import { randomBytes } from 'node:crypto';
import { closeSync, fsyncSync, mkdirSync, openSync, readdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import {
  CHANGE_UNIT,
  FLAGS_FILE,
  HOME,
  ON_TRIAL_PATH,
  REASON_PATH,
  RESTORE_SCRIPT,
  RUN,
} from '../core/ensure/host-layout.ts';
import { BOOT_SCRIPT } from '../core/change/kernel/boot-loader.ts';
import { stage, type Staged, type Transaction } from '../core/change/steps.ts';
import { own } from '../core/values/json.ts';
import { until } from '../kube/retry.ts';
import { Refusal, type Host, type Ran } from './host.ts';
import { renewRestoreScript } from './upkeep.ts';
import { writePrivately } from './write-file.ts';

/** The script's code for the reason beside it. */
const CAUSE_PATH = `${RUN}/cause`;
const REMARKS_PATH = `${HOME}/remarks`;
export const OF_ONE_CHANGE = [REASON_PATH, CAUSE_PATH, REMARKS_PATH, ON_TRIAL_PATH];
const CAUSES: Readonly<Record<string, Failure['cause']>> = {
  'kubelet-exited': 'kubelet-exited',
  'runtime-failed': 'host-fault',
  'unit-failed': 'host-fault',
  'step-failed': 'host-fault',
};

const UNSETTLED = ['pending', 'restoring', 'committing'];
const SETTLE_SECONDS = 300;

/** Hands a change to the host. From here on it is undone unless `commit` comes within `deadlineMs`. */
export function begin(host: Host, transaction: Transaction, about: string, deadlineMs: number): void {
  const files = { ...stage(transaction, randomBytes(4).toString('hex')), about: { content: about, mode: 0o600 } };
  const folder = host.locate(`${HOME}/staged`);
  try {
    writeStaged(folder, files);
    renewRestoreScript(host);
    for (const path of OF_ONE_CHANGE) rmSync(host.locate(path), { force: true });
    startUnit(host, [`--property=RuntimeMaxSec=${deadlineMs}ms`, '/bin/sh', RESTORE_SCRIPT, 'run']);
  } catch (error) {
    rmSync(folder, { recursive: true, force: true });
    throw new Refusal(`The change could not be handed to the host: ${(error as Error).message}`);
  }
}

export function writeStaged(folder: string, files: Staged): void {
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  for (const [name, file] of Object.entries(files)) writePrivately(`${folder}/${name}`, file.content, file);
}

/** A unit of the host's, because a child of the agent would die with its pod. */
function startUnit(host: Host, args: readonly string[]): void {
  const settings = [
    `ExecStopPost=/bin/sh ${RESTORE_SCRIPT} settle`,
    `TimeoutStopSec=${SETTLE_SECONDS}`,
    'OOMScoreAdjust=-999',
  ];
  const options = [
    '--quiet',
    '--collect',
    `--unit=${CHANGE_UNIT}`,
    ...settings.map((setting) => `--property=${setting}`),
  ];
  const { ok, stderr } = host.run('systemd-run', ...options, ...args);
  if (!ok) throw new Error(`systemd-run failed: ${stderr}`);
}

/** Runs one of our scripts, and waits for it. */
export function runScript(host: Host, path: string, ...args: string[]): Ran {
  return host.run('sh', '-c', 'exec sh "${NODETAILOR_ROOT:-}$0" "$@"', path, ...args);
}

/** The process id of the kubelet on trial, once every step has been made. */
export function kubeletOnTrial(host: Host): string | undefined {
  return host.read(ON_TRIAL_PATH)?.trim() || undefined;
}

/** Whether the host has neither begun to restore nor been told to commit. */
export function isOpen(host: Host): boolean {
  return host.stat(`${HOME}/staged`) !== undefined || host.stat(`${HOME}/pending`) !== undefined;
}

/** False if the restore has claimed the change first. */
export function commit(host: Host): boolean {
  try {
    renameSync(host.locate(`${HOME}/pending`), host.locate(`${HOME}/committing`));
  } catch {
    return false;
  }
  const folder = openSync(host.locate(HOME), 'r');
  fsyncSync(folder);
  closeSync(folder);
  return true;
}

export interface Failure {
  /** What fails on the host itself is the change's fault for certain. An outage elsewhere can fail any other check. */
  cause: 'kubelet-exited' | 'host-fault' | 'not-verified' | 'fell-back';
  reason: string;
}

/** The agent's own finding, with a code that the script understands. */
export interface Fault {
  code: 'runtime-failed' | 'unit-failed' | 'step-failed' | 'not-verified';
  reason: string;
}

/** Why the change is undone: the host's reason, if it has one, since that quotes the program that failed. */
export async function failureOf(host: Host, fault: Fault): Promise<Failure> {
  const pid = kubeletOnTrial(host);
  // A dying process loses its command line before its ports close, and keeps its id for longer.
  const hasEnded = (): boolean => pid !== undefined && !host.read(`/proc/${pid}/cmdline`);
  const hostWillSay = (): boolean => !isOpen(host) || hasEnded();
  await until(() => !hostWillSay() || Boolean(host.read(REASON_PATH)), 5000, { pauseMs: 100 });
  const earlier = host.read(REASON_PATH)?.trim();
  if (earlier) {
    const code = host.read(CAUSE_PATH)?.trim() ?? '';
    // The host knows only that time ran out, and the agent what it was waiting for.
    const reason = code === 'deadline' ? `${earlier}: ${fault.reason}` : earlier;
    return { cause: own(CAUSES, code === 'deadline' ? fault.code : code) ?? 'not-verified', reason };
  }
  mkdirSync(host.locate(RUN), { recursive: true });
  writeFileSync(host.locate(CAUSE_PATH), `${fault.code}\n`, { mode: 0o600 });
  writeFileSync(host.locate(REASON_PATH), `${fault.reason}\n`, { mode: 0o600 });
  return { cause: own(CAUSES, fault.code) ?? 'not-verified', reason: fault.reason };
}

export function isUnsettled(host: Host): boolean {
  return UNSETTLED.some((name) => host.stat(`${HOME}/${name}`));
}

/** Ends any change: a committed one is tidied up, any other is undone. False if the host could not. */
export function settle(host: Host): boolean {
  // Stopping the unit runs the script's "settle", and waits for it.
  host.run('systemctl', 'stop', CHANGE_UNIT);
  if (isUnsettled(host)) {
    startUnit(host, ['/bin/sleep', String(SETTLE_SECONDS)]);
    host.run('systemctl', 'stop', CHANGE_UNIT);
  }
  rmSync(host.locate(`${HOME}/staged`), { recursive: true, force: true });
  return !isUnsettled(host);
}

/** What the host has said, since the latest change began, of content that it copied or left alone. */
export function takeRemarks(host: Host): string[] {
  const lines = (host.read(REMARKS_PATH) ?? '').split('\n').filter((line) => line !== '');
  rmSync(host.locate(REMARKS_PATH), { force: true });
  return [...new Set(lines)];
}

/** What a change that was undone leaves on a node that has nothing else of ours: the script and its log. */
export function removeRemains(host: Host): void {
  const holdsContent = (folder: string): boolean =>
    host.stat(folder) !== undefined &&
    readdirSync(host.locate(folder), { recursive: true, withFileTypes: true }).some((each) => !each.isDirectory());
  const isNeeded = ['copies', 'originals'].some((name) => holdsContent(`${HOME}/${name}`));
  if (['waiting', 'fell-back'].some((name) => host.stat(`${HOME}/${name}`))) return;
  // Only that script can take the boot loader's hooks out again.
  if (host.stat(BOOT_SCRIPT) && !runScript(host, BOOT_SCRIPT, 'remove').ok) return;
  if (!isNeeded) rmSync(host.locate(HOME), { recursive: true, force: true });
  if (!host.stat(FLAGS_FILE)) rmSync(host.locate(RUN), { recursive: true, force: true });
}
