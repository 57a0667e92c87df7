// Renders a set of inputs for one target.
import { overlayMachines, readAssumptions, type Assumptions, type MachineOptions } from '../check/assumptions.ts';
import { combinations, evaluate, machineFor } from '../check/check-profile.ts';
import { readContainerdVersion } from '../check/containerd.ts';
import { checkContent } from '../check/content/content.ts';
import { gather, inputsOf, type Part } from '../check/gather.ts';
import { reportGap, withOwnLossesAsErrors } from '../check/losses.ts';
import { explainPlaceholders } from '../check/placeholders.ts';
import { checkPool } from '../check/pool-check.ts';
import { poolsIn } from '../check/pool-relations.ts';
import { layersFor, poolSetup } from '../check/pool-setup.ts';
import { isProfilePart, profilesOf, repeatedNames } from '../check/profiles.ts';
import { defaultSetup } from '../check/setup.ts';
import { parseContainerdVersion } from '../containerd/versions.ts';
import type { Gap } from '../ensure/node-config.ts';
import { CONFIG_PATH_NOTE } from '../ensure/registries.ts';
import { within, withValue } from '../formats/located.ts';
import { readSource, type InputFile, type Source } from '../formats/source.ts';
import type { KubeletSetup } from '../kubelet/layers.ts';
import { isPlatforms } from '../kubelet/preset.ts';
import { releaseOf } from '../kubelet/release.ts';
import type { InputFolder } from '../platforms/inputs.ts';
import type { KubeletLayer } from '../platforms/pool.ts';
import { selectorClashes } from '../platforms/openshift/performance-profile.ts';
import { inMergeOrder } from '../profile/merge.ts';
import type { Profile } from '../profile/profile.ts';
import { hasSecretValue } from '../profile/references.ts';
import { resolveReferences } from '../profile/resolve-references.ts';
import { readSources } from '../profile/source-manifests.ts';
import { diagnose, hasErrors, startOf, tidy, type Diagnostic, type Position } from '../values/diagnostic.ts';
import type { Machine } from '../values/machine.ts';
import { listOf } from '../values/wording.ts';
import type { Labels } from '../k8s/selector.ts';
import { claimedPart, isWithin } from './claims.ts';
import { withContainerdFiles, type ContainerdImage } from './containerd.ts';
import { readBack } from './read-back.ts';
import { TARGET_NAMES, type TargetName } from './target-names.ts';
import type { OutputFile } from './target.ts';
import { TARGETS } from './targets.ts';

const SECRET_NOTE =
  "Keep this output out of git: it holds a Secret's value. User data is readable by whoever may describe the machine, and by any pod that reaches its metadata service.";

export interface RenderOptions extends MachineOptions {
  to: TargetName;
  /** Render the merge of the profiles that select a node with these labels. */
  nodeLabels?: Labels | undefined;
  /** What may be left out if the target cannot express it, by the names that the errors give. */
  allowMissing?: readonly string[] | undefined;
  /** The user's own document of the platform, to merge the result into. */
  into?: InputFile | undefined;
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
  found.push(...groups.filter((group) => group.parts.some(isUsed)).flatMap((group) => unrenderedObjects(group.parts)));
  found.push(...repeatedNames(profiles), ...selectorClashes(profiles));

  const image = readImage(options, found);
  const values = options.secrets && readSources(options.secrets, found);
  const into = readInto(options, found);
  const sets = combinations(profiles, options.nodeLabels, found);
  if (into && sets.length > 1) found.push(tooManyForInto(into, sets.flat()));
  if (sets.length > 1) found.push(...(TARGETS[options.to].clashes?.(sets.flat()) ?? []));
  // Without the document that was asked for, a target would only report that it lacks one.
  const outputs = (options.into && !into ? [] : sets).map((selected) => {
    const set = values ? selected.map((profile) => resolveReferences(profile, values, found)) : selected;
    return renderOne(set, { options, assumptions, image, into }, found);
  });
  const diagnostics = tidy(explainPlaceholders(inputsOf(parts), found));
  return { outputs: hasErrors(diagnostics) ? [] : outputs, diagnostics };
}

/** Beside a PerformanceProfile, a MachineConfig of ours holds the rest of the profile that both came from. */
function unrenderedObjects(parts: readonly Part[]): Diagnostic[] {
  return poolsIn(parts)
    .filter(({ format }) => format.startsWith('OpenShift '))
    .map(({ format, at, openshift }) => {
      const message = `This ${format} is not a profile, so its settings would not be rendered.`;
      const fix = 'Convert the file with nodetailor init --from, and render the result.';
      return diagnose(openshift ? 'unrecognised-input' : 'left-out', at, message, fix);
    });
}

function readImage({ containerdConfig, containerdVersion }: RenderOptions, diagnostics: Diagnostic[]): ContainerdImage {
  const release = parseContainerdVersion(readContainerdVersion(containerdVersion, diagnostics) ?? '');
  return { config: containerdConfig && readSource(containerdConfig, diagnostics), release };
}

function readInto({ to, into }: RenderOptions, diagnostics: Diagnostic[]): Source | undefined {
  if (!into) return undefined;
  const refuse = (message: string, fix: string): undefined => {
    diagnostics.push(diagnose('unrecognised-input', startOf(into.file), message, fix));
    return undefined;
  };
  const wanted = TARGETS[to].into;
  if (wanted === undefined) {
    const able = TARGET_NAMES.filter((name) => TARGETS[name].into !== undefined);
    return refuse(`The target ${to} cannot merge into a file.`, `Leave out --into, which is for ${listOf(able)}.`);
  }
  const source = readSource(into, diagnostics);
  if (source?.text.trim() !== '') return source;
  return refuse(
    `The file is empty, but --into needs ${wanted}.`,
    'If the output was redirected to this file, the shell has emptied it: restore it, and redirect to another.',
  );
}

function tooManyForInto(into: Source, profiles: readonly Profile[]): Diagnostic {
  const message = `${listOf(profiles.map(({ name }) => name))} cannot each be merged into this one file.`;
  return diagnose('profile-conflict', startOf(into.file), message, 'Give one profile, or --node-labels to merge them.');
}

interface Context {
  options: RenderOptions;
  assumptions: Assumptions;
  image: ContainerdImage;
  into: Source | undefined;
}

function renderOne(set: readonly Profile[], context: Context, diagnostics: Diagnostic[]): Rendered {
  const { options, assumptions, image, into } = context;
  const name = inMergeOrder(set)
    .map((each) => each.name)
    .join('+');
  const target = (into && TARGETS[options.to].variantFor?.(into, name)) ?? TARGETS[options.to];
  const machine = machineFor(set, assumptions, diagnostics, target.traits);
  const base = kubeletBase(target.kubeletBase?.(machine, into, name), machine, set[0]!.spec.at([]));
  const unclaimed: Gap[] = [];
  const outcome = evaluate(set, machine, base, (merged) => claimedPart(merged, target, unclaimed));
  diagnostics.push(
    ...withoutPlatformsOwn(withOwnLossesAsErrors(outcome, set.length), outcome.profile),
    ...checkContent(outcome),
  );

  const { profile } = outcome;
  const config = target.traits.ownsContainerd
    ? { ...outcome.config, notes: outcome.config.notes.filter((note) => note !== CONFIG_PATH_NOTE) }
    : withContainerdFiles(outcome, image, diagnostics);
  const request = { profile, config, machine, into, image };
  const output = target.write(request);
  const { files, gaps, notes, pools = [], closes = [] } = output;
  const given = overlayMachines(
    withValue(within(profile.spec, ['machine']), profile.spec.value.machine ?? {}),
    assumptions,
  );
  const over = {
    assumptions: given,
    layers: [],
    profiles: [],
    containerd: [],
    containerdVersion: options.containerdVersion,
  };
  // The platform's reader finds the profile's own faults again, in the platform's words.
  const reported = new Set(diagnostics.map(spotOf));
  const ofPools = pools
    .flatMap((pool) => checkPool(pool, over).diagnostics)
    .filter((each) => !reported.has(spotOf(each)));
  diagnostics.push(...(output.diagnostics ?? []), ...ofPools);

  // What --secrets lacks already has an error, which says why.
  const open = [...unclaimed, ...config.gaps.filter((gap) => !closes.includes(gap.name)), ...gaps].filter(
    (gap) => gap.name !== 'secrets' || !options.secrets,
  );
  diagnostics.push(...open.map((gap) => reportGap(gap, isAllowed(gap, options) ? [gap.name] : [])));
  if (!hasErrors(diagnostics)) {
    diagnostics.push(...readBack({ target, request, assumptions: given, files, gaps: open }));
  }
  const hasSecret = hasSecretValue(profile.spec.value);
  return { name: profile.name, files, notes: [...config.notes, ...notes, ...(hasSecret ? [SECRET_NOTE] : [])] };
}

/** `kubelet.config` allows `kubelet.config.maxPods`. */
function isAllowed({ name }: Gap, { allowMissing = [] }: RenderOptions): boolean {
  return allowMissing.some((part) => isWithin(name, part));
}

function kubeletBase(layers: KubeletLayer[] | undefined, machine: Machine, at: Position): KubeletSetup {
  if (!layers) return defaultSetup(at);
  const release = releaseOf(machine.kubeletVersion);
  return poolSetup(layersFor({ format: '', at, layers }, release), release, at);
}

/** What the platform sets is not the user's to mend, unless it keeps the kubelet from starting with this profile. */
function withoutPlatformsOwn(diagnostics: readonly Diagnostic[], { spec }: Profile): Diagnostic[] {
  return diagnostics.flatMap((diagnostic) => {
    if (!isPlatforms(diagnostic)) return [diagnostic];
    return diagnostic.effect === 'refuses' ? [{ ...diagnostic, ...spec.at(['kubelet'], 'key') }] : [];
  });
}

function spotOf({ code, severity, file, line, column }: Diagnostic): string {
  return `${code} ${severity} ${file}:${line}:${column}`;
}
