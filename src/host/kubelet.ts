// The running kubelet, read from its process and its unit, never from a distribution's name.
import { basename } from 'node:path';
import {
  COMMAND_PATH,
  FLAGS_FILE,
  KUBELET_DROP_IN,
  KUBELET_UNIT,
  OWN_FOLDER,
  RUN,
  SET_ASIDE_PATH,
  UNIT_FOLDER,
  WRAPPER_DROP_IN,
} from '../core/ensure/host-layout.ts';
import type { Located } from '../core/formats/located.ts';
import { readSource } from '../core/formats/source.ts';
import { readYaml } from '../core/formats/yaml-read.ts';
import { splitFlags } from '../core/kubelet/command-line.ts';
import type { KubeletSetup } from '../core/kubelet/layers.ts';
import { releaseOf, type Release } from '../core/kubelet/release.ts';
import type { RunningKubelet, Supervisor } from '../core/change/facts.ts';
import { startOf } from '../core/values/diagnostic.ts';
import { compareText } from '../core/values/json.ts';
import { parseVersion, type Minor } from '../core/values/version.ts';
import { Refusal, type Host } from './host.ts';
import { editsSince, type KubeletStart } from './kubelet-edits.ts';
import { supervisedCommand, supervisorOf } from './supervisor.ts';

const PROPERTIES = [
  'LoadState',
  'MainPID',
  'ExecStart',
  'ExecMainStartTimestamp',
  'FragmentPath',
  'DropInPaths',
  'EnvironmentFiles',
];

type Discovered = RunningKubelet & { version: Minor };

/** The unit whose main process is the kubelet, or starts it. */
export function kubeletUnitOf(host: Host): string {
  return supervisorOf(host)?.unit ?? KUBELET_UNIT;
}

export function discoverKubelet(host: Host): Discovered {
  const supervisor = supervisorOf(host);
  if (supervisor) return discoverSupervised(host, supervisor);
  const { start, ...kubelet } = discoverUnit(host);
  return { ...kubelet, ...editsSince(host, start) };
}

export function kubeletStartOn(host: Host): KubeletStart {
  return discoverUnit(host).start;
}

function discoverUnit(host: Host): Omit<Discovered, 'changedSinceStart'> & { start: KubeletStart } {
  const unit = host.show(KUBELET_UNIT, ...PROPERTIES);
  if (unit.LoadState !== 'loaded') {
    throw new Refusal(`This node has no ${KUBELET_UNIT}. Change the kubelet through whatever starts it.`);
  }
  const command = wordsIn(host, `/proc/${unit.MainPID}/cmdline`);
  const [binary] = command;
  if (binary === undefined) throw new Error('the kubelet is not running');

  const isWrapped = host.stat(WRAPPER_DROP_IN) !== undefined;
  const launcher = isWrapped ? binary : launcherOf(unit);
  // Just after a start, the process is still the wrapper.
  if (command[1] === `${RUN}/wrap.sh`) throw new Error('the kubelet is starting');
  if (![launcher, binary].every((program) => /kubelet[^/]*$/.test(program))) {
    const loss = !isWrapped && host.stat(FLAGS_FILE) ? `, so the settings in ${OWN_FOLDER} are NOT in effect` : '';
    throw new Refusal(
      `${KUBELET_UNIT} starts ${launcher}, not the kubelet itself${loss}. Change the kubelet in the node's image.`,
    );
  }

  const version = versionOf(host, binary);
  const release = releaseOf(version);
  const configFiles: string[] = [];
  const theirCommand = isWrapped ? wordsIn(host, COMMAND_PATH) : command;
  const base = readSetup(host, theirCommand, release, configFiles);
  const isTheirs = (path: string): boolean =>
    path.startsWith('/') && ![KUBELET_DROP_IN, WRAPPER_DROP_IN].includes(path);
  const environmentFiles = (unit.EnvironmentFiles ?? '').split('\n').map((line) => line.replace(/ \(.*\)$/, ''));
  const start: KubeletStart = {
    pid: unit.MainPID ?? '',
    startedAt: unit.ExecMainStartTimestamp ?? '',
    command: theirCommand,
    configFiles: configFiles.filter(isTheirs),
    configFolder: base.flags.findLast(({ name }) => name === 'config-dir')?.text || undefined,
    environmentFiles: environmentFiles.filter(isTheirs),
    unitFiles: [unit.FragmentPath ?? '', ...dropInsOf(host, unit)].filter(isTheirs),
  };
  return {
    version,
    running: readSetup(host, command, release, []),
    base,
    sources: [...start.configFiles, ...start.environmentFiles, ...start.unitFiles],
    isWrapped,
    setAsideBecause: host.read(SET_ASIDE_PATH)?.trim(),
    start,
  };
}

/** Nothing of ours restarts such a kubelet, so edits to its files stand in the way of nothing. */
function discoverSupervised(host: Host, supervisor: Supervisor): Discovered {
  const unit = host.show(supervisor.unit, 'MainPID', 'ExecStart');
  const argv = /argv\[\]=(.*?) ; /.exec(unit.ExecStart ?? '')?.[1]?.split(' ') ?? [];
  const command = supervisedCommand(host, supervisor, unit.MainPID ?? '', argv);
  // Each prints the kubelet's version as its own. A start script must not be run.
  const program = [launcherOf(unit), command[0] ?? ''].find(
    (path) => /\/(k3s|rke2)$/.test(path) || path.endsWith('/kubelet'),
  );
  const version = versionOf(host, program ?? supervisor.name.toLowerCase());
  const sources: string[] = [];
  const setup = readSetup(host, command, releaseOf(version), sources);
  const unchanged = { changedSinceStart: [], isWrapped: false, setAsideBecause: undefined };
  return { version, supervisor, running: setup, base: setup, sources, ...unchanged };
}

/** With those that systemd has not loaded yet, since a change makes it load them. */
function dropInsOf(host: Host, { DropInPaths = '' }: Record<string, string>): string[] {
  const folder = `${UNIT_FOLDER}/${KUBELET_UNIT}.d`;
  const present = host.list(folder).filter((name) => /^[^.].*\.conf$/.test(name));
  const paths = [...DropInPaths.split(' '), ...present.map((name) => `${folder}/${name}`)];
  const byName = new Map(paths.map((path) => [basename(path), path]));
  return [...byName].sort(([a], [b]) => compareText(a, b)).map(([, path]) => path);
}

function launcherOf({ ExecStart = '' }: Record<string, string>): string {
  return /path=(\S+)/.exec(ExecStart)?.[1] ?? '';
}

function versionOf(host: Host, program: string): Minor {
  const version = parseVersion(/v\d\S*/.exec(host.run(program, '--version').stdout)?.[0] ?? '');
  if (version === undefined) throw new Refusal(`${program} --version does not print a version.`);
  return version;
}

/** What the kubelet with this process id, or the one that it supervises, was started with. */
export function setupOfProcess(host: Host, pid: string, release: Release): KubeletSetup {
  const supervisor = supervisorOf(host);
  if (supervisor) return discoverSupervised(host, supervisor).running;
  return readSetup(host, wordsIn(host, `/proc/${pid}/cmdline`), release, []);
}

function wordsIn(host: Host, path: string): string[] {
  return (host.read(path) ?? '').split('\0').slice(0, -1);
}

function readSetup(host: Host, command: readonly string[], release: Release, filesRead: string[]): KubeletSetup {
  const at = startOf("the kubelet's command line");
  const flags = splitFlags(
    command.slice(1).map((text) => ({ text, at })),
    release,
  );
  const valueOf = (flag: string): string | undefined => flags.findLast(({ name }) => name === flag)?.text || undefined;
  const read = (path: string): Located => {
    filesRead.push(path);
    return readConfig(host, path);
  };
  const [file, folder] = [valueOf('config'), valueOf('config-dir')];
  return {
    file: file === undefined ? undefined : read(file),
    dropIns: folder === undefined ? undefined : dropInsUnder(host, folder).map(read),
    flags,
  };
}

function dropInsUnder(host: Host, folder: string): string[] {
  return host.list(folder).flatMap((name) => {
    const path = `${folder.replace(/\/+$/, '')}/${name}`;
    if (host.entry(path)?.kind === 'folder') return dropInsUnder(host, path);
    return name.endsWith('.conf') ? [path] : [];
  });
}

function readConfig(host: Host, file: string): Located {
  const content = host.readBytes(file);
  const source = content && readSource({ file, content }, []);
  const document = source && readYaml(source)[0];
  if (document?.content) return document.content;
  const problem = document?.diagnostics[0]?.message ?? 'It is missing or empty.';
  throw new Refusal(`The kubelet's file ${file} cannot be read, so it would not survive a restart. ${problem}`);
}
