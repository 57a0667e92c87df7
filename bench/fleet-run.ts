// One rollout to fake nodes. It runs on the lab's network, and prints its figures as JSON.
import { execFile, execFileSync, spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { brotliDecompressSync } from 'node:zlib';
import { withCluster } from '../src/cli/common/connect.ts';
import { PATHS } from '../src/core/rollout/names.ts';
import type { ProfileObject } from '../src/core/rollout/objects.ts';
import { conditionOf } from '../src/core/rollout/status/status-schema.ts';
import type { Client } from '../src/kube/client.ts';
import { until } from '../src/kube/retry.ts';
import { NODE_OPTIONS } from '../src/cluster/install/manifests/installation.ts';
import { createFakeNodes, runFakeAgents } from './fake-nodes.ts';
import { createFakeAgentPods, createFakeWorkloads, runFakeTestPods } from './fake-pods.ts';
import { PROFILE } from './fake-reports.ts';
import { LAB_DIR } from './lab.ts';
import { CLEAN_ENVIRONMENT, CLI } from './measure.ts';

export interface FleetRun {
  cpuSeconds: number;
  peakMebibytes: number;
  writes: number;
  writesAtRest: string[];
  rolloutSeconds: number;
  planSeconds: number;
  kubectlSeconds: number;
  inspectSeconds: number;
}

const REST_MS = 20_000;
const LONGEST_ROLLOUT_MS = 20 * 60_000;
const TICKS_A_SECOND = 100;

/** The bundle that pods run, under its own service account, in a mount namespace that has that account's files. */
function startController(folder: string): ChildProcess {
  const manifests = execFileSync(process.execPath, [CLI, 'install', '--dry-run'], { maxBuffer: 2 ** 28 });
  execFileSync('kubectl', ['apply', '-f', '-'], { input: manifests });
  writeFileSync(join(folder, 'token'), execFileSync('kubectl', ['create', 'token', 'controller', '-n', 'nodetailor']));
  writeFileSync(join(folder, 'ca.crt'), readFileSync(join(LAB_DIR, 'state/pki/ca.crt')));
  writeFileSync(join(folder, 'controller.cjs'), brotliDecompressSync(readFileSync('dist/controller.br')));
  const script =
    'mount -t tmpfs none /run; mkdir -p /run/secrets/kubernetes.io; ln -s "$0" /run/secrets/kubernetes.io/serviceaccount; exec "$@"';
  const command = [process.execPath, ...NODE_OPTIONS.controller, join(folder, 'controller.cjs')];
  const env = {
    ...CLEAN_ENVIRONMENT,
    KUBERNETES_SERVICE_HOST: '10.77.0.1',
    KUBERNETES_SERVICE_PORT: '6443',
    POD_NAME: 'bench',
  };
  return spawn('unshare', ['--mount', 'sh', '-ec', script, folder, ...command], { env, stdio: 'ignore' });
}

/** By the API server's own count, with the writes that it refused. A pod's status is its kubelet's to write. */
async function countWrites(client: Client): Promise<Map<string, number>> {
  const lines = (await client.text('GET', '/metrics')).split('\n');
  const isOurs =
    /^apiserver_request_total\{.*resource="(nodes|nodestates|nodeprofiles|nodeprofilerevisions|events|pods)"/;
  const isNotCounted = /verb="(GET|LIST|WATCH|CONNECT)"|resource="pods".*subresource="status"/;
  const writes = lines.filter((line) => isOurs.test(line) && !isNotCounted.test(line));
  const samples = writes.map((line) => line.split(' '));
  return new Map(samples.map((words) => [words.slice(0, -1).join(' '), Number(words.at(-1))]));
}

/** The metric's series, once for each write. */
function writesBetween(before: Map<string, number>, after: Map<string, number>): string[] {
  return [...after].flatMap(([series, count]) => Array<string>(count - (before.get(series) ?? 0)).fill(series));
}

async function secondsFor(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}

async function listWithKubectl(): Promise<void> {
  const kubectl = spawn('kubectl', ['get', 'nodes,pods', '-A', '-o', 'json'], { stdio: 'ignore' });
  const [status] = (await once(kubectl, 'exit')) as [number | null];
  if (status !== 0) throw new Error(`kubectl exited with ${status}`);
}

async function measure(client: Client, nodes: number, folder: string): Promise<FleetRun> {
  await createFakeNodes(client, nodes);
  await createFakeWorkloads(client, nodes);
  const cli = (...args: string[]): Promise<unknown> =>
    promisify(execFile)(process.execPath, [CLI, ...args], { maxBuffer: 2 ** 28, env: CLEAN_ENVIRONMENT });
  writeFileSync(join(folder, 'profile.json'), JSON.stringify(PROFILE));
  const kubectlSeconds = await secondsFor(listWithKubectl);
  const planSeconds = await secondsFor(() => cli('plan', join(folder, 'profile.json')));
  const inspectSeconds = await secondsFor(() => cli('inspect'));

  const controller = startController(folder);
  const stop = new AbortController();
  try {
    await until(async () => (await client.find(PATHS.states)) !== undefined, 10_000);
    await createFakeAgentPods(client, nodes);
    void runFakeAgents(client, stop.signal);
    void runFakeTestPods(client, stop.signal);
    const before = await countWrites(client);
    const rolloutSeconds = await secondsFor(async () => {
      await client.create(PATHS.profiles, PROFILE);
      const isComplete = async (): Promise<boolean> => {
        const { status } = await client.get<ProfileObject>(`${PATHS.profiles}/fake`);
        return conditionOf(status, 'Ready')?.status === 'True' && status?.updated === nodes;
      };
      if (!(await until(isComplete, LONGEST_ROLLOUT_MS))) throw new Error('the rollout did not finish');
    });
    const [userTicks, systemTicks] = readFileSync(`/proc/${controller.pid}/stat`, 'utf8').split(' ').slice(13, 15);
    await sleep(1000);
    const after = await countWrites(client);
    await sleep(REST_MS);
    const peak = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${controller.pid}/status`, 'utf8'))![1];
    return {
      cpuSeconds: (Number(userTicks) + Number(systemTicks)) / TICKS_A_SECOND,
      peakMebibytes: Number(peak) / 1024,
      writes: writesBetween(before, after).length,
      writesAtRest: writesBetween(after, await countWrites(client)),
      rolloutSeconds,
      planSeconds,
      kubectlSeconds,
      inspectSeconds,
    };
  } finally {
    stop.abort();
    controller.kill('SIGKILL');
  }
}

const scratch = mkdtempSync(join(tmpdir(), 'nodetailor-bench-'));
try {
  console.log(
    JSON.stringify(await withCluster({}, ({ client }) => measure(client, Number(process.argv.at(-1)), scratch))),
  );
} finally {
  rmSync(scratch, { recursive: true });
}
process.exit();
