// The `capi` target: a JSON patch for a KubeadmConfigTemplate, or the user's own object with the profile merged in.
import { poolSetup } from '../../check/pool-setup.ts';
import type { Gap, NodeConfig } from '../../ensure/node-config.ts';
import { toJsonPatch } from '../../formats/edit.ts';
import type { Argument } from '../../formats/flag-file.ts';
import { locatedAt, within, type Located } from '../../formats/located.ts';
import type { Source } from '../../formats/source.ts';
import { writeYaml } from '../../formats/yaml-write.ts';
import { withoutHeader } from '../../kubelet/decode.ts';
import { layerConfig } from '../../kubelet/layers.ts';
import { releaseOf, type Release } from '../../kubelet/release.ts';
import { sameSetting } from '../../kubelet/same-setting.ts';
import { KUBEADMS_CONFIG } from '../../platforms/cluster-api/cluster-api-files.ts';
import { BODIES, LIMITS, PATCHED } from '../../platforms/cluster-api/cluster-api-tables.ts';
import { dialectOf, isForWindows, pastLimits } from '../../platforms/cluster-api/cluster-api.ts';
import { kubeadmDefaults, registrationFlags } from '../../platforms/kubeadm/kubeadm-node.ts';
import { placeholderIn } from '../../platforms/pool-placeholders.ts';
import type { KubeletLayer } from '../../platforms/pool.ts';
import { describePosition, diagnose, hasErrors, type Diagnostic } from '../../values/diagnostic.ts';
import {
  formatPath,
  getAt,
  isObject,
  leaves,
  listAt,
  type Json,
  type JsonObject,
  type Path,
} from '../../values/json.ts';
import type { Machine } from '../../values/machine.ts';
import { PLAIN_LINUX } from '../../values/target-traits.ts';
import { flagsPath } from './capi-body.ts';
import { bodyPathOf, layersOf, mergeInto, phasesOf, withoutRendered } from './capi-merge.ts';
import { WHOLE_MACHINE } from '../claims.ts';
import { documentMode } from '../first-boot.ts';
import { findUserObject, type UserObject } from '../into.ts';
import type { RenderTarget, TargetOutput, TargetRequest } from '../target.ts';

/** kubeadm, or its unit, passes these whatever kubeletExtraArgs has. */
const KUBEADMS_FLAGS = [
  'container-runtime-endpoint',
  'hostname-override',
  'pod-infra-container-image',
  'register-with-taints',
];

const PATCH_HEADER = `# A JSON patch: kubectl patch kubeadmconfigtemplate NAME --type json --patch-file FILE
# It fails rather than replace anything that the template has. If it does, render with --into.
`;
const UNSEEN_FLAGS =
  "A flag in the template's kubeletExtraArgs would hide the same setting in this patch. With --into, nodetailor sees such flags.";

export const CAPI: RenderTarget = {
  platform: 'Cluster API',
  traits: { ...PLAIN_LINUX, ownsKubelet: true },
  output: 'document',
  into: 'a KubeadmConfigTemplate, KubeadmConfig or KubeadmControlPlane',
  claims: WHOLE_MACHINE.filter((part) => part !== 'bootstrap' && part !== 'kernelArguments'),
  fixFor: (part) => (part === 'kernelArguments' ? "Put them into the machine's image" : undefined),
  kubeletBase,
  about: {
    writes: 'A JSON patch for a KubeadmConfigTemplate',
    handOver: 'kubectl patch kubeadmconfigtemplate workers --type json --patch-file workers.capi.yaml',
    judge: "Cluster API's CRD, and kubeadm",
  },
  write,
};

function kubeletBase(machine: Machine, into: Source | undefined, name: string): KubeletLayer[] {
  const user = into && findBootstrap(into, name, []);
  if (!user) return [kubeadmDefaults()];
  const bare = withoutRendered(user.object, releaseOf(machine.kubeletVersion));
  // The profile's taints join the object's, and never compete with them.
  const counts = ({ text }: Argument): boolean =>
    placeholderIn(text) === undefined && !text.startsWith('--register-with-taints=');
  return layersOf(bare, 'joinConfiguration').map((layer) =>
    'args' in layer ? { args: layer.args.filter(counts) } : layer,
  );
}

function write({ profile, config, machine, into }: TargetRequest): TargetOutput {
  const diagnostics: Diagnostic[] = [];
  const user = into && findBootstrap(into, profile.name, diagnostics);
  if (into && !user) return { files: [], gaps: [], notes: [], diagnostics };

  const release = releaseOf(machine.kubeletVersion);
  const merged = mergeInto(user?.object ?? locatedAt({ ...PATCHED }, profile.spec.at([])), config, release);
  const { object } = merged;
  diagnostics.push(...merged.diagnostics, ...tooLarge(object), ...hiddenSettings(object, config, release));
  const content = user ? user.write(object.value, diagnostics) : PATCH_HEADER + writeYaml(guardedPatch(object.value));
  const hasSettings = Object.keys(withoutHeader(config.kubelet.config.value)).length > 0 || config.taints.length > 0;
  return {
    files:
      content === undefined ? [] : [{ path: `${profile.name}.capi.yaml`, mode: documentMode(merged.files), content }],
    gaps: [...merged.gaps, ...argumentGaps(config), ...removalGaps(config, user !== undefined)],
    notes: [...new Set(merged.notes), ...(!user && hasSettings ? [UNSEEN_FLAGS] : [])],
    diagnostics,
  };
}

/** `undefined` after an error, as for an object whose parts could not be edited without loss. */
function findBootstrap(into: Source, name: string, diagnostics: Diagnostic[]): UserObject | undefined {
  const user = findUserObject(into, { kinds: Object.keys(BODIES), name }, diagnostics);
  if (!user) return undefined;
  const { object } = user;
  const body = within(object, bodyPathOf(object));
  const dialect = dialectOf(object);
  const found: Diagnostic[] = [];
  if (dialect.shape === undefined) {
    const message = 'nodetailor does not know this version of the API.';
    found.push(diagnose('wrong-kind', object.at(['apiVersion']), message, 'Write the object as v1beta1 or v1beta2.'));
  }
  if (isForWindows(body)) {
    found.push(
      diagnose('unsupported-field', object.at([]), 'This object is for Windows.', 'Give one for Linux nodes.'),
    );
  }
  const phases = phasesOf(object);
  for (const phase of phases) registrationFlags(within(body, [phase]), dialect, found);
  const maps = [[], ...phases.flatMap((phase) => [[phase], [phase, 'patches']])];
  const misshapen = [
    ...maps.filter((path) => !isObject(getAt(body.value, path) ?? {})),
    ...[['files'], ['preKubeadmCommands']].filter((path) => !Array.isArray(getAt(body.value, path) ?? [])),
  ];
  for (const at of misshapen.map((path) => body.at(path))) {
    found.push(diagnose('wrong-type', at, `${at.path} has the wrong type for Cluster API.`, 'Correct it first.'));
  }
  diagnostics.push(...found);
  return hasErrors(found) ? undefined : user;
}

/**
 * A merge patch would replace the template's lists, and with them its own files, commands and flags. So flags are
 * appended, and any other value is added only after a test that the template has none.
 */
function guardedPatch(template: JsonObject): Json {
  const body = BODIES[PATCHED.kind];
  const operations = (op: string, path: Path, value: Json): Json[] =>
    toJsonPatch([{ op: 'add', path, value }]).map((operation) => ({ ...operation, op }));
  const additions = (path: Path, value: Json): Json[] => {
    const key = path.at(-1);
    if (key === 'kubeletExtraArgs') return listAt(value, []).flatMap((flag) => operations('add', [...path, '-'], flag));
    const isExpected = path.length === body.length || key === 'joinConfiguration' || key === 'nodeRegistration';
    if (!isExpected) return [...operations('test', path, null), ...operations('add', path, value)];
    return Object.entries(value as JsonObject).flatMap(([name, child]) => additions([...path, name], child));
  };
  return [
    ...Object.entries(PATCHED).flatMap(([key, value]) => operations('test', [key], value)),
    ...additions(body, getAt(template, body) ?? {}),
  ];
}

function tooLarge(object: Located): Diagnostic[] {
  const body = within(object, bodyPathOf(object));
  const lists = phasesOf(object).flatMap((phase): [Path, number][] => [
    [flagsPath(phase), LIMITS.flags],
    [[phase, 'nodeRegistration', 'taints'], LIMITS.taints],
  ]);
  const tooMany = [...lists, [['files'], LIMITS.files] as [Path, number]].flatMap(([path, limit]) => {
    const { length } = listAt(body.value, path);
    const message = `${formatPath(path)} would have ${length} entries, and Cluster API allows ${limit}.`;
    return length > limit ? [diagnose('platform-refuses', body.at(path), message, 'Use fewer.')] : [];
  });
  return [...tooMany, ...(dialectOf(object).shape === 'list' ? pastLimits(body) : [])];
}

/** The object's other files can beat our patch: a later patch, a drop-in, a whole --config, or /etc/default/kubelet. */
function hiddenSettings(object: Located, { kubelet }: NodeConfig, release: Release): Diagnostic[] {
  const fitted = kubelet.fitted?.fields ?? [];
  const wanted = leaves(withoutHeader(kubelet.config.value)).filter(
    ([path, value]) =>
      value !== null && !isObject(value) && path[0] !== 'registerWithTaints' && !fitted.includes(path.join('.')),
  );
  return phasesOf(object).flatMap((phase) => {
    const effective = layerConfig(poolSetup(layersOf(object, phase), release, object.at([])), release);
    const hasOwnFile = ![undefined, KUBEADMS_CONFIG].includes(effective.flags.get('config')?.value as string);
    return wanted.flatMap(([path, value]) => {
      const origin = effective.originOf(path);
      const isHidden = hasOwnFile ? origin.layer !== 'flag' : origin.layer !== 'default';
      if (!isHidden || (!hasOwnFile && sameSetting(path, value, getAt(effective.config, path), release))) return [];
      const cause =
        hasOwnFile || origin.layer === 'default'
          ? 'the config flag names a file that kubeadm does not patch'
          : `the object sets it too, near ${describePosition(origin.at)}`;
      const message = `${formatPath(path)} would have no effect: ${cause}.`;
      return [diagnose('platform-overrides', kubelet.config.at(path), message, 'Take that out of the object.')];
    });
  });
}

/** Those of a tuning. A machine would have to reboot between its bootstrap data and kubeadm. */
function argumentGaps({ kernelArguments }: NodeConfig): Gap[] {
  if (!kernelArguments) return [];
  const fix = `Put these into the machine's image: ${kernelArguments.words.join(' ')}`;
  const message = 'Cluster API has no place for kernel arguments.';
  return [{ name: 'kernelArguments', message, fix, origin: kernelArguments.origin }];
}

function removalGaps({ kubelet: { removals } }: NodeConfig, hasObject: boolean): Gap[] {
  if (!removals) return [];
  return (removals.value.removeFlags ?? []).flatMap((flag, index): Gap[] => {
    const gap = { name: 'kubelet.removeFlags', origin: removals.at(['removeFlags', index]) };
    if (KUBEADMS_FLAGS.includes(flag)) return [{ ...gap, message: `kubeadm itself may pass --${flag}.` }];
    const message = `A patch cannot find --${flag} among the template's flags.`;
    return hasObject ? [] : [{ ...gap, message, fix: 'Give the object with --into' }];
  });
}
