// The immutable Secrets in which revisions keep the values that they took from Secrets and ConfigMaps.
import { NAMESPACE } from '../../k8s/kinds.ts';
import { toBase64 } from '../../formats/base64.ts';
import type { Values } from '../../profile/resolve-references.ts';
import type { SourceObject } from '../../profile/sources.ts';
import { parseJson, sortKeys } from '../../values/json.ts';
import { COPY_LABEL } from '../names.ts';
import type { Fleet, ProfileObject, Revision } from '../objects.ts';

export interface Copy {
  name: string;
  /** The values, in one spelling, so that texts can be compared. */
  text: string;
}

const PREFIX = 'nodetailor-values-';
const KEY = 'values.json';
/** The API server's limit for a Secret. */
export const LARGEST_COPY = 1024 * 1024;

/** The name stands for the values in every hash, so it says only which revision had them first. */
export function copyName({ metadata }: ProfileObject, revision: number): string {
  return `${PREFIX}${metadata.uid}-${revision}`;
}

export function textOfValues(values: Values): string {
  return JSON.stringify(sortKeys(values));
}

export function textOfCopy(secret: SourceObject | undefined): string | undefined {
  return secret?.data[KEY] ?? undefined;
}

export function valuesOfCopy(secret: SourceObject | undefined): Values {
  return (parseJson(textOfCopy(secret) ?? '') ?? {}) as Values;
}

export function copySecret({ name, text }: Copy): object {
  return {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name, namespace: NAMESPACE, labels: { [COPY_LABEL]: 'true' } },
    immutable: true,
    data: { [KEY]: toBase64(text) },
  };
}

export function copiesOf({ data: { values } }: Revision): string[] {
  return values ? [values.secret, ...(values.insteadOf ? [values.insteadOf] : [])] : [];
}

export function obsoleteCopies({ revisions, sources }: Fleet): string[] {
  const needed = new Set([...revisions.values()].flatMap(copiesOf));
  return [...(sources?.Secret.keys() ?? [])].filter((name) => name.startsWith(PREFIX) && !needed.has(name));
}

/** Those of the revisions that nodes have or are to get, and of `offered`, which they may be given next. */
export function copiesForAgents({ revisions, states }: Fleet, offered: readonly string[]): string[] {
  const inUse = new Set(offered);
  for (const { spec, status } of states.values()) {
    for (const { revision } of [...spec.desired.profiles, ...(status?.applied?.profiles ?? [])]) inUse.add(revision);
  }
  const names = [...inUse].flatMap((name) => revisions.get(name)?.data.values?.secret ?? []);
  return [...new Set(names)].sort();
}
