// The outcome of a run, from its junit.xml. The whole file is walked, since its first line alone hides a truncation.

export type RunStatus = 'success' | 'failure';

/** Markup whose inside is not XML, by how it starts and ends. The first match counts. */
const OPAQUE = [
  ['<!--', '-->'],
  ['<![CDATA[', ']]>'],
  ['<?', '?>'],
  ['<!', '>'],
] as const;
const ATTRIBUTE = /\s([^\s<>=/]+)\s*=\s*(?:"([^<"]*)"|'([^<']*)')/g;

export function junitStatus(xml: string): { status: RunStatus } | { fault: string } {
  const tag = /<(\/?)([^\s<>/]+)((?:\s+[^\s<>=/]+\s*=\s*(?:"[^<"]*"|'[^<']*'))*)\s*(\/?)>/y;
  const open: string[] = [];
  const suites: string[] = [];
  let offset = 0;
  const brokenHere = (): { fault: string } => ({
    fault: `is cut short or is not XML, at line ${xml.slice(0, offset).split('\n').length}`,
  });

  while ((offset = xml.indexOf('<', offset)) >= 0) {
    const opaque = OPAQUE.find(([start]) => xml.startsWith(start, offset));
    if (opaque) {
      const end = xml.indexOf(opaque[1], offset + opaque[0].length);
      if (end < 0) return brokenHere();
      offset = end;
      continue;
    }
    tag.lastIndex = offset;
    const [, closes, name, attributes, isEmpty] = tag.exec(xml) ?? [];
    if (name === undefined || (closes && open.pop() !== name)) return brokenHere();
    if (!closes && !isEmpty) open.push(name);
    if (!closes && name === 'testsuite') suites.push(attributes ?? '');
    offset = tag.lastIndex;
  }
  if (open.length > 0) return { fault: 'is cut short: it ends inside an element' };
  const outcomes = suites.map(statusOf);
  const unsuccessful = outcomes.find((outcome) => 'fault' in outcome || outcome.status === 'failure');
  return unsuccessful ?? outcomes[0] ?? { fault: 'has no testsuite' };
}

function statusOf(attributes: string): { status: RunStatus } | { fault: string } {
  const pairs = Array.from(attributes.matchAll(ATTRIBUTE), ([, name, double, single]) => [name, double ?? single]);
  const { failures = '', errors = '0' } = Object.fromEntries(pairs) as Record<string, string>;
  const counts = [failures.trim(), errors.trim()];
  if (!counts.every((count) => /^\d+$/.test(count))) {
    return { fault: 'has no whole number of failures and errors in a testsuite' };
  }
  return { status: counts.every((count) => Number(count) === 0) ? 'success' : 'failure' };
}
