// The guide that takes a fleet from git through a gated rollout, with real git, nodes and Prometheus.
import { readFileSync } from 'node:fs';
import { beforeAll, beforeEach, expect, it } from 'vitest';
import { output } from '../support/run.ts';
import { showLogsOnFailure, useFleetLab } from './support/fleet.ts';
import { follow } from './support/guide.ts';
import { describeInFull } from './support/judges.ts';
import { configz, eventually, get, kubectl } from './support/lab.ts';
import { PROMETHEUS_URL, setAlert, startPrometheus } from './support/prometheus.ts';

const WINDOW = '{days: [Sat, Sun], start: "02:00", end: "05:00", timeZone: Europe/Berlin}';
const inHours = (hours: number) => new Date(Date.now() + hours * 3_600_000).toISOString().slice(11, 16);
const CLOSED = `{start: "${inHours(5)}", end: "${inHours(8)}"}`;
const OPEN = `{start: "${inHours(-1)}", end: "${inHours(2)}"}`;
const STAND_INS = {
  'pool: web': 'pool: a',
  'stableFor: 1m': 'stableFor: 2s',
  'soak: 10m': 'soak: 1s',
  'http://prometheus.monitoring:9090': PROMETHEUS_URL,
  'git init --quiet': 'git init --quiet && git config user.name Reader && git config user.email reader@example.com',
};

describeInFull('the guide to a production fleet', 'cluster', () => {
  useFleetLab(2, 2);
  beforeEach(showLogsOnFailure);
  beforeAll(async () => {
    await startPrometheus();
    await kubectl('label node node1 topology.kubernetes.io/zone=a');
    await kubectl('label node node2 topology.kubernetes.io/zone=b');
  });

  let folder: string | undefined;
  async function steps(window: string, ...numbers: number[]): Promise<string> {
    const read = await follow('production-fleet', {
      steps: numbers,
      folder,
      standIns: { ...STAND_INS, [WINDOW]: window },
    });
    folder = read.folder;
    return read.printed;
  }
  const maxPods = () => Promise.all(['node1', 'node2'].map(async (node) => (await configz(node)).maxPods));

  it('plans a pull request, and changes nothing outside the window', async () => {
    expect(await steps(CLOSED, 1, 2, 3, 4)).toMatch(/OutsideWindow\): the next window of workers opens/);
    const comment = readFileSync(`${folder}/plan.md`, 'utf8');
    if (process.env.SHOW) process.stderr.write(comment);
    expect(comment).toContain('| maxPods | 110 | 60 |');
    expect(comment).toMatch(
      /`kubeReserved\.memory`[^]*at a time: a \(1 node\), then b[^]*With its windows, it would end around/,
    );
    expect(await maxPods()).toEqual([110, 110]);
  });

  it('starts no node while an alert fires', async () => {
    await setAlert(true);
    // The window opens.
    await steps(OPEN, 2);
    await kubectl(`apply -f ${folder}/profiles`);
    await eventually(async () =>
      JSON.stringify((await get('nodeprofile workers')).status.conditions).includes('ShopErrors'),
    );
    expect(await steps(OPEN, 5)).toMatch(/gate 2 .*fails.*ShopErrors/);
    expect(await maxPods()).toEqual([110, 110]);
  });

  it('goes on once it has ended, around a held node', async () => {
    await setAlert(false);
    expect(await steps(OPEN, 6)).toMatch(/node1 +Updated[^]*Held\): .*database migration[^]*node2 +Updated/);
    expect(await maxPods()).toEqual([60, 60]);
    expect((await configz('node2')).kubeReserved).toMatchObject({ cpu: '70m' });
  });

  it('reverts a commit', async () => {
    // The commit that opened the window is not the one to revert.
    await output('git', ['commit', '-am', 'Open the window'], { cwd: folder });
    expect(await steps(OPEN, 7)).toMatch(/Revert "Run fewer pods"[^]*node2 +Updated/);
    expect((await get('nodeprofile workers')).status).toMatchObject({ revision: 3, updated: 2 });
    expect(await maxPods()).toEqual([60, 60]);
  });
});
