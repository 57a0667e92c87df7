// Puts many inputs into the order in which one node reads them, for `check --as-node` and `audit`.
import type { InputFile } from '../formats/source.ts';
import type { Release } from '../kubelet/release.ts';
import type { InputFolder } from '../platforms/inputs.ts';
import type { KubeletLayer, Pool } from '../platforms/pool.ts';
import { withDropInsInOrder } from './drop-in-order.ts';
import type { Group, Part } from './gather.ts';
import { givenFlags, type GivenFlags } from './given-flags.ts';
import { configLayers, hasUsersSettings, layersFor, layersOver } from './pool-setup.ts';

/** What lies over a pool, or makes up the one node where there is none. */
export interface NodeLayers {
  /** With no pool, and with the whole command line as one part. */
  parts: Part[];
  flags: GivenFlags;
  /** Set if a kubelet's configuration was named before any pool. */
  startsWithConfig: boolean;
}

export type OverPool = Omit<NodeLayers, 'flags'>;

export function filesIn(sources: readonly (InputFile | InputFolder)[]): InputFile[] {
  return sources.flatMap((source) => ('folder' in source ? source.files : [source]));
}

export function nodeLayers(groups: readonly Group[], files: readonly InputFile[]): NodeLayers {
  const all = withDropInsInOrder(groups.flatMap(({ parts }) => parts));
  const flags = givenFlags(groups, files);
  const parts: Part[] = all.filter(({ kind }) => kind !== 'pool' && kind !== 'flags');
  const hasFlags = all.some((part) => part.kind === 'flags' || (part.kind === 'pool' && part.pool.isPartial));
  if (hasFlags) parts.push({ kind: 'flags', args: flags.args });
  const first = all.find((part) => part.kind === 'kubelet-config' || (part.kind === 'pool' && !part.pool.isPartial));
  return { parts, flags, startsWithConfig: first?.kind === 'kubelet-config' };
}

/**
 * Flags that the unit does not pass on must not cover a fault, so the node is also taken without them. Not so for
 * a package's bare `ExecStart=kubelet`, which a drop-in completes.
 */
export function possibleNodes(node: NodeLayers): OverPool[] {
  const { args, unused } = node.flags;
  const used = args.filter((arg) => !unused.includes(arg));
  if (unused.length === 0 || used.length === 0) return [node];
  return [node, { ...node, parts: node.parts.map((part) => (part.kind === 'flags' ? { ...part, args: used } : part)) }];
}

/** A configuration that is named before a pool is the image's main file, and lies below the pool's drop-ins. */
export function layersAround(pool: Pool, { parts, startsWithConfig }: OverPool, release: Release): KubeletLayer[] {
  const layers = layersOver(pool, parts);
  const hasOwnMainFile = configLayers(layersFor(pool, release)).some(
    (layer) => layer.as !== 'drop-in' && hasUsersSettings(layer),
  );
  if (!startsWithConfig || hasOwnMainFile) return layers;
  const main = parts.find((part) => part.kind === 'kubelet-config')?.document;
  return layers.map((layer) => ('config' in layer && layer.config === main ? { ...layer, as: 'file' } : layer));
}
