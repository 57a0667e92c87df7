// The target `aks`: the files of --kubelet-config and --linux-os-config.
import type { Located } from '../../formats/located.ts';
import { KUBELET, LINUX, PREVIEW_FIELDS, SYSCTLS } from '../../platforms/aks/aks-tables.ts';
import { AKS_BASE, aksKubeletPool, aksOsPool } from '../../platforms/aks/aks.ts';
import { assemble, writeFields, type Placed } from '../../platforms/pool-fields.ts';
import type { Profile } from '../../profile/profile.ts';
import type { JsonObject } from '../../values/json.ts';
import { MANAGED } from '../../values/target-traits.ts';
import { listOf } from '../../values/wording.ts';
import { poolFlagFix, sysctlGap, sysctlsOf, writeKernelArguments, writeKubelet } from './managed-pool.ts';
import type { Findings, ManagedPool } from './managed-pool.ts';
import type { RenderTarget, TargetOutput, TargetRequest } from '../target.ts';

const POOL: ManagedPool = {
  platform: 'AKS',
  kubelet: KUBELET,
  linux: LINUX,
  command: 'az aks nodepool add',
  maxPodsFlag: '--max-pods',
  labelsFlag: (labels) => `--labels ${labels.join(' ')}`,
};

export const AKS: RenderTarget = {
  platform: POOL.platform,
  traits: MANAGED,
  output: 'tree',
  claims: ['kubelet.config', 'sysctls', 'kernelArguments'],
  fixFor: (part, profile) => poolFlagFix(part, profile, POOL),
  kubeletBase: () => [AKS_BASE],
  about: {
    writes: "A node pool's kubelet and Linux configuration",
    handOver: `${POOL.command} --kubelet-config kubeletconfig.json --linux-os-config linuxosconfig.json ...`,
  },
  write,
};

function write({ profile }: TargetRequest): TargetOutput {
  const found: Findings = { gaps: [], diagnostics: [] };
  const kubelet = writeKubelet(profile, POOL, found);
  const linux = assemble(profile.spec, [
    ...writeKernelArguments(profile, POOL, found),
    ...writeSysctls(profile, found),
  ]);
  const documents = [
    { path: 'kubeletconfig.json', flag: '--kubelet-config', document: kubelet, read: aksKubeletPool },
    { path: 'linuxosconfig.json', flag: '--linux-os-config', document: linux, read: aksOsPool },
  ].filter(({ document }) => Object.keys(document.value).length > 0);
  const flags = documents.map(({ flag, path }) => `${flag} ${path}`).join(' ');
  return {
    ...found,
    files: documents.map(({ path, document }) => ({
      path,
      mode: 0o644,
      content: `${JSON.stringify(document.value, null, 2)}\n`,
    })),
    pools: documents.map(({ document, read }) => read(document, found.diagnostics)),
    notes: [
      flags === '' ? "Nothing in this profile has a place in AKS's files." : `Pass ${flags} to ${POOL.command}.`,
      ...previewNotes(kubelet),
    ],
  };
}

function writeSysctls(profile: Profile, found: Findings): Placed[] {
  return sysctlsOf(profile).flatMap(([name, value]) => {
    const alone = assemble(value, [[['sysctls', name], value]]);
    const { placed, rest } = writeFields(alone, SYSCTLS, POOL.platform, found.diagnostics);
    if (rest.length > 0) found.gaps.push(sysctlGap(name, value, POOL));
    return placed.map(([to, from]): Placed => [['sysctls', ...to], from]);
  });
}

function previewNotes(kubelet: Located<JsonObject>): string[] {
  const used = PREVIEW_FIELDS.filter((name) => Object.hasOwn(kubelet.value, name));
  if (used.length === 0) return [];
  return [`Only AKS's preview API has ${listOf(used)}, so the az command needs its aks-preview extension.`];
}
