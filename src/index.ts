// The library. Everything exported here is promised for good.
import { checkInputs, type CheckOptions as CoreCheckOptions } from './core/check/check.ts';
import { gather } from './core/check/gather.ts';
import { profilesOf } from './core/check/profiles.ts';
import type { InputFile } from './core/formats/source.ts';
import { readYaml } from './core/formats/yaml-read.ts';
import { writeYaml } from './core/formats/yaml-write.ts';
import { mutateFiles } from './core/mutate/manifests.ts';
import { readProviderFile } from './core/mutate/provider-file.ts';
import { API_VERSION } from './core/k8s/kinds.ts';
import type { GardenerProvider } from './core/profile/provider.ts';
import type { NodeProfile } from './core/profile/schema.ts';
import { renderInputs, type RenderResult } from './core/render/render.ts';
import type { TargetName } from './core/render/target-names.ts';
import { hasErrors, tidy, type Diagnostic } from './core/values/diagnostic.ts';
import type { Json } from './core/values/json.ts';

export type { Diagnostic, GardenerProvider, NodeProfile, RenderResult };

/** A file's text, a file with a name for its diagnostics, or a profile built in code. */
export type Input = string | { file: string; content: string | Uint8Array } | NodeProfile;

interface MachineOptions {
  /** Such as `1.34`. It wins over `machine` and over the profile's own. */
  kubeletVersion?: string;
  /** Facts that win over the profile's `machine` block. */
  machine?: NonNullable<NodeProfile['spec']>['machine'];
  /** Merge the profiles that select a node with these labels. */
  nodeLabels?: Record<string, string>;
}

export interface CheckOptions extends MachineOptions {
  /** The kubelet's command line. */
  flags?: string;
  /** Layer all the inputs as one kubelet would. */
  asNode?: boolean;
}

export interface RenderOptions extends MachineOptions {
  to: TargetName;
  /** What may be left out if the target cannot express it. */
  allowMissing?: string[];
}

/** The NodeProfiles in a file, or those that its PerformanceProfiles stand for. It checks their form only; `profiles` is empty if that has an error. */
export function parse(input: Input): { profiles: NodeProfile[]; diagnostics: Diagnostic[] } {
  const groups = gather(toFile(input, 0));
  const diagnostics = groups.flatMap((group) => group.diagnostics);
  const profiles = profilesOf(
    groups.flatMap(({ parts }) => parts),
    diagnostics,
  ).map(({ name, spec }): NodeProfile => {
    return { apiVersion: API_VERSION, kind: 'NodeProfile', metadata: { name }, spec: spec.value };
  });
  return { profiles: hasErrors(diagnostics) ? [] : profiles, diagnostics: tidy(diagnostics) };
}

/** Every fault in the inputs, as `nodetailor check -o json` prints them. */
export function check(inputs: Input | Input[], options: CheckOptions = {}): { diagnostics: Diagnostic[] } {
  return { diagnostics: checkInputs([inputs].flat().map(toFile), toCoreOptions(options)).diagnostics };
}

/** Configuration for new machines: one output for each profile, or none if there is an error. */
export function render(inputs: Input | Input[], options: RenderOptions): RenderResult {
  return renderInputs([inputs].flat().map(toFile), toCoreOptions(options));
}

export interface MutateOptions {
  /** Also make this provider's control-plane edits. */
  provider?: string | { file: string; content: string | Uint8Array } | GardenerProvider;
}

/** What the webhook would make of manifests. Text keeps its comments; an object is not changed, but copied. With an error there is no `result`. */
export function mutate<T extends string | object>(
  manifests: T,
  options: MutateOptions = {},
): { result: (T extends string ? string : T) | undefined; diagnostics: Diagnostic[] } {
  const { provider, diagnostics: faults = [] } =
    options.provider === undefined ? {} : readProviderFile(toFile(options.provider, 1));
  if (hasErrors(faults)) return { result: undefined, diagnostics: faults };
  const isText = typeof manifests === 'string';
  const {
    texts: [text],
    diagnostics,
  } = mutateFiles([toFile(isText ? manifests : JSON.stringify(manifests, null, 2), 0)], provider);
  const result = isText || text === undefined ? text : readYaml({ file: '', text })[0]?.content?.value;
  return { result: result as T extends string ? string : T, diagnostics: [...faults, ...diagnostics] };
}

function toFile(input: Input | GardenerProvider, index: number): InputFile {
  const file = `input-${index + 1}`;
  if (typeof input === 'string') return { file, content: input };
  return 'content' in input ? input : { file, content: toYaml(input) };
}

/** The trip through JSON drops members that are `undefined`. */
function toYaml(value: object): string {
  return writeYaml(JSON.parse(JSON.stringify(value)) as Json);
}

function toCoreOptions<T extends MachineOptions>(options: T): Omit<T, 'machine'> & Pick<CoreCheckOptions, 'machine'> {
  return { ...options, machine: options.machine && { file: 'machine', content: toYaml(options.machine) } };
}
