// `cri override`: writes the overrides file that sizes the test's load.
import type { NodeObject } from '../../core/rollout/objects.ts';
import {
  parseMemoryKi,
  shareNode,
  sizeWarnings,
  TEST_NODE_SELECTOR,
  type SizedNode,
  type TestNode,
} from '../../core/pressure/telescope/node-share.ts';
import { overrideFile, type OverrideSettings } from '../../core/pressure/telescope/override-file.ts';
import { podsOn } from '../../kube/node.ts';
import { withCluster, type Cluster, type ClusterFlags } from '../common/connect.ts';
import { EXIT, Failure, type ExitCode } from '../common/exit.ts';
import { replaceFile } from '../common/replace-file.ts';
import { printable, say } from '../common/terminal.ts';
import { checkOutputs, kubeconfigInputs } from '../pressure/output-files.ts';
import { refuseReport } from './report-folder.ts';

interface Options extends OverrideSettings, ClusterFlags {
  max_pods: number;
  memory_request_override?: string;
  cl2_override_file: string;
}

export async function run(options: Options): Promise<ExitCode> {
  const { node_count: nodeCount, node_per_step: nodesPerStep, cl2_override_file: file } = options;
  if (nodesPerStep > nodeCount) {
    const cause = `--node_per_step ${nodesPerStep} is above --node_count ${nodeCount}`;
    throw new Failure(`${cause}, so the test would have no step`, EXIT.usage);
  }
  const memoryKi = memoryOverride(options.memory_request_override);
  checkOutputs({ '--cl2_override_file': file }, kubeconfigInputs(options));
  refuseReport('--cl2_override_file', file);

  const [node, ...others] = await withCluster(options, testNodes);
  const share = shareNode(node, { maxPods: options.max_pods, loadType: options.load_type, memoryKi });
  if ('fault' in share) throw new Failure(printable(share.fault));
  for (const warning of [...sizeWarnings(node, others), ...share.warnings]) say(printable(`warning: ${warning}`));

  replaceFile(file, overrideFile(options, share));
  const size = options.load_type === 'cpu' ? `${share.millicores}m CPU` : `${share.memoryKi}Ki`;
  say(printable(`Wrote ${file}: ${share.podsPerNode} pods of ${size} on each node, sized for ${node.name}.`));
  return EXIT.ok;
}

function memoryOverride(text: string | undefined): bigint | undefined {
  if (!text) return undefined;
  const memoryKi = parseMemoryKi(text.trim());
  if (memoryKi !== undefined) return memoryKi;
  throw new Failure('--memory_request_override needs an amount such as 100Mi or 1Gi, or a number of Ki', EXIT.usage);
}

/** Only the first one's pods are needed. */
async function testNodes({ client }: Cluster): Promise<[TestNode, ...SizedNode[]]> {
  const objects = await client.list<NodeObject>('/api/v1/nodes', { labelSelector: TEST_NODE_SELECTOR });
  const [node, ...others] = objects.map(({ metadata, status }) => ({
    name: metadata.name,
    allocatable: status?.allocatable ?? {},
  }));
  if (!node) {
    const fix = `kubectl label node NAME ${TEST_NODE_SELECTOR}`;
    throw new Failure(`no node has the label ${TEST_NODE_SELECTOR}; mark the test nodes with "${fix}"`);
  }
  return [{ ...node, pods: await podsOn(client, node.name) }, ...others];
}
