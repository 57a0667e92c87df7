import { readAssumptions, type MachineOptions } from '../check/assumptions.ts';
import { combinations, evaluate, machineFor, type Outcome } from '../check/check-profile.ts';
import { profilesOf } from '../check/check.ts';
import { gather, inputsOf } from '../check/gather.ts';
import { explainPlaceholders } from '../check/placeholders.ts';
import { setupOf } from '../check/setup.ts';
import type { Gap } from '../ensure/node-config.ts';
import type { InputFile } from '../formats/source.ts';
import { releaseOf } from '../kubelet/release.ts';
import type { InputFolder } from '../profile/inputs.ts';
import type { Profile } from '../profile/profile.ts';
import { asWarning, diagnose, hasErrors, startOf, tidy, type Diagnostic } from '../values/diagnostic.ts';
import type { Labels } from '../values/selector.ts';
import { renderCloudInit } from './cloud-init.ts';
import { renderFiles } from './files.ts';
import { renderIgnition } from './ignition.ts';
import type { TargetName } from './target-names.ts';
import type { OutputFile, Target } from './target.ts';

const TARGETS: Record<TargetName, Target> = {
  files: renderFiles,
  ignition: renderIgnition,
  'cloud-init': renderCloudInit,
};

export interface RenderOptions extends MachineOptions {
  to: TargetName;
  /** Render the merge of the profiles that select a node with these labels. */
  nodeLabels?: Labels | undefined;
  /** What may be left out if the target cannot express it, by the names that the errors give. */
  allowMissing?: readonly string[] | undefined;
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

  const profiles = groups.flatMap(({ name, parts }) => {
    const own = parts.flatMap((part) => profilesOf(part, found));
    if (own.length === 0 && parts.length > 0) {
      found.push(
        diagnose(
          'unrecognised-input',
          startOf(name),
          'This is not a profile.',
          'Convert it with nodetailor init --from.',
        ),
      );
    }
    return own;
  });
  found.push(...repeatedNames(profiles));

  const outcomes = combinations(profiles, options.nodeLabels, found).map((set) => {
    const machine = machineFor(set, assumptions, found);
    return evaluate(set, machine, setupOf([], [], releaseOf(machine.kubeletVersion), set[0]!.spec.at([])));
  });
  found.push(...outcomes.flatMap((outcome) => outcome.diagnostics));

  const outputs = outcomes.map((outcome) => renderOne(outcome, options, found));
  const diagnostics = tidy(explainPlaceholders(inputsOf(groups.flatMap((group) => group.parts)), found));
  return { outputs: hasErrors(diagnostics) ? [] : outputs, diagnostics };
}

function renderOne({ profile, config, machine }: Outcome, options: RenderOptions, diagnostics: Diagnostic[]): Rendered {
  const { files, gaps, notes } = TARGETS[options.to](config, machine, profile.name);
  diagnostics.push(...[...config.gaps, ...gaps].map((gap) => reportGap(gap, options.allowMissing ?? [])));
  return { name: profile.name, files, notes: [...config.notes, ...notes] };
}

function reportGap({ name, message, origin }: Gap, allowed: readonly string[]): Diagnostic {
  if (allowed.includes(name))
    return asWarning(diagnose('cannot-express', origin, message, 'It is left out: arrange it in another way.'));
  return diagnose('cannot-express', origin, message, `Remove it, or accept the loss with --allow-missing ${name}.`);
}

function repeatedNames(profiles: readonly Profile[]): Diagnostic[] {
  const repeats = profiles.filter(({ name }, index) => profiles.findIndex((other) => other.name === name) < index);
  return repeats.map(({ name, spec }) =>
    diagnose('duplicate-entry', spec.at([]), `Two profiles are named ${name}.`, 'Rename one.'),
  );
}
