import { describe, expect, it } from 'vitest';
import { meantResource } from '../../../src/core/rollout/marks/misspelt-taints.ts';
import { FakeRollout } from '../../support/fake-rollout.ts';

const GPU = 'nvidia.com/gpu';

it.each([
  ['nvidia.com/gpus', GPU, true],
  ['nvidia.com/GPU', GPU, true],
  ['nvidia.com/gup', GPU, true],
  ['nvida.com/gpu', GPU, true],
  ['nvidia.io/gpu', GPU, true],
  ['nvidia/gpu', GPU, true],
  ['nvdia.com/gpus', GPU, true],
  ['intel.com/sriov-netdevice', 'intel.com/sriov_netdevice', true],
  [GPU, GPU, false],
  ['amd.com/gpu', GPU, false],
  ['nvidia.com/mig', GPU, false],
  ['nvidia.com/gpu.shared', GPU, false],
  ['gpu', GPU, false],
  ['example.com/ssd', 'example.com/gpu', false],
  ['nvidia.com/mig-1g.10gb', 'nvidia.com/mig-1g.5gb', false],
  ['aws.amazon.com/neuroncore', 'aws.amazon.com/neuron', false],
])('takes %s for a misspelling of %s: %s', (key, resource, expected) => {
  expect(meantResource(key, [resource])).toBe(expected ? resource : undefined);
});

describe('the controller', () => {
  function offering(...resources: string[]): FakeRollout {
    const cluster = new FakeRollout(resources.length, { cost: 'none' });
    for (const [index, node] of [...cluster.nodes.values()].entries()) {
      node.status.capacity = { [resources[index]!]: '1' };
    }
    return cluster;
  }
  const taintsIn = ({ nodes }: FakeRollout) =>
    [...nodes.values()].map(({ spec }) => (spec.taints ?? []).map(({ key }: any) => key));

  it.each([{ dedicatedTo: [`${GPU}s`] }, { taints: [{ key: `${GPU}s`, effect: 'NoSchedule' }] }])(
    'refuses %j, and goes on once it is corrected',
    (spec) => {
      const cluster = offering(GPU, GPU);
      cluster.put(spec);
      cluster.run(300);
      expect(taintsIn(cluster)).toEqual([[], []]);
      expect(cluster.turns).toEqual([]);
      expect(cluster.condition('Ready')).toMatchObject({ status: 'False', reason: 'Refused' });
      expect(cluster.condition('Ready').message).toContain(`Did you mean ${GPU}?`);

      cluster.put({ dedicatedTo: [GPU] });
      cluster.run(300);
      expect(taintsIn(cluster)).toEqual([[GPU], [GPU]]);
      expect(cluster.condition('Ready').status).toBe('True');
    },
  );

  it('takes a name that another node offers as meant', () => {
    const cluster = offering('example.com/net-a', 'example.com/net-b');
    cluster.put({ dedicatedTo: ['example.com/net-a'] });
    cluster.run(300);
    expect(taintsIn(cluster)).toEqual([['example.com/net-a'], ['example.com/net-a']]);
  });

  it('leaves a node alone that has the taint, and does not put it back once somebody removes it', () => {
    const cluster = offering('cpu');
    cluster.put({ dedicatedTo: [`${GPU}s`] });
    cluster.run(300);
    cluster.nodes.get('n01').status.capacity = { [GPU]: '1' };
    expect(cluster.run(60).phases()).toEqual({ n01: 'Updated' });

    cluster.nodes.get('n01').spec.taints = [];
    expect(cluster.run(60).phases()).toEqual({ n01: 'Refused' });
    expect(taintsIn(cluster)).toEqual([[]]);
  });
});
