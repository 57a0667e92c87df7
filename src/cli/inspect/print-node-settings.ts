// The part of an inspection that is about profiles, sysctls, files, labels and taints, as text.
import { describeProfileRef } from '../../core/inspect/applied.ts';
import type { NodeSetting, NodeValue, SettingKind } from '../../core/inspect/node-settings.ts';
import { describeSetBy } from '../../core/inspect/set-by.ts';
import { plural } from '../../core/values/wording.ts';
import { formatTable } from '../common/table.ts';
import { showValue, someNames } from './wording.ts';

const SHOWN_OF_A_KIND = 30;
const VALUES_SHOWN = 5;
const INDENT = '  ';
const ABSENT: Record<SettingKind, string> = {
  profile: 'not applied',
  sysctl: 'no such key',
  file: 'absent',
  argument: 'unset',
  hugepages: 'no such pages',
  label: 'unset',
  taint: 'unset',
};

export function nodeSettingsBlocks(settings: readonly NodeSetting[]): { differing: string; others: string } {
  const [differing, others] = [settings.filter(({ differs }) => differs), settings.filter(({ differs }) => !differs)];
  return {
    differing: blockOf('Differences in profiles, sysctls, files, labels and taints', differing),
    others: blockOf('Profiles, and their sysctls, files, labels and taints, in which no difference was seen', others),
  };
}

function blockOf(title: string, settings: readonly NodeSetting[]): string {
  if (settings.length === 0) return '';
  const rows: string[][] = [];
  const notes: string[][] = [];
  for (const kind of new Set(settings.map((setting) => setting.kind))) {
    const ofKind = settings.filter((setting) => setting.kind === kind).sort((a, b) => rankOf(a) - rankOf(b));
    rows.push(...ofKind.slice(0, SHOWN_OF_A_KIND).flatMap(rowsOf));
    const left = ofKind.length - SHOWN_OF_A_KIND;
    if (left > 0) notes.push([`${plural(left, `more ${kind}`)}; -o json lists them all`]);
  }
  if (settings.some(({ kind, values }) => kind !== 'profile' && values.some(({ unknown }) => unknown))) {
    notes.push([
      'unknown: not read on that node. An agent reports only what its profiles set; --probe reads the rest.',
    ]);
  }
  const header = ['SETTING', 'NODES', 'VALUE', rows.some((row) => row[3]) ? 'SET BY' : ''];
  return `${title}\n${formatTable([header, ...rows], INDENT)}${formatTable(notes, INDENT)}`;
}

/** What has drifted is the last to be left out of a long list, and then what profiles set. */
function rankOf({ values }: NodeSetting): number {
  if (values.some(({ differsFrom }) => differsFrom)) return 0;
  return values.some(({ setBy }) => setBy) ? 1 : 2;
}

function rowsOf({ kind, name, values }: NodeSetting): string[][] {
  const rows = values.map((value, row) => [
    row === 0 ? `${kind} ${name}` : '',
    values.length === 1 && value.nodes.length > 1 ? 'all' : someNames(value.nodes),
    valueText(kind, value),
    setByText(value),
  ]);
  if (rows.length <= VALUES_SHOWN) return rows;
  return [...rows.slice(0, VALUES_SHOWN), ['', '...', plural(rows.length - VALUES_SHOWN, 'other value')]];
}

function valueText(kind: SettingKind, { value, unknown, hidden, mode, kept }: NodeValue): string {
  if (unknown) return 'unknown';
  if (value === undefined && !hidden) return ABSENT[kind];
  if (kind === 'profile') return (typeof value === 'number' ? `revision ${value}` : 'applied') + (kept ? ', kept' : '');
  if (kind === 'taint' && value === '') return 'set';
  const text = hidden ? 'content not compared' : showValue(value);
  return mode === undefined ? text : `${text}, mode ${mode}`;
}

function setByText({ setBy, differsFrom }: NodeValue): string {
  if (differsFrom) return `drift from ${describeProfileRef(differsFrom)}`;
  return setBy ? describeSetBy(setBy) : '';
}
