// GitHub's own Markdown parser, from Debian, judges what `plan -o markdown` makes of hostile text.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { beforeAll, expect, it } from 'vitest';
import { formatMarkdown } from '../../src/cli/common/markdown.ts';
import { output, scratch } from '../support/run.ts';
import { describeInFull, LAB_DIR } from './support/judges.ts';

const FOLDER = join(LAB_DIR, 'cmark-gfm');
const MARKUP = '``` \\| <b> <!-- &amp; [a](b) www.a.com https://a.com a@b.com @me #1'.split(' ');
const PIECES = [...'`*_~|\\<>[]()!#@&$:;.,-+= 1a'.split(''), ...MARKUP, '1. ', '[x] '];
const texts = fc.array(fc.constantFrom(...PIECES), { minLength: 1, maxLength: 7 }).map((pieces) => pieces.join(''));
const ENTITIES: Record<string, string> = { '&lt;': '<', '&gt;': '>', '&quot;': '"', '&amp;': '&' };
const visible = (text: string) => text.replace(/[ ·]/g, '');

function toHtml(input: string): Promise<string> {
  const libraries = join(FOLDER, 'usr/lib');
  const env = {
    LD_LIBRARY_PATH: [libraries, ...readdirSync(libraries).map((name) => join(libraries, name))].join(':'),
  };
  const extensions = ['table', 'strikethrough', 'autolink', 'tasklist', 'footnotes'].flatMap((name) => ['-e', name]);
  return output(join(FOLDER, 'usr/bin/cmark-gfm'), ['--unsafe', ...extensions], { input, env });
}

describeInFull('cmark-gfm', 'tools', () => {
  beforeAll(async () => {
    if (existsSync(FOLDER)) return;
    const cwd = scratch();
    const needed = (await output('apt-cache', ['depends', 'cmark-gfm'])).match(/libcmark\S+/g) ?? [];
    await output('apt-get', ['download', 'cmark-gfm', ...needed], { cwd });
    for (const name of readdirSync(cwd)) await output('dpkg-deb', ['-x', name, FOLDER], { cwd });
  });

  it.each([1, 2, 3, 4, 5, 6, 7, 8])('shows every text as it is, and as nothing else (seed %i)', async (seed) => {
    const samples = fc
      .sample(texts, { seed, numRuns: 200 })
      .filter((text) => /[^ :]/.test(text) && !text.endsWith(':'));
    const sections = samples.map((text) => ({
      title: text,
      table: { columns: ['A', 'B'], rows: [[text, 'end']], needsColumnNames: seed % 2 === 0 },
      lines: [text],
    }));
    const html = await toHtml(formatMarkdown('plan', sections));
    const tags = new Set(html.match(/(?<=<)[^/][^>]*/g));
    expect([...tags].sort().join(' ')).toBe('code h3 h4 li table tbody td th thead tr ul');
    const shown = [...html.matchAll(/<(h4|td|li)>(.*)<\/\1>/g)].map(([, , inner]) =>
      visible(inner!.replace(/<\/?code>/g, '').replace(/&\w+;/g, (entity) => ENTITIES[entity]!)),
    );
    expect(shown).toEqual(samples.map(visible).flatMap((text) => [text, text, 'end', text]));
    // GitHub looks for mentions, references, emoji and formulas afterwards, and only outside code.
    expect(html.replace(/<code>.*?<\/code>/g, '')).not.toMatch(/[@#$]|:\w/);
  });
});
