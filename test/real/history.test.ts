// Who applied each revision, as a real API server tells it, and the on-call guide.
import { beforeEach, expect, it } from 'vitest';
import { scratch } from '../support/run.ts';
import { apply, cli, profile, showLogsOnFailure, succeeds, useFleetLab } from './support/fleet.ts';
import { follow } from './support/guide.ts';
import { describeInFull } from './support/judges.ts';
import { eventually, get, kubectl, onNode } from './support/lab.ts';

const COOKIES = 'net.ipv4.tcp_syncookies';

function withCause(document: ReturnType<typeof profile>, cause: string) {
  return { ...document, metadata: { ...document.metadata, annotations: { 'kubernetes.io/change-cause': cause } } };
}

function historyOf(name: string, length: number): Promise<any[]> {
  return eventually(async () => {
    const { history } = JSON.parse((await cli(`status ${name} --history -o json`)).stdout).profiles[0];
    return history.length === length && history;
  });
}

/** The option that makes a command act as this user. */
async function asUser(name: string): Promise<string> {
  await kubectl(`create clusterrolebinding ${name} --clusterrole=cluster-admin --user=${name}`);
  const config = JSON.parse(await kubectl('config view --raw --flatten --minify -o json'));
  config.users[0].user.as = name;
  return `--kubeconfig ${scratch({ config: JSON.stringify(config) })}/config`;
}

describeInFull('history', 'cluster', () => {
  useFleetLab(2, 2);
  beforeEach(showLogsOnFailure);
  const cookies = async () => (await onNode('node2', 'cat /proc/sys/net/ipv4/tcp_syncookies')).trim();

  it('leads from an odd node to the revision that did it, and rolls back only that profile', async () => {
    await kubectl('label node node2 gpu=true');
    const team = (spec: object) => profile({ nodeSelector: { matchLabels: { gpu: 'true' } }, ...spec }, 'gpu-team');
    const queues = { 'net.core.somaxconn': '8192' };
    await apply(profile({ priority: 10, sysctls: { [COOKIES]: '1' } }, 'security'));
    await apply(withCause(team({ sysctls: queues }), 'Longer queues'), await asUser('alice'));
    await apply(
      withCause(team({ priority: 20, sysctls: { ...queues, [COOKIES]: '0' } }), 'Benchmark'),
      await asUser('bob'),
    );
    expect(await cookies()).toBe('0');

    const step = async (number: number) => (await follow('odd-node', { steps: [number] })).printed;
    expect(await step(1)).toMatch(/tcp_syncookies/);
    expect(await step(2)).toMatch(/tcp_syncookies.*gpu-team[^]*security/);
    expect
      .soft(await step(3))
      .toMatch(/2 .* bob \(SelfSubjectReview\) +Benchmark[^]*\+ priority +20\n.*\+ .*tcp_syncookies +0/);
    await step(4);
    expect(await cookies()).toBe('1');
    expect(await step(5)).toMatch(/tcp_syncookies.*security[^]*current, rollback to 1/);

    const { username } = JSON.parse(await kubectl('auth whoami -o json')).status.userInfo;
    expect(await historyOf('gpu-team', 3)).toMatchObject([
      { appliedBy: { user: 'alice' }, changeCause: 'Longer queues', rollback: false },
      { appliedBy: { user: 'bob' }, changeCause: 'Benchmark', rollback: false },
      { appliedBy: { user: username }, changeCause: null, rollback: true, rollbackTo: 1 },
    ]);
    expect((await get('nodeprofile security')).status.revision).toBe(1);
  });

  it("names another client's program, and never an earlier user or cause", async () => {
    const idle = (priority: number) => profile({ nodeSelector: { matchLabels: { pool: 'none' } }, priority }, 'idle');
    await apply(withCause(idle(1), 'first'));
    const copy = await get('nodeprofile idle');
    await kubectl('patch nodeprofile idle --type=merge -p {"spec":{"priority":2}}');
    await historyOf('idle', 2);
    await kubectl('apply -f -', withCause(idle(3), 'from git'));
    await historyOf('idle', 3);
    await kubectl('patch nodeprofile idle --type=merge -p {"spec":{"priority":null}}');
    await historyOf('idle', 4);
    await kubectl('apply --server-side --field-manager=gitops --force-conflicts -f -', withCause(idle(5), 'synced'));
    expect((await historyOf('idle', 5)).map(({ appliedBy, changeCause }) => [appliedBy, changeCause])).toEqual([
      [{ source: 'SelfSubjectReview', user: expect.any(String) }, 'first'],
      [{ source: 'managedFields', manager: 'kubectl-patch' }, null],
      [{ source: 'managedFields', manager: 'kubectl-client-side-apply' }, 'from git'],
      [null, null],
      [{ source: 'managedFields', manager: 'gitops' }, 'synced'],
    ]);

    const { changes } = JSON.parse((await succeeds(cli('diff idle 1 -o json'))).stdout);
    expect(changes).toEqual([{ setting: 'priority', change: 'changed', from: 1, to: 5 }]);
    for (const command of ['diff idle 9', 'diff idle 1 9', 'rollback idle --to 9 --dry-run']) {
      expect(await cli(command)).toMatchObject({ status: 1, stderr: expect.stringContaining('no revision 9 of idle') });
    }

    await kubectl('delete nodeprofile idle');
    await kubectl('create -f -', { ...copy, metadata: { name: 'idle', annotations: copy.metadata.annotations } });
    expect(await historyOf('idle', 1)).toMatchObject([{ appliedBy: { manager: 'kubectl-create' } }]);
  });
});
