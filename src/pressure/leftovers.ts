// Undoes what killed tests have left: their load, their temporary profile, and last their cordon.
import { hasExpired, listTemporaryNamespaces } from '../cluster/client/temporary-namespace.ts';
import { PATHS } from '../core/rollout/names.ts';
import type { NodeObject } from '../core/rollout/objects.ts';
import { claimOf, experimentName, RUN_LABEL } from '../core/pressure/claim.ts';
import { listOf } from '../core/values/wording.ts';
import { unless, type Client } from '../kube/client.ts';
import { until } from '../kube/retry.ts';
import { pause } from '../kube/pause.ts';
import type { RunContext } from './run-context.ts';
import { HEARTBEAT_MS, releaseNodes } from './cordon.ts';
import { NAMESPACE_REMOVAL_MS, removeNamespace } from './test-namespace.ts';
import { Unfit } from './test-nodes.ts';
import { announcing, waitingFor } from './waits.ts';

type Surroundings = Pick<RunContext, 'client' | 'signal' | 'report'>;

interface Run {
  id: string;
  /** The heartbeat that each of its nodes showed. */
  nodes: Map<string, number>;
}

/** A run that misses this many is taken for killed. Should it wake up, it finds its nodes gone and stops. */
const MISSED_HEARTBEATS = 5;
const PROFILE_REMOVAL_MS = 300_000;

/** Returns how many tests and namespaces it cleared away. A test that is still running is left alone. */
export async function removeLeftovers(surroundings: Surroundings): Promise<number> {
  const { client, report } = surroundings;
  const runs = await claimingRuns(client);
  if (runs.length > 0) report('Checking whether an earlier test is still running.');
  const signOfLife = waitingFor('a sign of life from that test', MISSED_HEARTBEATS * HEARTBEAT_MS);
  const states = await announcing(report, signOfLife, () => Promise.all(runs.map((run) => isAlive(surroundings, run))));
  const killed = runs.filter((_, index) => !states[index]);
  for (const run of runs.filter((each) => !killed.includes(each))) {
    report(`The test on ${listOf([...run.nodes.keys()])} is still running, and is left alone.`);
  }

  const namespaces = await listTemporaryNamespaces(client, 'pressure');
  const stale = namespaces.filter((metadata) => {
    const owner = runs.find(({ id }) => id === metadata.labels?.[RUN_LABEL]);
    return owner ? killed.includes(owner) : hasExpired(metadata);
  });
  for (const { name } of stale) {
    const removal = waitingFor(`the namespace ${name} to go`, NAMESPACE_REMOVAL_MS);
    await announcing(report, removal, () => removeNamespace(client, name));
    report(`Deleted the namespace ${name}.`);
  }
  for (const run of killed) await undo(surroundings, run);
  return killed.length + stale.length;
}

async function claimingRuns(client: Client): Promise<Run[]> {
  const runs = new Map<string, Run>();
  for await (const { items } of client.pages<NodeObject>(PATHS.nodes)) {
    for (const node of items) {
      const claim = claimOf(node);
      if (!claim) continue;
      const run = runs.get(claim.run) ?? { id: claim.run, nodes: new Map<string, number>() };
      runs.set(claim.run, run);
      run.nodes.set(node.metadata.name, claim.heartbeat);
    }
  }
  return [...runs.values()];
}

async function isAlive({ client, signal }: Surroundings, { id, nodes }: Run): Promise<boolean> {
  for (let missed = 0; missed < MISSED_HEARTBEATS; missed++) {
    await pause(HEARTBEAT_MS, signal);
    signal.throwIfAborted();
    for (const [name, heartbeat] of nodes) {
      const node = await client.find<NodeObject>(`${PATHS.nodes}/${name}`);
      const claim = node && claimOf(node);
      if (claim?.run === id && claim.heartbeat !== heartbeat) return true;
    }
  }
  return false;
}

async function undo({ client, signal, report }: Surroundings, { id, nodes }: Run): Promise<void> {
  const profile = experimentName(id);
  const path = `${PATHS.profiles}/${profile}`;
  const isGone = async (): Promise<boolean> => {
    signal.throwIfAborted();
    return (await unless(403, client.find(path))) === undefined;
  };
  if (!(await isGone())) {
    report(`Deleting the profile ${profile}, and waiting until its nodes have their earlier configuration.`);
    await client.delete(path);
  }
  const restoration = waitingFor('the nodes to be restored', PROFILE_REMOVAL_MS);
  const isRestored = await announcing(report, restoration, () => until(isGone, PROFILE_REMOVAL_MS, { signal }));
  await releaseNodes(client, [...nodes.keys()], id);
  report(`Released ${listOf([...nodes.keys()])}, which a killed test had reserved.`);
  if (!isRestored) throw new Unfit(`the nodes still have the profile ${profile}. See: nodetailor status ${profile}`);
}
