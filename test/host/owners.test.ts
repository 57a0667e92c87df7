// Several owners on one fake host: each changes only its own entries.
import { describe, expect, it } from 'vitest';
import { FLAGS_ACTOR } from '../../src/core/change/owners.ts';
import { FakeHost } from '../support/fake-host/index.ts';

const config = (fields: object) => ({ kubelet: { config: fields } });
const [FIRST, LATER] = ['first', 'later'].map((id) => ({ id, hasApplied: false }));
const PROFILE = {
  ...config({ maxPods: 50 }),
  sysctls: { 'vm.swappiness': '1' },
  files: [{ path: '/etc/app.conf', content: 'ours' }],
};
const OTHER = config({ imageGCHighThresholdPercent: 90 });

describe('an owner', () => {
  it.each([
    { name: 'a later installation, after kept changes', actor: FIRST, spec: PROFILE, next: LATER },
    { name: 'modify-kubelet, after a profile', actor: FIRST, spec: PROFILE, next: FLAGS_ACTOR },
    { name: 'a profile, after modify-kubelet', actor: FLAGS_ACTOR, spec: config({ maxPods: 50 }), next: FIRST },
  ])('undoes nothing of another: $name', async ({ actor, spec, next }) => {
    const fake = FakeHost.create();
    await fake.apply(spec, { actor });
    const kept = fake.snapshot();
    expect(await fake.apply(undefined, { actor: next })).toEqual({ result: 'unchanged' });

    const { summary } = await fake.applyWithPlan(OTHER, { actor: next });
    expect(summary).toEqual(['imageGCHighThresholdPercent: 85 -> 90']);
    expect(fake.kubeletConfig()).toMatchObject({ maxPods: 50, imageGCHighThresholdPercent: 90 });
    expect(await fake.apply(spec, { actor })).toEqual({ result: 'unchanged' });

    await fake.apply(undefined, { actor: next });
    expect(fake.snapshot()).toEqual(kept);
  });

  it('takes over what it names from an earlier installation, and gives it back as first found', async () => {
    const fake = FakeHost.create();
    await fake.apply(PROFILE, { actor: FIRST });
    await fake.apply(config({ maxPods: 60 }), { actor: LATER });
    const { summary } = await fake.applyWithPlan(undefined, { actor: LATER });
    expect(summary).toEqual(['maxPods: 60 -> 110']);
    expect(fake.read('etc/app.conf')).toEqual('ours');
  });

  it("is refused flags for a setting that a running agent's profile holds", async () => {
    const fake = FakeHost.create();
    await fake.apply(PROFILE, { actor: FIRST });
    const metadata = { name: 'agent-x', namespace: 'nodetailor', uid: 'x' };
    fake.seen.pods.push({ metadata, spec: { containers: [{}] }, status: {} } as any);
    expect(await fake.apply(config({ maxPods: 60 }), { actor: FLAGS_ACTOR })).toEqual({
      result: 'refused',
      reason: expect.stringContaining('maxPods belongs to the profile test'),
    });
  });

  it('leaves a sysctl that somebody has set since', async () => {
    const fake = FakeHost.create();
    await fake.apply(PROFILE);
    await fake.shell('echo 7 >proc/sys/vm/swappiness');
    const { summary } = await fake.applyWithPlan(undefined);
    expect(summary).toContain('leave the sysctl vm.swappiness as it is, since something else changed it');
    expect(fake.read('proc/sys/vm/swappiness')).toBe('7\n');
  });
});
