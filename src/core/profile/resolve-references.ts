// Puts the values of Secrets and ConfigMaps into a profile, each beside its reference.
import { withValue } from '../formats/located.ts';
import { NAMESPACE } from '../k8s/kinds.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { own } from '../values/json.ts';
import { loginFor, type Unusable } from './mirror-login.ts';
import type { Profile } from './profile.ts';
import { hasReferences, isFromSecret, keyTarget, loginTarget, referencesOf, type Target } from './references.ts';
import { isCertificate } from './registry-schema.ts';
import type { FileSpec, MirrorSpec, ProfileSpec } from './schema.ts';
import type { SourceObject, Sources } from './sources.ts';

/** All that a profile takes from its sources, and nothing else of them. */
export type Values = Record<string, string>;

const ACCOUNT_TOKEN = 'kubernetes.io/service-account-token';
const SECRET_MODE = '0600';
const STAND_INS: Record<Target['use'], (mark: string) => string> = {
  content: (mark) => `# ${mark}\n`,
  ca: (mark) => `-----BEGIN CERTIFICATE-----\n${mark}\n-----END CERTIFICATE-----\n`,
  login: (mark) => `Basic ${mark}`,
};

/** A reference that cannot be resolved stays as it is, with an error. */
export function resolveReferences(profile: Profile, sources: Sources, diagnostics: Diagnostic[]): Profile {
  return withValues(profile, readValues(profile, sources, diagnostics));
}

export function readValues({ spec }: Profile, sources: Sources, diagnostics: Diagnostic[]): Values {
  const values: Values = {};
  for (const reference of referencesOf(spec.value)) {
    const { kind, name, path } = reference;
    const object = sources[kind].get(name);
    const value = object ? valueIn(object, reference) : absence(reference);
    if (typeof value === 'string') {
      values[idOf(reference)] = value;
    } else {
      const code = object ? 'invalid-value' : 'missing-setting';
      diagnostics.push(diagnose(code, spec.at(path), `The ${kind} ${name} ${value.problem}.`, value.fix));
    }
  }
  return values;
}

export function withValues(profile: Profile, values: Readonly<Values>): Profile {
  if (!hasReferences(profile.spec.value)) return profile;
  return { ...profile, spec: withValue(profile.spec, specWithValues(profile.spec.value, values)) };
}

/** For a prediction, which needs to know only that a value is there. Those of two marks differ. */
export function withStandIns(profile: Profile, mark = 'unknown'): Profile {
  const open = referencesOf(profile.spec.value).filter(({ isResolved }) => !isResolved);
  return withValues(profile, Object.fromEntries(open.map((target) => [idOf(target), STAND_INS[target.use](mark)])));
}

/** Stored copies of values are keyed by it. */
export function idOf(target: Target): string {
  return [target.use, target.kind, target.name, target.use === 'login' ? target.url : target.key].join(' ');
}

function absence({ kind }: Target): Unusable {
  return {
    problem: `was not found in the namespace ${NAMESPACE}`,
    fix: `Create the ${kind} there; for render, give its manifest with --secrets.`,
  };
}

export function valueIn(object: SourceObject, target: Target): string | Unusable {
  if (object.type === ACCOUNT_TOKEN) {
    return { problem: "is a service account's token, which no profile may read", fix: 'Refer to another Secret.' };
  }
  if (target.use === 'login') return loginFor(target.url, object);
  const { key, use } = target;
  const value = own(object.data, key);
  if (value === undefined) return { problem: `has no key ${key}`, fix: 'Add that key, or correct the profile.' };
  if (value === null) {
    return { problem: `has bytes under ${key} that are not UTF-8 text`, fix: 'A profile can carry only UTF-8 text.' };
  }
  if (use === 'content') return value;
  if (isCertificate(value)) return value.replace(/^\uFEFF/, '');
  const problem = `has ${value.includes('PRIVATE KEY') ? 'a private key' : 'no PEM certificate'} under ${key}`;
  return { problem, fix: "Name a key that holds only the authority's certificate." };
}

function specWithValues(spec: ProfileSpec, values: Readonly<Values>): ProfileSpec {
  const valueOf = (target: Target | undefined): string | undefined => target && own(values, idOf(target));
  const fillFile = (file: FileSpec): FileSpec => {
    const content = valueOf(keyTarget('content', file.contentFrom));
    return content === undefined ? file : { ...(isFromSecret(file) && { mode: SECRET_MODE }), ...file, content };
  };
  const fillMirror = (mirror: MirrorSpec): MirrorSpec => {
    const [ca, login] = [valueOf(keyTarget('ca', mirror.caFrom)), valueOf(loginTarget(mirror))];
    return {
      ...mirror,
      ...(ca !== undefined && { ca }),
      ...(login !== undefined && { headers: { ...mirror.headers, Authorization: login } }),
    };
  };
  const files = spec.files?.map(fillFile);
  const registries = spec.registries?.map((registry) =>
    registry.mirrors ? { ...registry, mirrors: registry.mirrors.map(fillMirror) } : registry,
  );
  return { ...spec, ...(files && { files }), ...(registries && { registries }) };
}
