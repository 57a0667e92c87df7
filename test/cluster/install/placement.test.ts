import { expect, it } from 'vitest';
import { preferredNodes, withPlacementFor } from '../../../src/cluster/install/placement.ts';
import { matchesLabels, type Labels } from '../../../src/core/k8s/selector.ts';
import { DEDICATED_LABEL } from '../../../src/core/rollout/names.ts';

const settings = withPlacementFor({ image: 'node', tolerate: ['given'], webhook: true, webhookPort: 10250 }, [
  { nodeSelector: { matchLabels: { pool: 'gpu' } }, dedicatedTo: ['nvidia.com/gpu'] },
  { nodeSelector: { matchLabels: { pool: 'batch' } }, taints: [{ key: 'batch', effect: 'NoSchedule' }] },
  { nodeSelector: { matchLabels: { pool: 'web' } }, rollout: { startupTaint: 'starting' } },
]);

const score = (labels: Labels) =>
  preferredNodes(settings)
    .filter(({ preference }) => matchesLabels(preference as any, labels))
    .reduce((total, { weight }) => total + weight, 0);

it("tolerates the profiles' taints, so that it can run where every node has them", () => {
  expect(settings.tolerate).toEqual(['given', 'nvidia.com/gpu', 'batch', 'starting']);
});

it.each([{ pool: 'gpu' }, { pool: 'batch' }, { [DEDICATED_LABEL]: 'true' }] as Labels[])(
  'prefers another node to one with %j',
  (labels) => {
    expect(score(labels)).toBeLessThan(score({ pool: 'web' }));
  },
);
