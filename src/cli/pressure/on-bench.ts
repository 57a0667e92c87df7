// What the commands that load nodes share.
import type { Bench } from '../../pressure/bench.ts';
import { Unfit } from '../../pressure/test-nodes.ts';
import { builtText } from '../common/built.ts';
import { withCluster, type Cluster, type ClusterFlags } from '../common/connect.ts';
import { Failure } from '../common/exit.ts';
import { deferringSignals } from '../common/signals.ts';
import { printable, say } from '../common/terminal.ts';

export function onBench<T>(
  flags: ClusterFlags,
  image: string,
  work: (bench: Bench, cluster: Cluster) => Promise<T>,
): Promise<T> {
  return withCluster(flags, (cluster) =>
    deferringSignals(async (signal) => {
      signal.addEventListener('abort', () => say('Stopping, and cleaning up.'));
      const kit = { image, loadProgram: builtText('load') };
      try {
        return await work({ client: cluster.client, kit, signal, report: (line) => say(printable(line)) }, cluster);
      } catch (error) {
        throw error instanceof Unfit ? new Failure(printable(error.message)) : error;
      }
    }),
  );
}
