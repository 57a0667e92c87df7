import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, it } from 'vitest';
import { compareResults } from '../../src/core/pressure/compare.ts';
import { reportPage } from '../../src/core/pressure/report/page.ts';
import { fakeResult, fakeResultNamed } from '../support/fake-results.ts';
import { output, scratch } from '../support/run.ts';

const NAME = 'the report page in Chromium';
const CHROMIUM = (process.env.PATH ?? '')
  .split(delimiter)
  .flatMap((folder) => ['chromium', 'chromium-browser'].map((name) => join(folder, name)))
  .find((path) => existsSync(path));

const FLAGS = [
  '--headless',
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  // Chromium does not start as root with its sandbox.
  ...(process.getuid?.() === 0 ? ['--no-sandbox'] : []),
];

const SCRIPT = `<script>document.documentElement.dataset.ran = 'yes'</script>`;
const HOSTILE = `"'></title></style></svg>${SCRIPT}<img src=x onerror=document.body.remove()><!--&amp;`;
const RAN = /<html[^>]* data-ran="yes"/;

function pageNamed(text: string) {
  const [before, after] = [fakeResultNamed(text), fakeResult()];
  return reportPage(before, after, compareResults(before, after));
}

/** The document as the browser built it. */
function domOf(page: string) {
  const folder = scratch({ 'report.html': page });
  const address = pathToFileURL(join(folder, 'report.html')).href;
  return output(CHROMIUM!, [...FLAGS, `--user-data-dir=${join(folder, 'profile')}`, '--dump-dom', address]);
}

/** Without the values of attributes, in which older browsers leave `<` as it is. */
function tagsOf(dom: string) {
  return dom.replace(/(<[a-z][^\s>]*)((?:\s[\w-]+="[^"]*")+)/gi, stripValues).match(/<[^>]*>/g);
}

function stripValues(_: string, opening: string, attributes: string) {
  return opening + attributes.replace(/="[^"]*"/g, '');
}

const withoutPolicy = (page: string) => page.replace(/<meta http-equiv[^>]*>/, '');

// Not `describeReal`: a browser needs neither root nor the lab.
describe(NAME, () => {
  if (!CHROMIUM) {
    const reason = 'there is no chromium on PATH';
    console.warn(`Skipped "${NAME}": ${reason}.`);
    it.skip(reason, () => {});
    return;
  }

  it('keeps hostile names as text, even without its policy', async () => {
    const dom = await domOf(withoutPolicy(pageNamed(HOSTILE)));
    const harmless = await domOf(withoutPolicy(pageNamed('A name')));
    expect(tagsOf(dom)).toEqual(tagsOf(harmless));
    expect(dom).not.toMatch(RAN);
    const asText = HOSTILE.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
    expect(dom).toContain(`<figcaption><b>Before</b> ${asText}`);
    expect(dom).toContain(`<title>eviction at 50s: ${asText}`);
  });

  it('has a policy that stops a script which got in', async () => {
    const tampered = pageNamed('A name').replace('<main>', `<main>${SCRIPT}`);
    expect(await domOf(withoutPolicy(tampered))).toMatch(RAN);
    expect(await domOf(tampered)).not.toMatch(RAN);
  });
});
