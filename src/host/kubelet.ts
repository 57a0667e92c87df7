// The running kubelet, read from its process and its unit, never from a distribution's name.
import { readlinkSync } from 'node:fs';
import {
  COMMAND_PATH,
  KUBELET_DROP_IN,
  KUBELET_UNIT,
  RUN,
  SET_ASIDE_PATH,
  WRAPPER_DROP_IN,
} from '../core/ensure/host-layout.ts';
import type { Located } from '../core/formats/located.ts';
import { readSource } from '../core/formats/source.ts';
import { readYaml } from '../core/formats/yaml-read.ts';
import { splitFlags } from '../core/kubelet/command-line.ts';
import type { KubeletSetup } from '../core/kubelet/layers.ts';
import { releaseOf, type Release } from '../core/kubelet/release.ts';
import type { RunningKubelet } from '../core/change/facts.ts';
import { startOf } from '../core/values/diagnostic.ts';
import { parseVersion, type Minor } from '../core/values/version.ts';
import { Refusal, type Host } from './host.ts';

const PROPERTIES = [
  'LoadState',
  'MainPID',
  'ExecStart',
  'ExecMainStartTimestamp',
  'FragmentPath',
  'DropInPaths',
  'EnvironmentFiles',
];
/** systemd prints whole seconds. */
const CLOCK_SLACK_MS = 1000;

export function discoverKubelet(host: Host): RunningKubelet & { version: Minor } {
  const unit = host.show(KUBELET_UNIT, ...PROPERTIES);
  if (unit.LoadState !== 'loaded') {
    throw new Refusal(`This node has no ${KUBELET_UNIT}. Change the kubelet through whatever starts it.`);
  }
  const command = wordsIn(host, `/proc/${unit.MainPID}/cmdline`);
  const [binary] = command;
  if (binary === undefined) throw new Error('the kubelet is not running');

  const isWrapped = host.stat(WRAPPER_DROP_IN) !== undefined;
  const launcher = isWrapped ? binary : (/path=(\S+)/.exec(unit.ExecStart ?? '')?.[1] ?? '');
  // Just after a start, the process is still the wrapper.
  if (command[1] === `${RUN}/wrap.sh`) throw new Error('the kubelet is starting');
  if (![launcher, binary].every((program) => /kubelet[^/]*$/.test(program))) {
    throw new Refusal(
      `${KUBELET_UNIT} starts ${launcher}, not the kubelet itself. Change the kubelet in the node's image.`,
    );
  }

  const version = parseVersion(/v\d\S*/.exec(host.run(binary, '--version').stdout)?.[0] ?? '');
  if (version === undefined) throw new Refusal(`${binary} --version does not print a version.`);
  const release = releaseOf(version);

  const configFiles: string[] = [];
  const base = readSetup(host, isWrapped ? wordsIn(host, COMMAND_PATH) : command, release, configFiles);
  const environmentFiles = (unit.EnvironmentFiles ?? '').split('\n').map((line) => line.replace(/ \(.*\)$/, ''));
  const unitFiles = `${unit.FragmentPath} ${unit.DropInPaths}`
    .split(' ')
    .filter((path) => path !== KUBELET_DROP_IN && path !== WRAPPER_DROP_IN);
  const sources = [...configFiles, ...environmentFiles, ...unitFiles].filter((path) => path.startsWith('/'));

  const startedAt = Date.parse(unit.ExecMainStartTimestamp ?? '');
  const edited = sources.filter((path) => (host.stat(path)?.mtimeMs ?? 0) > startedAt + CLOCK_SLACK_MS);
  return {
    version,
    running: readSetup(host, command, release, []),
    base,
    sources,
    changedSinceStart: isReplaced(host, unit.MainPID ?? '') ? [binary, ...edited] : edited,
    isWrapped,
    setAsideBecause: host.read(SET_ASIDE_PATH)?.trim(),
  };
}

/** What the process with this id was started with. */
export function setupOfProcess(host: Host, pid: string, release: Release): KubeletSetup {
  return readSetup(host, wordsIn(host, `/proc/${pid}/cmdline`), release, []);
}

function wordsIn(host: Host, path: string): string[] {
  return (host.read(path) ?? '').split('\0').slice(0, -1);
}

function isReplaced(host: Host, pid: string): boolean {
  try {
    return readlinkSync(host.locate(`/proc/${pid}/exe`, false)).endsWith(' (deleted)');
  } catch {
    return false;
  }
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
