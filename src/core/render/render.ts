// Renders a set of inputs for one target.
import { readAssumptions, type MachineOptions } from '../check/assumptions.ts';
import { combinations, evaluate, machineFor, type Outcome } from '../check/check-profile.ts';
import { readContainerdVersion } from '../check/containerd.ts';
import { checkContent } from '../check/content/content.ts';
import { gather, inputsOf, type Part } from '../check/gather.ts';
import { reportGap, withOwnLossesAsErrors } from '../check/losses.ts';
import { explainPlaceholders } from '../check/placeholders.ts';
import { isProfilePart, profilesOf, repeatedNames } from '../check/profiles.ts';
import { defaultSetup } from '../check/setup.ts';
import { parseContainerdVersion } from '../containerd/versions.ts';
import { readSource, type InputFile } from '../formats/source.ts';
import type { InputFolder } from '../platforms/inputs.ts';
import { selectorClashes } from '../platforms/performance-profile.ts';
import { referencesOf } from '../profile/references.ts';
import { resolveReferences } from '../profile/resolve-references.ts';
import { readSources } from '../profile/source-manifests.ts';
import { diagnose, hasErrors, startOf, tidy, type Diagnostic } from '../values/diagnostic.ts';
import { OPENSHIFT, PLAIN_LINUX, type TargetTraits } from '../values/target-traits.ts';
import type { Labels } from '../k8s/selector.ts';
import { renderCloudInit } from './cloud-init.ts';
import { withContainerdFiles, type ContainerdImage } from './containerd.ts';
import { renderFiles } from './files.ts';
import { renderIgnition } from './ignition.ts';
import { renderOpenShift } from './openshift.ts';
import type { TargetName } from './target-names.ts';
import type { OutputFile, Target } from './target.ts';

const TARGETS: Record<TargetName, { traits: TargetTraits; write: Target }> = {
  files: { traits: PLAIN_LINUX, write: renderFiles },
  ignition: { traits: PLAIN_LINUX, write: renderIgnition },
  'cloud-init': { traits: PLAIN_LINUX, write: renderCloudInit },
  openshift: { traits: OPENSHIFT, write: renderOpenShift },
};

const SECRET_NOTE =
  "Keep this output out of git: it holds a Secret's value. User data is readable by whoever may describe the machine, and by any pod that reaches its metadata service.";

export interface RenderOptions extends MachineOptions {
  to: TargetName;
  /** Render the merge of the profiles that select a node with these labels. */
  nodeLabels?: Labels | undefined;
  /** What may be left out if the target cannot express it, by the names that the errors give. */
  allowMissing?: readonly string[] | undefined;
  /** The image's own config.toml. */
  containerdConfig?: InputFile | undefined;
  /** The image's release of containerd, such as `2.1`. */
  containerdVersion?: string | undefined;
  /** Manifests of the Secrets and ConfigMaps that the profiles refer to. */
  secrets?: readonly InputFile[] | undefined;
}

export interface Rendered {
  /** The profile's name; for a merge, the names joined by `+`. */
  name: string;
  files: OutputFile[];
  /** What the user must still do. */
  notes: string[];
}

export interface RenderResult {
  /** Empty if any diagnostic is an error. */
  outputs: Rendered[];
  diagnostics: Diagnostic[];
}

export function renderInputs(sources: readonly (InputFile | InputFolder)[], options: RenderOptions): RenderResult {
  const groups = sources.flatMap(gather);
  const found = groups.flatMap((group) => group.diagnostics);
  const assumptions = readAssumptions(options, found);

  const parts = groups.flatMap((group) => group.parts);
  const profiles = profilesOf(parts, found);
  // A MachineConfigPool and the like only add to a PerformanceProfile.
  const isUsed = (part: Part): boolean =>
    isProfilePart(part) || (part.kind === 'openshift-object' && profiles.length > 0);
  for (const { name } of groups.filter((group) => group.parts.length > 0 && !group.parts.some(isUsed))) {
    found.push(
      diagnose(
        'unrecognised-input',
        startOf(name),
        'The file holds no NodeProfile, so it cannot be rendered.',
        'Convert it with nodetailor init --from.',
      ),
    );
  }
  found.push(...repeatedNames(profiles), ...selectorClashes(profiles));

  const image = readImage(options, found);
  const values = options.secrets && readSources(options.secrets, found);
  const outcomes = combinations(profiles, options.nodeLabels, found).map((selected) => {
    const set = values ? selected.map((profile) => resolveReferences(profile, values, found)) : selected;
    const machine = machineFor(set, assumptions, found, TARGETS[options.to].traits);
    const outcome = evaluate(set, machine, defaultSetup(set[0]!.spec.at([])));
    found.push(...withOwnLossesAsErrors(outcome, set.length), ...checkContent(outcome));
    return outcome;
  });

  const outputs = outcomes.map((outcome) => renderOne(outcome, options, image, found));
  const diagnostics = tidy(explainPlaceholders(inputsOf(parts), found));
  return { outputs: hasErrors(diagnostics) ? [] : outputs, diagnostics };
}

function readImage({ containerdConfig, containerdVersion }: RenderOptions, diagnostics: Diagnostic[]): ContainerdImage {
  const release = parseContainerdVersion(readContainerdVersion(containerdVersion, diagnostics) ?? '');
  return { config: containerdConfig && readSource(containerdConfig, diagnostics), release };
}

function renderOne(
  outcome: Outcome,
  options: RenderOptions,
  image: ContainerdImage,
  diagnostics: Diagnostic[],
): Rendered {
  const { profile, machine } = outcome;
  const config = withContainerdFiles(outcome, image, diagnostics);
  const { files, gaps, notes, diagnostics: own = [] } = TARGETS[options.to].write(config, machine, profile);
  diagnostics.push(...own);
  // What --secrets lacks already has an error, which says why.
  const open = [...config.gaps, ...gaps].filter(({ name }) => name !== 'secrets' || !options.secrets);
  diagnostics.push(...open.map((gap) => reportGap(gap, options.allowMissing ?? [])));
  const hasSecret = referencesOf(profile.spec.value).some(({ kind, isResolved }) => kind === 'Secret' && isResolved);
  return { name: profile.name, files, notes: [...config.notes, ...notes, ...(hasSecret ? [SECRET_NOTE] : [])] };
}
