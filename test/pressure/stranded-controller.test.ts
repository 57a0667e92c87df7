// Against a fake API server. test/real/pressure.test.ts has the real one.
import { expect, it } from 'vitest';
import { ApiError } from '../../src/kube/client.ts';
import { keepingController, placeStrandedController } from '../../src/pressure/stranded-controller.ts';

const STRANDED = {
  metadata: { name: 'new' },
  status: { phase: 'Pending', conditions: [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable' }] },
};
const UNSEEN = { metadata: { name: 'new' }, status: { phase: 'Pending' } };
const RUNNING = { metadata: { name: 'old' }, status: { phase: 'Running' } };
const EVICTED = { metadata: { name: 'old' }, status: { phase: 'Failed', reason: 'Evicted' } };
const LEAVING = { ...RUNNING, metadata: { name: 'old', deletionTimestamp: '2026-01-01T00:00:00Z' } };
const NODES = [{ name: 'a' }, { name: 'b' }];

function node(conditions: string[], effect = 'NoSchedule') {
  const status = { conditions: conditions.map((type) => ({ type, status: 'True' })) };
  return { metadata: {}, spec: { unschedulable: true, taints: [{ key: 'k', effect }] }, status };
}
const WELL = node(['Ready']);

function fakeCluster(pods: object[], first: object | undefined) {
  const bindings: string[] = [];
  const client: any = {
    list: async () => pods,
    find: async (path: string) => (path.endsWith('/a') ? first : WELL),
    create: async (_path: string, { metadata, target }: any) => bindings.push(`${metadata.name} on ${target.name}`),
  };
  return { client, bindings };
}

it.each([
  ['no pod can be scheduled', [STRANDED], WELL, ['new on a']],
  ['the old pod was evicted', [EVICTED, STRANDED], WELL, ['new on a']],
  ['the old pod is being deleted', [LEAVING, STRANDED], WELL, ['new on a']],
  ['one replica still runs', [RUNNING, STRANDED], WELL, []],
  ['the scheduler has yet to try', [UNSEEN], WELL, []],
  ['there is no pod', [], WELL, []],
  ['a node holds MemoryPressure', [STRANDED], node(['Ready', 'MemoryPressure']), ['new on a']],
  ['a node holds DiskPressure', [STRANDED], node(['Ready', 'DiskPressure']), ['new on b']],
  ['a node is not Ready', [STRANDED], node([]), ['new on b']],
  ['a node evicts its pods', [STRANDED], node(['Ready'], 'NoExecute'), ['new on b']],
  ['a node is gone', [STRANDED], undefined, ['new on b']],
])('if %s', async (_case, pods, first, expected) => {
  const { client, bindings } = fakeCluster(pods, first);
  await placeStrandedController(client, NODES);
  expect(bindings).toEqual(expected);
});

it('names a refusal, and still does the work', async () => {
  const { client } = fakeCluster([STRANDED], WELL);
  client.create = () => Promise.reject(new ApiError(403, 'pods/binding is forbidden'));
  const lines: string[] = [];
  const result = await keepingController(
    client,
    NODES,
    (line) => lines.push(line),
    async () => 'done',
  );
  expect([result, lines]).toEqual(['done', [expect.stringContaining('pods/binding is forbidden')]]);
});
