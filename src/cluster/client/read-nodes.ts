// What `inspect` and `plan` read from the API server. Nothing here writes.
import type { DisruptionBudget } from '../../core/k8s/drain-rules.ts';
import { AGENT_LABELS, PATHS } from '../../core/rollout/names.ts';
import type { Pod } from '../../core/k8s/pods.ts';
import { POD_PROTECTIONS } from '../../core/k8s/protected-pods.ts';
import type { NodeFacts } from '../../core/inspect/inspection.ts';
import { surveyedNodeOf, type FullNodeObject, type SurveyedNode } from '../../core/inspect/node.ts';
import { compareText } from '../../core/values/json.ts';
import { formatLabels } from '../../core/k8s/selector.ts';
import { ApiError, unless, type Client } from '../../kube/client.ts';
import { mapConcurrently } from '../../kube/concurrently.ts';
import { fetchConfigz } from '../../kube/configz.ts';
import { Unreachable } from '../../kube/http.ts';

/** For more nodes than this, one paged list of all pods costs the API server less than a list for each. */
const MOST_SEPARATE_LISTS = 50;
const UNFINISHED = 'status.phase!=Succeeded,status.phase!=Failed';
const KEPT_ANNOTATIONS = ['kubernetes.io/config.mirror', 'kubernetes.io/config.source', ...POD_PROTECTIONS];

export async function listNodes(client: Client, labelSelector = ''): Promise<SurveyedNode[]> {
  const nodes: SurveyedNode[] = [];
  for await (const page of client.pages<FullNodeObject>(PATHS.nodes, { labelSelector })) {
    nodes.push(...page.items.map(surveyedNodeOf));
  }
  return nodes.sort((a, b) => compareText(a.name, b.name));
}

/** A report is only as current as the agent that keeps it. */
export async function nodesWithAgents(client: Client): Promise<Set<string>> {
  type AgentPod = Pod & { status?: { containerStatuses?: { state?: { running?: object } }[] } };
  const labelSelector = formatLabels(AGENT_LABELS);
  const nodes = new Set<string>();
  const collect = async (): Promise<void> => {
    for await (const page of client.pages<AgentPod>(PATHS.pods, { labelSelector })) {
      const running = page.items.filter(({ status }) => status?.containerStatuses?.some(({ state }) => state?.running));
      for (const { spec } of running) nodes.add(spec.nodeName ?? '');
    }
  };
  await unless(403, collect());
  return nodes;
}

export async function factsFromConfigz(client: Client, { name, isReady }: SurveyedNode): Promise<NodeFacts['configz']> {
  try {
    const config = await fetchConfigz(client, name);
    return typeof config === 'string' ? { unread: config } : { config };
  } catch (error) {
    const cause = causeOf(error);
    return { unread: isReady ? cause : `it is not Ready, and ${cause}` };
  }
}

function causeOf(error: unknown): string {
  if (error instanceof Unreachable && error.code === 'ETIMEDOUT') return '/configz did not answer in time';
  if (error instanceof ApiError && error.status === 403 && error.message.includes('nodes/proxy')) {
    return '/configz needs the permission to get nodes/proxy';
  }
  if (error instanceof ApiError || error instanceof Unreachable) return `/configz failed: ${error.message}`;
  throw error;
}

export async function podsByNode(client: Client, nodes: readonly string[]): Promise<Map<string, Pod[]>> {
  const pods = new Map(nodes.map((name): [string, Pod[]] => [name, []]));
  const selectors =
    nodes.length > MOST_SEPARATE_LISTS ? [UNFINISHED] : nodes.map((name) => `${UNFINISHED},spec.nodeName=${name}`);
  await mapConcurrently(selectors, async (fieldSelector) => {
    for await (const page of client.pages<Pod>('/api/v1/pods', { fieldSelector })) {
      for (const pod of page.items) pods.get(pod.spec.nodeName ?? '')?.push(trimmed(pod));
    }
  });
  return pods;
}

/** A large cluster's pods would not fit in memory whole. */
function trimmed({ metadata, spec, status }: Pod): Pod {
  const { name, namespace, uid, labels, annotations = {}, deletionTimestamp, ownerReferences } = metadata;
  const { nodeName, runtimeClassName, resources, overhead, nodeSelector, securityContext, affinity } = spec;
  const marks = Object.fromEntries(Object.entries(annotations).filter(([key]) => KEPT_ANNOTATIONS.includes(key)));
  const trim = (container: Pod['spec']['containers'][number]): typeof container => ({
    resources: { requests: container.resources?.requests },
    ports: container.ports?.filter(({ hostPort }) => hostPort),
    restartPolicy: container.restartPolicy,
    readinessProbe: container.readinessProbe && {},
  });
  return {
    metadata: { name, namespace, uid, labels, annotations: marks, deletionTimestamp, ownerReferences },
    spec: {
      nodeName,
      runtimeClassName,
      containers: spec.containers.map(trim),
      initContainers: spec.initContainers?.map(trim),
      resources,
      overhead,
      volumes: spec.volumes?.flatMap(({ emptyDir, ephemeral }) =>
        (emptyDir ?? ephemeral) ? [{ emptyDir: emptyDir && {}, ephemeral: ephemeral && {} }] : [],
      ),
      nodeSelector,
      // Every pod has two for a node's conditions.
      tolerations: spec.tolerations?.filter(({ key }) => !key?.startsWith('node.kubernetes.io/')),
      securityContext: securityContext?.sysctls && { sysctls: securityContext.sysctls },
      affinity: affinity?.nodeAffinity && { nodeAffinity: affinity.nodeAffinity },
    },
    status: {
      phase: status?.phase,
      startTime: status?.startTime,
      conditions: status?.conditions?.filter(({ type }) => type === 'Ready'),
    },
  };
}

export function listBudgets(client: Client): Promise<DisruptionBudget[]> {
  return client.list('/apis/policy/v1/poddisruptionbudgets');
}
