// What the controller writes to a NodeState apart from turns, on a fake fleet.
import { describe, expect, it } from 'vitest';
import { FakeRollout } from '../../support/fake-rollout.ts';

describe('a login that 0.1.0 copied into spec.confirmed', () => {
  function settledWith(config) {
    const fleet = new FakeRollout(1);
    fleet.put({ kubelet: { config: { maxPods: 50 } }, rollout: { soak: '0s' } });
    const { spec } = fleet.run(120).states.get('n01');
    spec.confirmed = { trial: 't', at: spec.approved.at, config };
    return { fleet, spec: structuredClone(spec) };
  }

  it.each([
    { staticPodURL: 'https://me:secret@example.com/pods' },
    { staticPodURLHeader: { Authorization: ['Bearer x'] } },
  ])('is removed by one write that changes nothing else: %j', (config) => {
    const { fleet, spec } = settledWith(config);
    expect(fleet.decide().actions.map(({ kind }) => kind)).toEqual(['write-spec']);
    fleet.control();
    expect(fleet.states.get('n01').spec).toEqual({ ...spec, confirmed: { trial: 't', at: spec.approved.at } });
    expect(fleet.decide().actions).toEqual([]);
  });

  it('causes no write where there is none', () => {
    expect(settledWith({ maxPods: 50, staticPodURL: 'https://example.com/pods' }).fleet.decide().actions).toEqual([]);
  });
});
