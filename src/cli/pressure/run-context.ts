// What the commands that load nodes share.
import type { RunContext } from '../../pressure/run-context.ts';
import { Cordon } from '../../pressure/cordon.ts';
import { removeLeftovers } from '../../pressure/leftovers.ts';
import { Unfit } from '../../pressure/test-nodes.ts';
import { builtText } from '../common/built.ts';
import { withCluster, type Cluster, type ClusterFlags } from '../common/connect.ts';
import { EXIT, Failure } from '../common/exit.ts';
import { deferringSignals } from '../common/signals.ts';
import { printable, say } from '../common/terminal.ts';

interface RunOptions extends ClusterFlags {
  image: string;
  allowWorkloads?: boolean;
}

export function inCluster<T>(
  flags: ClusterFlags,
  work: (surroundings: Pick<RunContext, 'client' | 'signal' | 'report'>, cluster: Cluster) => Promise<T>,
): Promise<T> {
  return withCluster(flags, (cluster) =>
    deferringSignals(async (signal) => {
      signal.addEventListener('abort', () => say('Stopping, and cleaning up.'));
      try {
        return await work({ client: cluster.client, signal, report: (line) => say(printable(line)) }, cluster);
      } catch (error) {
        throw error instanceof Unfit ? new Failure(printable(error.message)) : error;
      }
    }),
  );
}

/** `work` must not write to standard output: a closed pipe ends the process at once, with the nodes still cordoned. */
export function withRunContext<T>(
  options: RunOptions,
  work: (runContext: RunContext, cluster: Cluster) => Promise<T>,
): Promise<T> {
  return inCluster(options, async (surroundings, cluster) => {
    await removeLeftovers(surroundings);
    const loadImage = { image: options.image, loadProgram: builtText('load') };
    const cordon = new Cordon(cluster.client, options.allowWorkloads ?? false);
    try {
      return await work({ ...surroundings, loadImage, cordon, reportLeftover }, cluster);
    } finally {
      await cordon.release().catch(({ message }: Error) => reportLeftover(message));
    }
  });
}

/** Not thrown, which would hide the run's own result or error. The exit code is set last, after the command's own. */
function reportLeftover(problem: string): void {
  say(`nodetailor: ${printable(problem)}`);
  process.once('exit', () => (process.exitCode ||= EXIT.failed));
}
