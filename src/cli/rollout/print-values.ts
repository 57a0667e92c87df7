// The values that profiles set on one node, as text.
import { valueText } from '../../core/profile/shown-value.ts';
import type { NodeValue, NodeValues } from '../../core/rollout/report/node-values.ts';
import { sameJson, type Json } from '../../core/values/json.ts';
import { formatTable } from '../common/table.ts';
import { printable } from '../common/terminal.ts';

const WIDEST_CELL = 48;
const UNKNOWN = '?';
const REMARKS: Record<NodeValue['state'], string | undefined> = {
  'in-effect': undefined,
  drifted: 'NOT in effect: the node has drifted from',
  'set-aside': 'NOT in effect: the kubelet started without',
  'no-effect': 'NOT in effect: a running node does not take',
  unknown: 'not known to be in effect:',
};

export function formatValues({ values, unknownBecause }: NodeValues): string {
  const doubt = unknownBecause === null ? '' : `What is in effect is not known: ${printable(unknownBecause)}.\n`;
  if (values.length === 0) return doubt && `\n${doubt}`;
  const rows = values.map((each) => [
    each.setting,
    each.state === 'unknown' ? UNKNOWN : cell(each.value),
    each.profile,
    String(each.revision),
    each.isOriginalKnown ? cell(each.original) : UNKNOWN,
    changeTime(each),
  ]);
  const heading = ['SETTING', 'IN EFFECT', 'PROFILE', 'REVISION', 'ORIGINAL', 'CHANGED'];
  // The notes stand under their row, and must not widen the columns.
  const [head, ...lines] = formatTable([heading, ...rows]).split('\n');
  const body = values.flatMap((each, index) => [lines[index], ...notesOn(each).map((note) => `  ${printable(note)}`)]);
  return `\n${doubt}${[head, ...body].join('\n')}\n`;
}

function text(value: Json): string {
  return value === null ? 'unset' : valueText(value);
}

function cell(value: Json): string {
  const whole = text(value);
  return whole.length > WIDEST_CELL ? `${whole.slice(0, WIDEST_CELL - 3)}...` : whole;
}

function changeTime({ changedAt, state, original, value }: NodeValue): string {
  if (changedAt !== null) return changedAt.replace(/\.\d+Z$/, 'Z');
  return state === 'no-effect' || (state === 'in-effect' && sameJson(original, value)) ? '-' : UNKNOWN;
}

function notesOn({ state, value, wanted, overrides, alsoSetBy }: NodeValue): string[] {
  const remark = REMARKS[state];
  return [
    ...(cell(value) === text(value) ? [] : [`in full: ${text(value)}`]),
    ...(remark === undefined ? [] : [`${remark} ${text(wanted)}`]),
    ...(state === 'in-effect' && !sameJson(value, wanted) ? [`by the formula ${text(wanted)}`] : []),
    ...overrides.map((each) => `overrides ${text(each.value)} of ${each.profile}, revision ${each.revision}`),
    ...alsoSetBy.map((each) => `also set by ${each.profile}, revision ${each.revision}`),
  ];
}
