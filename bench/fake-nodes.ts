// Fake nodes of a realistic size, one server that stands in for their kubelets, and fake agents that answer at once.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { PATHS } from '../src/core/rollout/names.ts';
import type { StateStatus } from '../src/core/rollout/node-state.ts';
import type { NodeState } from '../src/core/rollout/objects.ts';
import { isApproved, openTurn } from '../src/core/rollout/turn/turn-state.ts';
import { Notifier } from '../src/kube/notifier.ts';
import type { Client } from '../src/kube/client.ts';
import { mapConcurrently } from '../src/kube/concurrently.ts';
import { Informer } from '../src/kube/informer.ts';
import { fakeReport, finishedPlan, KUBELET_CONFIG, pendingPlan, ZONE_LABEL } from './fake-reports.ts';
import { LAB_DIR } from './lab.ts';

const KUBELET = { address: '10.77.0.1', port: 10250 };
const ZONES = ['a', 'b', 'c'];
const CORES = [4, 8, 16, 64];

export async function createFakeNodes(client: Client, count: number): Promise<void> {
  const pki = (name: string): Buffer => readFileSync(join(LAB_DIR, 'state/pki', name));
  const configz = JSON.stringify({ kubeletconfig: KUBELET_CONFIG });
  createServer({ cert: pki('apiserver.crt'), key: pki('apiserver.key') }, (_, response) => response.end(configz))
    .listen(KUBELET.port, KUBELET.address)
    .unref();

  const status = {
    addresses: [{ type: 'InternalIP', address: KUBELET.address }],
    daemonEndpoints: { kubeletEndpoint: { Port: KUBELET.port } },
    conditions: [{ type: 'Ready', status: 'True', lastTransitionTime: '2020-01-01T00:00:00Z' }],
    nodeInfo: { kubeletVersion: 'v1.34.3', containerRuntimeVersion: 'containerd://2.1.0', operatingSystem: 'linux' },
    images: Array.from({ length: 25 }, (_, n) => ({
      names: [`example.com/app-${n}@sha256:${'0'.repeat(64)}`],
      sizeBytes: 1e8,
    })),
  };
  const common = Object.fromEntries(Array.from({ length: 15 }, (_, n) => [`example.com/label-${n}`, 'some-value']));
  const numbers = Array.from({ length: count }, (_, n) => n);
  await mapConcurrently(numbers, async (n) => {
    const name = `fake-${n}`;
    const labels = { ...common, pool: 'fake', 'kubernetes.io/hostname': name, [ZONE_LABEL]: ZONES[n % ZONES.length] };
    const capacity = capacityOf(n);
    await client.create(PATHS.nodes, {
      metadata: { name, labels },
      status: { ...status, capacity, allocatable: capacity },
    });
  });
}

/** Machines of one type differ by a few pages of memory, as they do in a cloud. */
function capacityOf(n: number): Record<string, string> {
  const cores = CORES[n % CORES.length]!;
  const kibibytes = cores * 4_000_000 - 4 * (n % 7);
  return { cpu: String(cores), memory: `${kibibytes}Ki`, pods: '110', 'ephemeral-storage': '100Gi' };
}

/** They make the writes that a real agent makes for a change with a restart. */
export async function runFakeAgents(client: Client, signal: AbortSignal): Promise<void> {
  const notifier = new Notifier();
  const informer = new Informer<NodeState, NodeState>(client, { path: PATHS.states, trim: (state) => state });
  void informer.follow({ signal, onChange: notifier.notify, onError: (error) => console.error(error.message) });
  while (!signal.aborted) {
    await notifier.wait(1000);
    await mapConcurrently([...informer.items.values()].filter(nextStatus), async (state) => {
      informer.remember(
        await client.replaceField(`${PATHS.states}/${state.metadata.name}/status`, 'status', nextStatus(state)!),
      );
    });
  }
}

export function nextStatus(state: NodeState): StateStatus | undefined {
  const { metadata, spec, status = {} } = state;
  const { hash, profiles } = spec.desired;
  const withReport = (next: StateStatus): StateStatus => {
    return { ...next, report: fakeReport(metadata.name), bootID: metadata.uid, reportedAt: new Date().toISOString() };
  };
  if (status.plan?.hash !== hash) return withReport({ plan: pendingPlan(metadata.name, hash) });
  const turn = isApproved(state) ? openTurn(state) : undefined;
  if (!turn) return undefined;
  if (!status.trial) return { ...status, trial: { id: turn.id, turn: turn.id, fields: ['maxPods'], testPod: true } };
  if (spec.confirmed?.testPod?.reached !== 'service') return undefined;
  const result = { turn: turn.id, at: new Date().toISOString(), outcome: 'committed' } as const;
  return withReport({ plan: finishedPlan(hash), applied: { hash, profiles }, result });
}
