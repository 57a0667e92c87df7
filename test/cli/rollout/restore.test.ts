import { expect, it } from 'vitest';
import { deleteTogether } from '../../../src/cli/rollout/restore.ts';
import { foundDedications } from '../../../src/cli/rollout/uninstall.ts';
import { profilesToDelete } from '../../../src/core/rollout/leaving.ts';
import { liveFaults } from '../../../src/core/rollout/validity.ts';
import { profileOf } from '../../../src/core/rollout/revisions/revisions.ts';
import { selectsNode } from '../../../src/core/k8s/selector.ts';
import { PATHS } from '../../../src/core/rollout/names.ts';
import { FakeApi } from '../../support/fake-api.ts';
import { FakeRollout } from '../../support/fake-rollout.ts';
import { parse } from 'yaml';

const sysctl = (name: string, rollout: object = {}) => ({ sysctls: { [name]: '1' }, rollout });

/** The controller and the agents get five minutes after each request, which is the worst that a slow client can meet. */
async function restore(cluster: FakeRollout): Promise<void> {
  const api = new FakeApi();
  const pathOf = (name: string) => `${PATHS.profiles}/${name}`;
  const serve = api.text.bind(api);
  api.text = async (...request) => {
    api.objects.clear();
    for (const [name, profile] of cluster.profiles) {
      api.objects.set(pathOf(name), { ...profile, metadata: { ...profile.metadata, finalizers: ['held'] } });
    }
    const answer = await serve(...request);
    for (const profile of api.under(PATHS.profiles)) cluster.profiles.set(profile.metadata.name, profile);
    cluster.run(300);
    return answer;
  };
  const nodes = [...cluster.nodes.keys()].map((name) => ({
    name,
    cost: 'restart',
    profiles: [],
    leaves: [],
    busy: true,
  }));
  const stored = { profiles: new Map(cluster.profiles) };
  await deleteTogether(api, profilesToDelete(cluster.fleet, cluster.now), { profiles: [], nodes } as any, stored);
  cluster.run(300);
}

it('restores each node in one turn, from live, paused and kept profiles alike', async () => {
  const cluster = new FakeRollout(3);
  cluster.put(sysctl('vm.swappiness', { deletionPolicy: 'Keep' }), 'gone');
  cluster.put(sysctl('net.ipv4.tcp_syncookies', { deletionPolicy: 'Keep' }), 'keeping');
  cluster.put(sysctl('net.ipv4.tcp_tw_reuse'), 'paused');
  cluster.run(600).remove('gone');
  cluster.put(sysctl('net.ipv4.tcp_tw_reuse', { paused: true }), 'paused');
  expect([...cluster.run(300).profiles.keys()]).toEqual(['keeping', 'paused']);
  cluster.turns.length = 0;

  await restore(cluster);
  expect(cluster.turns.map(({ name }) => name)).toEqual(['n01', 'n02', 'n03']);
  expect([...cluster.nodes.keys()].filter((name) => cluster.isModified(name))).toEqual([]);
  expect([cluster.profiles.size, cluster.states.size]).toEqual([0, 0]);
});

it('restores nodes that have only kept changes behind a canary', async () => {
  const cluster = new FakeRollout(3);
  cluster.put(sysctl('vm.swappiness', { deletionPolicy: 'Keep' }));
  cluster.run(600).remove();
  expect(Object.values(cluster.run(300).phases())).toEqual(['Kept', 'Kept', 'Kept']);
  cluster.turns.length = 0;

  await restore(cluster);
  const [canary, second] = cluster.turns;
  expect(second!.at - canary!.at).toBeGreaterThanOrEqual(60_000);
  expect([...cluster.nodes.keys()].filter((name) => cluster.isModified(name))).toEqual([]);
  expect([cluster.profiles.size, cluster.states.size]).toEqual([0, 0]);
});

it('finds the taints of dedicatedTo that nodes registered with, which stay', () => {
  const cluster = new FakeRollout(2);
  cluster.nodes.get('n02').spec.taints = [{ key: 'example.com/device', effect: 'NoSchedule' }];
  cluster.put({ dedicatedTo: ['example.com/device'] });
  expect(foundDedications(cluster.run(300).fleet)).toEqual({ nodes: ['n02'], keys: ['example.com/device'] });
});

it('tells a profile with no nodeSelector how to select every worker', () => {
  const [fault] = liveFaults(profileOf({ name: 'all' }, {}), []);
  const { nodeSelector } = parse(/write (.*)\.$/.exec(fault!.fix)![1]!);
  expect(liveFaults(profileOf({ name: 'all' }, { nodeSelector }), [])).toEqual([]);
  expect(selectsNode(nodeSelector, { 'kubernetes.io/os': 'linux' })).toBe(true);
});
