// Secrets and ConfigMaps, with only what a profile can take from them.
import { fromBase64 } from '../formats/base64.ts';
import type { SourceKind } from './references.ts';

/** As the API server has a Secret or a ConfigMap, or as its manifest does. */
export interface SourceFields {
  type?: string | undefined;
  data?: Record<string, string> | undefined;
  stringData?: Record<string, string> | undefined;
  binaryData?: Record<string, string> | undefined;
}

export interface SourceObject {
  /** A Secret's. */
  type?: string;
  /** Null for bytes that are not UTF-8. */
  data: Record<string, string | null>;
}

/** The objects of the namespace `nodetailor`, by kind and name. */
export type Sources = Record<SourceKind, ReadonlyMap<string, SourceObject>>;

export function sourceObjectOf(kind: SourceKind, fields: SourceFields): SourceObject {
  const { type = 'Opaque', data, stringData, binaryData } = fields;
  if (kind === 'Secret') return { type, data: { ...decoded(data), ...stringData } };
  return { data: { ...decoded(binaryData), ...data } };
}

function decoded(encoded: Record<string, string> = {}): SourceObject['data'] {
  return Object.fromEntries(Object.entries(encoded).map(([key, value]) => [key, fromBase64(value) ?? null]));
}
