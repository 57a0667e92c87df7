// When an agent that the kubelet turned away runs as a critical pod, on a fake API server.
import { expect, it } from 'vitest';
import { AgentRescue } from '../../../src/cluster/controller/agent-rescue.ts';
import { AGENT_LABEL, AGENT_LABELS, PATHS } from '../../../src/core/rollout/names.ts';
import { viewOf } from '../../../src/core/rollout/objects.ts';
import { FakeApi } from '../../support/fake-api.ts';
import { leaderOn } from '../../support/fake-controller.ts';

const PODS = '/api/v1/namespaces/nodetailor/pods';
const metadata = { namespace: 'nodetailor', labels: AGENT_LABELS };
const WORKLOAD = { metadata: { namespace: 'shop' }, status: { phase: 'Running' } };
const FINISHED = { ...WORKLOAD, status: { phase: 'Succeeded' } };

it.each([
  ['starts one where there is a place', { pods: [WORKLOAD, FINISHED] }, 1],
  ['starts none on a full node', { pods: [WORKLOAD, WORKLOAD] }, 0],
  ['starts none beside another', { pods: [{ metadata, status: { phase: 'Pending' } }] }, 0],
  ['starts none for a pod that failed otherwise', { reason: 'OutOfpods' }, 0],
  ['starts none without pressure', { pressure: 'False' }, 0],
])('%s', async (_, { pods = [], reason = 'Evicted', pressure = 'True' }: any, created) => {
  const api = new FakeApi();
  const conditions = [
    { type: 'Ready', status: 'True' },
    { type: 'DiskPressure', status: pressure },
  ];
  const node = api.put(`${PATHS.nodes}/a`, {
    metadata: { labels: { [AGENT_LABEL]: 'true' } },
    status: { allocatable: { pods: '2' }, conditions },
  });
  const spec = { nodeName: 'a', priorityClassName: 'nodetailor', priority: 1e9, preemptionPolicy: 'Never' };
  api.put(`${PODS}/agent-old`, { metadata, spec, status: { phase: 'Failed', reason } });
  for (const [index, pod] of pods.entries()) api.put(`/api/v1/pods/${index}`, pod);

  await new AgentRescue((await leaderOn(api)).context).run([viewOf(node)]);
  const copies = api
    .under(PODS)
    .slice(1)
    .map((pod) => [pod.metadata.labels, pod.spec]);
  expect(copies).toEqual(
    Array(created).fill([AGENT_LABELS, { nodeName: 'a', priorityClassName: 'system-node-critical' }]),
  );
});
