// Turns every part of a profile that a target does not claim into a gap, so that none is dropped in silence.
import type { Gap } from '../ensure/node-config.ts';
import { withValue } from '../formats/located.ts';
import type { Profile } from '../profile/profile.ts';
import { isObject, type Json, type JsonObject, type Path } from '../values/json.ts';
import type { RenderTarget } from './target.ts';

/** What chooses nodes, describes them or steers a rollout: no node gets it. */
const NOT_FOR_THE_NODE = [
  'nodeSelector',
  'priority',
  'machine',
  // Its figures are in kubelet.config by now.
  'kubelet.reserve',
  'openshift',
  'rollout',
  'registries.testImage',
  'registries.mirrors.verify',
];

const HAVE_DEFAULTS = ['bootstrap', 'tuning'];

/** The parts that are plain settings: no files or units of the user's, and no edits to the kubelet's unit. */
export const SETTINGS = [
  'kubelet.config',
  'kubelet.flags',
  'containerd',
  'registries',
  'labels',
  'taints',
  'dedicatedTo',
  'tuning',
  'kernelArguments',
  'hugepages',
  'sysctls',
  'kernelModules',
];

/** The claims of a target that can write any file and unit. A new field is a gap until it is added here. */
export const WHOLE_MACHINE = [...SETTINGS, 'kubelet', 'files', 'units', 'bootstrap'];

/** Whether a dotted name is `part`, or lies below it. */
export function isWithin(name: string, part: string): boolean {
  return name === part || name.startsWith(`${part}.`);
}

/** The profile without what the target does not claim. Each such part is added to `gaps`. */
export function claimedPart(profile: Profile, target: RenderTarget, gaps: Gap[]): Profile {
  const keep = (value: Json, path: Path): Json | undefined => {
    const name = path.filter((step) => typeof step === 'string').join('.');
    if ([...target.claims, ...NOT_FOR_THE_NODE].some((claim) => isWithin(name, claim))) return value;
    const isPartlyClaimed = name === '' || target.claims.some((claim) => isWithin(claim, name));
    if (isPartlyClaimed && Array.isArray(value)) return value.map((item, index) => keep(item, [...path, index]) ?? {});
    if (isPartlyClaimed && isObject(value)) {
      const entries = Object.entries(value).map(([key, child]) => [key, keep(child, [...path, key])]);
      return Object.fromEntries(entries.filter(([, child]) => child !== undefined)) as JsonObject;
    }
    if (!asksForNothing(value, path)) gaps.push(gapFor(name, path, profile, target));
    return undefined;
  };
  return { ...profile, spec: withValue(profile.spec, keep(profile.spec.value as Json, []) as JsonObject) };
}

/** An empty list or map asks for nothing. `bootstrap: {}` and `tuning: {}` do, since they have defaults. */
function asksForNothing(value: Json, path: Path): boolean {
  // Every platform verifies certificates unless told otherwise.
  if (path.at(-1) === 'skipVerify') return value === false;
  return typeof value === 'object' && Object.keys(value ?? {}).length === 0 && !HAVE_DEFAULTS.includes(path.join('.'));
}

function gapFor(name: string, path: Path, profile: Profile, target: RenderTarget): Gap {
  const fix = target.fixFor?.(name, profile);
  return {
    name,
    message: `${target.platform} has no place for ${name}.`,
    origin: profile.spec.at(path, 'key'),
    ...(fix !== undefined && { fix }),
  };
}
