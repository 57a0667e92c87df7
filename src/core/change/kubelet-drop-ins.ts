// A profile's files in the kubelet's own --config-dir are kubelet settings, and are judged as such.
import type { Located } from '../formats/located.ts';
import { readYaml } from '../formats/yaml-read.ts';
import type { Profile } from '../profile/profile.ts';
import { compareText, sortedEntries } from '../values/json.ts';
import type { HostFacts } from './facts.ts';
import { originalOf } from './host-state.ts';
import { actorOf } from './owners.ts';
import { textOf } from './shared-files.ts';

/** The host, with the drop-ins that its kubelet will find once the actor's files are those of these profiles. */
export function withDropInsOf(profiles: readonly Profile[], host: HostFacts): HostFacts {
  const { base } = host.kubelet;
  const folder = base.flags.findLast(({ name }) => name === 'config-dir')?.text?.replace(/\/+$/, '');
  if (!folder || !base.dropIns) return host;
  const isDropIn = (path: string): boolean => path.startsWith(`${folder}/`) && path.endsWith('.conf');

  const texts = new Map<string, string>();
  for (const [path, { owner, hadOriginal }] of sortedEntries(host.state.files)) {
    if (owner !== actorOf(host) || !isDropIn(path)) continue;
    texts.set(path, hadOriginal ? textOf(host.entry(originalOf(path))) : '');
  }
  for (const { path, content, ifExists } of profiles.flatMap(({ spec }) => spec.value.files ?? [])) {
    if (!isDropIn(path)) continue;
    if (ifExists === 'Keep' && host.entry(path)) texts.delete(path);
    else texts.set(path, content);
  }
  if (texts.size === 0) return host;

  const kept = base.dropIns.filter((layer) => !texts.has(fileOf(layer)));
  const fresh = [...texts].flatMap(([file, text]) => readYaml({ file, text })[0]?.content ?? []);
  // The kubelet walks each folder by name, so a slash sorts before everything else.
  const keyOf = (layer: Located): string => fileOf(layer).replaceAll('/', '\0');
  const dropIns = [...kept, ...fresh].sort((a, b) => compareText(keyOf(a), keyOf(b)));
  return { ...host, kubelet: { ...host.kubelet, base: { ...base, dropIns } } };
}

function fileOf(layer: Located): string {
  return layer.at([]).file;
}
