// Reads a NodeProfile document.
import { within, withValue, type Located } from '../formats/located.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { addAll, getAt, isObject, leaves, type JsonObject } from '../values/json.ts';
import { show } from '../values/wording.ts';
import { API_VERSION } from '../k8s/kinds.ts';
import { checkProfileRules } from './profile-rules.ts';
import { profileSchema, type ProfileSpec } from './schema.ts';
import { validate } from './validate.ts';

/** A profile that passed its schema, or the parts of it that did. */
export interface Profile {
  name: string;
  spec: Located<ProfileSpec>;
  /** Present if it was read from a PerformanceProfile. */
  performanceProfile?: { uid: string | undefined };
}

const HEADER = { apiVersion: API_VERSION, kind: 'NodeProfile' } as const;
const UNNAMED = 'unnamed';

export function readProfile(document: Located, diagnostics: Diagnostic[]): Profile {
  for (const [key, wanted] of Object.entries(HEADER)) {
    const found = getAt(document.value, [key]);
    if (found === wanted) continue;
    const message =
      found === undefined ? `${key} is missing.` : `${key} is ${show(found)}, which nodetailor does not know.`;
    diagnostics.push(diagnose('wrong-kind', document.at([key]), message, `Write ${key}: ${wanted}.`));
  }
  addAll(diagnostics, emptyKubeletValues(within(document, ['spec', 'kubelet'])));

  // `status` comes with `kubectl get -o yaml`. The two halves are checked apart so that each survives the other's faults.
  const { status: _status, metadata = {}, spec = {}, ...rest } = document.value as JsonObject;
  const named = validate(profileSchema, withValue(document, { ...HEADER, metadata }), diagnostics);
  const whole = { ...rest, ...HEADER, metadata: { name: UNNAMED }, spec };
  const valid = validate(profileSchema, withValue(document, whole), diagnostics);

  const profile = {
    name: named?.metadata.name ?? UNNAMED,
    spec: withValue(within(document, ['spec']), valid?.spec ?? {}),
  };
  addAll(diagnostics, checkProfileRules(profile.spec));
  return profile;
}

/** Null deletes in a drop-in, so someone may expect the same of a profile. */
export function emptyKubeletValues(kubelet: Located): Diagnostic[] {
  if (!isObject(kubelet.value)) return [];
  const empty = leaves(kubelet.value).filter(([path, value]) => value === null && path.length > 1);
  return empty.map(([path]) => {
    const at = kubelet.at(path);
    const fix = 'Give a value ("true" for a switch, 0% to turn a threshold off), or remove the key.';
    return diagnose('ignored-value', at, `${at.path} has no value, so the profile leaves it as it is.`, fix);
  });
}
