// Puts inputs together as one kubelet's files and flags.
import type { Argument } from '../formats/flag-file.ts';
import { locatedAt, type Located } from '../formats/located.ts';
import { splitFlags } from '../kubelet/command-line.ts';
import { CONFIG_HEADER } from '../kubelet/decode.ts';
import type { KubeletSetup } from '../kubelet/layers.ts';
import type { Release } from '../kubelet/release.ts';
import type { Position } from '../values/diagnostic.ts';
import type { Part } from './gather.ts';

export function isKubeletPart({ kind }: Part): boolean {
  return kind === 'kubelet-config' || kind === 'drop-ins' || kind === 'flags';
}

/**
 * Puts parts together as one kubelet would get them: the first configuration is the main file, later ones are
 * drop-ins, and flags come last. With no main file in sight an empty one is assumed, since most images have one.
 */
export function setupOf(
  parts: readonly Part[],
  extraFlags: readonly Argument[],
  release: Release,
  at: Position,
): KubeletSetup {
  let file: Located | undefined;
  let dropIns: Located[] | undefined;
  const argumentLists: (readonly Argument[])[] = [];
  for (const part of parts) {
    if (part.kind === 'flags') argumentLists.push(part.args);
    else if (part.kind === 'drop-ins') dropIns = [...(dropIns ?? []), ...part.documents];
    else if (part.kind === 'kubelet-config' && file) dropIns = [...(dropIns ?? []), part.document];
    else if (part.kind === 'kubelet-config') file = part.document;
  }
  const flags = [...argumentLists, extraFlags].flatMap((args) => splitFlags(args, release));
  // Even a folder with nothing in it makes the kubelet pass its configuration through the drop-in merge.
  if (flags.findLast(({ name }) => name === 'config-dir')?.text) dropIns ??= [];
  return { file: file ?? defaultSetup(at).file, dropIns, flags };
}

/** A kubelet with an empty main file and no flags. */
export function defaultSetup(at: Position): KubeletSetup {
  return { file: locatedAt({ ...CONFIG_HEADER }, at), flags: [] };
}
