// containerd's keys on k3s and RKE2: a file that their generated config.toml imports.
import { editConfig } from '../../containerd/edit.ts';
import { holdsLogin } from '../../containerd/logins.ts';
import { CRI_IMAGES, CRI_RUNTIME, formatKey, MAIN_FILE } from '../../containerd/names.ts';
import type { Setting } from '../../containerd/settings.ts';
import type { Gap, NodeFile } from '../../ensure/node-config.ts';
import { tomlList } from '../../formats/toml.ts';
import { CONTAINERD_2, pathsOf, type Distribution } from '../../platforms/k3s/k3s-tables.ts';
import { hasErrors, type Diagnostic } from '../../values/diagnostic.ts';
import type { Path } from '../../values/json.ts';
import { formatVersion, valueAt } from '../../values/version.ts';
import { LAST_NAME } from './k3s-kubelet.ts';
import type { TargetRequest } from '../target.ts';

const GAP = 'containerd.config';
const REGISTRY = ['plugins', CRI_IMAGES, 'registry'];
const IN_REGISTRIES = "Use the profile's registries";

/** Keys that would stop containerd beside the generated ones, or cut it off from the rest of the node. `*` is any step. */
const RESERVED: readonly { path: Path; fix: string }[] = [
  { path: ['root'], fix: 'Set data-dir in config.yaml' },
  { path: ['state'], fix: 'Remove it' },
  { path: ['grpc', 'address'], fix: 'Remove it' },
  { path: ['imports'], fix: 'Put those keys in containerd.config' },
  { path: [...REGISTRY, 'config_path'], fix: IN_REGISTRIES },
  { path: [...REGISTRY, 'mirrors'], fix: IN_REGISTRIES },
  { path: [...REGISTRY, 'configs', '*', 'tls'], fix: IN_REGISTRIES },
  { path: ['plugins', CRI_RUNTIME, 'cni', 'bin_dirs'], fix: 'Remove it' },
];

/** Where the release is not given: the first of these that can take the keys. */
const ASSUMED = [0, 1].map((minor) => ({ major: 2, minor, patch: 0 }));

interface ContainerdOutput {
  files: NodeFile[];
  gaps: Gap[];
  notes: string[];
  diagnostics: Diagnostic[];
}

export function containerdOutput(request: TargetRequest, distribution: Distribution): ContainerdOutput {
  const { config, machine, profile, image } = request;
  const { platform } = distribution;
  const output: ContainerdOutput = { files: [], gaps: [], notes: [], diagnostics: [] };
  if (!config.containerd?.length) return output;
  const origin = profile.spec.at(['containerd', 'config'], 'key');

  const facts = valueAt(CONTAINERD_2, machine.kubeletVersion);
  const patch = patchOf(request);
  if (!facts || image.release?.major === 1 || (patch !== undefined && patch < facts.firstPatch)) {
    const message = `This ${platform} has containerd 1, where no added file can change a key without dropping the generated ones.`;
    return { ...output, gaps: [{ name: GAP, message, fix: 'Render for 1.32.2 or later', origin }] };
  }

  const settings = config.containerd.filter((setting) => {
    const reserved = RESERVED.find(({ path }) => isUnder(setting, path));
    const message = `${platform} decides containerd's ${formatKey(setting.path)} itself.`;
    if (reserved) output.gaps.push({ name: GAP, message, fix: reserved.fix, origin: setting.origin });
    return !reserved;
  });
  const empty = { main: MAIN_FILE, texts: { [MAIN_FILE]: 'version = 3\n' } };
  const edits = (image.release ? [image.release] : ASSUMED).map((release) => editConfig(empty, release, settings));
  const { texts, diagnostics } = edits.find((edit) => !hasErrors(edit.diagnostics)) ?? edits[0]!;
  const content = texts[MAIN_FILE];
  if (content === undefined) return { ...output, diagnostics };

  const { containerdDropIns, containerdTemplate } = pathsOf(distribution);
  const mode = holdsLogin(content) ? 0o600 : 0o644;
  output.files.push({ path: `${containerdDropIns}/${LAST_NAME}.toml`, mode, content, origin });
  if (!facts.importsDropIns) {
    output.files.push({ path: containerdTemplate, mode: 0o644, content: template(containerdDropIns), origin });
    output.notes.push(
      `${containerdTemplate} takes the place of any template for containerd that a node has. To keep that one, copy the Imports line to its top instead.`,
    );
  }
  if (facts.firstPatch > 0 && patch === undefined) {
    const first = `${formatVersion(machine.kubeletVersion)}.${facts.firstPatch}`;
    output.notes.push(`containerd's settings need ${platform} ${first} or later. Earlier releases ignore them.`);
  }
  return output;
}

function isUnder({ path }: Setting, prefix: Path): boolean {
  return prefix.every((step, index) => step === '*' || step === String(path[index]).toLowerCase());
}

/** The patch release, if the profile names one of the version that is rendered for. */
function patchOf({ profile, machine }: TargetRequest): number | undefined {
  const [, minor, patch] = /^v?1\.(\d+)\.(\d+)/.exec(profile.spec.value.machine?.kubeletVersion ?? '') ?? [];
  return Number(minor) === machine.kubeletVersion ? Number(patch) : undefined;
}

/**
 * The template adds no table, since a table that the base has too would stop containerd. So would a second `imports`,
 * which later patch releases have in the base. TOML takes `Imports` for another key, and containerd for the same.
 */
function template(folder: string): string {
  return [
    '# Keep the capital I: the base of a later release has "imports" too, and a repeated key stops containerd.',
    `Imports = ${tomlList([`${folder}/*.toml`])}`,
    '{{ template "base" . }}',
    '',
  ].join('\n');
}
