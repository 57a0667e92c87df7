// `uninstall` when a node does not come back or is about to reboot, against a fake API server and a fake fleet.
import { afterEach, expect, it, vi } from 'vitest';
import { uninstall } from '../../../src/cli/rollout/uninstall.ts';
import { CONTROLLER_PATH } from '../../../src/cluster/install/install.ts';
import { PATHS } from '../../../src/core/rollout/names.ts';
import { isApproved, openTurn } from '../../../src/core/rollout/turn/turn-state.ts';
import { sameJson } from '../../../src/core/values/json.ts';
import { FakeApi, finish, useFakeClock } from '../../support/fake-api.ts';
import { FakeRollout } from '../../support/fake-rollout.ts';

useFakeClock();
afterEach(() => void vi.restoreAllMocks());

/** After each request, the controller takes a step, and `agent` stands in for the node's. */
function apiOf(cluster: FakeRollout, agent: (state: any) => void): FakeApi {
  const api = new FakeApi();
  const publish = () => {
    for (const kind of ['nodes', 'profiles', 'revisions', 'states'] as const) {
      for (const [name, object] of cluster[kind]) {
        const path = `${PATHS[kind]}/${name}`;
        if (!sameJson(api.at(path), object)) cluster[kind].set(name, api.put(path, object));
      }
    }
  };
  const serve = api.text.bind(api);
  api.text = async (method, url, body) => {
    if (/poddisruptionbudgets|daemonsets/.test(url)) return '{"items":[],"metadata":{}}';
    const answer = await serve(method, url, body);
    for (const profile of api.under(PATHS.profiles)) cluster.profiles.set(profile.metadata.name, profile);
    cluster.control();
    const state = cluster.states.get('n01');
    if (openTurn(state) && isApproved(state)) agent(state);
    else cluster.act('n01');
    publish();
    return answer;
  };
  publish();
  return api;
}

const ends = (outcome: string) => (state: any) => {
  state.status.result = { turn: state.spec.turn.id, at: state.spec.turn.at, outcome, message: 'it broke' };
};

it.each([
  ['fails', ends('restored'), /has stopped .*it broke/],
  ['is stuck', ends('stuck'), /has stopped .*it broke/],
  ['does not answer in time', () => {}, /not finished after 10s/],
])('stays installed, and claims no success, if a node %s', async (_name, agent, cause) => {
  const cluster = new FakeRollout(1);
  cluster.put({ sysctls: { 'vm.swappiness': '1' } });
  cluster.run(120).profiles.get('p').metadata.finalizers = ['held'];
  vi.setSystemTime(cluster.now);
  const api = apiOf(cluster, agent);
  const stdout = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
  vi.spyOn(process.stderr, 'write').mockReturnValue(true);

  const leaving = uninstall({ client: api, context: 'test' } as any, { restore: true, timeout: 10_000 } as any);
  const { message } = await finish(leaving.catch((error) => error));
  expect(message).toMatch(cause);
  expect(message).toContain('nodetailor is still installed');
  expect(stdout.mock.calls.join('')).not.toMatch(/Restored|Nothing of/);
  expect(api.requests.filter((each) => each.startsWith('DELETE'))).toEqual([`DELETE ${PATHS.profiles}/p`]);
});

it('removes nothing while a node waits for kured, even with --keep-changes', async () => {
  const cluster = new FakeRollout(1, { cost: 'reboot' });
  cluster.put({ kernelArguments: ['quiet'], rollout: { reboot: 'Signal' } });
  expect(cluster.run(60).isSignalled('n01')).toBe(true);
  vi.setSystemTime(cluster.now);
  const api = apiOf(cluster, () => {});
  const status = { observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 1 };
  api.put(CONTROLLER_PATH, { metadata: { name: 'controller' }, spec: { replicas: 1 }, status });

  const leaving = uninstall({ client: api, context: 'test' } as any, { keepChanges: true } as any);
  const { message } = await finish(leaving.catch((error) => error));
  expect(message).toContain('a reboot is prepared or under way on n01');
  expect(api.requests.filter((each) => each.startsWith('DELETE'))).toEqual([]);
});
