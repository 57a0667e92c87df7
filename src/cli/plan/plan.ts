// The `plan` command: shows what applying profiles would do, and changes nothing.
import { hasPendingChanges, hasUnplannedNodes } from '../../core/preview/plan-profile.ts';
import { blocksUpgrade } from '../../core/preview/plan-upgrade.ts';
import { parseVersion } from '../../core/values/version.ts';
import { withCluster, type ClusterFlags } from '../common/connect.ts';
import { EXIT, type ExitCode } from '../common/exit.ts';
import type { OutputOption } from '../common/options.ts';
import { printJson } from '../common/terminal.ts';
import { upgradeBlock } from '../inspect/print-inspection.ts';
import { makePlan } from './planning.ts';
import { printPlan } from './print-plan.ts';
import { readProfileFiles } from './profile-files.ts';

interface Options extends ClusterFlags, OutputOption {
  probe?: boolean;
  image: string;
  detailedExitcode?: boolean;
  kubeletVersion?: string;
}

export async function run(paths: string[], options: Options): Promise<ExitCode> {
  const put = readProfileFiles(paths).map(({ profile }) => profile);
  const probeImage = options.probe ? options.image : undefined;
  const upgradeTo = parseVersion(options.kubeletVersion ?? '');
  const plan = await withCluster(options, (cluster) => makePlan(cluster, { put, remove: [], probeImage, upgradeTo }));
  const { upgrade } = plan;
  if (options.output === 'json') printJson(plan);
  else printPlan(plan, process.stdout);
  if (options.output !== 'json' && upgrade) {
    process.stdout.write(
      `\nWith these profiles applied, on the nodes that they select:\n${upgradeBlock(upgrade, false)}`,
    );
  }

  if (hasUnplannedNodes(plan) || (upgrade && blocksUpgrade(upgrade))) return EXIT.failed;
  return options.detailedExitcode && hasPendingChanges(plan) ? EXIT.pending : EXIT.ok;
}
