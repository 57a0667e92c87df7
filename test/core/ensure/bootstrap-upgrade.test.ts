// What `bootstrap` writes may change between releases, so a running node must never be compared with it.
import { expect, it } from 'vitest';
import { FakeHost } from '../../support/fake-host/index.ts';

it("leaves a running node's unit, modes and sysctls as an earlier release rendered them", async () => {
  const spec = { kubelet: { config: { maxPods: 77 } } };
  const fake = FakeHost.create();
  await fake.apply(spec);
  const { starts } = fake;
  const bootstrap = { clusterDNS: ['10.0.0.10'], ipFamily: 'IPv4+IPv6' };
  expect(await fake.apply({ ...spec, bootstrap }, { mayChange: () => false })).toMatchObject({ result: 'unchanged' });
  expect(fake.starts).toBe(starts);
});
