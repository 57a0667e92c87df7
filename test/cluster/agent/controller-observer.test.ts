import { beforeEach, expect, it, vi } from 'vitest';
import { ControllerObserver } from '../../../src/cluster/agent/controller-observer.ts';
import { StateRecord } from '../../../src/cluster/agent/state-record.ts';
import { DirectObserver } from '../../../src/cluster/node/direct-observer.ts';
import { PATHS } from '../../../src/core/rollout/names.ts';
import * as transaction from '../../../src/host/transaction.ts';
import { FakeApi, finish, useFakeClock } from '../../support/fake-api.ts';

useFakeClock();

const STATE = `${PATHS.states}/a`;
let api: FakeApi;
let observer: ControllerObserver;

/** Plays the controller, which answers after five seconds. */
function readWithAnswer(answer: object) {
  const confirm = () => api.edit(STATE, { spec: { confirmed: { trial: api.at(STATE).status.trial.id, ...answer } } });
  setTimeout(confirm, 5000);
  return finish(observer.readConfigz());
}

beforeEach(async () => {
  const deadline = Date.now() + 30_000;
  vi.spyOn(transaction, 'isOpen').mockImplementation(() => Date.now() < deadline);
  vi.spyOn(DirectObserver.prototype, 'isReachable').mockResolvedValue(true);
  api = new FakeApi();
  api.put(STATE, { spec: {} });
  const record = (await StateRecord.open(api, 'a'))!;
  observer = new ControllerObserver(record, api, {} as any, 'a', { namespace: 'nodetailor', name: 'agent' });
  await observer.isReachable();
  observer.beginTrial({ id: 't1' } as any, []);
});

it('asks with one write, and returns what the controller read', async () => {
  expect(await readWithAnswer({ config: { maxPods: 50 } })).toEqual({ maxPods: 50 });
  expect(api.count('PATCH')).toBe(1);
  expect(observer.sawOutage).toBe(false);
});

it('outlasts a lost answer, and notes the outage', async () => {
  api.inject('PATCH', 'lost');
  expect(await readWithAnswer({ config: { maxPods: 50 } })).toEqual({ maxPods: 50 });
  expect(observer.sawOutage).toBe(true);
});

it("does not take an earlier trial's confirmation", async () => {
  await expect(readWithAnswer({ trial: 'earlier', config: {} })).rejects.toThrow('did not confirm it in time');
  expect(observer.sawOutage).toBe(true);
});

it.each([
  ['by its code', { unread: 'any words', unreadReason: 'disabled' }],
  ['as a controller of 0.1.0 says it', { unread: "the kubelet's debugging handlers are off" }],
])('accepts that /configz is off, %s', async (_name, answer) => {
  expect(await readWithAnswer(answer)).toBe(answer.unread);
});

it.each([{ unread: "the kubelet's debugging handlers are off", unreadReason: 'failed' }, { unread: 'HTTP 503' }])(
  'fails the trial on %j',
  async (answer) => {
    await expect(readWithAnswer(answer)).rejects.toThrow('could not read /configz');
  },
);
