// Lists what a profile takes from Secrets and ConfigMaps.
import type { Path } from '../values/json.ts';
import type { FileSpec, MirrorSpec, ProfileSpec } from './schema.ts';

export type SourceKind = 'Secret' | 'ConfigMap';
type ValueSource = NonNullable<FileSpec['contentFrom']>;

interface Referent {
  kind: SourceKind;
  name: string;
}

interface KeyReference extends Referent {
  use: 'content' | 'ca';
  key: string;
}

interface LoginReference extends Referent {
  use: 'login';
  /** The mirror's. */
  url: string;
}

/** A value that a profile needs, apart from where it needs it. */
export type Target = KeyReference | LoginReference;

export type Reference = Target & {
  /** The field, inside the spec. */
  path: Path;
  /** Its value stands beside it. */
  isResolved: boolean;
};

export function keyTarget(use: KeyReference['use'], source: ValueSource | undefined): Target | undefined {
  if (source?.secretKeyRef) return { use, kind: 'Secret', ...source.secretKeyRef };
  return source?.configMapKeyRef && { use, kind: 'ConfigMap', ...source.configMapKeyRef };
}

export function loginTarget({ auth, url }: MirrorSpec): Target | undefined {
  return auth && { use: 'login', kind: 'Secret', name: auth.secretRef.name, url };
}

export function referencesOf({ files = [], registries = [] }: ProfileSpec): Reference[] {
  const found: Reference[] = [];
  const add = (target: Target | undefined, path: Path, value: string | undefined): void => {
    if (target) found.push({ ...target, path, isResolved: value !== undefined });
  };
  for (const [i, { mirrors = [] }] of registries.entries()) {
    for (const [j, mirror] of mirrors.entries()) {
      add(loginTarget(mirror), ['registries', i, 'mirrors', j, 'auth'], mirror.headers?.Authorization);
      add(keyTarget('ca', mirror.caFrom), ['registries', i, 'mirrors', j, 'caFrom'], mirror.ca);
    }
  }
  for (const [index, { content, contentFrom }] of files.entries()) {
    add(keyTarget('content', contentFrom), ['files', index, 'contentFrom'], content);
  }
  return found;
}

export function hasReferences({ files = [], registries = [] }: ProfileSpec): boolean {
  const refers = ({ auth, caFrom }: MirrorSpec): boolean => auth !== undefined || caFrom !== undefined;
  return files.some(({ contentFrom }) => contentFrom) || registries.some(({ mirrors }) => mirrors?.some(refers));
}

/** Whether a Secret's value has been filled in. */
export function hasSecretValue(spec: ProfileSpec): boolean {
  return referencesOf(spec).some(({ kind, isResolved }) => kind === 'Secret' && isResolved);
}

export function isFromSecret({ contentFrom }: FileSpec): boolean {
  return contentFrom?.secretKeyRef !== undefined;
}

/** As in "the key token of the Secret example". */
export function describeReference(target: Target): string {
  const part = target.use === 'login' ? 'the login in' : `the key ${target.key} of`;
  return `${part} the ${target.kind} ${target.name}`;
}
