// Prints an audit as text: the failures with their layers, then what was not decided, then the count.
import { unjudgedNodes, WORST_FIRST, type Audit, type NodeGroup } from '../../core/audit/audit.ts';
import { BENCHMARKS } from '../../core/audit/benchmarks.ts';
import type { Result } from '../../core/audit/judge.ts';
import { plural } from '../../core/values/wording.ts';
import { formatTable } from '../common/table.ts';
import { printable, withoutWorkflowCommands } from '../common/terminal.ts';
import { showValue, someNames } from '../inspect/wording.ts';

export function formatAudit(audit: Audit): string {
  const heading = `${BENCHMARKS[audit.benchmark].title} on ${plural(audit.nodes.length, 'node')}: ${someNames(audit.nodes)}`;
  const sections = [
    `${printable(heading)}\n`,
    failures(audit),
    undecided(audit, 'unknown', 'Unknown'),
    undecided(audit, 'manual', 'To check by hand'),
    summary(audit),
  ];
  return withoutWorkflowCommands(sections.filter((section) => section !== '').join('\n'));
}

function failures({ controls, nodes }: Audit): string {
  const rows = controls.flatMap(({ id, setting, wanted, groups }) =>
    groups
      .filter(({ result }) => result === 'fail')
      .map((group) => [id, setting, showValue(group.value), wanted, describeSource(group), where(group.nodes, nodes)]),
  );
  if (rows.length === 0) return '';
  const header = ['FAILED', 'SETTING', 'IS', 'WANTED', 'SET BY', nodes.length > 1 ? 'NODES' : ''];
  return formatTable([header, ...rows]);
}

function where(names: readonly string[], all: readonly string[]): string {
  if (all.length === 1) return '';
  return names.length === all.length ? 'all' : someNames(names);
}

function describeSource({ layer, file, line }: NodeGroup): string {
  const place = line === undefined ? file : `${file}:${line}`;
  if (layer === 'unknown' || layer === undefined) return 'not shown by /configz';
  if (layer === 'default') return place === undefined ? 'default' : `default of ${place}`;
  if (layer === 'platform') return place?.replace(/^set by /, '') ?? layer;
  if (layer === 'flag') return place === undefined || file === '--flags' ? 'a flag' : `flag in ${place}`;
  return place === undefined ? layer : `${layer} ${place}`;
}

/** Controls that share a reason and nodes share a line. */
function undecided({ controls, nodes }: Audit, wanted: Result, title: string): string {
  const idsByCause = new Map<string, string[]>();
  for (const { id, groups } of controls) {
    for (const { reason, nodes: names } of groups.filter(({ result }) => result === wanted)) {
      const cause = names.length === nodes.length ? `${reason}` : `${reason} (${someNames(names)})`;
      idsByCause.set(cause, [...(idsByCause.get(cause) ?? []), id]);
    }
  }
  const lines = [...idsByCause].map(([cause, ids]) => `  ${printable(`${ids.join(', ')}: ${cause}`)}\n`);
  return lines.length === 0 ? '' : `${title}:\n${lines.join('')}`;
}

function summary(audit: Audit): string {
  const counts = WORST_FIRST.map(
    (result) => `${audit.controls.filter((each) => each.result === result).length} ${result}`,
  );
  const lines = [`${plural(audit.controls.length, 'control')}: ${counts.join(', ')}.`];
  const unjudged = unjudgedNodes(audit);
  if (unjudged.length > 0) lines.push(`No control could be judged on ${someNames(unjudged)}.`);
  if (audit.controls.some(({ result }) => result === 'fail')) lines.push('Add -o profile for the fixes.');
  return lines.map((line) => `${printable(line)}\n`).join('');
}
