// Maintenance windows on a real node. Each test goes on from the one before.
import { beforeEach, expect, it } from 'vitest';
import { cli, IMAGE, kubeletConfig, showLogsOnFailure, succeeds, useFleetLab } from './support/fleet.ts';
import { describeInFull } from './support/judges.ts';
import { eventually, get, kubectl, onNode } from './support/lab.ts';

const MINUTE_MS = 60_000;
const KOLKATA_MS = 330 * MINUTE_MS;
const clockAt = (moment: number) => new Date(moment + KOLKATA_MS).toISOString().slice(11, 16);
const windowFrom = (moment: number) => ({
  start: clockAt(moment),
  end: clockAt(moment + 30 * MINUTE_MS),
  timeZone: 'Asia/Kolkata',
});
const withWindow = (maxPods: number, window: object) =>
  kubeletConfig({ maxPods }, { rollout: { testPod: 'Skip', windows: [window] } });
const applying = (document: object, options = '') => cli(`apply - --yes ${IMAGE.join(' ')}${options}`, document);
const kubeletPid = () => onNode('node1', 'systemctl show -p MainPID kubelet');
const maxPods = async () => (await get('node node1')).status.capacity.pods;
const reason = async (name: string) =>
  (await get(`nodeprofile ${name}`)).status.conditions.find(({ type }: any) => type === 'Ready').reason;

describeInFull('maintenance windows', 'cluster', () => {
  useFleetLab(1, 1);
  beforeEach(showLogsOnFailure);
  const later = windowFrom(Date.now() + 300 * MINUTE_MS);

  it('keep a node as it is, and apply says until when', async () => {
    const pid = await kubeletPid();
    const opening = new RegExp(`the next window of workers opens \\w+ \\S+ ${later.start} Asia/Kolkata`);
    const applied = await applying(withWindow(50, later));
    expect([applied.status, applied.stdout], applied.all).toEqual([3, expect.stringMatching(opening)]);
    expect(applied.stderr).toMatch(/workers is not finished, and waits \(OutsideWindow\): .*, in 4h/);
    expect((await succeeds(cli('status workers'))).stdout).toMatch(opening);
    expect([await kubeletPid(), await reason('workers')]).toEqual([pid, 'OutsideWindow']);
  });

  it('take unquoted times from kubectl, and refuse an unknown zone', async () => {
    const text = `
apiVersion: nodetailor.dev/v1alpha1
kind: NodeProfile
metadata: {name: typed}
spec:
  nodeSelector: {matchLabels: {pool: none}}
  rollout:
    windows:
      - {days: [sat, Sunday], start: 22:30, end: 2:00}
      - start: 22:30
        end: 02:00
        timeZone: Europe/Berln
`;
    await kubectl('apply -f -', text);
    expect((await get('nodeprofile typed')).spec.rollout.windows).toMatchObject([
      { start: '22:30', end: '2:00' },
      { start: '22:30', end: '02:00' },
    ]);
    await eventually(async () => expect(await reason('typed')).toBe('Invalid'));
    expect((await cli('status typed')).stdout).toContain('Did you mean Europe/Berlin?');
    await kubectl('delete nodeprofile typed');
  });

  it('wake the controller as they open', async () => {
    const opensAt = Math.ceil((Date.now() + 10_000) / MINUTE_MS) * MINUTE_MS;
    await succeeds(applying(withWindow(50, windowFrom(opensAt)), ' --timeout 3m'));
    const delay = Date.parse((await get('nodestate node1')).spec.turn.at) - opensAt;
    expect(delay).toBeGreaterThanOrEqual(0);
    expect(delay).toBeLessThan(5000);
    await eventually(async () => expect(await maxPods()).toBe('50'));
  });

  it('do not hold a rollback up', async () => {
    await succeeds(applying(withWindow(60, windowFrom(Date.now() - MINUTE_MS))));
    await succeeds(applying(withWindow(60, later)));
    expect((await succeeds(cli('rollback workers'))).stdout).not.toContain('Window:');
    await eventually(async () => expect(await maxPods()).toBe('50'));
  });

  it('hold a deletion up', async () => {
    const pid = await kubeletPid();
    const { status, stdout, all } = await cli('delete workers --yes -o json');
    expect(status, all).toBe(3);
    const { result, plan } = JSON.parse(stdout);
    expect([result, plan.profiles[0].windows]).toMatchObject(['waiting', [{ nodes: ['node1'], open: false }]]);
    expect(await kubeletPid()).toBe(pid);
  });
});
