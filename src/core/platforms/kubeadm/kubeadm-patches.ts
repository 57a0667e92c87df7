// Turns patches of a KubeletConfiguration into layers.
import { within, withValue, type Located } from '../../formats/located.ts';
import { diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { getAt, isObject } from '../../values/json.ts';
import { assemble } from '../pool-fields.ts';
import type { ConfigLayer, Skipped } from '../pool.ts';

export interface PatchNotes {
  diagnostics: Diagnostic[];
  skipped: Skipped[];
}

/** A strategic patch of a KubeletConfiguration differs from a merge patch only by its directives. */
export function mergePatchLayers(patch: Located, { diagnostics, skipped }: PatchNotes): ConfigLayer[] {
  if (!isObject(patch.value)) {
    const fix = 'Write a map of fields. A list of operations is a patch of the type json.';
    diagnostics.push(diagnose('wrong-type', patch.at([]), 'This merge patch is not a map.', fix));
    return [];
  }
  if (/"\$(patch|retainKeys|setElementOrder|deleteFromPrimitiveList)\b/.test(JSON.stringify(patch.value))) {
    skipped.push({ at: patch.at([]), reason: 'the patch has strategic merge directives', overridesKubelet: true });
    return [];
  }
  const { metadata: _metadata, ...fields } = patch.value;
  return [{ config: withValue(patch, fields) }];
}

/** Follows the operations of RFC 6902 that set or remove a key of a map. */
export function jsonPatchLayers(patch: Located, { diagnostics, skipped }: PatchNotes): ConfigLayer[] {
  if (!Array.isArray(patch.value)) {
    const fix = 'Write a list of {op, path, value}, or make it a merge patch.';
    diagnostics.push(diagnose('wrong-type', patch.at([]), 'This JSON patch is not a list of operations.', fix));
    return [];
  }
  return patch.value.flatMap((operation, index): ConfigLayer[] => {
    const [op, pointer] = [getAt(operation, ['op']), getAt(operation, ['path'])];
    const steps = typeof pointer === 'string' && pointer.startsWith('/') ? pointer.slice(1).split('/') : [];
    const path = steps.map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
    const isInMap = path.length > 0 && !path.some((step) => /^(-|\d+)$/.test(step));
    if (!isInMap || (op !== 'add' && op !== 'replace' && op !== 'remove')) {
      skipped.push({
        at: patch.at([index]),
        reason: 'this operation of a JSON patch is not followed',
        overridesKubelet: true,
      });
      return [];
    }
    const written = within(patch, [index, 'value']);
    // A message names a value by its position's path, which here would be the operation's.
    const value: Located = {
      ...written,
      value: op === 'remove' ? null : written.value,
      at: (inner, part) => ({ ...written.at(inner, part), path: [...path, ...inner].join('.') }),
    };
    return [
      { config: assemble(patch, [[path, value]]), as: path.length === 1 && op !== 'remove' ? 'fields' : 'merge' },
    ];
  });
}
