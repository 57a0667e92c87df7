// The `k3s` and `rke2` targets: a tree of their own configuration files, and of ordinary host files.
import { emptyConfig, type NodeConfig, type NodeFile } from '../../ensure/node-config.ts';
import { CONTAINERD_HOSTS } from '../../ensure/registries.ts';
import { writeYaml } from '../../formats/yaml-write.ts';
import { releaseOf } from '../../kubelet/release.ts';
import {
  K3S,
  KUBELET_DROP_INS_SINCE,
  pathsOf,
  platformLayers,
  RKE2,
  type Distribution,
} from '../../platforms/k3s/k3s-tables.ts';
import { diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { MANAGED } from '../../values/target-traits.ts';
import { formatVersion } from '../../values/version.ts';
import { listOf } from '../../values/wording.ts';
import { SET_ARGUMENTS } from '../boot-loader.ts';
import { SETTINGS } from '../claims.ts';
import { FILES } from '../files.ts';
import { containerdOutput } from './k3s-containerd.ts';
import { kubeletOutput } from './k3s-kubelet.ts';
import { mergedInto } from './k3s-registries-into.ts';
import { registriesOutput } from './k3s-registries.ts';
import { fitUnits } from './k3s-units.ts';
import type { RenderTarget, TargetOutput, TargetRequest } from '../target.ts';

const CLAIMS = [...SETTINGS, 'files', 'units'];

export const K3S_TREE = targetFor(K3S);
export const RKE2_TREE = targetFor(RKE2);

function targetFor(distribution: Distribution): RenderTarget {
  const { platform } = distribution;
  return {
    platform,
    traits: MANAGED,
    output: 'tree',
    into: 'a registries.yaml',
    claims: CLAIMS,
    fixFor: (part) =>
      part === 'bootstrap'
        ? `Remove it, since ${platform} starts the kubelet itself`
        : `Take it out of kubelet-arg in the node's ${pathsOf(distribution).config}`,
    kubeletBase: () => platformLayers(distribution),
    about: {
      writes: `A tree with drop-ins for ${platform}, its kubelet and its containerd, and registries.yaml`,
      handOver: 'sudo cp -RP --backup=numbered rootfs/* /',
      judge: 'a kubelet and containerd',
    },
    write: (request) => write(request, distribution),
  };
}

function write(request: TargetRequest, distribution: Distribution): TargetOutput {
  const { config, machine } = request;
  const kubelet = kubeletOutput(config, distribution, releaseOf(machine.kubeletVersion));
  const containerd = containerdOutput(request, distribution);
  const registries = registryFiles(request, distribution);
  const { units, gaps: unitGaps } = fitUnits(config.units, distribution);

  const own = [...kubelet.files, ...containerd.files, ...registries.files];
  const others = hostFiles(request);
  const host: NodeConfig = {
    ...config,
    kubelet: emptyConfig(config.kubelet.config.at([])).kubelet,
    taints: [],
    files: [...others, ...own],
    units,
  };
  const tree = FILES.write({ ...request, config: host });
  return {
    files: tree.files,
    gaps: [...kubelet.gaps, ...containerd.gaps, ...registries.gaps, ...unitGaps, ...tree.gaps],
    notes: [
      ...handOverNotes(host, distribution),
      ...versionNotes(request, distribution),
      ...registries.notes,
      ...containerd.notes,
    ],
    diagnostics: [
      ...kubelet.diagnostics,
      ...containerd.diagnostics,
      ...registries.diagnostics,
      ...clashes(others, own),
    ],
  };
}

/** Their containerd never reads the hosts.toml files that stand for `registries` elsewhere. */
function hostFiles({ config, profile }: TargetRequest): NodeFile[] {
  const listed = new Set(profile.spec.value.files?.map(({ path }) => path));
  return config.files.filter(({ path }) => listed.has(path) || !path.startsWith(`${CONTAINERD_HOSTS}/`));
}

function handOverNotes(config: NodeConfig, { services }: Distribution): string[] {
  const needsBoot = [config.sysctls, config.kernelModules, config.units].some((list) => list.length > 0);
  const step = needsBoot || config.kernelArguments ? 'reboot' : `restart ${listOf(services, 'or')}`;
  return [
    `Lay the tree over the root of an image. On a running node, copy it as root and ${step}.`,
    ...(config.kernelArguments
      ? [`Before that boot, run ${SET_ARGUMENTS} there: the kernel arguments are not set until then.`]
      : []),
  ];
}

/** An older node would start as if all were well. A profile that names its version has answered for that. */
function versionNotes({ profile, machine }: TargetRequest, { platform }: Distribution): string[] {
  const { version } = releaseOf(machine.kubeletVersion);
  const { machine: stated, kubelet } = profile.spec.value;
  const hasFields = Object.keys(kubelet?.config ?? {}).length > 0;
  if (stated?.kubeletVersion !== undefined || !hasFields || version < KUBELET_DROP_INS_SINCE) return [];
  return [
    `This tree is for ${platform} ${formatVersion(version)}. A node before ${formatVersion(KUBELET_DROP_INS_SINCE)} ignores its kubelet settings: render for that with --kubelet-version.`,
  ];
}

/** A template for config version 3 hides one for version 2. */
function clashes(others: readonly NodeFile[], own: readonly NodeFile[]): Diagnostic[] {
  return others.flatMap(({ path, origin }) => {
    const asVersion3 = path.replace(/\/config\.toml\.tmpl$/, '/config-v3.toml.tmpl');
    const ours = own.find((file) => file.path === asVersion3);
    if (!ours) return [];
    const message = `This target writes ${ours.path} for ${ours.origin.path}, which would take the place of this file.`;
    return [diagnose('file-conflict', origin, message, "Move its settings to the profile's own fields.")];
  });
}

function registryFiles(
  { profile, into }: TargetRequest,
  distribution: Distribution,
): Pick<TargetOutput, 'gaps' | 'notes'> & { files: NodeFile[]; diagnostics: Diagnostic[] } {
  const { document, authorities, gaps, diagnostics } = registriesOutput(profile, distribution);
  if (!into && Object.keys(document).length === 0) return { files: [], gaps, notes: [], diagnostics };

  const path = pathsOf(distribution).registries;
  const content = into ? mergedInto(into, document, profile, diagnostics) : writeYaml(document);
  // It may hold a login, now or once somebody has added one, and only root reads it.
  const file = { path, mode: 0o600, content, origin: profile.spec.at(['registries'], 'key') };
  const note = `${path} is one file, so it replaces a node's own mirrors and logins. To keep them, give the node's file with --into.`;
  return { files: [file, ...authorities], gaps, notes: into ? [] : [note], diagnostics };
}
