// `pressure run`: the same load, several times, with a bystander beside it.
import { formatFigure, RESOURCES } from '../core/pressure/figures.ts';
import { hasEnded } from '../core/pressure/pod-ledger.ts';
import type { Load, NodeResult, PressureResult, Repeat } from '../core/pressure/result.ts';
import { sampleOf } from '../core/pressure/summary.ts';
import { plural } from '../core/values/wording.ts';
import { mapConcurrently } from '../kube/concurrently.ts';
import { failureOf } from '../cluster/client/probe-nodes.ts';
import {
  deletePods,
  refuseUnstartable,
  waitUntil,
  withRecorders,
  withTestNamespace,
  type RunContext,
} from './run-context.ts';
import { bystanderPod, loadPod, START_ALLOWANCE_MS } from './pods.ts';
import type { Recorder } from './recorder.ts';
import { Recovery, STATUS_LAG_MS, type Sequel } from './recovery.ts';
import { TestNamespace } from './test-namespace.ts';
import { Unfit, type TestNode } from './test-nodes.ts';
import { timeAllowed, timeLeft, waitingFor, type Wait } from './waits.ts';

const POD_REMOVAL_MS = 60_000;

/** `sequel` is what follows the last repeat. */
export function runLoad(
  runContext: RunContext,
  nodes: readonly TestNode[],
  load: Load,
  sequel: Sequel,
): Promise<NodeResult[]> {
  const testNamespace = new TestNamespace(runContext.client, 'nodetailor-pressure', runContext.cordon.run);
  const options = { needsAllStatistics: load.kind === 'disk' || load.kind === 'pids' };
  const recovery = new Recovery(runContext, nodes);
  return withTestNamespace(runContext, testNamespace, async () => {
    await testNamespace.open(load.repeats * (longestLoadMs(load) + START_ALLOWANCE_MS + 2 * recovery.limitMs), false);
    const results = nodes.map((node): NodeResult => ({ ...node, repeats: [] }));
    // What a node has shown must not be lost with a later repeat, least of all if that is because the node is down.
    try {
      for (let number = 1; number <= load.repeats; number++) {
        runContext.report(`Repeat ${number} of ${load.repeats}`);
        const isLast = number === load.repeats;
        const round = { testNamespace, load, recovery, number, sequel: isLast ? sequel : 'pods' };
        const repeats = await withRecorders(runContext, testNamespace, nodes, options, (recorders) =>
          runOnce(runContext, { ...round, recorders }),
        );
        repeats.forEach((repeat, index) => results[index]!.repeats.push(repeat));
        if (!repeats.every(hasRecovered)) throw new Unfit('a node has not recovered');
        await deletePods(runContext, testNamespace, POD_REMOVAL_MS);
      }
    } catch (error) {
      const done = results[0]!.repeats.length;
      if (done === 0 || runContext.signal.aborted) throw error;
      runContext.report(`The run ends after ${plural(done, 'repeat')}: ${(error as Error).message}.`);
    }
    return results;
  });
}

export function hasRecovered({ figures }: Repeat): boolean {
  return figures.recoverySeconds !== null;
}

/** Whether something other than the node itself kept a run from its last repeat. */
export function wasCutShort({ load, nodes }: PressureResult): boolean {
  const isShort = nodes.some(({ repeats }) => repeats.length < load.repeats);
  return isShort && nodes.every(({ repeats }) => repeats.every(hasRecovered));
}

interface Round {
  testNamespace: TestNamespace;
  load: Load;
  recorders: Recorder[];
  recovery: Recovery;
  number: number;
  sequel: Sequel;
}

function longestLoadMs({ rampSeconds, durationSeconds }: Load): number {
  return (rampSeconds + durationSeconds) * 1000 + START_ALLOWANCE_MS;
}

async function runOnce(runContext: RunContext, round: Round): Promise<Repeat[]> {
  const { testNamespace, load, recorders, recovery, number, sequel } = round;
  await recovery.beforeLoad(recorders);
  await startBystanders(runContext, round);
  await Promise.all(recorders.map((recorder) => recorder.begin()));

  const order = {
    kind: load.kind,
    amount: load.amount / load.pods,
    rampMs: load.rampSeconds * 1000,
    holdMs: load.durationSeconds * 1000,
  };
  const pods = Array.from({ length: load.pods }, (_, index) =>
    recorders.map(({ node }, place) => loadPod(`load-${number}-${place}-${index}`, node, order, runContext.loadImage)),
  );
  await testNamespace.createPods(pods.flat(), runContext.signal);
  const loadPods = (): ReturnType<Recorder['podsWith']> => recorders.flatMap((recorder) => recorder.podsWith('load'));
  await waitUntil(runContext, longestLoadMs(load), loading(round), () => {
    const seen = loadPods();
    // Under disk pressure a kubelet may delete the image, which is a finding.
    if (seen.every(({ seenRunningAt }) => seenRunningAt === undefined)) refuseUnstartable(seen);
    return seen.length === pods.flat().length && seen.every(hasEnded);
  });
  const loadEndedAt = Date.now();
  await mapConcurrently(loadPods(), ({ name }) => testNamespace.deletePod(name));

  const stillHeld = await recovery.afterLoad(recorders, sequel, () => {
    const lastIncident = Math.max(...loadPods().map(({ endedAt = 0 }) => endedAt));
    return Math.max(lastIncident + STATUS_LAG_MS, loadEndedAt + STATUS_LAG_MS / 4);
  });
  return Promise.all(recorders.map((recorder, index) => recorder.finish(loadEndedAt, stillHeld[index])));
}

/** They go first, and so also fetch the image, which would otherwise count as start-up time. */
async function startBystanders(
  runContext: RunContext,
  { testNamespace, load, recorders, recovery, number }: Round,
): Promise<void> {
  const lifeMs = longestLoadMs(load) + recovery.limitMs + START_ALLOWANCE_MS;
  const pods = recorders.map(({ node }, place) =>
    bystanderPod(`bystander-${number}-${place}`, node, lifeMs, runContext.loadImage),
  );
  await testNamespace.createPods(pods, runContext.signal);
  const wait = waitingFor('the bystander pod to get its image and start', START_ALLOWANCE_MS);
  const areRunning = await waitUntil(runContext, START_ALLOWANCE_MS, wait, () => {
    const seen = recorders.flatMap((recorder) => recorder.podsWith('bystander'));
    // After a disk load the image may have to be fetched again, and the kubelet keeps trying.
    if (number === 1) refuseUnstartable(seen);
    const ended = seen.find(hasEnded);
    if (ended) throw new Unfit(`the bystander pod ${failureOf(ended.status) ?? 'ended'}, before the load`);
    return seen.filter(({ seenRunningAt }) => seenRunningAt).length === recorders.length;
  });
  if (!areRunning) throw new Unfit(`the bystander pod did not start within ${START_ALLOWANCE_MS / 1000}s`);
}

function loading({ load, recorders }: Round): Wait {
  const { series, unit } = RESOURCES[load.kind];
  const plannedMs = (load.rampSeconds + load.durationSeconds) * 1000;
  return (elapsedMs) =>
    recorders.map((recorder) => {
      const { node, summary, incidents, troubles } = recorder;
      const level = summary && sampleOf(summary, 0, false)[series];
      const count = (wanted: string): number => incidents.filter(({ type }) => type === wanted).length;
      const facts = [
        ...(level === undefined
          ? []
          : [`${formatFigure(level, unit)} ${load.kind === 'cpu' ? 'in use' : 'available'}`]),
        `${plural(recorder.podsWith('load').filter((pod) => pod.seenRunningAt && !hasEnded(pod)).length, 'pod')} running`,
        plural(count('eviction'), 'eviction'),
        plural(count('oom-kill'), 'OOM kill'),
        ...troubles,
      ];
      // Each pod counts from its own start.
      const unfinished = recorder.podsWith('load').filter((pod) => !hasEnded(pod));
      const lastStart = Math.max(...unfinished.map(({ seenRunningAt = Date.now() }) => seenRunningAt));
      const leftMs = lastStart + plannedMs - Date.now();
      const left =
        leftMs > 0 ? timeLeft(leftMs) : `waiting for the pods to end, ${timeAllowed(longestLoadMs(load) - elapsedMs)}`;
      return `${node}  loading: ${facts.join(', ')}; ${left}`;
    });
}
