// writeFields, the inverse of readFields.
import { expect, it } from 'vitest';
import { locatedAt } from '../../../src/core/formats/located.ts';
import * as aks from '../../../src/core/platforms/aks/aks-tables.ts';
import * as gke from '../../../src/core/platforms/gke/gke-tables.ts';
import { assemble, readFields, writeFields, type FieldTable } from '../../../src/core/platforms/pool-fields.ts';
import { startOf, type Diagnostic } from '../../../src/core/values/diagnostic.ts';
import type { Json } from '../../../src/core/values/json.ts';

const located = (value: Json) => locatedAt(value, startOf('a.yaml'));

/** Every field that has a place, at one end of its range or of its choices. */
function filled(table: FieldTable, end: 0 | -1): Json {
  const entries = Object.entries(table).flatMap(([name, rule]) => {
    if (typeof rule === 'string' || !(rule.to || rule.fields)) return [];
    if (rule.fields) return [[name, filled(rule.fields, end)]];
    const ends = {
      integer: [rule.min, Math.min(rule.max ?? Infinity, 2 ** 31)],
      boolean: [false, true],
      list: [['a']],
    };
    return [[name, (rule.oneOf ?? ends[rule.type as 'list'] ?? ['1Mi']).at(end)]];
  });
  return Object.fromEntries(entries);
}

it.each([
  ["GKE's kubelet", gke.KUBELET],
  ["AKS's kubelet", aks.KUBELET],
  ["AKS's sysctls", aks.SYSCTLS],
  ["AKS's Linux settings", aks.LINUX],
])('writes what was read of %s', (_name, table) => {
  for (const end of [0, -1] as const) {
    const [document, faults] = [located(filled(table, end)), [] as Diagnostic[]];
    const read = assemble(document, readFields(document, table, { platform: 'It', unknown: 'refused' }, faults));
    const { placed, rest } = writeFields(read, table, 'It', faults);
    expect({ value: assemble(read, placed).value, rest, faults }).toEqual({
      value: document.value,
      rest: [],
      faults: [],
    });
  }
});

it('gives each part without a place by its shortest path', () => {
  const config = located({ featureGates: { A: true, B: true }, kubeReserved: { cpu: '1', pid: '9' } });
  expect(writeFields(config, aks.KUBELET, 'AKS', []).rest).toEqual([['featureGates'], ['kubeReserved', 'pid']]);
});
