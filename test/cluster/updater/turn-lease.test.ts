import { beforeEach, expect, it } from 'vitest';
import { editTurns } from '../../../src/cluster/updater/turn-lease.ts';
import { FakeApi } from '../../support/fake-api.ts';

const LEASE = '/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/kubelet-config-updater';
const LIST = 'nodetailor.dev/turns';
const VERSION = 'nodetailor.dev/turns-version';
const WRITTEN_BY_0_1_0 =
  '[{"node":"a","change":"c1","until":5,"attempts":2,"isAbandoned":true},{"node":"b","change":"c1","until":0,"attempts":1,"failure":"no"}]';
const turn = { node: 'c', change: 'c2', until: 9, attempts: 1 };

let api: FakeApi;
const annotate = (annotations: object) => api.put(LEASE, { metadata: { annotations } });
const annotations = () => api.at(LEASE).metadata.annotations;
const addTurn = () => editTurns(api, (turns) => [...turns, turn]);
beforeEach(() => {
  api = new FakeApi();
});

it('reads the unversioned list of 0.1.0 whole, and writes nothing if it is unchanged', async () => {
  annotate({ [LIST]: WRITTEN_BY_0_1_0 });
  expect(await editTurns(api, (turns) => turns)).toEqual(JSON.parse(WRITTEN_BY_0_1_0));
  expect(api.count('PUT')).toBe(0);
});

it('adds the version, and leaves the plain array that a pod of 0.1.0 reads', async () => {
  annotate({ [LIST]: WRITTEN_BY_0_1_0 });
  await addTurn();
  expect(annotations()[VERSION]).toBe('1');
  expect(JSON.parse(annotations()[LIST])).toEqual([...JSON.parse(WRITTEN_BY_0_1_0), turn]);
});

it("keeps another node's write that came between its read and its own write", async () => {
  annotate({});
  api.inject('PUT', () => api.edit(LEASE, { metadata: { annotations: { [LIST]: WRITTEN_BY_0_1_0 } } }));
  await addTurn();
  expect(JSON.parse(annotations()[LIST]).map(({ node }) => node)).toEqual(['a', 'b', 'c']);
});

it.each([
  [{ [LIST]: WRITTEN_BY_0_1_0, [VERSION]: '2' }, 'newer nodetailor (format 2)'],
  [{ [LIST]: '[{"node"' }, 'is damaged'],
  [{ [LIST]: '[{"node":"a"}]' }, 'is damaged'],
  [{ [LIST]: '{}' }, 'is damaged'],
])('leaves %j alone, until the documented command clears it', async (stored, fault) => {
  annotate(stored);
  await expect(addTurn()).rejects.toThrow(fault);
  expect(annotations()).toEqual(stored);

  api.edit(LEASE, { metadata: { annotations: { [LIST]: null } } });
  expect(await addTurn()).toEqual([turn]);
});
