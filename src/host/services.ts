// Finds the files that a service reads as it starts, from its unit, its process and its own configuration.
import { readlinkSync } from 'node:fs';
import { posix } from 'node:path';
import type { ServiceInputs, Services } from '../core/change/facts.ts';
import { matches, usualInputsOf } from '../core/change/units/service-inputs.ts';
import { SPARES_CONTAINERS } from '../core/change/units/service-rules.ts';
import { KUBELET_UNIT } from '../core/ensure/host-layout.ts';
import { readToml } from '../core/formats/toml.ts';
import { getAt, leaves, parseJson } from '../core/values/json.ts';
import type { Host } from './host.ts';

const COMMANDS = ['ExecCondition', 'ExecStartPre', 'ExecStart', 'ExecStartPost'];
const PROPERTIES = ['LoadState', 'Names', 'MainPID', 'KillMode', 'FragmentPath', 'DropInPaths', 'EnvironmentFiles'];
const INTERPRETER = /(^|\/)((ba|da)?sh|env|python3?)$/;
const MOST_LINKS = 40;
/** Settings of containerd's that name a file which it loads as it starts. */
const CONTAINERD_FILE_KEYS = ['base_runtime_spec', 'conf_template', 'blockio_config_file', 'rdt_config_file'];

export function servicesOn(host: Host): Services {
  const found = new Map<string, ServiceInputs | undefined>();
  return {
    inputsOf(unit) {
      if (!found.has(unit)) found.set(unit, readInputs(host, unit));
      return found.get(unit);
    },
  };
}

function readInputs(host: Host, unit: string): ServiceInputs | undefined {
  const properties = host.show(unit, ...PROPERTIES, ...COMMANDS);
  if (properties.LoadState === 'not-found') return undefined;
  const { Names = '', MainPID, FragmentPath = '', DropInPaths = '', EnvironmentFiles = '' } = properties;
  const running = (host.read(`/proc/${MainPID}/cmdline`) ?? '').split('\0').slice(0, -1);
  const command = running.length > 0 ? running : (commandsIn(properties.ExecStart)[0] ?? []);
  const paths = [
    FragmentPath,
    ...DropInPaths.split(' '),
    ...EnvironmentFiles.split('\n').map((line) => line.replace(/ \(.*\)$/, '')),
    ...[running, ...COMMANDS.flatMap((name) => commandsIn(properties[name]))].flatMap(programsOf),
    linkAt(host, `/proc/${MainPID}/exe`)?.replace(/ \(deleted\)$/, '') ?? '',
    ...configurationOf(host, unit, command),
  ].filter((path) => path.startsWith('/'));
  // A unit that is masked or broken tells little, and the change may be the one that mends it.
  const guessed = running.length > 0 ? [] : usualInputsOf(unit);
  return {
    names: [...new Set([unit, ...Names.split(' ').filter(Boolean)])],
    patterns: [...new Set([...paths.flatMap((path) => withTargets(host, path)), ...guessed])],
    killsContainers: running.length > 0 ? killsContainers(host, unit, properties.KillMode, command) : undefined,
  };
}

function commandsIn(property = ''): string[][] {
  const commands = [...property.matchAll(/path=(\S+) ; (?:argv\[\]=\S+ ?(.*?) ?; ignore_errors)?/g)];
  return commands.map(([, path = '', args = '']) => [path, ...args.split(' ')]);
}

/** The program, and the scripts that it is given if it is an interpreter. */
function programsOf([program = '', ...args]: readonly string[]): string[] {
  return INTERPRETER.test(program) ? [program, ...args] : [program];
}

export function linkAt(host: Host, path: string): string | undefined {
  try {
    return readlinkSync(host.locate(path, false));
  } catch {
    return undefined;
  }
}

/** Writing to any link on the way changes what is read. */
function withTargets(host: Host, start: string): string[] {
  const paths = [start];
  for (let path = start; paths.length < MOST_LINKS; paths.push(path)) {
    const target = linkAt(host, path);
    if (target === undefined) break;
    path = posix.resolve(posix.dirname(host.canonical(path)), target);
  }
  return paths;
}

export function flagIn(command: readonly string[], ...names: string[]): string | undefined {
  const values = command.flatMap((word, index) => {
    const [, name = '', value = command[index + 1]] = /^--?([\w-]+)(?:=(.*))?$/.exec(word) ?? [];
    return names.includes(name) && value !== undefined ? [value] : [];
  });
  return values.at(-1);
}

function configurationOf(host: Host, unit: string, command: readonly string[]): string[] {
  switch (unit) {
    case 'containerd.service':
      return containerdFiles(host, flagIn(command, 'config', 'c') ?? '/etc/containerd/config.toml');
    case 'crio.service':
      return [
        flagIn(command, 'config', 'c') ?? '/etc/crio/crio.conf',
        `${(flagIn(command, 'config-dir', 'd') ?? '/etc/crio/crio.conf.d').replace(/\/+$/, '')}/**`,
        '/etc/containers/storage.conf',
        '/etc/containers/registries.conf',
      ];
    case 'docker.service':
      return [dockerFile(command)];
    case KUBELET_UNIT:
      return filesInKubeconfig(host, flagIn(command, 'kubeconfig'));
    default:
      return [];
  }
}

function dockerFile(command: readonly string[]): string {
  return flagIn(command, 'config-file') ?? '/etc/docker/daemon.json';
}

/** The daemon follows only the imports that its files spell out, whatever `containerd config dump` lists. */
function containerdFiles(host: Host, main: string): string[] {
  const [patterns, files] = [new Set([main]), new Set([main])];
  for (const file of files) {
    const config = host.stat(file)?.isFile() ? readToml({ file, text: host.read(file) ?? '' }, [])?.value : undefined;
    for (const [path, value] of leaves(config ?? {})) {
      if (typeof value === 'string' && CONTAINERD_FILE_KEYS.includes(String(path.at(-1)))) patterns.add(value);
    }
    const imports = Array.isArray(config?.imports) ? config.imports : [];
    for (const entry of imports.filter((each) => typeof each === 'string')) {
      const pattern = posix.resolve(posix.dirname(file), entry);
      const folder = posix.dirname(pattern);
      const imported = host.list(folder).map((name) => `${folder}/${name}`);
      patterns.add(pattern);
      for (const path of imported.filter((each) => matches(pattern, each))) files.add(path);
    }
  }
  return [...patterns, ...files];
}

function filesInKubeconfig(host: Host, path: string | undefined): string[] {
  if (!path?.startsWith('/') || host.entry(path)?.kind === 'special') return [];
  const settings = /\b(?:certificate-authority|client-certificate|client-key|command)"?: *["']?([^\s"',}]+)/g;
  const named = [...(host.read(path) ?? '').matchAll(settings)];
  return [path, ...named.map(([, file = '']) => posix.resolve(posix.dirname(path), file))];
}

function killsContainers(host: Host, unit: string, mode: string | undefined, command: string[]): string | undefined {
  if (unit === 'containerd.service' && mode && !SPARES_CONTAINERS.includes(mode)) return `it has KillMode=${mode}`;
  if (unit !== 'docker.service' || command.some((word) => /^--live-restore(=true)?$/.test(word))) return undefined;
  const isOn = getAt(parseJson(host.read(dockerFile(command)) ?? '{}'), ['live-restore']) === true;
  return isOn ? undefined : "Docker's live-restore is off";
}
