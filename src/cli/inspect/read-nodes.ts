// Reading many nodes from the command line: with progress, and with no probe left behind by a signal.
import type { Questions } from '../../core/inspect/host-survey.ts';
import type { NodeFacts } from '../../core/inspect/inspection.ts';
import { isWindows, type SurveyedNode } from '../../core/inspect/node.ts';
import type { Reading } from '../../core/inspect/reading.ts';
import type { Fleet } from '../../core/rollout/objects.ts';
import { unless, type Client } from '../../kube/client.ts';
import { mapConcurrently } from '../../kube/concurrently.ts';
import { FleetCache } from '../../cluster/shared/fleet-cache.ts';
import { NeedsUpgrade } from '../../cluster/shared/revision-cache.ts';
import { probeNodes } from '../../cluster/client/probe-nodes.ts';
import { factsFromConfigz } from '../../cluster/client/read-nodes.ts';
import { builtProgram } from '../common/built.ts';
import { counting } from '../common/progress-bar.ts';
import { deferringSignals } from '../common/signals.ts';
import { printable, say } from '../common/terminal.ts';

export function readAllConfigz(client: Client, nodes: readonly SurveyedNode[]): Promise<NodeFacts['configz'][]> {
  return counting('Reading /configz', nodes.length, (count) =>
    mapConcurrently(nodes, (node) => factsFromConfigz(client, node).finally(count)),
  );
}

/** By node. Windows nodes are left out: a probe cannot run there. */
export async function probeAll(
  client: Client,
  nodes: readonly SurveyedNode[],
  image: string,
  questions?: Questions,
): Promise<Map<string, Reading>> {
  const linux = nodes.filter((node) => !isWindows(node));
  const readings = new Map<string, Reading>(
    linux.map(({ name }) => [name, { unread: 'it is not Ready, so it cannot run a probe' }]),
  );
  const names = linux.filter(({ isReady }) => isReady).map(({ name }) => name);
  const onLeftover = (namespace: string, { message }: Error): void =>
    say(`nodetailor: the probes were not removed (${printable(message)}). Run: kubectl delete namespace ${namespace}`);
  const answers = await deferringSignals((signal) =>
    counting('Probing', names.length, (onDone) =>
      probeNodes(client, names, { image, program: builtProgram('probe'), questions, signal, onDone, onLeftover }),
    ),
  );
  names.forEach((name, index) => readings.set(name, answers[index]!));
  return readings;
}

/** Empty without nodetailor, or without the permission: /configz still answers. */
export async function readRecords(client: Client): Promise<Pick<Fleet, 'states' | 'revisions'>> {
  const { states, revisions } = new FleetCache(client, 'with reports');
  await unless(403, unless(404, states.load()));
  try {
    if (states.items.size > 0) await unless(403, unless(404, revisions.load()));
  } catch (error) {
    if (!(error instanceof NeedsUpgrade)) throw error;
  }
  return { states: states.items, revisions: revisions.items };
}
