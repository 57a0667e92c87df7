// Rules about how a profile refers to Secrets and ConfigMaps.
import type { Located } from '../formats/located.ts';
import { isCleartext } from '../values/cleartext.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import type { Path } from '../values/json.ts';
import { referencesOf, type SourceKind } from './references.ts';
import type { FileSpec, MirrorSpec, ProfileSpec } from './schema.ts';

type Spec = Located<ProfileSpec>;

/** A profile could otherwise hand these to the agents. */
const OWN_OBJECTS: Record<SourceKind, RegExp> = {
  Secret: /^(webhook-tls|gardener-provider|nodetailor-values-.*)$/,
  ConfigMap: /^(gardener-provider|nodetailor-code-.*)$/,
};

export function isOwnObject(kind: SourceKind, name: string): boolean {
  return OWN_OBJECTS[kind].test(name);
}

export function* checkReferences(spec: Spec): Iterable<Diagnostic> {
  const { files = [], registries = [] } = spec.value;
  for (const [index, file] of files.entries()) yield* checkFile(spec, file, ['files', index]);
  for (const [i, { mirrors = [] }] of registries.entries()) {
    for (const [j, mirror] of mirrors.entries()) yield* checkMirror(spec, mirror, ['registries', i, 'mirrors', j]);
  }
  for (const { kind, name, path } of referencesOf(spec.value)) {
    if (!isOwnObject(kind, name)) continue;
    const message = `The ${kind} ${name} is nodetailor's own, and no profile may read it.`;
    yield diagnose('invalid-value', spec.at(path), message, `Refer to a ${kind} of yours.`);
  }
}

function* checkFile(spec: Spec, { content, contentFrom }: FileSpec, path: Path): Iterable<Diagnostic> {
  if (content === undefined && !contentFrom) {
    const at = spec.at([...path, 'content']);
    yield diagnose('missing-setting', at, `${at.path} is required.`, 'Add content, or contentFrom.');
  }
  if (content !== undefined && contentFrom) yield both(spec, [...path, 'contentFrom'], 'content');
  yield* checkSource(spec, contentFrom, [...path, 'contentFrom']);
}

function* checkMirror(spec: Spec, mirror: MirrorSpec, path: Path): Iterable<Diagnostic> {
  const { url, ca, caFrom, auth, headers = {} } = mirror;
  if (ca !== undefined && caFrom) yield both(spec, [...path, 'caFrom'], 'ca');
  yield* checkSource(spec, caFrom, [...path, 'caFrom']);
  if (!auth) return;
  if (Object.keys(headers).some((name) => name.toLowerCase() === 'authorization')) {
    yield both(spec, [...path, 'auth'], 'an Authorization header');
  }
  if (isCleartext(url)) {
    const message = `The login would go to ${new URL(url).host} over http://, where anyone on the network can read it.`;
    yield diagnose('cleartext-credential', spec.at([...path, 'url']), message, 'Use https://, or remove auth.');
  }
}

export function* checkSource(spec: Spec, source: FileSpec['contentFrom'], path: Path): Iterable<Diagnostic> {
  if (source?.secretKeyRef && source.configMapKeyRef) yield both(spec, [...path, 'configMapKeyRef'], 'secretKeyRef');
  if (!source || source.secretKeyRef || source.configMapKeyRef) return;
  const at = spec.at(path);
  yield diagnose('missing-setting', at, `${at.path} names no source.`, 'Add secretKeyRef or configMapKeyRef.');
}

function both(spec: Spec, path: Path, other: string): Diagnostic {
  const at = spec.at(path, 'key');
  return diagnose('conflicting-settings', at, `${at.path} cannot stand beside ${other}.`, 'Remove one of the two.');
}
