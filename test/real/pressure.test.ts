// Real loads on a real kubelet. Each test goes on from the one before.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { CLI, run, scratch } from '../support/run.ts';
import { cli, IMAGE, profile, succeeds, useFleetLab } from './support/fleet.ts';
import { describeReal, FULL } from './support/judges.ts';
import { configz, eventually, get, kubectl, onNode } from './support/lab.ts';
import { awaitKubelet, runWorkload, traces } from './support/updater.ts';

const RUN = `pressure run -l pool=a ${IMAGE.join(' ')}`;
const MEMORY = '--load memory --size 70% --pods 2 --ramp 15s --duration 25s --repeats 1';
let folder = '';
const file = (name: string) => join(folder, name);

async function setThresholds(thresholds: string, hold = '3s'): Promise<void> {
  const flags = `--eviction-hard=${thresholds} --eviction-pressure-transition-period=${hold} --runtime-cgroups=/system.slice/containerd.service`;
  await onNode('node1', 'cat >/etc/default/kubelet; systemctl restart kubelet', `KUBELET_EXTRA_ARGS="${flags}"\n`);
  await awaitKubelet('node1');
}

/** The first repeat of a run that has to succeed. */
async function measure(options: string, name = 'last.json'): Promise<any> {
  rmSync(file(name), { force: true });
  await succeeds(cli(`${RUN} ${options} --out ${file(name)}`));
  return JSON.parse(readFileSync(file(name), 'utf8')).nodes[0].repeats[0];
}

const testNamespaces = () => kubectl('get namespaces -l app.kubernetes.io/component=pressure -o name');

async function cordonOf(name: string): Promise<{ isCordoned: boolean; isClaimed: boolean }> {
  const { metadata, spec } = await get(`node ${name}`);
  return { isCordoned: spec.unschedulable === true, isClaimed: 'nodetailor.dev/pressure-test' in metadata.annotations };
}
const [FREE, HELD] = [false, true].map((is) => ({ isCordoned: is, isClaimed: is }));
const LIGHT = '--load memory --size 100Mi --pods 1 --ramp 1s --repeats 1';

/** A run in a process group of its own, once it has said `cue`. */
async function startRun(options: string, cue: string) {
  const child = spawn('lab/lab.sh', ['run', process.execPath, CLI, ...`${RUN} ${options}`.split(' ')], {
    detached: true,
  });
  const closed = once(child, 'close');
  let said = '';
  child.stderr.on('data', (text) => (said += text));
  await eventually(async () => expect(said).toMatch(new RegExp(cue)), 150);
  /** Without a signal it waits for the run's own end. */
  return async (signal?: NodeJS.Signals) => {
    if (signal) process.kill(-child.pid!, signal);
    const [status] = await closed;
    return { status, said };
  };
}

describeReal('nodes under pressure', 'cluster', () => {
  useFleetLab(1, 1);
  beforeAll(async () => {
    folder = process.env.RESULTS ?? scratch();
    await setThresholds('memory.available<500Mi,nodefs.available<40%,pid.available<50%');
  });

  it.runIf(FULL)('refuses a node that runs a workload', async () => {
    await runWorkload('shop', 'node1');
    const { status, stderr } = await cli(`${RUN} --load memory`);
    expect(status).toEqual(1);
    expect(stderr).toEqual(expect.stringMatching(/node1 runs default\/shop.*--allow-workloads/));
    expect(await testNamespaces()).toEqual('');
    await kubectl('delete pod shop');
  });

  it('counts a real eviction for memory, measures the rest, and cleans up', async () => {
    const { figures, incidents, histograms, spans } = await measure(MEMORY, 'first.json');
    expect(incidents).toContainEqual(
      expect.objectContaining({
        type: 'eviction',
        role: 'load',
        signal: expect.stringMatching(/^(allocatableM|m)emory\.available$/),
      }),
    );
    expect(figures).toMatchObject({
      oomKills: 0,
      bystanderLost: 0,
      kubeletRestarts: 0,
      notReadySeconds: 0,
      lowestDiskAvailable: null,
    });
    expect(figures.lowestMemoryAvailable).toBeLessThan(800 * 2 ** 20);
    for (const name of ['pressureSeconds', 'podStartupP50', 'kubeletCpuCores', 'kubeletMemory', 'runtimeMemory']) {
      expect(figures[name], name).toBeGreaterThan(0);
    }
    expect(spans.map(({ type }: any) => type)).toContain('MemoryPressure');
    expect(histograms).toContainEqual(
      expect.objectContaining({ name: 'kubelet_run_podsandbox_duration_seconds', count: 2 }),
    );
    expect(await testNamespaces()).toBe('');
  });

  it.runIf(FULL)('calls a second run of the same configuration neither better nor worse', async () => {
    await measure(`--same-load-as ${file('first.json')}`);
    const { stdout } = await succeeds(
      cli(`pressure compare ${file('first.json')} ${file('last.json')} --fail-on regression -o json`),
    );
    expect(JSON.parse(stdout)).toMatchObject({ verdict: 'inconclusive', comparable: true, changes: [] });
  });

  it.runIf(FULL).each([
    ['pids', 'pid.available'],
    ['disk', 'nodefs.available'],
  ])('counts a real eviction for %s', async (kind, signal) => {
    const { incidents } = await measure(`--load ${kind} --size 60% --pods 1 --ramp 10s --duration 40s --repeats 1`);
    expect(incidents).toContainEqual(expect.objectContaining({ type: 'eviction', role: 'load', signal }));
    // Under disk pressure the kubelet deletes unused images, and the lab has no registry.
    await onNode('node1', 'lab-images');
  });

  it.runIf(FULL)("shows a CPU load in the node's usage", async () => {
    const { figures, samples } = await measure('--load cpu --size 1200m --pods 1 --ramp 2s --duration 25s --repeats 1');
    // The node shares this machine's CPUs, so it may get less than it asks for.
    expect(figures.peakCpuCores - samples.find(({ cpuCores }: any) => cpuCores !== undefined).cpuCores).toBeGreaterThan(
      0.35,
    );
  });

  it.runIf(FULL)('holds a cordon against the scheduler and other tests, and lifts it after Ctrl-C', async () => {
    const end = await startRun(`${LIGHT} --duration 2m`, '1 pod running');
    expect(await cordonOf('node1')).toEqual(HELD);
    await kubectl(`run late --image ${IMAGE[1]} --command -- sleep 600`);
    const second = await cli(`${RUN} ${LIGHT}`);
    expect(second.status).toEqual(1);
    expect(second.stderr).toEqual(expect.stringContaining('in use by another pressure test'));
    expect((await get('pod late')).spec.nodeName).toEqual(undefined);
    expect(await cordonOf('node1')).toEqual(HELD);
    await kubectl('delete pod late');
    await end('SIGINT');
    expect(await testNamespaces()).toEqual('');
    expect(await cordonOf('node1')).toEqual(FREE);
  });

  it.runIf(FULL)("stops for a pod that gets past the cordon, and keeps somebody else's cordon", async () => {
    await kubectl('cordon node1');
    const end = await startRun(`${LIGHT} --duration 2m`, 'Repeat 1');
    await kubectl(`run pinned --image ${IMAGE[1]} --overrides {"spec":{"nodeName":"node1"}} --command -- sleep 600`);
    expect(await end()).toEqual({ status: 1, said: expect.stringContaining('default/pinned has landed on node1') });
    expect(await testNamespaces()).toEqual('');
    expect(await cordonOf('node1')).toEqual({ isCordoned: true, isClaimed: false });
    await kubectl('delete pod pinned --grace-period 1');
    await kubectl('uncordon node1');
  });

  it.runIf(FULL)("keeps its cordon through an experiment's drains, and lifts it at the end", async () => {
    const draining = profile({ kubelet: { config: { maxPods: 50 } }, rollout: { drain: 'Always' } });
    writeFileSync(file('draining.json'), JSON.stringify(draining));
    const end = await startRun(`${LIGHT} --duration 1s --profile ${file('draining.json')}`, 'node1 +Updated');
    expect(await cordonOf('node1')).toEqual(HELD);
    const { status, said } = await end();
    expect(status, said).toEqual(0);
    expect(await cordonOf('node1'), said).toEqual(FREE);
    expect(await traces('node1'), said).toEqual('');
  });

  it.runIf(FULL)('brings back a controller that each load has cost its only node', async () => {
    writeFileSync(file('small.json'), JSON.stringify(profile({ kubelet: { config: { maxPods: 50 } } })));
    const hasLoad = async () => (await testNamespaces()) !== '';
    const ending = succeeds(cli(`${RUN} ${LIGHT} --duration 15s --profile ${file('small.json')}`));
    for (const hasProfile of [false, true]) {
      await eventually(async () => ((await configz('node1')).maxPods === 50) === hasProfile && hasLoad(), 200);
      await kubectl('delete pods -n nodetailor -l app.kubernetes.io/component=controller --wait=false');
    }
    expect((await ending).stderr.match(/starts again on node1/g)).toHaveLength(2);
    expect([await cordonOf('node1'), await traces('node1')]).toEqual([FREE, '']);
  });

  it.runIf(FULL)('lets the load end by itself after a kill, and the next run lift the cordon', async () => {
    const end = await startRun(`${LIGHT} --duration 14s`, '1 pod running');
    await end('SIGKILL');
    const load = async () => (await get('pods -A')).items.find(({ metadata }: any) => metadata.name.startsWith('load'));
    await eventually(async () => (await load()).status.phase === 'Succeeded', 30);
    expect(await cordonOf('node1')).toEqual(HELD);
    await measure(`${LIGHT} --duration 1s`);
    expect(await testNamespaces()).toEqual('');
    expect(await cordonOf('node1')).toEqual(FREE);
  });

  it.runIf(FULL)('keeps a cordon that somebody set anew after a kill', async () => {
    const end = await startRun(`${LIGHT} --duration 2m`, 'Repeat 1');
    await end('SIGKILL');
    await kubectl('uncordon node1');
    await kubectl('cordon node1');
    await succeeds(cli('pressure cleanup'));
    expect(await testNamespaces()).toEqual('');
    expect(await cordonOf('node1')).toEqual({ isCordoned: true, isClaimed: false });
    await kubectl('uncordon node1');
  });

  it.runIf(FULL)('runs 60 load pods on a node of 1280Mi, and sees a kubelet restart', async () => {
    await setThresholds('memory.available<50Mi');
    const measuring = measure('--load memory --size 300Mi --pods 60 --ramp 1s --duration 70s --repeats 1');
    await eventually(async () => (await get('pods -A --field-selector status.phase=Running')).items.length === 61, 150);
    await onNode('node1', 'systemctl restart kubelet');
    expect((await measuring).figures).toMatchObject({ evictions: 0, oomKills: 0, rejections: 0, kubeletRestarts: 1 });
  });

  it.runIf(FULL)('counts an OOM kill for a load that is too fast for the kubelet', async () => {
    const { incidents } = await measure('--load memory --size 200% --pods 1 --ramp 0s --duration 20s --repeats 1');
    expect(incidents).toContainEqual(expect.objectContaining({ type: 'oom-kill', role: 'load' }));
  });

  it.runIf(FULL)('waits out no held MemoryPressure between repeats, and loads the node alike in each', async () => {
    await setThresholds('memory.available<500Mi', '5m');
    const load = '--load memory --size 70% --pods 1 --ramp 5s --duration 30s --repeats 2';
    const { stderr } = await succeeds(cli(`${RUN} ${load} --out ${file('held.json')}`));
    expect(stderr).toMatch(/loading: .*; about 0:\d\d left[^]*still holds MemoryPressure \(about 4:\d\d left\)/);
    const { repeats } = JSON.parse(readFileSync(file('held.json'), 'utf8')).nodes[0];
    expect(repeats).toHaveLength(2);
    for (const { figures, spans } of repeats) {
      expect(figures).toMatchObject({ evictions: 1, rejections: 0, oomKills: 0, bystanderLost: 0 });
      expect(figures.recoverySeconds).toBeLessThan(60);
      expect(spans.filter(({ from }: any) => from === 0)).toEqual([expect.objectContaining({ type: 'Load' })]);
    }
    expect(repeats[1].stillHeld).toEqual(['MemoryPressure']);
  });

  it.runIf(FULL)('finds a hardened node better, waits out no held condition, and puts the node back', async () => {
    await setThresholds('memory.available<5Mi', '5m');
    const hardened = profile({ kubelet: { config: { evictionHard: { 'memory.available': '600Mi' } } } });
    writeFileSync(file('hardened.json'), JSON.stringify(hardened));
    const load = `--load memory --size 100% --pods 2 --ramp 40s --duration 5s --repeats ${process.env.REPEATS ?? 1}`;
    const { stdout, stderr } = await succeeds(
      cli(
        `${RUN} ${load} --profile ${file('hardened.json')} --out ${file('after.json')} --html ${file('report.html')}`,
      ),
    );
    expect(stdout).toMatch(
      /evictionHard\.memory\.available +5Mi +600Mi[^]*allocatable memory.*\(-595Mi\)[^]*Verdict: better\./,
    );
    expect(stderr).toContain('still holds MemoryPressure');
    const reverse = await cli(
      `pressure compare ${file('after.json')} ${file('after.before.json')} --fail-on regression`,
    );
    expect(reverse.status).toEqual(1);
    expect(reverse.stdout).toEqual(expect.stringContaining('Verdict: worse'));
    expect((await configz('node1')).evictionHard).toEqual({ 'memory.available': '5Mi' });
    expect(await traces('node1')).toEqual('');
    expect(await kubectl('get namespaces,crds -o name')).not.toContain('nodetailor');
  });

  it.runIf(FULL)('lets the temporary profile expire when the command is killed', async () => {
    const options = `--load cpu --size 10m --pods 1 --ramp 1s --duration 1s --repeats 1 --profile ${file('hardened.json')} --expire-after 10s`;
    await (
      await startRun(options, 'node1 +Updated')
    )('SIGKILL');
    expect((await configz('node1')).evictionHard).toEqual({ 'memory.available': '600Mi' });
    await eventually(async () => (await kubectl('get nodeprofiles -o name')) === '', 60);
    expect((await configz('node1')).evictionHard).toEqual({ 'memory.available': '5Mi' });
    await succeeds(cli('pressure cleanup'));
    expect(await testNamespaces()).toEqual('');
    expect(await cordonOf('node1')).toEqual(FREE);
  });

  it("runs Telescope's pipeline from end to end, and lifts its cordon", async () => {
    await kubectl('label node node1 cri-resource-consume=true');
    await kubectl('taint node node1 cri-resource-consume=true:NoSchedule');
    const env = {
      NODETAILOR: `${process.execPath} ${CLI}`,
      NODE_IMAGE: IMAGE[1]!,
      WORK_DIR: file('telescope'),
      KUBELET_FLAGS: '--eviction-hard=memory.available<200Mi --max-pods=12',
      MAX_PODS: '12',
      MEMORY_REQUEST: '20Mi',
      STABLE_FOR: '2s',
      STEP_DURATION: '15s',
      STARTUP_THRESHOLD: '60s',
    };
    const { status, stdout, stderr } = await run('lab/lab.sh', ['run', 'examples/telescope/run.sh'], { env });
    if (process.env.SHOW) process.stderr.write(stdout + stderr);
    expect(status, stdout + stderr).toEqual(0);
    expect(await cordonOf('node1'), stdout + stderr).toEqual(FREE);
    const records = readFileSync(file('telescope/result.jsonl'), 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(new Set(records.map(({ status: each }) => each))).toEqual(new Set(['success']));
    expect(records.find(({ data }) => data.labels?.Metric === 'pod_startup').data.data.Perc99).toBeGreaterThan(0);
    expect(records.find(({ data }) => data.Name === 'node1/pods').data.Mem).toBeGreaterThan(0);
  });
});
