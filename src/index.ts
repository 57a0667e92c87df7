// The library. Everything exported here is promised for good.
import { checkInputs } from './core/check/check.ts';
import type { CheckedItem, SkippedItem } from './core/check/coverage.ts';
import { gather } from './core/check/gather.ts';
import { profilesOf } from './core/check/profiles.ts';
import { readYaml } from './core/formats/yaml-read.ts';
import { mutateFiles } from './core/mutate/manifests.ts';
import { readProviderFile } from './core/mutate/provider-file.ts';
import { API_VERSION } from './core/k8s/kinds.ts';
import type { GardenerProvider } from './core/profile/provider.ts';
import type { NodeProfile } from './core/profile/schema.ts';
import { renderInputs, type RenderResult } from './core/render/render.ts';
import type { TargetName } from './core/render/target-names.ts';
import { hasErrors, tidy, type Diagnostic } from './core/values/diagnostic.ts';
import { Arguments, CHECK_OPTIONS, MUTATE_OPTIONS, RENDER_OPTIONS } from './library-arguments.ts';

export type { CheckedItem, SkippedItem, Diagnostic, GardenerProvider, NodeProfile, RenderResult };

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
  /** The release of containerd to check for, such as `2.1`. Default: every one that reads the file. */
  containerdVersion?: string;
}

export interface RenderOptions extends MachineOptions {
  to: TargetName;
  /** What may be left out if the target cannot express it. */
  allowMissing?: string[];
  /** Your own document of the platform. The output is that document with the profile merged in. */
  into?: string | { file: string; content: string | Uint8Array };
  /** The image's own config.toml, to merge containerd's settings into. */
  containerdConfig?: string | { file: string; content: string | Uint8Array };
  /** The image's release of containerd, such as `2.1`. Default: the oldest that reads that file. */
  containerdVersion?: string;
  /** Manifests of the Secrets and ConfigMaps that the profiles refer to, each as text, a file or an object. */
  secrets?: (string | { file: string; content: string | Uint8Array } | object)[];
}

/** The NodeProfiles in a file, or those that its PerformanceProfiles stand for. It checks their form only; `profiles` is empty if that has an error. */
export function parse(input: Input): { profiles: NodeProfile[]; diagnostics: Diagnostic[] } {
  const args = new Arguments();
  const file = args.file(input, 'input-1');
  if (!file) return { profiles: [], diagnostics: args.diagnostics };
  const groups = gather(file);
  const diagnostics = groups.flatMap((group) => group.diagnostics);
  const profiles = profilesOf(
    groups.flatMap(({ parts }) => parts),
    diagnostics,
  ).map(({ name, spec }): NodeProfile => {
    return { apiVersion: API_VERSION, kind: 'NodeProfile', metadata: { name }, spec: spec.value };
  });
  return { profiles: hasErrors(diagnostics) ? [] : profiles, diagnostics: tidy(diagnostics) };
}

export interface CheckResult {
  diagnostics: Diagnostic[];
  /** What was judged, as which format and for which kubelet. */
  checked: CheckedItem[];
  /** What looked like node configuration, and was not judged. */
  skipped: SkippedItem[];
}

/** Every fault in the inputs, as `nodetailor check -o json` prints them. */
export function check(inputs: Input | Input[], options: CheckOptions = {}): CheckResult {
  const args = new Arguments();
  const files = args.files(inputs);
  const given = args.options(CHECK_OPTIONS, options);
  const machine = given?.machine && args.document(given.machine, 'machine');
  if (!given || hasErrors(args.diagnostics)) return { diagnostics: args.diagnostics, checked: [], skipped: [] };
  const { diagnostics, checked, skipped } = checkInputs(files, { ...given, machine });
  return { diagnostics, checked, skipped };
}

/** Configuration for new machines: one output for each profile, or none if there is an error. */
export function render(inputs: Input | Input[], options: RenderOptions): RenderResult {
  const args = new Arguments();
  const files = args.files(inputs);
  const given = args.options(RENDER_OPTIONS, options);
  const machine = given?.machine && args.document(given.machine, 'machine');
  const containerdConfig =
    given?.containerdConfig === undefined ? undefined : args.file(given.containerdConfig, 'containerdConfig');
  const into = given?.into === undefined ? undefined : args.file(given.into, 'into');
  const secrets = given?.secrets?.flatMap((input, index) => args.file(input, `secrets-${index + 1}`) ?? []);
  if (!given || hasErrors(args.diagnostics)) return { outputs: [], diagnostics: args.diagnostics };
  return renderInputs(files, { ...given, machine, containerdConfig, into, secrets });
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
  const args = new Arguments();
  const file = args.document(manifests, 'input-1', (value) => JSON.stringify(value, null, 2));
  const given = args.options(MUTATE_OPTIONS, options);
  const providerFile = given?.provider === undefined ? undefined : args.file(given.provider, 'input-2');
  if (!file || hasErrors(args.diagnostics)) return { result: undefined, diagnostics: args.diagnostics };

  const { provider, diagnostics: faults = [] } = providerFile ? readProviderFile(providerFile) : {};
  if (hasErrors(faults)) return { result: undefined, diagnostics: faults };
  const isText = typeof manifests === 'string';
  const { texts, diagnostics } = mutateFiles([file], provider);
  const [text] = texts;
  const result = isText || text === undefined ? text : readYaml({ file: '', text })[0]?.content?.value;
  return { result: result as T extends string ? string : T, diagnostics: [...faults, ...diagnostics] };
}
