import { expect, it } from 'vitest';
import type { MachineGoal } from '../../src/core/change/kernel/machine-goal.ts';
import { Host } from '../../src/host/host.ts';
import { machineFault } from '../../src/host/verify-machine.ts';
import { POOL } from '../support/fake-kernel.ts';
import { scratch } from '../support/run.ts';

const [CPUS, CHECKPOINT] = ['sys/devices/system/cpu', 'var/lib/kubelet/cpu_manager_state'];
const GOAL: MachineGoal = {
  pages: [{ kilobytes: 2048, count: 8 }],
  sizes: [2048],
  tuning: {
    reserved: '0',
    isolated: '1-2',
    offlined: '3',
    isUnbalanced: true,
    policies: { [`/${CHECKPOINT}`]: 'static' },
  },
};
const TUNED = {
  [POOL]: '8\n',
  [`${CPUS}/online`]: '0-2\n',
  [`${CPUS}/isolated`]: '1-2\n',
  [CHECKPOINT]: '{"policyName":"static"}',
  'opt/bin/verify-boot-tuning.sh': '',
  'bin/systemctl': '#!/bin/sh\n',
  'bin/journalctl': '#!/bin/sh\necho CPU 1 has no frequency control\n',
};
const FAILED = '#!/bin/sh\necho tune-kernel.service loaded failed failed\n';

it.each([
  [{}, {}, undefined],
  [{ [POOL]: '5\n' }, {}, 'the kernel has 5 huge pages of 2Mi, not 8'],
  [{}, { 'hugepages-2Mi': '0' }, "the node's allocatable hugepages-2Mi is 0, not 16Mi"],
  [{}, { 'hugepages-2Mi': '18Mi' }, "the node's allocatable hugepages-2Mi is 18Mi, not 16Mi"],
  [{ [`${CPUS}/online`]: '1-2\n' }, {}, 'the reserved CPU 0 is not online'],
  [{ [`${CPUS}/online`]: '0-3\n' }, {}, 'CPU 3 is still online'],
  [{ [`${CPUS}/online`]: '0\n' }, {}, 'none of the isolated CPUs 1-2 is online'],
  [{ [`${CPUS}/isolated`]: '\n' }, {}, 'the kernel has not isolated CPU 1-2'],
  [{}, { cpu: '3' }, "the node's allocatable cpu is 3, not 2"],
  [{ [CHECKPOINT]: '{"policyName":"none"}' }, {}, `/${CHECKPOINT} names the policy "none", not static`],
  [{ [CHECKPOINT]: '' }, {}, `the kubelet has not written /${CHECKPOINT}`],
  [{ 'bin/systemctl': FAILED }, {}, 'tune-kernel.service failed (CPU 1 has no frequency control)'],
])('with %j and the allocatable %j', (files, shown, fault) => {
  const root = scratch({ ...TUNED, ...files });
  const host = new Host(root, [], { PATH: `${root}/bin` });
  const allocatable = { cpu: '2', 'hugepages-2Mi': '16Mi', ...shown };
  expect(machineFault(host, GOAL, { labels: {}, allocatable, isReady: true, pressures: [], pods: [] })).toBe(fault);
});
