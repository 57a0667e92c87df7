// The `plan` command: shows what applying profiles would do, and changes nothing.
import { hasPendingChanges, hasUnplannedNodes } from '../../core/preview/plan-profile.ts';
import { blocksUpgrade } from '../../core/preview/plan-upgrade.ts';
import type { Upgrade } from '../../core/inspect/inspection.ts';
import { parseVersion } from '../../core/values/version.ts';
import { withCluster, type ClusterFlags } from '../common/connect.ts';
import { EXIT, type ExitCode } from '../common/exit.ts';
import { formatMarkdown } from '../common/markdown.ts';
import { formatSections, type Section } from '../common/sections.ts';
import { printJson } from '../common/terminal.ts';
import { upgradeBlock } from '../inspect/print-inspection.ts';
import { makePlan } from './planning.ts';
import { planSections } from './print-plan.ts';
import { readProfileFiles } from './profile-files.ts';

interface Options extends ClusterFlags {
  output: 'text' | 'json' | 'markdown';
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
  else {
    const sections = [...planSections(plan), upgradeSection(upgrade)];
    const isMarkdown = options.output === 'markdown';
    process.stdout.write(isMarkdown ? formatMarkdown('nodetailor plan', sections) : formatSections(sections));
  }

  if (hasUnplannedNodes(plan) || (upgrade && blocksUpgrade(upgrade))) return EXIT.failed;
  return options.detailedExitcode && hasPendingChanges(plan) ? EXIT.pending : EXIT.ok;
}

function upgradeSection(upgrade: Upgrade | undefined): Section {
  if (!upgrade) return {};
  const lines = upgradeBlock(upgrade, false).trimEnd().split('\n');
  return { title: 'With these profiles applied, on the nodes that they select:', lines };
}
