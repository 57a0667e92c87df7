// Reads nodes from the inside through temporary pods, and removes all of them whatever happens.
import { STARTING_REASONS } from '../../core/k8s/pods.ts';
import { PATHS } from '../../core/rollout/names.ts';
import type { NodeState } from '../../core/rollout/objects.ts';
import { readReport } from '../../core/rollout/report/report.ts';
import { hostSurveySchema, type Questions } from '../../core/inspect/host-survey.ts';
import type { Reading } from '../../core/inspect/reading.ts';
import { parseJson } from '../../core/values/json.ts';
import { ApiError, hasStatus, type Client } from '../../kube/client.ts';
import { AT_ONCE, mapConcurrently } from '../../kube/concurrently.ts';
import { poll, retry } from '../../kube/retry.ts';
import { bundleCode, type Program, type CodeBundle } from '../shared/code-bundle.ts';
import { actorFor } from '../agent/actor.ts';
import { PROBE_DEADLINE_SECONDS, PROBE_NAME, probePod, type ProbeAnswer } from '../probe/manifests.ts';
import { hasExpired, listTemporaryNamespaces, NAMESPACES, TemporaryNamespace } from './temporary-namespace.ts';

interface ProbeOptions {
  image: string;
  program: Program;
  questions?: Questions | undefined;
  signal: AbortSignal;
  onDone(): void;
  /** Called if the namespace could not be deleted. */
  onLeftover(namespace: string, error: Error): void;
}

interface Cause {
  reason?: string;
  message?: string;
}

interface PodStatus extends Cause {
  phase?: string;
  containerStatuses?: { state?: { waiting?: Cause; terminated?: Cause } }[];
}

const POLL_MS = 500;
/** For a slow API server, and for clocks that differ between the machines that run the command. */
const EXPIRY_ALLOWANCE_MS = 600_000;
const PRIVILEGED = Object.fromEntries(
  ['enforce', 'audit', 'warn'].map((mode) => [`pod-security.kubernetes.io/${mode}`, 'privileged']),
);

export async function probeNodes(client: Client, nodes: readonly string[], options: ProbeOptions): Promise<Reading[]> {
  if (nodes.length === 0) return [];
  await removeExpired(client);
  const temporary = new TemporaryNamespace(client, 'nodetailor-probe');
  const home = temporary.path;
  const code = bundleCode(options.program);
  const lifeMs = Math.ceil(nodes.length / AT_ONCE) * PROBE_DEADLINE_SECONDS * 1000 + EXPIRY_ALLOWANCE_MS;
  try {
    await temporary.create({ component: 'probe', labels: PRIVILEGED, account: PROBE_NAME, lifeMs });
    for (const { name, body } of code.configMaps) {
      await client.create(`${home}/configmaps`, { metadata: { name }, ...body });
    }
    return await mapConcurrently([...nodes.entries()], async ([index, node]) => {
      const reading = await probeNode(client, { home, name: `${PROBE_NAME}-${index}`, node, code }, options);
      options.onDone();
      return reading;
    });
  } finally {
    const reportLeftover = (error: Error): void => options.onLeftover(temporary.namespace, error);
    if (temporary.mayExist) await remove(client, home).catch(reportLeftover);
  }
}

/** Deletes what killed commands have left. This command does not depend on it, and goes on if it is refused. */
async function removeExpired(client: Client): Promise<void> {
  try {
    const namespaces = await listTemporaryNamespaces(client, 'probe');
    for (const { name } of namespaces.filter(hasExpired)) await client.delete(`${NAMESPACES}/${name}`);
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
  }
}

function remove(client: Client, home: string): Promise<void> {
  return retry(() => client.delete(home), {
    retries: 2,
    minTimeout: POLL_MS,
    shouldRetry: ({ error }) => !hasStatus(error, 403),
  });
}

interface Probe {
  home: string;
  name: string;
  node: string;
  code: CodeBundle;
}

async function probeNode(client: Client, { home, name, node, code }: Probe, options: ProbeOptions): Promise<Reading> {
  const { image, questions, signal } = options;
  signal.throwIfAborted();
  const path = `${home}/pods/${name}`;
  try {
    const actor = actorFor(await client.find<NodeState>(`${PATHS.states}/${node}`));
    await client.create(`${home}/pods`, probePod(name, node, image, code, actor, questions));
    const failure = await awaitEnd(client, path, signal);
    if (failure !== undefined) return { unread: `its probe ${failure}` };
    return readingOf(await client.text('GET', `${path}/log`));
  } catch (error) {
    if (!(error instanceof ApiError) || error.status === 401) throw error;
    return { unread: `its probe failed: ${error.message.replaceAll(`"${name}" `, '')}` };
  } finally {
    // At once, so that a node that is down cannot hold up the namespace. That takes the pod along if this fails.
    await client.delete(path, { gracePeriodSeconds: 0 }).catch(() => undefined);
  }
}

/** Why the pod did not succeed, if it did not. */
async function awaitEnd(client: Client, path: string, signal: AbortSignal): Promise<string | undefined> {
  let stage: string | undefined;
  const endedStatus = async (): Promise<PodStatus | undefined> => {
    const { status = {} } = await client.get<{ status?: PodStatus }>(path);
    stage = status.containerStatuses?.[0]?.state?.waiting?.reason ?? status.phase;
    return hasSucceeded(status) || failureOf(status) !== undefined ? status : undefined;
  };
  const limitMs = PROBE_DEADLINE_SECONDS * 1000;
  const status = await poll(endedStatus, { limitMs, pauseMs: POLL_MS, longestPauseMs: POLL_MS, signal });
  if (!status) return `did not finish within ${PROBE_DEADLINE_SECONDS}s (${stage})`;
  return hasSucceeded(status) ? undefined : failureOf(status);
}

function hasSucceeded({ phase, containerStatuses }: PodStatus): boolean {
  return phase === 'Succeeded' || containerStatuses?.[0]?.state?.terminated?.reason === 'Completed';
}

export function failureOf(status: PodStatus): string | undefined {
  const describe = ({ reason, message }: Cause): string =>
    [reason, message?.trim().replace(/\s+/g, ' ').slice(0, 300)].filter(Boolean).join(': ');
  const { waiting, terminated } = status.containerStatuses?.[0]?.state ?? {};
  if (status.phase === 'Failed') return `failed: ${describe(status.reason ? status : (terminated ?? status))}`;
  return waiting?.reason && !STARTING_REASONS.includes(waiting.reason)
    ? `cannot start: ${describe(waiting)}`
    : undefined;
}

function readingOf(log: string): Reading {
  const lastObject = log.split('\n').findLast((line) => line.startsWith('{'));
  const answer = parseJson(lastObject ?? '') as ProbeAnswer | undefined;
  if (!answer) return { unread: `its probe gave no report: ${log.trim().slice(0, 200)}` };
  if (answer.failure !== undefined) return { unread: answer.failure, isRefusal: answer.isRefusal === true };
  const report = readReport(answer.report);
  const survey = hostSurveySchema.safeParse(answer.survey).data;
  return report ? { source: 'probe', report, survey } : { unread: "its probe's report cannot be read" };
}
