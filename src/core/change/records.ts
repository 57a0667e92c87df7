// The files in which a host keeps its record, and the way back that follows from it.
import { REVERT_PATH, STATE_PATH } from '../ensure/host-layout.ts';
import { clone, sortedEntries, sortKeys, type Json } from '../values/json.ts';
import type { HostFacts } from './facts.ts';
import type { FileEdit } from './files/file-edits.ts';
import { isEmptyState, SHARED, type HostState } from './host-state.ts';
import { restartedRuntimeUnits } from './units/runtime-units.ts';
import { othersPaths } from './units/service-inputs.ts';
import { textOf } from './files/shared-files.ts';
import { formatSteps, revertSteps } from './steps.ts';
import type { Touch } from './upkeep.ts';

const MODE = 0o600;

/** Those that the host does not have as they should be. The way back is first: it must never know less than the record. */
export function recordTouches(
  state: HostState,
  checkpoints: readonly string[],
  host: HostFacts,
): (Touch & { content: string })[] {
  if (isEmptyState(state)) return [];
  const files = sortedEntries(state.files).map(([path, { owner }]) => ({ path, isShared: owner === SHARED }));
  const runtime = restartedRuntimeUnits(othersPaths(files), [], host);
  const records = [
    { path: REVERT_PATH, content: formatSteps(revertSteps(state, checkpoints, runtime)), mode: MODE },
    { path: STATE_PATH, content: `${JSON.stringify(sortKeys(clone(state as Json)), null, 2)}\n`, mode: MODE },
  ];
  return records.filter(({ path, content }) => textOf(host.entry(path)) !== content);
}

/** The host's memory changes in the same transaction as the rest, so it is never out of step. */
export function recordEdits(state: HostState, checkpoints: readonly string[], host: HostFacts): FileEdit[] {
  const exists = (path: string): boolean => host.entry(path) !== undefined;
  if (isEmptyState(state)) return [REVERT_PATH, STATE_PATH].filter(exists).map((path) => ({ path, existed: true }));
  return recordTouches(state, checkpoints, host).map(({ path, ...source }) => ({
    path,
    existed: exists(path),
    source,
  }));
}
