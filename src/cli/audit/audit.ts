// `nodetailor audit`: judges a benchmark's controls, on files or on a cluster.
import { EXIT, Failure, type ExitCode } from '../common/exit.ts';
import { auditFiles, type FileOptions } from './audit-files.ts';
import type { FleetOptions } from './audit-fleet.ts';

type Options = FileOptions & FleetOptions;

const FOR_FILES = { kubeletVersion: '--kubelet-version', machine: '--machine', nodeLabels: '--node-labels' };
const FOR_A_CLUSTER = { selector: '-l', probe: '--probe', kubeconfig: '--kubeconfig', context: '--context' };

export async function run(paths: string[], options: Options): Promise<ExitCode> {
  if (paths.length > 0 || options.flags !== undefined) {
    refuseAny(FOR_A_CLUSTER, options, 'is for a cluster, and cannot go with a path or --flags');
    return auditFiles(paths, options);
  }
  refuseAny(FOR_FILES, options, "needs a path or --flags: a cluster's nodes are audited as they are");
  const { auditFleet } = await import('./audit-fleet.ts');
  return auditFleet(options);
}

function refuseAny(names: Readonly<Record<string, string>>, options: Options, why: string): void {
  const given = Object.entries(names).find(([key]) => options[key as keyof Options] !== undefined);
  if (given) throw new Failure(`${given[1]} ${why}`, EXIT.usage);
}
