// What a restart of containerd does beyond the keys that change, and what its trial cannot show.
import { CONFIG_PATH_KEY, RUNTIMES_KEY } from '../../containerd/names.ts';
import { defaultHandler } from '../../containerd/handlers.ts';
import { CONTAINERD_HOSTS } from '../../ensure/registries.ts';
import { diagnose, type Diagnostic, type Position } from '../../values/diagnostic.ts';
import { getAt, sameJson, startsWithPath, type JsonObject } from '../../values/json.ts';
import { fewOf } from '../../values/wording.ts';
import { hostFolders } from './containerd-hosts.ts';
import type { Running } from './containerd-running.ts';
import type { HostFacts } from '../facts.ts';
import type { Goal } from '../goal.ts';

interface Restart {
  goal: Goal;
  host: HostFacts;
  running: Running;
  after: { config: JsonObject };
}

/** Other people's hosts.toml files, which come into effect or go out of it with our folder. */
export function othersRegistries({ goal, host, running, after }: Restart, at: Position): Diagnostic[] {
  const [reads, willRead] = [running.config, after.config].map((config) =>
    hostFolders(config, running.daemon.release).folders.includes(CONTAINERD_HOSTS),
  );
  if (reads === willRead) return [];
  const ours = new Set([...Object.keys(host.state.files), ...goal.wanted.files.map(({ path }) => path)]);
  const theirs = (host.list?.(CONTAINERD_HOSTS) ?? []).filter((name) => {
    const path = `${CONTAINERD_HOSTS}/${name}/hosts.toml`;
    return !ours.has(path) && host.entry(path) !== undefined;
  });
  if (theirs.length === 0) return [];
  const what = `the node's own settings for ${fewOf(theirs)} in ${CONTAINERD_HOSTS}`;
  if (!willRead) {
    return [diagnose('needs-attention', at, `containerd stops reading ${what}.`, 'Set config_path to keep them.')];
  }
  const isChosen = goal.containerd?.settings.some(({ path }) => startsWithPath(path, CONFIG_PATH_KEY));
  const isOurIdea = !isChosen && !host.state.readsMirrors && Boolean(goal.wanted.merged?.length);
  const message = `With config_path, containerd also begins to use ${what}, which nobody has verified.`;
  const fix = `Remove them if they are stale. To accept them, set config_path in spec.containerd.config.`;
  return [diagnose(isOurIdea ? 'not-on-this-node' : 'needs-attention', at, message, fix)];
}

/** The test pod runs only with the default handler. */
export function untriedHandlers({ goal, running, after }: Restart): string[] {
  const changed = (goal.containerd?.settings ?? [])
    .filter(({ path, value }) => startsWithPath(path, RUNTIMES_KEY) && !sameJson(getAt(running.config, path), value))
    .map(({ path }) => String(path[RUNTIMES_KEY.length]))
    .filter((name) => name !== defaultHandler((path) => getAt(after.config, path)));
  return [...new Set(changed)].map(
    (name) => `Not verified: that the runtime handler ${name} runs pods, since no test pod uses it.`,
  );
}

/** A unit of the profile may yet install one, so this only warns. */
export function missingPrograms({ goal, host }: Restart): Diagnostic[] {
  return (goal.containerd?.settings ?? []).flatMap(({ path, value, origin }) => {
    const namesProgram = ['runtime_path', 'BinaryName'].includes(String(path.at(-1)));
    if (!namesProgram || typeof value !== 'string' || !value.startsWith('/') || !host.canonical) return [];
    if (host.entry(value) || goal.wanted.files.some((file) => file.path === value)) return [];
    const message = `This node has no ${value}, so pods of that runtime handler would not start.`;
    return [diagnose('needs-attention', origin, message, 'Install it, or correct the path.')];
  });
}
