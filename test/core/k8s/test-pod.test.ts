import { expect, it } from 'vitest';
import { progressOfTestPod } from '../../../src/core/k8s/test-pod.ts';

const container = (state: object) => ({ containerStatuses: [{ state }] });
const CREATING = container({ waiting: { reason: 'ContainerCreating' } });
const warning = (reason: string) => [{ type: 'Warning', reason, message: 'its words' }];

it.each<[object, object[], string, boolean, string]>([
  [container({ terminated: { exitCode: 0 } }), warning('FailedCreatePodSandBox'), 'service', true, ''],
  [container({ terminated: { exitCode: 3, message: 'ETIMEDOUT\n' } }), [], 'start', true, 'ETIMEDOUT'],
  [container({ terminated: { exitCode: 128, reason: 'StartError' } }), [], 'sandbox', true, 'StartError'],
  [container({ running: {} }), warning('FailedCreatePodSandBox'), 'start', false, 'did not finish'],
  [container({ waiting: { reason: 'CreateContainerError' } }), [], 'sandbox', true, 'CreateContainerError'],
  [{ phase: 'Failed', reason: 'OutOfpods', message: 'full' }, [], 'nothing', true, 'OutOfpods: full'],
  [CREATING, warning('FailedCreatePodSandBox'), 'nothing', true, 'FailedCreatePodSandBox: its words'],
  [CREATING, warning('NetworkNotReady'), 'nothing', true, 'its words'],
  [CREATING, warning('DNSConfigForming'), 'nothing', false, 'its words'],
  [{}, [], 'nothing', false, 'did not start it'],
])('reads %j with %j', (status, events, reached, isFinal, cause) => {
  const expected = { reached, isFinal, ...(cause && { cause: expect.stringContaining(cause) }) };
  expect(progressOfTestPod(status, events)).toEqual(expected);
});
