// Edits that somebody made to containerd's files after it started, which our restart would put into effect.
import type { LoadedConfig } from '../../containerd/load.ts';
import { formatKey } from '../../containerd/names.ts';
import { diagnose, startOf, type Diagnostic } from '../../values/diagnostic.ts';
import { own, type Path } from '../../values/json.ts';
import { fewOf, listOf } from '../../values/wording.ts';
import { folderOf, placeOf } from './containerd-files.ts';
import { differingKeys, keyName } from './containerd-keys.ts';
import type { Running } from './containerd-running.ts';
import { digestOfEntry } from '../digest.ts';
import type { HostFacts } from '../facts.ts';
import type { UntriedFile } from '../steps.ts';

const RESTART_FIRST = 'Restart containerd on this node first.';
const NO_VALUE_OF_ITS_OWN = ['version', 'imports'];

interface Restarting {
  running: Running;
  present: LoadedConfig;
  /** Keys that the profile asks for anyway. */
  wanted: readonly Path[];
  /** The files have one of those already, so the restart is what their editor left undone. */
  isAwaited: boolean;
  /** Files that this change replaces whole. */
  replaced: readonly string[];
}

export function untriedByContainerd({ running, present, wanted, isAwaited, replaced }: Restarting): Diagnostic[] {
  const { daemon } = running;
  if (daemon.isReplaced) {
    const message =
      "containerd's binary changed after it started. A restart would bring that in, and no restore could undo it.";
    return [diagnose('untried-edit', startOf(daemon.configFile), message, RESTART_FIRST)];
  }
  const files = daemon.changedSinceStart.filter((path) => !replaced.includes(path));
  const [first] = files;
  if (first === undefined) return [];
  const named = new Set([...wanted.map(formatKey), ...NO_VALUE_OF_ITS_OWN]);
  const isTheirs = (path: Path): boolean => !named.has(formatKey(path));
  const lead = `${listOf(files)} changed after containerd started`;

  if (daemon.startedWith) {
    const keys = differingKeys(running.loaded.config, present.config).filter(isTheirs);
    if (keys.length === 0) return [];
    const message = `${lead}, so the restart also tries that edit to ${fewOf(keys.map(keyName))}.`;
    const fix = 'If the trial fails, containerd goes back to the configuration that it has now.';
    return [diagnose('needs-attention', startOf(first), message, fix)];
  }

  const differing = differingKeys(running.config, present.config).filter(isTheirs);
  const isUnknown = running.keys.some(({ path, source }) => source === 'unconfirmed' && isTheirs(path));
  if (differing.length > 0 || present.diagnostics.length > 0 || (isUnknown && !isAwaited)) {
    const keys = differing.length > 0 ? `, in ${fewOf(differing.map(keyName))}` : '';
    const message = `${lead}${keys}. A restart would bring that in, and no restore could undo it.`;
    return [diagnose('untried-edit', startOf(first), message, RESTART_FIRST)];
  }
  const message = `${lead}. The daemon reports no other difference, but the restart brings in whatever else was edited.`;
  return [diagnose('needs-attention', startOf(first), message, `To be sure of it: ${RESTART_FIRST}`)];
}

/** What an undo needs, to start containerd as it runs now. */
export function untriedFiles({ daemon }: Running, host: HostFacts): UntriedFile[] {
  const { startedWith, changedSinceStart } = daemon;
  if (!startedWith) return [];
  return changedSinceStart
    .map((name) => ({ path: placeOf(name, host), started: own(startedWith, name) ?? '' }))
    .filter(({ path }) => host.entry(folderOf(path))?.kind === 'folder')
    .map((file) => ({ ...file, digest: digestOfEntry(host.entry(file.path)) }));
}
