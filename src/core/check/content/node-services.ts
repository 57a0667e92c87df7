// The ways in which a profile could disable, mask or stop the kubelet or the container runtime.
import { writtenArguments } from '../../ensure/argument-effects.ts';
import { KUBELET_UNIT } from '../../ensure/host-layout.ts';
import type { Diagnostic } from '../../values/diagnostic.ts';
import { parseArgument } from '../../values/kernel-arguments.ts';
import { RUNTIME_UNITS, type Machine } from '../../values/machine.ts';
import { reportAt, type Embedded, type Fault, type Spec } from './embedded.ts';
import { listed, type Unit } from './unit-files.ts';
import { commandsOf } from './unit-words.ts';

/** The units without which a node runs no pod, and whether it is certain that these nodes depend on each. */
export type NodeServices = ReadonlyMap<string, boolean>;

export const OTHER_RUNTIME_FIX = 'If these nodes use another runtime, name it in machine.runtime.';

/** Each runs a kubelet, but a node has them in pairs and uses one. */
const DISTRIBUTIONS = ['k3s', 'k3s-agent', 'rke2-server', 'rke2-agent', 'k0sworker', 'snap.microk8s.daemon-kubelite'];
const OTHER_RUNTIMES = ['crio.service', 'cri-docker.service', 'cri-docker.socket'];

export function nodeServicesOf(spec: Spec, { runtime }: Machine): NodeServices {
  const possible = [
    ...DISTRIBUTIONS.map((name) => `${name}.service`),
    ...(spec.value.machine?.runtime ? [] : OTHER_RUNTIMES),
  ];
  const certain = [KUBELET_UNIT, ...RUNTIME_UNITS[runtime]];
  return new Map([...possible, ...certain].map((name) => [name, certain.includes(name)]));
}

/** Nothing unless `name` is one of the services. As for systemctl, it may lack its type. */
function stops(services: NodeServices, name: string, how: string, isSure = true): Fault[] {
  const unit = services.has(name) ? name : `${name}.service`;
  const isNeeded = services.get(unit);
  if (isNeeded === undefined) return [];
  const effect = isNeeded ? 'A node runs no pod without it.' : 'A node that uses it would run no pod.';
  const isRuntime = Object.values(RUNTIME_UNITS).some((units) => units.includes(unit));
  const fix = isRuntime ? `Remove this. ${OTHER_RUNTIME_FIX}` : 'Remove this. To take a node out of service, drain it.';
  return [{ code: 'stops-node-service', message: `${how} ${unit}. ${effect}`, fix, warnOnly: !isNeeded || !isSure }];
}

export function* stoppedServices(
  spec: Spec,
  files: readonly Embedded[],
  units: readonly Unit[],
  services: NodeServices,
): Iterable<Diagnostic> {
  for (const [index, { name, enabled }] of (spec.value.units ?? []).entries()) {
    if (enabled !== false) continue;
    for (const fault of stops(services, name, 'enabled: false disables')) {
      yield reportAt(spec.at(['units', index, 'enabled']), fault);
    }
  }
  for (const { word, origin } of writtenArguments(spec)) {
    const { name, value = '' } = parseArgument(word);
    if (name !== 'systemd.mask') continue;
    for (const fault of stops(services, value, 'This kernel argument masks')) yield reportAt(origin, fault);
  }
  for (const file of files) yield* stoppedByFile(file, services);
  for (const unit of units) yield* stoppedByUnit(unit, services);
}

function* stoppedByFile(file: Embedded, services: NodeServices): Iterable<Diagnostic> {
  const link = /\/systemd\/system\/[^/]+\.(?:wants|requires)\/([^/]+)$/.exec(file.path)?.[1] ?? '';
  for (const fault of stops(
    services,
    link,
    'systemd reads only links in this folder, so a file in place of one disables',
  )) {
    yield file.report(fault);
  }
  if (!/\/systemd\/system-preset\/[^/]+\.preset$/.test(file.path)) return;
  for (const { text, line } of file.settings()) {
    const name = /^disable\s+(\S+?)\.?\*?$/.exec(text)?.[1] ?? '';
    for (const fault of stops(services, name, 'This preset disables')) yield file.reportLine(fault, line);
  }
}

function* stoppedByUnit(unit: Unit, services: NodeServices): Iterable<Diagnostic> {
  const { name, main } = unit;
  if (main?.text.trim() === '' && unit.plainFiles.has(main)) {
    for (const fault of stops(services, name, 'An empty unit file masks')) yield main.report(fault);
  }
  for (const { value, file, line } of listed(unit, 'Service', 'ExecStart')) {
    if (!/(^|\/)(true|false|sleep)$/.test(commandsOf(value)?.[0]?.program ?? '')) continue;
    for (const fault of stops(services, name, 'This command does nothing, and takes the place of')) {
      yield file.reportLine(fault, line);
    }
  }
  // A unit that nothing starts may be there for an operator to run by hand.
  const runs = unit.isEnabled || services.get(name) === true;
  for (const { section, key, value, file, line } of unit.settings) {
    if (section !== 'Unit' || key !== 'Conflicts') continue;
    for (const other of value.split(/\s+/).filter((each) => services.has(each))) {
      // One runtime may well rule out another.
      if (services.has(name) && services.get(other) === false) continue;
      for (const fault of stops(services, other, `Through Conflicts, starting ${name} stops`, runs)) {
        yield file.reportLine(fault, line);
      }
    }
  }
  if (runs) yield* stoppedByCommand(unit, services);
}

/** A unit may stop a service for its own work, if it starts it again. */
function* stoppedByCommand({ settings }: Unit, services: NodeServices): Iterable<Diagnostic> {
  const calls = settings
    .filter(({ section, key }) => section === 'Service' && key.startsWith('Exec'))
    .flatMap((setting) => systemctlCalls(setting.value).map((call) => ({ ...call, setting })));
  const bare = (name: string): string => name.replace(/\.service$/, '');
  const restored = new Set(
    calls.filter(({ verb }) => /^(start|restart|enable|unmask)$/.test(verb)).flatMap(({ names }) => names.map(bare)),
  );
  for (const { verb, names, setting } of calls) {
    if (!/^(stop|disable|mask)$/.test(verb) || !setting.key.startsWith('ExecStart')) continue;
    for (const name of names.filter((each) => !restored.has(bare(each)))) {
      // A script that we cannot see may start it again.
      for (const fault of stops(services, name, `This command ${verb}s`, verb !== 'stop')) {
        yield setting.file.reportLine(fault, setting.line);
      }
    }
  }
}

function systemctlCalls(commandLine: string): { verb: string; names: string[] }[] {
  return Array.from(commandLine.matchAll(/\bsystemctl\s([^;&|]*)/g), ([, rest = '']) => {
    const [verb = '', ...names] = rest.split(/[\s"']+/).filter((word) => word !== '' && !word.startsWith('-'));
    return { verb, names };
  });
}
