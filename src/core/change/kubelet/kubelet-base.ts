// A profile's files and units can set kubelet flags and drop-ins too. Those are judged as the settings that they are.
import { unitFiles } from '../../ensure/host-content.ts';
import type { Located } from '../../formats/located.ts';
import { readYaml } from '../../formats/yaml-read.ts';
import { splitFlags, type FlagUse } from '../../kubelet/command-line.ts';
import type { KubeletSetup } from '../../kubelet/layers.ts';
import { releaseOf } from '../../kubelet/release.ts';
import type { Profile } from '../../profile/profile.ts';
import { inMergeOrder } from '../../profile/merge.ts';
import { compareText, sortedEntries } from '../../values/json.ts';
import type { HostFacts } from '../facts.ts';
import { originalOf } from '../host-state.ts';
import { kubeletArguments } from './kubelet-command.ts';
import { actorOf } from '../owners.ts';
import { textOf, type Reader } from '../files/shared-files.ts';

/** The new text at each path; empty for a file that goes. */
type Texts = ReadonlyMap<string, string>;

/** The host, with what its kubelet will start from once the actor's files are those of these profiles. */
export function withBaseAfter(profiles: readonly Profile[], host: HostFacts): HostFacts {
  const texts = textsAfter(profiles, host);
  if (texts.size === 0 || host.kubelet.supervisor) return host;
  const { base } = host.kubelet;
  const after = { ...base, flags: flagsAfter(texts, host), dropIns: dropInsAfter(texts, base) };
  return { ...host, kubelet: { ...host.kubelet, base: after } };
}

function textsAfter(profiles: readonly Profile[], host: HostFacts): Texts {
  const texts = new Map<string, string>();
  for (const [path, { owner, hadOriginal }] of sortedEntries(host.state.files)) {
    if (owner === actorOf(host)) texts.set(path, hadOriginal ? textOf(host.entry(originalOf(path))) : '');
  }
  for (const { spec } of inMergeOrder(profiles)) {
    for (const { path, content, ifExists } of spec.value.files ?? []) {
      if (ifExists === 'Keep' && host.entry(path)) texts.delete(path);
      else if (content !== undefined) texts.set(path, content);
    }
    const units = (spec.value.units ?? []).map((unit) => ({
      ...unit,
      dropIns: unit.dropIns ?? [],
      origin: spec.at([]),
    }));
    for (const { path, content } of units.flatMap(unitFiles)) texts.set(path, content);
  }
  return texts;
}

function lastValue(flags: readonly FlagUse[], flag: string): string | undefined {
  return flags.findLast(({ name }) => name === flag)?.text;
}

/** The forecast is trusted only where it gives the present flags from the present files. The trial sees the rest. */
function flagsAfter(texts: Texts, host: HostFacts): readonly FlagUse[] {
  const { base, sources } = host.kubelet;
  const flagsFrom = (paths: readonly string[], read: Reader): FlagUse[] =>
    splitFlags(kubeletArguments(paths, read), releaseOf(host.machine.kubeletVersion));
  const spelt = (flags: readonly FlagUse[]): string => JSON.stringify(flags.map(({ name, text }) => [name, text]));
  const readNow: Reader = (path) => textOf(host.entry(path));
  if (spelt(flagsFrom(sources, readNow)) !== spelt(base.flags)) return base.flags;

  const after = flagsFrom([...sources, ...texts.keys()], (path) => texts.get(path) ?? readNow(path));
  const readsSameFiles = ['config', 'config-dir'].every(
    (flag) => lastValue(after, flag) === lastValue(base.flags, flag),
  );
  return readsSameFiles && spelt(after) !== spelt(base.flags) ? after : base.flags;
}

function dropInsAfter(texts: Texts, { flags, dropIns }: KubeletSetup): KubeletSetup['dropIns'] {
  const folder = lastValue(flags, 'config-dir')?.replace(/\/+$/, '');
  const written = [...texts].filter(([path]) => path.startsWith(`${folder}/`) && path.endsWith('.conf'));
  if (!dropIns || written.length === 0) return dropIns;
  const kept = dropIns.filter((layer) => !texts.has(fileOf(layer)));
  const fresh = written.flatMap(([file, text]) => readYaml({ file, text })[0]?.content ?? []);
  // The kubelet walks each folder by name, so a slash sorts before everything else.
  const keyOf = (layer: Located): string => fileOf(layer).replaceAll('/', '\0');
  return [...kept, ...fresh].sort((a, b) => compareText(keyOf(a), keyOf(b)));
}

function fileOf(layer: Located): string {
  return layer.at([]).file;
}
