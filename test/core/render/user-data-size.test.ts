import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { cloudConfigYaml } from '../../../src/core/render/user-data/cloud-config-text.ts';
import { startOf } from '../../../src/core/values/diagnostic.ts';
import { check, render } from '../../../src/index.ts';
import { profile, rendered } from '../../support/documents.ts';
import { output, scratch } from '../../support/run.ts';
import { filesWrittenBy } from '../../support/user-data.ts';

const LIMIT = 16384;
const SCRIPTS = 'src/core/ensure/scripts';
const TARGETS = ['cloud-init', 'nodeadm'] as const;
const userData = (input: any, to: (typeof TARGETS)[number]) =>
  Object.values(rendered(input, { to, allowMissing: ['bootstrap'] }))[0]!;

describe.each(TARGETS)('%s user data', (to) => {
  it.each(readdirSync('examples').filter((name) => name.endsWith('.yaml')))('fits for %s', (name) => {
    const text = userData(readFileSync(`examples/${name}`, 'utf8'), to);
    expect(Buffer.byteLength(text)).toBeLessThanOrEqual(LIMIT);
    if (text.startsWith('MIME')) expect(check(text).diagnostics.filter((d) => d.severity === 'error')).toEqual([]);
  });

  it('stays readable while it is small', () => {
    const content = 'a line\n'.repeat(500);
    expect(userData(profile({ files: [{ path: '/etc/a', content }] }), to)).toContain('a line\n');
  });

  it("compresses a profile's script without changing it, even if it looks like ours", () => {
    const content = `#!/bin/sh\n# Written by nodetailor. Copied.\n${'  # é\n  true\n'.repeat(5000)}`;
    const spec = {
      files: [{ path: '/opt/a.sh', content }],
      kubelet: { config: { maxPods: 50 } },
      dedicatedTo: ['a/b'],
    };
    const text = userData(profile(spec), to);
    expect(text.length).toBeLessThanOrEqual(LIMIT);
    expect(filesWrittenBy(text)['/opt/a.sh']).toBe(content);
  });

  it('gets a warning with its size if nothing makes it fit', () => {
    const content = randomBytes(20_000).toString('hex');
    const { outputs, diagnostics } = render(profile({ files: [{ path: '/etc/a', content }] }), { to });
    const text = (outputs[0]!.files[0] as { content: string }).content;
    expect(filesWrittenBy(text)['/etc/a']).toBe(content);
    expect(diagnostics).toMatchObject([
      { severity: 'warning', message: expect.stringContaining(`${text.length} bytes`) },
    ]);
  });
});

it.each(readdirSync(SCRIPTS).filter((name) => name.endsWith('.sh')))(
  'bash reads %s alike when shortened',
  async (name) => {
    const content = readFileSync(`${SCRIPTS}/${name}`, 'utf8');
    const files = [{ path: '/a', mode: 0o755, content, origin: startOf('') }];
    const short = filesWrittenBy(
      `#cloud-config\n${cloudConfigYaml({ files, commands: {} }, { shortensScripts: true })}`,
    )['/a']!;
    // A here-document would keep its blanks and comments as data.
    expect(content).not.toMatch(/(?<![<"])<<(?!<)/);
    // Only the awk programs, which bash takes as text, still have comments and indents.
    const parsed = async (input: string) =>
      (await output('bash', ['--pretty-print', `${scratch({ input })}/input`])).replace(/^\s*(#.*\n\s*)*/gm, '');
    expect(short.length).toBeLessThan(content.length);
    expect(await parsed(short)).toBe(await parsed(content));
  },
);
