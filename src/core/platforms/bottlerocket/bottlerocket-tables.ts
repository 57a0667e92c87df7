// What the readers of Bottlerocket's TOML tables share.
import { withValue, type Located } from '../../formats/located.ts';
import { diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { isObject, type Json, type JsonObject } from '../../values/json.ts';
import { asMap, type PoolParts } from '../eks/eks-nodes.ts';
import type { Vocabulary } from '../pool-fields.ts';

export const PLATFORM = 'Bottlerocket';
export const GROWING: Vocabulary = { platform: PLATFORM, unknown: 'growing' };
export const CLOSED: Vocabulary = { platform: PLATFORM, unknown: 'refused' };

/** `gapName` is what `--allow-missing` takes. */
export function leaveOut(table: Located, name: string, parts: PoolParts, gapName = name): void {
  const at = table.at([name], 'key');
  parts.unconverted.push({ name: gapName, at, message: `A profile has no place for ${at.path}.` });
}

export function withoutUnquotedKeys(map: Located, diagnostics: Diagnostic[]): Located<JsonObject> {
  const entries = Object.entries(asMap(map).value).filter(([key, value]) => {
    if (!isObject(value)) return true;
    const name = dottedName(key, value);
    const message = `The dots in ${name} make tables of it, where Bottlerocket needs one key.`;
    diagnostics.push(diagnose('wrong-type', map.at([key], 'key'), message, `Write the key in quotes: "${name}".`));
    return false;
  });
  return withValue(map, Object.fromEntries(entries));
}

function dottedName(key: string, value: Json): string {
  const [first] = isObject(value) ? Object.entries(value) : [];
  return first ? `${key}.${dottedName(...first)}` : key;
}
