// rollout.topologyKey on real nodes. Each test goes on from the one before.
import { beforeAll, beforeEach, expect, it } from 'vitest';
import { apply, awaitPhase, cli, kubeletConfig, showLogsOnFailure } from './support/fleet.ts';
import { succeeds, tryApply, useFleetLab } from './support/fleet.ts';
import { describeInFull } from './support/judges.ts';
import { configz, get, kubectl } from './support/lab.ts';

const KEY = 'topology.kubernetes.io/zone';
const ZONES = { node1: 'a', node2: 'b', node3: 'a' };

const withMaxPods = (maxPods: number, topologyKey = KEY) =>
  kubeletConfig({ maxPods }, { rollout: { topologyKey, maxUnavailable: '100%' } });

/** When each node's turn was given, and when its agent reported the end. The lab's nodes share one clock. */
async function turns(): Promise<{ from: number; to: number }[]> {
  return (await get('nodestates')).items.map(({ spec, status }: any) => ({
    from: Date.parse(spec.turn.at),
    to: Date.parse(status.result.at),
  }));
}

describeInFull('one zone at a time', 'cluster', () => {
  useFleetLab(3, 3);
  beforeAll(async () => {
    for (const [node, zone] of Object.entries(ZONES)) await kubectl(`label node ${node} ${KEY}=${zone}`);
  });
  beforeEach(showLogsOnFailure);

  it('refuses a key that no node has, before it installs anything', async () => {
    const { status, all } = await tryApply(withMaxPods(60, 'zone'));
    expect(all).toContain(`Did you mean ${KEY}?`);
    expect(status).not.toBe(0);
    expect(await kubectl('get namespaces')).not.toContain('nodetailor');
  });

  it('finishes the zone of the canary first, across a restart of the controller', async () => {
    const { stdout } = await apply(withMaxPods(60), '--no-wait');
    expect(stdout).toContain(`One ${KEY} at a time: a (2 nodes), then b (1 node).`);
    await awaitPhase('node1', 'Updated');
    await kubectl('delete pods -n nodetailor -l app.kubernetes.io/component=controller');
    await succeeds(cli('status workers --wait'));

    const [node1, node2, node3] = await turns();
    expect(node3!.from).toBeGreaterThan(node1!.to);
    expect(node2!.from).toBeGreaterThan(node3!.to);
    for (const node of Object.keys(ZONES)) expect((await configz(node)).maxPods).toBe(60);
  });

  it('passes over a node that is held, and comes back to it', async () => {
    await kubectl('annotate node node3 nodetailor.dev/hold=debugging');
    const { all } = await tryApply(withMaxPods(70));
    expect(all).toContain('waiting for zone a');
    expect([(await configz('node2')).maxPods, (await configz('node3')).maxPods]).toEqual([70, 60]);

    await kubectl('annotate node node3 nodetailor.dev/hold-');
    await succeeds(cli('status workers --wait'));
    expect((await configz('node3')).maxPods).toBe(70);
  });
});
