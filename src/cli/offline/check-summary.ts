// The lines that end the text of `check`: what was checked, as what, and what was skipped.
import type { CheckedItem, SkippedItem } from '../../core/check/coverage.ts';
import type { Diagnostic } from '../../core/values/diagnostic.ts';
import { formatVersion, type Minor } from '../../core/values/version.ts';
import { listOf, plural } from '../../core/values/wording.ts';
import { countDiagnostics } from '../common/print-diagnostics.ts';

/** A longer list would hide the result. */
const MOST_NAMED = 20;
/** Whoever names such a file knows what it is. */
const OWN_KINDS = ['NodeProfile', 'GardenerProvider'];

interface Report {
  diagnostics: readonly Diagnostic[];
  versions: readonly Minor[];
  unselected: readonly string[];
  checked: readonly CheckedItem[];
  skipped: readonly SkippedItem[];
}

export function summaryLines(report: Report, given: 'flags' | 'files' | 'folders'): string[] {
  const { diagnostics, versions, unselected, checked, skipped } = report;
  const files = new Set(checked.map(({ file }) => file));
  const subject = given === 'flags' ? 'the flags' : plural(files.size, 'file');
  const against = versions.length > 0 ? ` against kubelet ${listOf(versions.map(formatVersion))}` : '';
  const result = diagnostics.length > 0 ? countDiagnostics(diagnostics) : 'ok';
  const butSkipped = skipped.length > 0 ? `; ${skipped.length} skipped` : '';
  const saysNothingNew =
    given === 'files' && versions.length === 1 && checked.every(({ kind }) => OWN_KINDS.includes(kind));
  return [
    ...(given === 'flags' || saysNothingNew ? [] : checkedLines(checked)),
    ...shortened(
      skipped.map(({ file, line = 1, reason }) => `Skipped ${line > 1 ? `${file}:${line}` : file}: ${reason}`),
    ),
    ...(unselected.length > 0 ? [`Not selected, so not checked: ${listOf(unselected)}.`] : []),
    `Checked ${subject}${against}: ${result}${butSkipped}.`,
  ];
}

function checkedLines(checked: readonly CheckedItem[]): readonly string[] {
  const as = ({ kind, kubeletVersion }: CheckedItem): string =>
    kubeletVersion ? `${kind}, kubelet ${kubeletVersion}` : kind;
  const lines = new Set(checked.map((each) => `${each.file}: ${as(each)}`).sort());
  if (lines.size <= MOST_NAMED) return [...lines];
  const filesByKind = new Map<string, Set<string>>();
  for (const each of checked) {
    filesByKind.set(as(each), (filesByKind.get(as(each)) ?? new Set<string>()).add(each.file));
  }
  return shortened(
    [...filesByKind]
      .sort(([, a], [, b]) => b.size - a.size)
      .map(([kind, files]) => `${plural(files.size, 'file')}: ${kind}`),
  );
}

function shortened(lines: readonly string[]): readonly string[] {
  if (lines.length <= MOST_NAMED) return lines;
  return [...lines.slice(0, MOST_NAMED), `... and ${lines.length - MOST_NAMED} more, which -o json lists.`];
}
