// `pressure cleanup`: what every run does first, on its own.
import { removeLeftovers } from '../../pressure/leftovers.ts';
import type { ClusterFlags } from '../common/connect.ts';
import { EXIT, type ExitCode } from '../common/exit.ts';
import { say } from '../common/terminal.ts';
import { inCluster } from './run-context.ts';

export async function run(options: ClusterFlags): Promise<ExitCode> {
  if ((await inCluster(options, removeLeftovers)) === 0) say('There is nothing to clean up.');
  return EXIT.ok;
}
