// Labels and taints to register with: in rendered files, and on a fake host that is running.
import { expect, it } from 'vitest';
import { render } from '../../src/index.ts';
import { codesOf, profile, rendered } from '../support/documents.ts';
import { FakeHost } from '../support/fake-host/index.ts';

const TAINT = { key: 'a', effect: 'NoSchedule' };

it('renders labels and taints', () => {
  const spec = { labels: { b: '2' }, taints: [TAINT], kubelet: { flags: { 'node-labels': 'a=1' } } };
  expect(rendered(profile(spec))['etc/nodetailor/flags']).toBe(
    'join --register-with-taints=a:NoSchedule\nadd --node-labels=a=1,b=2\n',
  );
});

it('renders a label that a kubelet may not register with only by leaving it out', () => {
  const document = profile({ labels: { b: '2', 'node-role.kubernetes.io/worker': '' } });
  const { outputs, diagnostics } = render(document, { to: 'files' });
  expect([outputs, diagnostics.map(({ code }) => code)]).toEqual([[], ['cannot-express']]);
  expect(rendered(document, { allowMissing: ['labels'] })['etc/nodetailor/flags']).toBe('add --node-labels=b=2\n');
});

it.each([
  { labels: { 'kubernetes.io/hostname': 'a' } },
  { labels: { 'nodetailor.dev/agent': 'true' } },
  { taints: [{ ...TAINT, key: 'node.kubernetes.io/not-ready' }] },
  { taints: [{ ...TAINT, key: 'node.cloudprovider.kubernetes.io/uninitialized' }] },
  { taints: [{ ...TAINT, key: 'ToBeDeletedByClusterAutoscaler' }] },
  { taints: [{ ...TAINT, key: 'karpenter.sh/unregistered' }] },
])('refuses a key that another program manages: %j', (spec) => {
  expect(codesOf(profile(spec))).toEqual(['invalid-value']);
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
