// A JSON patch that says that it is for a KubeadmConfigTemplate, read as the template that its additions make.
import { within, type Located } from '../../formats/located.ts';
import type { Diagnostic } from '../../values/diagnostic.ts';
import { textIn, type Path } from '../../values/json.ts';
import { readClusterApi } from './cluster-api.ts';
import { assemble, type Placed } from '../pool-fields.ts';
import type { DocumentContext, Input } from '../reader.ts';

/** `operation` is the patch's test of the kind, which stands for the whole list. */
export function readClusterApiPatch(operation: Located, diagnostics: Diagnostic[], context: DocumentContext): Input[] {
  const patch = context.siblings.find(({ value }) => Array.isArray(value) && value.includes(operation.value));
  if (!patch || !Array.isArray(patch.value)) return [];

  const parts: Placed[] = [];
  const skipped: Input[] = [];
  const lengths = new Map<string, number>();
  for (const [index, item] of patch.value.entries()) {
    const [op, pointer] = [textIn(item, ['op']), textIn(item, ['path'])];
    const value = within(patch, [index, 'value']);
    if (op === 'test' && !['/apiVersion', '/kind'].includes(pointer)) continue;
    if (!['test', 'add', 'replace'].includes(op) || /\/(\d+|-(?=\/))(\/|$)/.test(pointer)) {
      skipped.push({
        kind: 'skipped',
        at: patch.at([index]),
        reason: 'this operation of a JSON patch is not followed',
      });
      continue;
    }
    const list = pointer.replace(/\/-$/, '');
    const length = lengths.get(list) ?? 0;
    if (list === pointer) {
      parts.push([pathOf(pointer), value]);
      if (Array.isArray(value.value)) lengths.set(list, value.value.length);
    } else {
      parts.push([[...pathOf(list), length], value]);
      lengths.set(list, length + 1);
    }
  }
  return [...readClusterApi(assemble(patch, parts), diagnostics), ...skipped];
}

function pathOf(pointer: string): Path {
  const steps = pointer.split('/').slice(1);
  return steps.map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
}
