// `init` where a cluster can be reached, and so with --from-node.
import { redactConfig } from '../../core/change/kubelet/secrets.ts';
import { isWindows, machineOf } from '../../core/inspect/node.ts';
import { formatVersion } from '../../core/values/version.ts';
import { factsFromConfigz } from '../../cluster/client/read-nodes.ts';
import { withCluster, type Cluster, type ClusterFlags } from '../common/connect.ts';
import { Failure, type ExitCode } from '../common/exit.ts';
import { printable } from '../common/terminal.ts';
import { printProfile, type NodeSource, type Options } from '../offline/init.ts';
import { selectNodes } from './select-nodes.ts';

export async function run(name: string | undefined, options: Options & ClusterFlags): Promise<ExitCode> {
  const { fromNode } = options;
  if (fromNode === undefined) return printProfile(name, options);
  return printProfile(name, options, await withCluster(options, (cluster) => readNode(cluster, fromNode)));
}

async function readNode({ client }: Cluster, typed: string): Promise<NodeSource> {
  const node = (await selectNodes(client, [typed], undefined))[0]!;
  const refusal = (cause: string): Failure => new Failure(printable(`cannot convert ${node.name}: ${cause}`));
  if (isWindows(node)) throw refusal('it runs Windows');
  if (node.kubeletVersion === undefined) throw refusal(`its kubelet has the unknown version "${node.kubeletBuild}"`);
  const answer = await factsFromConfigz(client, node);
  if ('unread' in answer) throw refusal(answer.unread);

  const content = JSON.stringify({ kubeletconfig: redactConfig(answer.config) }, null, 2);
  return {
    configz: { file: `${node.name}/configz`, content },
    kubeletVersion: formatVersion(node.kubeletVersion),
    node: { identities: [node.name, ...node.addresses], machine: machineOf(node, node.kubeletVersion) },
  };
}
