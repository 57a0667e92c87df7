// Reads nodes from the inside through temporary pods, and removes all of them whatever happens.
import { PATHS } from '../../core/rollout/names.ts';
import type { NodeState } from '../../core/rollout/objects.ts';
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { readReport } from '../../core/rollout/report.ts';
import type { Reading } from '../../core/inspect/reading.ts';
import { parseJson } from '../../core/values/json.ts';
import { ApiError, hasStatus, type Client } from '../../kube/client.ts';
import { mapConcurrently } from '../../kube/concurrently.ts';
import { bundleCode, type Program, type CodeBundle } from '../shared/code-bundle.ts';
import { actorFor } from '../agent/actor.ts';
import { PROBE_DEADLINE_SECONDS, PROBE_NAME, probeNamespace, probePod, type ProbeAnswer } from '../probe/manifests.ts';

interface ProbeOptions {
  image: string;
  program: Program;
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

const NAMESPACES = '/api/v1/namespaces';
const POLL_MS = 500;
const REMOVAL_ATTEMPTS = 3;
/** Every other reason to wait is a fault, which the kubelet would retry until the deadline. */
const STARTING = ['ContainerCreating', 'PodInitializing'];

export async function probeNodes(client: Client, nodes: readonly string[], options: ProbeOptions): Promise<Reading[]> {
  if (nodes.length === 0) return [];
  // Named here and not by the server, so that it can be deleted even if the answer to its creation is lost.
  const namespace = `nodetailor-probe-${randomBytes(4).toString('hex')}`;
  const home = `${NAMESPACES}/${namespace}`;
  const code = bundleCode(options.program);
  let mayExist = true;
  try {
    await client.create(NAMESPACES, probeNamespace(namespace)).catch((error: unknown) => {
      mayExist = !(error instanceof ApiError && error.status < 500);
      throw error;
    });
    // The default account comes a moment later, and a pod is refused without one.
    await client.create(`${home}/serviceaccounts`, { metadata: { name: PROBE_NAME } });
    for (const { name, body } of code.configMaps) {
      await client.create(`${home}/configmaps`, { metadata: { name }, ...body });
    }
    return await mapConcurrently([...nodes.entries()], async ([index, node]) => {
      const reading = await probeNode(client, { home, name: `${PROBE_NAME}-${index}`, node, code }, options);
      options.onDone();
      return reading;
    });
  } finally {
    if (mayExist) await remove(client, home).catch((error: Error) => options.onLeftover(namespace, error));
  }
}

async function remove(client: Client, home: string): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await client.delete(home);
    } catch (error) {
      if (attempt === REMOVAL_ATTEMPTS || hasStatus(error, 403)) throw error;
      await sleep(POLL_MS);
    }
  }
}

interface Probe {
  home: string;
  name: string;
  node: string;
  code: CodeBundle;
}

async function probeNode(client: Client, { home, name, node, code }: Probe, options: ProbeOptions): Promise<Reading> {
  const { image, signal } = options;
  signal.throwIfAborted();
  const path = `${home}/pods/${name}`;
  try {
    const actor = actorFor(await client.find<NodeState>(`${PATHS.states}/${node}`));
    await client.create(`${home}/pods`, probePod(name, node, image, code, actor));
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
  const deadline = Date.now() + PROBE_DEADLINE_SECONDS * 1000;
  for (;;) {
    await sleep(POLL_MS, undefined, { signal });
    const { status = {} } = await client.get<{ status?: PodStatus }>(path);
    const state = status.containerStatuses?.[0]?.state;
    if (status.phase === 'Succeeded' || state?.terminated?.reason === 'Completed') return undefined;
    const failure = failureOf(status);
    if (failure !== undefined) return failure;
    if (Date.now() > deadline) {
      return `did not finish within ${PROBE_DEADLINE_SECONDS}s (${state?.waiting?.reason ?? status.phase})`;
    }
  }
}

export function failureOf(status: PodStatus): string | undefined {
  const describe = ({ reason, message }: Cause): string =>
    [reason, message?.trim().replace(/\s+/g, ' ').slice(0, 300)].filter(Boolean).join(': ');
  const { waiting, terminated } = status.containerStatuses?.[0]?.state ?? {};
  if (status.phase === 'Failed') return `failed: ${describe(status.reason ? status : (terminated ?? status))}`;
  return waiting?.reason && !STARTING.includes(waiting.reason) ? `cannot start: ${describe(waiting)}` : undefined;
}

function readingOf(log: string): Reading {
  const lastObject = log.split('\n').findLast((line) => line.startsWith('{'));
  const answer = parseJson(lastObject ?? '') as ProbeAnswer | undefined;
  if (!answer) return { unread: `its probe gave no report: ${log.trim().slice(0, 200)}` };
  if (answer.failure !== undefined) return { unread: answer.failure, isRefusal: answer.isRefusal === true };
  const report = readReport(answer.report);
  return report ? { source: 'probe', report } : { unread: "its probe's report cannot be read" };
}
