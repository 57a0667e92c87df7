import { expect, it } from 'vitest';
import { formatMarkdown } from '../../../src/cli/common/markdown.ts';
import { formatProgress } from '../../../src/cli/common/progress-bar.ts';
import { planSections } from '../../../src/cli/plan/print-plan.ts';
import { FakeFleet } from '../../support/fake-fleet.ts';

it.each([
  ['Cost: 1 restart, 2 drain (node1).', 'Cost: 1 restart, 2 drain (`node1`).'],
  ['ask @octocat about #12 or GH-12', 'ask `@octocat` about `#12` or `GH-12`'],
  ['see www.example.com, deadbeef :smile:', 'see `www.example.com`, `deadbeef` `:smile`:'],
  ['<img src=x> `a`', '`<img` `src=x>` `` `a` ``'],
  ['1. first\n# second', '1\\. `first\uFFFD#` second'],
])('Markdown keeps %j as text', (line, expected) => {
  expect(formatMarkdown('plan', [{ lines: [line] }])).toBe(`### plan\n\n- ${expected}\n`);
});

it('Markdown of a plan has its values, and no credential', async () => {
  const config = {
    maxPods: 20,
    staticPodURL: 'https://me:hunter2@example.com',
    staticPodURLHeader: { a: ['hunter2'] },
  };
  const plan = await new FakeFleet().plan({ kubelet: { config }, files: [{ path: '/etc/a', content: 'hunter2' }] });
  const text = formatMarkdown('plan', planSections(plan));
  expect(text).toContain('| maxPods | 29 | 20 |');
  expect(text).toContain('- write `/etc/a`');
  expect(text).not.toContain('hunter2');
});

it('Markdown of 5,000 different nodes fits a comment, and keeps the verdicts', async () => {
  const plan = await new FakeFleet().plan({ kubelet: { config: { maxPods: 20 } } });
  const files = Array.from({ length: 100 }, (_, n) => `write /etc/${'é'.repeat(40)}-${n}`);
  const node = plan.nodes[0]!;
  plan.nodes = Array.from({ length: 5000 }, (_, n) => ({
    ...node,
    name: `n${n}`,
    otherChanges: n < 30 ? [`file ${n}`, ...files] : [`file ${n}`],
    warnings: [`${n} ${'`'.repeat(2000)}`],
  }));
  plan.nodes.push({ ...node, name: 'last', result: 'refused', reason: 'No room.' });
  const text = formatMarkdown('plan', planSections(plan));
  expect(Buffer.byteLength(text)).toBeLessThanOrEqual(60_000);
  expect(text).toMatch(
    /5000 change, 1 refused[^]*Lines left out[^]*Cost: 5000 restart[^]*\| refused \| last \| No room\. \|/,
  );
  expect(text).toMatch(/Time: about[^]*shortened to fit a comment/);
});

it.each([
  [{ label: 'Installing', done: 0, total: 0 }, 80, ' 1:05  Installing'],
  [{ label: 'a\u001B[2J', done: 1, total: 4, detail: '5s' }, 80, ' 1:05  [=====               ] 1/4  5s  a\uFFFD[2J'],
  [{ label: 'Changing node1', done: 99, total: 100, detail: '5s' }, 36, ' 1:05  [========= ] 99/100  5s  Cha'],
])('the progress line of %j fits %i columns', (progress, columns, expected) => {
  expect(formatProgress(progress, 65_000, columns)).toBe(expected);
});
