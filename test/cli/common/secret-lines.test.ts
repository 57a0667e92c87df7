import { Writable } from 'node:stream';
import { describe, expect, it } from 'vitest';
import { printDiagnostics } from '../../../src/cli/common/print-diagnostics.ts';
import { check } from '../../../src/index.ts';
import { CONFIG_HEADER, profile, profileText } from '../../support/documents.ts';

const SECRET = 'S3CR3T';

/** All that `check` would print, as text and as JSON. */
function printed(text: string, file = 'input'): string {
  const { diagnostics } = check({ file, content: text });
  let output = '';
  const stream: any = Object.assign(new Writable(), { write: (chunk: string) => (output += chunk) });
  printDiagnostics(diagnostics, { lineOf: (_file, line) => text.split('\n')[line - 1] }, stream);
  return output + JSON.stringify(diagnostics);
}

const MIRROR = { url: 'http://mirror', headers: { 'X-Auth': SECRET } };
const SAMPLES: Record<string, string> = {
  'a header': profileText(
    `registries:\n- host: a.io\n  mirrors:\n  - url: http://m\n    headers:\n      Authorization: Bearer ${SECRET}\n      X-Mine: ${SECRET}`,
  ),
  'a header on one line': profileText(
    `registries: [{host: a.io, mirrors: [{headers: {X-Auth: ${SECRET}}, url: "http://m"}]}]`,
  ),
  'one line of JSON': JSON.stringify(profile({ registries: [{ host: 'A', mirrors: [MIRROR] }], priority: 'x' })),
  'a login': profileText(`registries: [{host: a.io, server: "https://me:${SECRET}@m/${'x'.repeat(90)}"}]`),
  'a long login': profileText(`registries: [{host: a.io, server: "https://me:${SECRET}/${'x'.repeat(90)}@m"}]`),
  'a file': profileText(`files:\n- path: a\n  content: |\n    user: me\n    url: ${SECRET}\n    ${SECRET}\n  mode: 9`),
  'a file that is no list': profileText(`files: {path: /a, content: ${SECRET}}`),
  'content that is no text': profileText(`files:\n- path: /a\n  content:\n    a: ${SECRET}`),
  'a unit': profileText(`units:\n- name: a.service\n  content: "Environment=A=${SECRET}"`),
  'a private key': profileText(
    `registries:\n- host: a.io\n  mirrors:\n  - url: https://m\n    ca: ${SECRET} PRIVATE KEY`,
  ),
  'a static pod header': `${CONFIG_HEADER}staticPodURL: [https://m/?t=${SECRET}]\nstaticPodURLHeader:\n  X-A: ${SECRET}\n`,
  flags: `KUBELET_ARGS=--nope --manifest-url=https://me:${SECRET}@m --manifest-url-header=X-A:Token ${SECRET} --max-pods=x\n`,
  'a bad header flag': `--manifest-url-header ${SECRET}\n`,
  'a hosts.toml': `server = "me:${SECRET}@m:x"\n[host."http://me:${SECRET}@m"]\ncapabilities = ["pull"]\n[host."http://m".header]\nX-Auth = "${SECRET}"\nX-B = ["${SECRET}", 1]\n`,
  'a misspelt key': profileText(`files:\n- path: /a\n  contnet: ${SECRET}`),
  'a misspelt key on one line': profileText(`files: [{path: a, contnet: ${SECRET}, mode: 9}]`),
  'misspelt headers': profileText(
    `registries:\n- host: a.io\n  mirrors:\n  - url: https://m\n    haeders: {X-Mine: ${SECRET}}`,
  ),
  'a misspelt header field': `${CONFIG_HEADER}staticPodURLHaeder: {X-A: [${SECRET}]}\n`,
  'a misspelt flag': `--manifest-url-haeder=X-A:${SECRET} --max-pods=x\n`,
  'a misspelt table': `[host."https://m"]\n[host."https://m".haeder]\nX-Mine = "${SECRET}"\n`,
  'a file of something else': `${SECRET}\n`,
};

describe('a diagnostic', () => {
  it.each(Object.entries(SAMPLES))('does not quote %s', (_name, text) => {
    expect(printed(text)).toContain('fix:');
    expect(printed(text)).not.toContain(SECRET);
  });

  it.each(Object.entries(SAMPLES))('does not quote %s after a slip in indenting or quoting', (_name, text) => {
    const lines = text.split('\n');
    const slips = lines.flatMap((line, index) =>
      [
        line.replace(/^ /, ''),
        line.replace(/^ {2}/, ''),
        ` ${line}`,
        `\t${line}`,
        line.replace(/"([^"]*)$/, '$1'),
        `${line}"`,
        `${line}\n${line}`,
      ].map((slip) => lines.with(index, slip).join('\n')),
    );
    expect(slips.map((slip) => printed(slip)).filter((output) => output.includes(SECRET))).toEqual([]);
  });

  it.each([
    profileText(`files:\n- path: /a\n  body: ${SECRET}`),
    profileText(`files: [{path: a, body: ${SECRET}, mode: 9}]`),
    profileText(`files:\n- path: /a\n  body:\n    a: ${SECRET}\n    a: ${SECRET}`),
    `[host."https://m"]\nlogin = "${SECRET}"\n`,
  ])('does not quote the value of an unknown key in %j', (text) => {
    expect(printed(text)).toContain('[unknown-field]');
    expect(printed(text)).not.toContain(SECRET);
  });

  it('still shows a line that holds no secret', () => {
    expect(printed(SAMPLES['a file']!)).toMatch(/\| +- path: a\n[^]*\| +mode: 9\n/);
    expect(printed(`${CONFIG_HEADER}authorization:\n  mode: Nope\n`)).toContain('|   mode: Nope');
    expect(printed(SAMPLES.flags!)).toContain('| KUBELET_ARGS=--nope --manifest-url= (hidden)');
  });
});
