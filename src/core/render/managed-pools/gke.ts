// The target `gke`: the file of --system-config-from-file, and for mirrors that of --containerd-config-from-file.
import { within, withValue, type Located } from '../../formats/located.ts';
import { writeYaml } from '../../formats/yaml-write.ts';
import { gkeContainerdPool, HOST, USUAL_CAPABILITIES } from '../../platforms/gke/gke-containerd.ts';
import { KUBELET, LINUX, PAGE_SIZES, SYSCTLS } from '../../platforms/gke/gke-tables.ts';
import { GKE_BASE, gkePool } from '../../platforms/gke/gke.ts';
import { assemble, writeFields, type Placed } from '../../platforms/pool-fields.ts';
import type { Profile } from '../../profile/profile.ts';
import type { JsonObject } from '../../values/json.ts';
import { MANAGED } from '../../values/target-traits.ts';
import { poolFlagFix, sysctlGap, sysctlsOf, writeKernelArguments, writeKubelet } from './managed-pool.ts';
import type { Findings, ManagedPool } from './managed-pool.ts';
import type { RenderTarget, TargetOutput, TargetRequest } from '../target.ts';

const POOL: ManagedPool = {
  platform: 'GKE',
  kubelet: KUBELET,
  linux: LINUX,
  command: 'gcloud container node-pools create',
  maxPodsFlag: '--max-pods-per-node',
  labelsFlag: (labels) => `--node-labels ${labels.join(',')}`,
};

const MIRROR_PARTS = ['url', 'capabilities', 'overridePath', 'headers', 'auth'];
const AUTHORITY_FIX = "Keep the certificate in Secret Manager and name it in the mirror's ca in GKE's containerd file";
const HEADERS_NOTE = "Whoever may describe the node pool can read its mirrors' headers.";

export const GKE: RenderTarget = {
  platform: POOL.platform,
  traits: MANAGED,
  output: 'document',
  claims: [
    'kubelet.config',
    'sysctls',
    'kernelArguments',
    'hugepages',
    'registries.host',
    ...MIRROR_PARTS.map((part) => `registries.mirrors.${part}`),
  ],
  fixFor: (part, profile) => (/\.ca(From)?$/.test(part) ? AUTHORITY_FIX : poolFlagFix(part, profile, POOL)),
  kubeletBase: () => [GKE_BASE],
  about: {
    writes: 'A node system configuration, and a containerd configuration for mirrors',
    handOver: `${POOL.command} workers --system-config-from-file workers.system-config.yaml ...`,
    judge: "The Google Cloud SDK's parser",
  },
  write,
};

function write({ profile }: TargetRequest): TargetOutput {
  const found: Findings = { gaps: [], diagnostics: [] };
  const system = systemConfig(profile, found);
  const containerd = containerdConfig(profile, found);
  const mirrors = (profile.spec.value.registries ?? []).flatMap((registry) => registry.mirrors ?? []);
  const hasHeaders = mirrors.some(({ headers = {} }) => Object.keys(headers).length > 0);
  const documents = [
    { kind: 'system', document: system, read: gkePool, mode: 0o644 },
    { kind: 'containerd', document: containerd, read: gkeContainerdPool, mode: hasHeaders ? 0o600 : 0o644 },
  ].filter(({ document }) => Object.keys(document.value).length > 0);
  const flags = documents.map(({ kind }) => `--${kind}-config-from-file`).join(' and ');
  return {
    ...found,
    files: documents.map(({ kind, document, mode }) => ({
      path: `${profile.name}.${kind}-config.yaml`,
      mode,
      content: writeYaml(document.value),
    })),
    pools: documents.map(({ document, read }) => read(document, found.diagnostics)),
    notes: [
      flags === ''
        ? "Nothing in this profile has a place in GKE's files."
        : `Pass this to ${POOL.command} with ${flags}.`,
      ...(hasHeaders ? [HEADERS_NOTE] : []),
    ],
  };
}

function systemConfig(profile: Profile, found: Findings): Located<JsonObject> {
  const kubelet = writeKubelet(profile, POOL, found);
  const linux = assemble(profile.spec, [
    ...writeSysctls(profile, found),
    ...writeHugePages(profile, found),
    ...writeKernelArguments(profile, POOL, found),
  ]);
  const parts = Object.entries({ kubeletConfig: kubelet, linuxConfig: linux })
    .filter(([, part]) => Object.keys(part.value).length > 0)
    .map(([name, part]): Placed => [[name], part]);
  return assemble(profile.spec, parts);
}

function writeSysctls(profile: Profile, found: Findings): Placed[] {
  return sysctlsOf(profile).flatMap(([name, value]): Placed[] => {
    if (Object.hasOwn(SYSCTLS, name)) return [[['sysctl', name], value]];
    found.gaps.push(sysctlGap(name, value, POOL));
    return [];
  });
}

function writeHugePages({ spec }: Profile, found: Findings): Placed[] {
  return (spec.value.hugepages ?? []).flatMap(({ size, node }, index): Placed[] => {
    const field = Object.entries(PAGE_SIZES).find(([, known]) => known === size)?.[0];
    if (field !== undefined && node === undefined) {
      return [[['hugepageConfig', field], within(spec, ['hugepages', index, 'count'])]];
    }
    const message = field ? 'GKE cannot put huge pages on one NUMA node.' : `GKE has no huge pages of ${size}.`;
    found.gaps.push({ name: 'hugepages', message, origin: spec.at(['hugepages', index]) });
    return [];
  });
}

function containerdConfig({ spec }: Profile, found: Findings): Located<JsonObject> {
  const servers = (spec.value.registries ?? []).flatMap(({ host, mirrors = [] }, index) => {
    const registry = within(spec, ['registries', index]);
    if (host === '_default') {
      const message = 'GKE has mirrors only for registries that are named.';
      found.gaps.push({ name: 'registries', message, origin: registry.at([]) });
      return [];
    }
    const hosts = mirrors.map((mirror, order): Placed => {
      const source = withValue(within(registry, ['mirrors', order]), { capabilities: USUAL_CAPABILITIES, ...mirror });
      return [['hosts', order], assemble(source, writeFields(source, HOST, POOL.platform, found.diagnostics).placed)];
    });
    return [assemble(registry, [[['server'], within(registry, ['host'])], ...hosts])];
  });
  return assemble(
    spec,
    servers.map((server, index): Placed => [['registryHosts', index], server]),
  );
}
