// Hands the host a change that needs a reboot, and says how far it has got. The host's side is scripts/reboot.sh.
import { randomBytes } from 'node:crypto';
import { mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { BOOT_SCRIPT } from '../core/change/kernel/boot-loader.ts';
import { bootFiles, foldersOf } from '../core/change/kernel/boot-steps.ts';
import { digestOf } from '../core/change/digest.ts';
import { stage, type Transaction } from '../core/change/steps.ts';
import { HOME, REBOOT_UNIT, RESTORE_SCRIPT, RUN } from '../core/ensure/host-layout.ts';
import { recordFiles, type BootTrial } from './boot-record.ts';
import { Refusal, type Host, type Ran } from './host.ts';
import { OF_ONE_CHANGE, runScript, writeStaged } from './transaction.ts';
import { isActive } from './unit-watch.ts';
import { renewRestoreScript } from './upkeep.ts';
import { writePrivately } from './write-file.ts';

export interface RebootTerms {
  /** Whose reboot it is. The agent of the next boot finds this and the note in the `BootRecord`. */
  turn: string;
  note: unknown;
  /** From the start of the new boot. */
  timeoutMs: number;
  /** Only the slow part is done. No shutdown makes the change until it has been staged again without this. */
  isAhead?: boolean;
}

export type BootPhase =
  /** Staged, for the next shutdown. */
  | 'waiting'
  /** Staged in an earlier boot, which ended without a shutdown. Nothing was changed. */
  | 'lost'
  /** The shutdown is making the change. */
  | 'leaving'
  | 'on-trial'
  /** This boot has had the change, and is about to end. */
  | 'falling-back'
  /** The node is old again, and the cause has yet to be reported. */
  | 'fell-back';

const WAITING = `${HOME}/waiting`;
const FELL_BACK = `${HOME}/fell-back`;
/** What kured looks for. /var/run is a link to /run. */
const SENTINEL = '/run/reboot-required';
const REQUESTED = `${RUN}/reboot-requested`;
/** The uptime at which an agent last wanted the waiting change. */
const LAST_LOOK = `${RUN}/last-look`;
const SHUTDOWN_SECONDS = 300;
const MODE = 0o600;

export function bootId(host: Host): string {
  return host.read('/proc/sys/kernel/random/boot_id')?.trim() ?? '';
}

/** Absent if no change crosses a boot, or if all that is left of one is to settle it like any other. */
export function bootPhase(host: Host): BootPhase | undefined {
  // In the order of the renames, so that one which happens meanwhile hides nothing.
  const namesThisBoot = (path: string): boolean => host.read(path)?.split('\n').includes(bootId(host)) === true;
  if (host.stat(WAITING)) return namesThisBoot(`${WAITING}/turn`) ? 'waiting' : 'lost';
  if (namesThisBoot(`${HOME}/pending/turn`)) return 'leaving';
  if (namesThisBoot(`${HOME}/pending/booted`)) return 'on-trial';
  if (namesThisBoot(`${HOME}/restoring/booted`) || namesThisBoot(`${HOME}/restoring/turn`)) return 'falling-back';
  if (!host.stat(FELL_BACK)) return undefined;
  return namesThisBoot(`${FELL_BACK}/left-boot`) || namesThisBoot(`${FELL_BACK}/turn`) ? 'falling-back' : 'fell-back';
}

export function isShuttingDown(host: Host): boolean {
  return host.run('systemctl', 'is-system-running').stdout.trim() === 'stopping';
}

/** Changes nothing that the node or its boot loader reads. False if this very change was waiting already. */
export function stageReboot(host: Host, trial: BootTrial, about: string, terms: RebootTerms): boolean {
  const { transaction } = trial;
  const seconds = Math.ceil(terms.timeoutMs / 1000);
  const words = transaction.boot?.after ?? [];
  const record = recordFiles({ turn: terms.turn, from: bootId(host), trial, note: terms.note });
  const digest = digestOf(JSON.stringify([stage(transaction, ''), words, seconds, record.turn]));
  mkdirSync(host.locate(RUN), { recursive: true });
  writeFileSync(host.locate(LAST_LOOK), host.read('/proc/uptime') ?? '');
  if (host.read(`${WAITING}/digest`) === digest) {
    if (!terms.isAhead && !isActive(host, REBOOT_UNIT)) orRefuse(host, () => startShutdownUnit(host, transaction));
    // A node that has begun to shut down would set the bar too low.
    if (trial.before.isReady) renewRecord(host, record.record?.content ?? '');
    return false;
  }

  const id = randomBytes(4).toString('hex');
  const folder = host.locate(`${HOME}/staged`);
  orRefuse(host, () => {
    if (!withdrawReboot(host)) throw new Error('an earlier one could not be withdrawn');
    const labels = { about: { content: about, mode: MODE }, digest: { content: digest, mode: MODE } };
    writeStaged(folder, { ...stage(transaction, id), ...bootFiles(transaction, id, seconds), ...record, ...labels });
    renewRestoreScript(host, true);
    for (const path of [...OF_ONE_CHANGE, REQUESTED]) rmSync(host.locate(path), { force: true });
    mustSucceed(runScript(host, BOOT_SCRIPT, 'prepare', id, String(seconds), ...words));
    mustSucceed(host.run('sync', '-f', HOME));
    renameSync(folder, host.locate(WAITING));
    if (!terms.isAhead) startShutdownUnit(host, transaction);
  });
  return true;
}

/** Takes back all that was prepared, if this fails. */
function orRefuse(host: Host, prepare: () => void): void {
  try {
    prepare();
  } catch (error) {
    rmSync(host.locate(`${HOME}/staged`), { recursive: true, force: true });
    if (withdrawReboot(host)) tidyLoader(host);
    throw new Refusal(`The next boot could not be prepared: ${(error as Error).message}`);
  }
}

/** The trial is held to what worked at the latest look. */
function renewRecord(host: Host, content: string): void {
  const fresh = host.locate(`${WAITING}/record.new`);
  writePrivately(fresh, content, { mode: MODE }, true);
  renameSync(fresh, host.locate(`${WAITING}/record`));
}

function mustSucceed({ ok, stderr }: Ran): void {
  if (!ok) throw new Error(stderr);
}

/** Units stop in the opposite order, so this one stops after the kubelet and the runtime, and before the mounts. */
function startShutdownUnit(host: Host, transaction: Transaction): void {
  const settings = [
    'Description=Make the change that nodetailor has prepared, at the next shutdown',
    'Type=oneshot',
    'RemainAfterExit=yes',
    `Before=${transaction.vitalUnits.map(({ name }) => name).join(' ')}`,
    `RequiresMountsFor=${foldersOf(transaction).join(' ')}`,
    `ExecStop=/bin/sh ${RESTORE_SCRIPT} shutdown`,
    `TimeoutStopSec=${SHUTDOWN_SECONDS}`,
  ];
  const options = ['--quiet', '--collect', `--unit=${REBOOT_UNIT}`, ...settings.map((each) => `--property=${each}`)];
  mustSucceed(host.run('systemd-run', ...options, '/bin/true'));
}

/** False if a shutdown has begun to make the change. */
export function withdrawReboot(host: Host): boolean {
  return host.stat(WAITING) === undefined || runScript(host, RESTORE_SCRIPT, 'withdraw').ok;
}

/** Why the node does not reboot, if it does not. */
export function reboot(host: Host): string | undefined {
  const { ok, stderr } = host.run('systemctl', '--no-block', 'reboot');
  if (!ok && !isShuttingDown(host)) return `The node could not be rebooted: ${stderr}`;
  // The kubelet can delay a shutdown for minutes, and systemd does not count that time as stopping.
  writeFileSync(host.locate(REQUESTED), '');
  return undefined;
}

export function isRebootRequested(host: Host): boolean {
  return host.stat(REQUESTED) !== undefined;
}

export function signalReboot(host: Host): void {
  if (host.stat(SENTINEL)) return;
  writeFileSync(host.locate(SENTINEL), '*** System restart required by nodetailor ***\n', { mode: 0o644 });
}

/** The code and the words that the host has recorded for its fallback. */
export function fallbackCause(host: Host): { code: string; reason: string } {
  const [code = '', ...lines] = (host.read(`${FELL_BACK}/failure`) ?? '').trim().split('\n');
  return { code, reason: lines.join('\n') || 'the new boot was not confirmed' };
}

/** The machine changed while the change waited, as by a kernel upgrade, so no boot was tried. */
export function wasOutdated(host: Host): boolean {
  return fallbackCause(host).code === 'outdated';
}

export function forgetFallback(host: Host): void {
  const settled = host.locate(`${HOME}/settled`);
  rmSync(settled, { recursive: true, force: true });
  renameSync(host.locate(FELL_BACK), settled);
  rmSync(settled, { recursive: true, force: true });
  // The trial boot had to keep its guards.
  runScript(host, BOOT_SCRIPT, 'disarm');
  tidyLoader(host);
}

/** Takes our hooks out of the boot loader, unless it has arguments of ours. Hooks that stay do no harm. */
export function tidyLoader(host: Host): void {
  if (host.stat(BOOT_SCRIPT)) runScript(host, BOOT_SCRIPT, 'tidy');
}
