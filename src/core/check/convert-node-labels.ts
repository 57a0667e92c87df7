// The labels that a Kubermatic Machine gives its Node, as the kubelet's --node-labels.
import { within, type Located } from '../formats/located.ts';
import { mayRegisterWith } from '../kubelet/rules/flags.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { asObject, getAt } from '../values/json.ts';
import { isLabelValue, isQualifiedName } from '../values/names.ts';
import { show } from '../values/wording.ts';
import type { Part } from './gather.ts';

/** What `--allow-missing` takes. */
const NODE_LABELS = 'node-labels';

/** `key=value` for each label. machine-controller sets them through the API, so it can set more than a kubelet may. */
export function machineNodeLabels(
  parts: readonly Part[],
  allowMissing: readonly string[],
  diagnostics: Diagnostic[],
): string[] {
  const pairs: string[] = [];
  for (const part of parts) {
    if (part.kind !== 'kubermatic-machine') continue;
    const labels = labelsOf(part.document);
    for (const [key, given] of Object.entries(asObject(labels.value))) {
      const value = labels.spelling([key]) ?? given ?? '';
      if (typeof value === 'string' && isLabelValue(value) && isQualifiedName(key) && mayRegisterWith(key)) {
        pairs.push(`${key}=${value}`);
        continue;
      }
      const at = labels.at([key], 'key');
      const message = `The node label ${show(key)} is not in the profile: a kubelet cannot register with it.`;
      const fix = 'Set it with kubectl label once a node has joined';
      diagnostics.push(
        allowMissing.includes(NODE_LABELS)
          ? diagnose('left-out', at, message, `${fix}.`)
          : diagnose('cannot-express', at, message, `${fix}, and add --allow-missing ${NODE_LABELS}.`),
      );
    }
  }
  return pairs;
}

function labelsOf(machine: Located): Located {
  const template = getAt(machine.value, ['spec', 'template']) === undefined ? [] : ['spec', 'template'];
  return within(machine, [...template, 'spec', 'metadata', 'labels']);
}
