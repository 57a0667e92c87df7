import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { formatPlan } from '../../../src/cli/plan/print-plan.ts';
import { formatProfile } from '../../../src/cli/rollout/print-status.ts';
import { profileOverview } from '../../../src/core/rollout/status/overview.ts';
import { FakeFleet } from '../../support/fake-fleet.ts';
import { FakeRollout } from '../../support/fake-rollout.ts';
import { fakeNodeObject } from '../../support/survey.ts';

const maxPods = (count: number, priority: number) => ({ priority, kubelet: { config: { maxPods: count } } });
const GPU = { nodeSelector: { matchLabels: { gpu: 'yes' } } };

describe('a plan', () => {
  function shared(): FakeFleet {
    const cluster = new FakeFleet();
    const withGpu = (name: string) => fakeNodeObject(name, { labels: { pool: 'batch', gpu: 'yes' } });
    cluster.nodes = [withGpu('a'), withGpu('b'), fakeNodeObject('c')];
    cluster.store('security', { ...maxPods(40, 100), ...GPU });
    cluster.store('base', { sysctls: { 'vm.swappiness': '60' } });
    return cluster;
  }

  it('names both sides, as the manual shows them', async () => {
    const plan = await shared().plan({ ...maxPods(60, 10), sysctls: { 'vm.swappiness': '10' } });
    expect(plan.profiles[0]).toMatchObject({
      overriddenBy: [
        { setting: 'kubelet.config.maxPods', value: 60, profile: 'security', otherValue: 40, nodes: ['a', 'b'] },
      ],
      overrides: [
        { setting: 'sysctls.vm.swappiness', value: '10', profile: 'base', otherValue: '60', nodes: ['a', 'b', 'c'] },
      ],
    });
    const [, example = 'missing'] = /```text\n([^`]+)/.exec(readFileSync('docs/overrides.md', 'utf8')) ?? [];
    expect(formatPlan(plan)).toContain(example.replaceAll('team', 'batch'));
  });

  it('gives nobody a tie', async () => {
    const plan = await shared().plan(maxPods(60, 100));
    expect(plan.nodes.map(({ result }) => result)).toEqual(['refused', 'refused', 'change']);
    expect(plan.profiles[0]).toMatchObject({ overriddenBy: [], overrides: [] });
  });

  it('leaves out what two other profiles dispute', async () => {
    const cluster = shared();
    cluster.store('other', maxPods(50, 1));
    const plan = await cluster.plan({ kernelModules: ['dummy'] });
    expect(plan.profiles[0]).toMatchObject({ overriddenBy: [], overrides: [] });
  });
});

describe('a status', () => {
  function shared(team: object): FakeRollout {
    const fleet = new FakeRollout(3);
    for (const name of ['n01', 'n02']) fleet.nodes.get(name).metadata.labels.gpu = 'yes';
    fleet.put(maxPods(40, 100), 'security');
    fleet.run(120).put({ ...team, ...GPU }, 'team');
    return fleet.run(120);
  }
  const budgetOf = (fleet: FakeRollout, name: string) =>
    fleet.decide().budgets.find(({ rollout }) => rollout.name === name)!;
  const overridden = (fleet: FakeRollout) =>
    ['security', 'team'].filter((name) => fleet.condition('Overridden', name).status === 'True');

  it('follows the override from one side to the other, and to its end', () => {
    const fleet = shared(maxPods(60, 10));
    expect(overridden(fleet)).toEqual(['team']);

    fleet.put({ ...maxPods(60, 200), ...GPU }, 'team');
    expect(overridden(fleet.run(120))).toEqual(['security']);
    expect(fleet.condition('Overridden', 'security').message).toBe('team overrides kubelet.config.maxPods');
    expect(fleet.condition('Ready', 'security').status).toBe('True');
    const budget = budgetOf(fleet, 'security');
    const text = formatProfile(profileOverview(budget, fleet.fleet, fleet.now), budget, fleet.now);
    expect(text).toContain('3 of 3 nodes updated   1 setting overridden\n');
    expect(text).toContain('kubelet.config.maxPods  40 loses to 60 from team  on 2 nodes (n01, n02)\n');

    fleet.remove('team');
    expect(fleet.run(120).condition('Overridden', 'security').status).toBe('False');
  });

  it('counts only the nodes that have committed the change', () => {
    const fleet = shared({ ...maxPods(60, 200), rollout: { soak: '1h' } });
    expect(budgetOf(fleet, 'security').overrides.overriddenBy).toMatchObject([{ nodes: ['n01'] }]);
    const { message } = fleet.condition('Overridden', 'security');
    fleet.now += 3_600_000;
    expect(budgetOf(fleet.run(120), 'security').overrides.overriddenBy).toMatchObject([{ nodes: ['n01', 'n02'] }]);
    // Otherwise each node would cost a write of this status.
    expect(fleet.condition('Overridden', 'security').message).toBe(message);
  });

  it('names a deleted profile whose changes were kept', () => {
    const fleet = shared({ ...maxPods(60, 200), rollout: { deletionPolicy: 'Keep' } });
    fleet.remove('team');
    expect(fleet.run(120).profiles.has('team')).toBe(false);
    expect(fleet.condition('Overridden', 'security').message).toBe('team overrides kubelet.config.maxPods');
  });
});
