import { beforeEach, describe, expect, it, vi } from 'vitest';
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
function answerWith(answer: object) {
  const confirm = () => api.edit(STATE, { spec: { confirmed: { trial: api.at(STATE).status.trial.id, ...answer } } });
  setTimeout(confirm, 5000);
}

function readWithAnswer(answer: object) {
  answerWith(answer);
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

describe('a test pod', () => {
  const begin = (rule: string, reached: string) =>
    observer.beginTrial({ id: 't1', testPod: { rule, before: { reached, cause: 'full' } } } as any, []);
  const testWith = (testPod: object | undefined, stage: 'trial' | 'undone' = 'trial') => {
    answerWith({ config: {}, testPod });
    return finish(observer.testPod(stage));
  };

  it.each([
    ['service', 'service', 'works'],
    ['service', 'start', 'broken'],
    ['start', 'sandbox', 'broken'],
    ['start', 'start', 'unverified'],
    ['nothing', 'nothing', 'unverified'],
    ['nothing', 'service', 'works'],
  ])('that reached %s before and %s after: %s', async (before, reached, result) => {
    begin('optional', before);
    expect((await testWith({ reached, cause: 'why' })).result).toBe(result);
  });

  it('shares one request with the other checks', async () => {
    begin('required', 'service');
    await observer.startTestPod();
    expect(api.at(STATE).status.trial.testPod).toBe(true);
    await testWith({ reached: 'service' });
    vi.mocked(DirectObserver.prototype).isReachable.mockResolvedValue(false);
    expect(await observer.isReachable()).toEqual(true);
    expect(await observer.readConfigz()).toEqual({});
    expect(api.count('PATCH')).toEqual(1);
  });

  it.each([undefined, { reached: 'nothing', notCreated: true }])(
    'that was not run (%j) passes only an undo',
    async (after) => {
      begin('undoing', 'service');
      expect((await testWith(after)).result).toBe('unverified');
      begin('optional', 'service');
      await expect(testWith(after)).rejects.toThrow('could not be run');
      expect(observer.sawOutage).toBe(true);
    },
  );

  it('is run anew after an undo, and silence then neither proves nor excuses anything', async () => {
    begin('required', 'service');
    await testWith({ reached: 'service' });
    expect((await testWith({ reached: 'nothing' }, 'undone')).result).toBe('broken');
    api.inject('GET', 'down');
    expect((await finish(observer.testPod('undone'))).result).toEqual('unverified');
    expect(observer.sawOutage).toEqual(false);
  });
});
