// Follows the rollout of a test's profile. Where there is no progress bar, lines say what the bar would.
import type { RolloutBudget } from '../../core/rollout/start/budget.ts';
import type { Client } from '../../kube/client.ts';
import { announcing, type Wait } from '../../pressure/waits.ts';
import { FleetCache } from '../../cluster/shared/fleet-cache.ts';
import { showsProgress } from '../common/progress-bar.ts';
import { printable, say } from '../common/terminal.ts';
import { follow } from '../rollout/follow.ts';
import { rolloutProgress } from '../rollout/rollout-bar.ts';

/** Returns why the rollout stopped short, or `undefined` once the profile is Ready or gone. */
export async function followAloud(client: Client, name: string, signal?: AbortSignal): Promise<string | undefined> {
  const cache = new FleetCache(client);
  await cache.load();
  let latest: readonly RolloutBudget[] = [];
  const onProgress = (budgets: readonly RolloutBudget[]): void => void (latest = budgets);
  const wait: Wait = () => {
    if (showsProgress()) return [];
    const { label, detail } = rolloutProgress(latest, Date.now());
    return [printable(`waiting for the rollout (${label}); ${detail || 'no estimate'}`)];
  };
  const failure = await announcing(say, wait, () => follow(client, cache, [name], { signal, onProgress }));
  return failure?.message;
}
