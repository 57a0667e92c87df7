// What the commands that start a rollout share.
import { downNodes } from '../../core/rollout/turn/broken-nodes.ts';
import { formatConfirmation, type ShownNode } from '../../core/rollout/start/consent.ts';
import { decide } from '../../core/rollout/decide.ts';
import { COST_ANNOTATION, RETRY_ANNOTATION } from '../../core/rollout/names.ts';
import { namesOf } from '../../core/rollout/turn/node-status.ts';
import type { Fleet, ProfileObject } from '../../core/rollout/objects.ts';
import { profileOverview } from '../../core/rollout/status/overview.ts';
import { specHash } from '../../core/rollout/revisions/revisions.ts';
import { conditionOf } from '../../core/rollout/status/status-schema.ts';
import type { ProfileSpec } from '../../core/profile/schema.ts';
import type { FleetPlan, PlannedNode } from '../../core/preview/plan-types.ts';
import type { Labels } from '../../core/k8s/selector.ts';
import { closest, plural } from '../../core/values/wording.ts';
import type { Client } from '../../kube/client.ts';
import { FleetCache } from '../../cluster/shared/fleet-cache.ts';
import { EXIT, Failure, type ExitCode } from '../common/exit.ts';
import type { OutputOption } from '../common/options.ts';
import { withProgress } from '../common/progress-bar.ts';
import { printable, printJson, say } from '../common/terminal.ts';
import { formatOverrides } from '../plan/print-overrides.ts';
import { printPlan } from '../plan/print-plan.ts';
import { Caveats } from './caveats.ts';
import { follow } from './follow.ts';

export interface RolloutOptions extends OutputOption {
  wait: boolean;
  timeout: number;
  ignoresUntouchedNodes?: boolean;
}

export async function loadProfile(client: Client, name: string): Promise<{ profile: ProfileObject; fleet: Fleet }> {
  const cache = new FleetCache(client);
  await withProgress('Reading the cluster', () => cache.load());
  return { profile: profileNamed(name, cache.fleet), fleet: cache.fleet };
}

export function profileNamed(name: string, { profiles }: Pick<Fleet, 'profiles'>): ProfileObject {
  const profile = profiles.get(name);
  if (profile) return profile;
  const meant = closest(name, profiles.keys());
  throw new Failure(`the cluster has no profile ${printable(name)}${meant ? `. Did you mean ${meant}?` : ''}`);
}

/** With `-o json`, standard output is for the one document at the end. */
export function showPlan(plan: FleetPlan, { output }: OutputOption): void {
  printPlan(plan, output === 'json' ? process.stderr : process.stdout);
}

/** What in a plan needs a yes even on the way back, as the start of a question. */
export function disruptionIn({ nodes }: FleetPlan): string | undefined {
  const count = (wanted: PlannedNode['cost']): number => nodes.filter(({ cost }) => cost === wanted).length;
  const [reboots, drains] = [count('reboot'), count('drain')];
  if (reboots === 0) return drains > 0 ? `Drain ${plural(drains, 'node')}` : undefined;
  return `Reboot ${plural(reboots, 'node')}${drains > 0 ? `, drain ${drains} more` : ''}`;
}

/** Asking again for what has failed is asking for another try. */
export function retryNote(stored: ProfileObject | undefined, spec: ProfileSpec): Labels {
  const isSame = stored !== undefined && specHash(stored.spec ?? {}) === specHash(spec);
  const hasFailed = conditionOf(stored?.status, 'Degraded')?.status === 'True';
  return isSame && hasFailed ? { [RETRY_ANNOTATION]: new Date().toISOString() } : {};
}

/** What a plan showed, for one of its profiles. `metadata` is that of the stored profile, if there is one. */
export function costNote(
  plan: FleetPlan,
  spec: ProfileSpec,
  metadata: Partial<ProfileObject['metadata']> = {},
): Labels {
  const { name = plan.profiles[0]?.name ?? '' } = metadata;
  const { from, to } = plan.profiles.find((profile) => profile.name === name)?.revision ?? {};
  const isConcerned = ({ profiles, leaves, busy }: PlannedNode): boolean =>
    profiles.includes(name) || leaves.includes(name) || busy === true;
  const nodes = plan.nodes.filter(isConcerned).map(shownOf);
  return { [COST_ANNOTATION]: formatConfirmation({ metadata, spec }, to ?? from ?? 0, nodes) };
}

/** A node that could not be read, or is just now changing, is taken to need a restart, and no more. */
function shownOf({ name, result, cost, busy }: PlannedNode): ShownNode {
  const isInDoubt = result === 'unknown' || (busy && cost !== 'drain' && cost !== 'reboot');
  return { name, cost: isInDoubt ? 'restart' : cost };
}

/** Success has to mean that the nodes have what this command wrote, and not what someone wrote after it. */
function whyOvertaken(written: readonly ProfileObject[], { profiles }: Fleet): string | undefined {
  for (const { metadata, spec = {} } of written) {
    const now = profiles.get(metadata.name);
    const isGone = now?.metadata.uid !== metadata.uid;
    if (metadata.deletionTimestamp) {
      if (now && isGone) return `${metadata.name} was deleted, but someone has created it again`;
    } else if (isGone || now.metadata.deletionTimestamp) {
      return `someone deleted ${metadata.name} before its rollout was complete`;
    } else if (specHash(now.spec ?? {}) !== specHash(spec)) {
      return `someone changed ${metadata.name} before its rollout was complete`;
    }
  }
  return undefined;
}

/** `profiles` are as this command left them. */
export async function finishRollout(
  client: Client,
  profiles: readonly ProfileObject[],
  { wait, timeout, output, ignoresUntouchedNodes }: RolloutOptions,
  plan: FleetPlan,
): Promise<ExitCode> {
  const names = profiles.map(({ metadata }) => metadata.name);
  const cache = new FleetCache(client);
  await withProgress('Reading the cluster', () => cache.load());
  const caveats = new Caveats();
  const problem = wait
    ? await follow(client, cache, names, {
        timeoutMs: timeout,
        ignoresUntouchedNodes,
        onProgress: (budgets) => caveats.note(budgets),
        whyOvertaken: (fleet) => whyOvertaken(profiles, fleet),
      })
    : undefined;

  const { fleet } = cache;
  const now = Date.now();
  const budgets = decide(fleet, now).budgets.filter(({ rollout }) => names.includes(rollout.name));
  const overviews = budgets.map((budget) => profileOverview(budget, fleet, now));
  const success = wait ? 'complete' : 'started';
  const shortfall = problem?.exitCode === EXIT.pending ? 'waiting' : 'stopped';
  const result = problem === undefined ? success : shortfall;
  if (output === 'json') printJson({ result, plan, profiles: overviews });
  if (problem !== undefined) throw problem;
  const down = wait ? budgets.flatMap(({ rollout, members }) => downNodes(rollout, members)) : [];
  if (down.length > 0) say(`Warning: not Ready, though this rollout changed nothing there: ${namesOf(down)}.`);
  for (const line of caveats.warnings()) say(printable(line));
  if (!wait) say(`The rollout has been requested. Follow it with: nodetailor status ${names[0]} --wait`);
  else if (output === 'text') {
    for (const name of names) {
      const done = overviews.find((overview) => overview.name === name);
      const nodes = done?.nodes.length === 1 ? 'its 1 node' : `all ${done?.nodes.length} nodes`;
      const where = done?.nodes.length === 0 ? 'stored, and selects no node yet' : `on ${nodes}`;
      process.stdout.write(done ? `${name}: revision ${done.revision} is ${where}.\n` : `${name} is deleted.\n`);
    }
    for (const { rollout, overrides } of budgets) process.stdout.write(formatOverrides(rollout.name, overrides));
  }
  return EXIT.ok;
}
