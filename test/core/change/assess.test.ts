// What a change is said to do and to cost, on a fake host.
import { describe, expect, it } from 'vitest';
import { nodePlanOf } from '../../../src/cluster/agent/node-plan.ts';
import { assess } from '../../../src/core/change/assess.ts';
import { inWords, markItems } from '../../../src/core/change/describe-change.ts';
import { MODULES_FILE, SYSCTL_FILE } from '../../../src/core/ensure/host-layout.ts';
import { discover } from '../../../src/host/discover.ts';
import { profile, rendered } from '../../support/documents.ts';
import { FakeHost, profileOf } from '../../support/fake-host/index.ts';

const assessOn = (spec: object, fake = FakeHost.create()) =>
  assess([profileOf(spec)], discover(fake.host), fake.seen, 'possible');

describe("a user's file with a name like one of ours", () => {
  it.each([
    ['/etc/security/limits.d/nodetailor.conf', 'none'],
    ['/etc/sysctl.d/10-zz-nodetailor.conf', 'none'],
    ['/etc/backup/kubelet.service', 'none'],
    ['/etc/systemd/system/kubelet.service.d/10-zz-nodetailor.conf', 'restart'],
  ])('%s is listed, and costs %s', (path, cost) => {
    const assessment = assessOn({ files: [{ path, content: '# theirs\n' }] });
    expect(assessment.items.map(inWords)).toEqual([`write ${path}`]);
    expect(assessment.cost).toBe(cost);
  });
});

it('keeps the sysctls and modules that render gave the machine', () => {
  const image = rendered(profile({ sysctls: { 'vm.max_map_count': '262144' }, kernelModules: ['overlay'] }));
  const { transaction } = assessOn(
    { sysctls: { 'vm.swappiness': '1' }, kernelModules: ['br_netfilter'] },
    FakeHost.create(image as any),
  );
  const sourceOf = (file: string) => transaction!.files.find(({ path }) => path === file)!.source;
  expect(sourceOf(SYSCTL_FILE)).toMatchObject({ content: 'vm.max_map_count = 262144\nvm.swappiness = 1\n' });
  expect(sourceOf(MODULES_FILE)).toMatchObject({ content: 'overlay\nbr_netfilter\n' });
});

it.each([
  ['hugepagesz=1G hugepages=4 hugepagesz=2M hugepages=8', 'none'],
  ['ro hugepagesz=1G hugepages=4 quiet hugepagesz=2M hugepages=8 nosmt', 'none'],
  ['hugepagesz=1G hugepages=8 hugepagesz=2M hugepages=4', 'reboot'],
  ['hugepagesz=1G hugepages=4', 'reboot'],
])('compares kernel arguments in order: %s', (commandLine, cost) => {
  const words = ['hugepagesz=1G', 'hugepages=4', 'hugepagesz=2M', 'hugepages=8'];
  const fake = FakeHost.create({ 'proc/cmdline': commandLine });
  expect(assessOn({ kernelArguments: words }, fake).cost).toBe(cost);
});

it("counts what an agent's plan leaves out, and keeps its taints", () => {
  const files = Array.from({ length: 40 }, (_, index) => ({ path: `/etc/file-${index}`, content: '' }));
  const plan = nodePlanOf(
    'hash',
    { result: 'has-work' },
    assessOn({ files }),
    markItems({ labels: {}, taints: [] }, { labels: {}, taints: [{ key: 'example.com/gpu', effect: 'NoSchedule' }] }),
  );
  expect(plan.summary).toHaveLength(30);
  expect(plan.omitted).toBe(11);
  expect(plan.summary.at(-1)).toBe('add the taint example.com/gpu:NoSchedule');
  expect(plan.subjects).toHaveLength(30);
  expect(plan.subjects!.at(-1)).toEqual({ kind: 'taint', name: 'example.com/gpu' });
});
