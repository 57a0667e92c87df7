import { beforeEach, expect, it, vi } from 'vitest';
import { StateRecord } from '../../../src/cluster/agent/state-record.ts';
import { PATHS } from '../../../src/core/rollout/names.ts';
import { FakeApi, finish, useFakeClock } from '../../support/fake-api.ts';

useFakeClock();

const STATE = `${PATHS.states}/a`;
const configuration = { hash: 'h', profiles: [{ name: 'p', revision: 'p-1', content: 'c' }] };

let api: FakeApi;
let record: StateRecord;
beforeEach(async () => {
  vi.spyOn(console, 'log').mockImplementation(() => undefined);
  api = new FakeApi();
  api.put(STATE, { spec: {}, status: { bootID: 'boot', trouble: 'disk' } });
  record = (await StateRecord.open(api, 'a'))!;
});

it('writes only when something differs, and removes a field that is undefined', async () => {
  await record.write({ bootID: 'boot' });
  expect(api.count('PATCH')).toBe(0);
  await record.write({ trouble: undefined });
  expect(api.at(STATE).status).toEqual({ bootID: 'boot', reportedAt: expect.any(String) });
});

it('does not conflict with a write of the spec, nor undo it', async () => {
  api.edit(STATE, { spec: { hasWorkloads: true } });
  await record.write({ bootID: 'next' });
  expect(api.at(STATE)).toMatchObject({ spec: { hasWorkloads: true }, status: { bootID: 'next' } });
});

it.each(['down', 'lost', 500] as const)('gets a result through after many failed writes: %s', async (fault) => {
  api.inject('PATCH', fault, 20);
  await finish(record.writeWithRetry({ bootID: 'next' }));
  expect(api.at(STATE).status.bootID).toBe('next');
});

it('does not skip a write as needless while the fate of the last one is unknown', async () => {
  api.inject('PATCH', 'lost');
  await expect(record.write({ trouble: 'network' })).rejects.toThrow('connection reset');
  await record.write({ trouble: 'disk' });
  expect(api.at(STATE).status.trouble).toBe('disk');
});

it('gives up on a NodeState that was deleted', async () => {
  await api.delete(STATE);
  await expect(finish(record.writeWithRetry({ bootID: 'next' }))).rejects.toThrow('not found');
});

it('waits for a revision that an upgrade has yet to move', async () => {
  setTimeout(
    () => api.put(`${PATHS.revisions}/p-1`, { data: { spec: { sysctls: { 'vm.swappiness': '1' } } } }),
    30_000,
  );
  const [profile] = await finish(record.profilesOf(configuration));
  expect(profile.spec.value).toEqual({ sysctls: { 'vm.swappiness': '1' } });
});

it('never takes a missing revision for an empty profile', async () => {
  await expect(finish(record.profilesOf(configuration))).rejects.toThrow('not found');
});
