import { createHash } from 'node:crypto';
import { chmodSync, existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { profileText } from '../../support/documents.ts';
import { modeOf, pathsIn, RECORD, render, withFiles } from '../../support/render-out.ts';
import { nodetailor, scratch, writeFiles } from '../../support/run.ts';

const FILES = { 'good.yaml': profileText('files: [{path: /etc/a, content: one}]') };

describe('render --out', () => {
  const renderInto = (folder: string) =>
    nodetailor(['render', 'good.yaml', '--to', 'files', '--out', 'out'], { cwd: folder });
  const listing = (folder: string) => readdirSync(`${folder}/out`, { recursive: true, encoding: 'utf8' }).sort();

  it("replaces its own files, removes those that are stale, and leaves the user's", async () => {
    const folder = scratch({ ...FILES, 'out/mine': 'mine' });
    await renderInto(folder);
    writeFiles(folder, { 'good.yaml': profileText('files: [{path: /etc, content: two}]') });
    expect((await renderInto(folder)).status).toBe(0);
    expect(listing(folder)).toEqual(['.nodetailor-render.json', 'etc', 'mine']);
    expect(readFileSync(`${folder}/out/etc`, 'utf8')).toBe('two');
  });

  it.each(['written', 'edited'])('refuses a file that someone else has %s, and writes nothing', async (how) => {
    const folder = scratch(FILES);
    if (how === 'edited') await renderInto(folder);
    writeFiles(folder, {
      'out/etc/a': 'theirs',
      'good.yaml': profileText('files: [{path: /etc/a, content: one}, {path: /b, content: b}]'),
    });
    const before = listing(folder);
    expect(await renderInto(folder)).toMatchObject({ status: 1, stderr: expect.stringContaining('out/etc/a') });
    expect(listing(folder)).toEqual(before);
    expect(readFileSync(`${folder}/out/etc/a`, 'utf8')).toBe('theirs');
  });

  it('does not adopt a file that happens to have the right content', async () => {
    const folder = scratch({ ...FILES, 'out/etc/a': 'one' });
    await renderInto(folder);
    writeFiles(folder, { 'good.yaml': profileText('{}') });
    await renderInto(folder);
    expect(readFileSync(`${folder}/out/etc/a`, 'utf8')).toBe('one');
  });

  it('does not follow a link out of the folder', async () => {
    const folder = scratch({ ...FILES, 'out/.keep': '', 'elsewhere/.keep': '' });
    symlinkSync(`${folder}/elsewhere`, `${folder}/out/etc`);
    expect((await renderInto(folder)).status).toBe(1);
    expect(existsSync(`${folder}/elsewhere/a`)).toBe(false);
  });

  it('undoes everything when a late step fails', async () => {
    const folder = scratch(FILES);
    await renderInto(folder);
    const before = listing(folder);
    writeFiles(folder, {
      'good.yaml': profileText('files: [{path: /etc/a, content: two}, {path: /etc/b, content: b}]'),
    });
    // A fake full disk.
    const failing = scratch({
      'fail.cjs':
        "const fs = require('fs'), rename = fs.renameSync; let failed; fs.renameSync = (a, b) => { if (b.endsWith('etc/b') && !failed) { failed = true; throw new Error('ENOSPC: no space left'); } rename(a, b); };",
    });
    const ran = await nodetailor(['render', 'good.yaml', '--to', 'files', '--out', 'out'], {
      cwd: folder,
      env: { NODE_OPTIONS: `--require ${failing}/fail.cjs` },
    });
    expect(ran).toMatchObject({ status: 1, stderr: expect.stringContaining('no space left') });
    expect(listing(folder)).toEqual(before);
    expect(readFileSync(`${folder}/out/etc/a`, 'utf8')).toEqual('one');
  });
});

describe('a folder that several renders share', () => {
  it("removes only the same profile's and target's files, and names them", async () => {
    const cwd = scratch();
    await render(cwd, withFiles('a', { '/old': '1', '/both': 'x' }));
    await render(cwd, withFiles('a', { '/old': '1' }), 'ignition');
    await render(cwd, withFiles('b', { '/b': '2', '/both': 'x' }));
    const ran = await render(cwd, withFiles('a', { '/new': '1' }));
    expect(ran).toMatchObject({
      stdout: 'out/new\n',
      stderr: expect.stringMatching(/Removed 1 file.*\n {2}out\/old\n/),
    });
    expect(pathsIn(cwd)).toEqual([RECORD, 'a.ign', 'b', 'both', 'new']);
    const clash = await render(cwd, withFiles('a', { '/b': 'other' }));
    expect(clash).toMatchObject({ status: 1, stderr: expect.stringContaining('out/b (rendered from b') });
  });

  it('records every one of several runs at once', async () => {
    const cwd = scratch();
    await Promise.all(['a', 'b', 'c'].map((name) => render(cwd, withFiles(name, { '/x': name }), 'ignition')));
    expect(JSON.parse(readFileSync(`${cwd}/out/${RECORD}`, 'utf8')).files).toHaveLength(3);
  });
});

describe('modes', () => {
  it("keeps one that the user tightened, and follows the profile's otherwise", async () => {
    const cwd = scratch();
    await render(cwd, withFiles('a', { '/x': '1', '/y': '1' }));
    chmodSync(`${cwd}/out/x`, 0o600);
    await render(cwd, withFiles('a', { '/x': '2', '/y': '2' }));
    await render(cwd, withFiles('a', { '/x': '3', '/y': '3' }, '0664'));
    expect(modeOf(cwd, 'x') & 0o044).toEqual(0);
    expect(modeOf(cwd, 'y')).toEqual(0o664);
    expect(modeOf(cwd, RECORD)).toEqual(0o600);
  });

  it('does not take a public copy for a private file', async () => {
    const cwd = scratch({ 'out/x': 'secret' });
    expect((await render(cwd, withFiles('a', { '/x': 'secret' }, '0600'))).status).toBe(1);
  });
});

it('never replaces or removes an input', async () => {
  const cwd = scratch();
  const inner = withFiles('a', { '/other': '1' });
  await render(cwd, withFiles('a', { '/p.yaml': inner }));
  for (const input of ['out/p.yaml', 'out']) {
    const ran = await nodetailor(['render', input, '--to', 'files', '--out', 'out'], { cwd });
    expect(ran).toMatchObject({ status: 1, stderr: expect.stringContaining('is an input') });
  }
  expect(readFileSync(`${cwd}/out/p.yaml`, 'utf8')).toBe(inner);
});

describe('a record of format 1', () => {
  const released = (files: Record<string, string>) => {
    const prints = Object.entries(files).map(([path, text]) => [
      path,
      `sha256:${createHash('sha256').update(text).digest('hex')}`,
    ]);
    const all = { ...files, [RECORD]: JSON.stringify({ version: 1, files: Object.fromEntries(prints) }) };
    return scratch(Object.fromEntries(Object.entries(all).map(([path, text]) => [`out/${path}`, text])));
  };

  it('gives a tree to the render that writes over it', async () => {
    const cwd = released({ x: '1', stale: '1' });
    chmodSync(`${cwd}/out/x`, 0o640);
    expect((await render(cwd, withFiles('a', { '/x': '2' }, '0755'))).stderr).toContain('out/stale');
    expect(pathsIn(cwd)).toEqual([RECORD, 'x']);
    expect(modeOf(cwd, 'x')).toEqual(0o750);
  });

  it('leaves a tree to which a render only adds, until its own profile comes', async () => {
    const cwd = released({ x: '1' });
    expect((await render(cwd, withFiles('b', { '/y': '2' }))).stderr).toMatch(/Left in place.*\n {2}out\/x/);
    expect((await render(cwd, withFiles('a', { '/x': '2' }))).status).toBe(0);
    expect(pathsIn(cwd)).toEqual([RECORD, 'x', 'y']);
  });

  it("knows a document's profile by its name", async () => {
    const cwd = released({ 'a.ign': '1', 'b.ign': '1' });
    expect((await render(cwd, withFiles('a', { '/x': '2' }), 'ignition')).status).toBe(0);
    expect(pathsIn(cwd)).toEqual([RECORD, 'a.ign', 'b.ign']);
  });
});
