// The paths whose content some profile keeps from the node's other users.
import type { ProfileSpec } from './schema.ts';

export const WORLD_READABLE = 0o004;

/** Give it every profile: a file's mode may come from one and its content from another. */
export function privatePaths(specs: readonly ProfileSpec[]): Set<string> {
  const files = specs.flatMap((spec) => spec.files ?? []);
  const closed = files.filter(({ mode, contentFrom }) => contentFrom?.secretKeyRef ?? isPrivateMode(mode));
  return new Set(closed.map(({ path }) => path));
}

function isPrivateMode(mode: string | undefined): boolean {
  return mode !== undefined && (parseInt(mode.slice(-3), 8) & WORLD_READABLE) === 0;
}
