// Labels and taints to register with: in rendered files, and on a fake host that is running.
import { expect, it } from 'vitest';
import { profile, rendered } from '../support/documents.ts';
import { FakeHost } from '../support/fake-host/index.ts';

const TAINT = { key: 'a', effect: 'NoSchedule' };

it('renders labels and taints', () => {
  const spec = { labels: { b: '2' }, taints: [TAINT], kubelet: { flags: { 'node-labels': 'a=1' } } };
  expect(rendered(profile(spec))['etc/nodetailor/flags']).toBe(
    'join --register-with-taints=a:NoSchedule\nadd --node-labels=a=1,b=2\n',
  );
});

it('leaves a running host alone', async () => {
  const kubelet = { flags: { 'node-labels': 'a=1' }, config: { registerWithTaints: [TAINT] } };
  expect(await FakeHost.create().apply({ labels: { b: '2' }, taints: [TAINT], kubelet })).toMatchObject({
    result: 'unchanged',
  });
});

it('does not restart a host that was rendered with them', async () => {
  const spec = { labels: { b: '2' }, taints: [TAINT] };
  const fake = FakeHost.create(rendered(profile(spec)) as any);
  const { starts } = fake;
  expect((await fake.apply(spec)).result).toMatch(/unchanged|committed/);
  expect(fake.starts).toBe(starts);
});
