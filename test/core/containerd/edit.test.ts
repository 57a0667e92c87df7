// Loading, editing and reverting containerd's files. test/real/containerd-edits.test.ts asks containerd itself.
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { editConfig } from '../../../src/core/containerd/edit.ts';
import { importsOf, loadConfig, type ConfigFiles } from '../../../src/core/containerd/load.ts';
import { CRI, CRI_IMAGES, CRI_RUNTIME, formatKey, MAIN_FILE } from '../../../src/core/containerd/names.ts';
import { revertFile } from '../../../src/core/containerd/revert.ts';
import { settingsOf, type Setting } from '../../../src/core/containerd/settings.ts';
import type { ConfigVersion, ContainerdVersion } from '../../../src/core/containerd/versions.ts';
import { valueOfToml } from '../../../src/core/formats/toml-edit.ts';
import { readToml } from '../../../src/core/formats/toml.ts';
import { anyConfigFiles, anyKeys, asSettings, RUNC_TYPE } from '../../support/containerd-configs.ts';
import { sweep } from '../../support/sweep.ts';

const release = (major: number, minor: number, patch = 0): ContainerdVersion => ({ major, minor, patch });
const [V16, V17, V20, V21, V23] = [release(1, 6, 20), release(1, 7, 24), release(2, 0), release(2, 1), release(2, 3)];
const DROP_IN = '/etc/containerd/conf.d/99-nvidia.toml';
const IMPORTS = 'imports = ["/etc/containerd/conf.d/*.toml"]\n';
const table = (plugin: string, rest = ''): string => `[plugins."${plugin}"${rest}]\n`;
const RUNC = `${table(CRI, '.containerd.runtimes.runc')}  runtime_type = "io.containerd.runc.v2"\n`;
const SYSTEMD = `${table(CRI, '.containerd.runtimes.runc.options')}  SystemdCgroup = true\n`;

function filesOf(main?: string, dropIn?: string): ConfigFiles {
  return {
    main: MAIN_FILE,
    texts: { ...(main !== undefined && { [MAIN_FILE]: main }), ...(dropIn && { [DROP_IN]: dropIn }) },
  };
}

function wanted(text: string): Setting[] {
  const toml = readToml({ file: 'wanted', text }, []);
  return toml ? settingsOf(toml) : [];
}

const DOWNLOADS = wanted(`version = 3\n${table(CRI_IMAGES)}max_concurrent_downloads = 8`);

describe('loading', () => {
  const main = `version = 2\n${IMPORTS}${table(CRI)}sandbox_image = "x"\n`;
  const deciders = (files: ConfigFiles, each: ContainerdVersion): string[] =>
    loadConfig(files, each).keys.map(({ path, file }) => `${path.at(-1)} ${file === MAIN_FILE ? 'main' : 'import'}`);

  it.each([
    [V17, `version = 2\n${table(CRI)}enable_cdi = true`, ['enable_cdi import']],
    [V17, `version = 2\n${table(CRI)}`, []],
    [V21, `version = 2\n${table(CRI)}enable_cdi = true`, ['sandbox main', 'enable_cdi import']],
    [V21, `version = 3\n${table(CRI_RUNTIME)}enable_cdi = true`, ['enable_cdi import']],
    [V23, '[plugins.cri]\nenable_cdi = true', ['sandbox main', 'enable_cdi import']],
  ])('merges an import as %j does: %s', (each, dropIn, expected) => {
    expect(deciders(filesOf(main, dropIn), each)).toEqual(expected);
  });

  it.each([
    [V17, filesOf(main, 'version = 3'), 'cannot read version 3'],
    [V23, filesOf(main, 'version = 3'), 'newer than the main file'],
    [V16, filesOf('imports = ["gone.toml"]'), '/etc/containerd/gone.toml, which does not exist'],
    [V16, filesOf('version = 2\n[plugins.cri]'), 'short name'],
    [V16, filesOf('version = '), 'Not valid TOML'],
  ])('says why %j would not start, and edits nothing', (each, files, message) => {
    expect(editConfig(files, each, DOWNLOADS)).toEqual({
      texts: {},
      diagnostics: [expect.objectContaining({ message: expect.stringContaining(message) })],
    });
  });

  it('starts a relative glob at the file only from 1.6.29 and 1.7.16', () => {
    const text = 'imports = ["d/*.toml", "../a.toml"]';
    expect(importsOf(MAIN_FILE, text, V16)).toEqual(['/d/*.toml', '/etc/a.toml']);
    expect(importsOf(MAIN_FILE, text, V17)).toEqual(['/etc/containerd/d/*.toml', '/etc/a.toml']);
  });

  it('loads each file once, breadth first', () => {
    const texts = {
      '/m': 'imports = ["/d/[a-b]*.t"]',
      '/d/b.t': '',
      '/d/a.t': 'imports = ["/m", "c.t"]',
      '/d/c.t': '',
      '/d/a/x.t': '',
    };
    expect(loadConfig({ main: '/m', texts }, V17).order).toEqual(['/m', '/d/a.t', '/d/b.t', '/d/c.t']);
  });
});

describe('editing', () => {
  it("edits NVIDIA's copy of the section on containerd 1, and the main file on 2", () => {
    const section = `${table(CRI)}  sandbox_image = "x" # ours\n\n${RUNC}`;
    const files = filesOf(`version = 2\n${IMPORTS}${section}`, `version = 2\n${section}`);
    const edited = (path: string): object => ({
      [path]: files.texts[path]?.replace('# ours\n', '# ours\n  max_concurrent_downloads = 8\n'),
    });
    expect(editConfig(files, V17, DOWNLOADS).texts).toEqual(edited(DROP_IN));
    expect(editConfig(files, V21, DOWNLOADS).texts).toEqual(edited(MAIN_FILE));
  });

  it("keeps containerd 1's built-in runc, in a node with no file", () => {
    expect(editConfig(filesOf(), V16, wanted(`version = 2\n${SYSTEMD}`)).texts).toEqual({
      [MAIN_FILE]: `version = 2\n\n${SYSTEMD}\n${RUNC}`,
    });
  });

  it('never leaves bin_dir beside bin_dirs', () => {
    const cni = `version = 3\n${table(CRI_RUNTIME, '.cni')}`;
    const edit = (main: string, each: ContainerdVersion, folders: string): string | undefined =>
      editConfig(filesOf(cni + main), each, wanted(`${cni}bin_dirs = ${folders}`)).texts[MAIN_FILE];
    expect(edit('bin_dir = "/a"\n', V21, '["/b", "/c"]')).toEqual(`${cni}  bin_dirs = ["/b", "/c"]\n`);
    expect(edit('bin_dir = "/a"\n', V20, '["/b"]')).toEqual(`${cni}bin_dir = "/b"\n`);
    expect(edit('', V20, '["/b", "/c"]')).toBeUndefined();
  });

  it('replaces a key that the node has in another case, and gives it back', () => {
    const original = `version = 2\n${RUNC}${SYSTEMD.replace('SystemdCgroup = true', 'systemdCgroup = false')}`;
    const written = editConfig(filesOf(original), V21, wanted(`version = 2\n${SYSTEMD}`)).texts[MAIN_FILE] ?? '';
    expect(written).toEqual(`version = 2\n${RUNC}${SYSTEMD}`);
    expect(revertFile({ original, written, current: `# theirs\n${written}` })).toEqual({
      text: `# theirs\n${original}`,
    });
  });

  it('replaces a list of tables', () => {
    const unpack = '[[plugins."io.containerd.transfer.v1.local".unpack_config]]\n';
    const files = filesOf(`version = 2\n${unpack}platform = "a"\n${unpack}platform = "b"\n`);
    const { texts } = editConfig(files, V17, wanted(`version = 2\n${unpack}platform = "c"`));
    expect(valueOfToml(texts[MAIN_FILE] ?? '')).toEqual(valueOfToml(`version = 2\n${unpack}platform = "c"`));
  });

  it.each([
    [V17, `${table(CRI_IMAGES)}use_local_image_pull = true`, 'containerd-no-equivalent'],
    [V17, `${table(CRI_RUNTIME, '.cni')}bin_dirs = ["/a", "/b"]`, 'containerd-no-equivalent'],
    [V21, `${table(CRI_RUNTIME)}containerd = 1`, 'containerd-config'],
    [V21, `${table(CRI)}sandbox_image = "x"`, 'containerd-config'],
  ])('names, at its line, what %j cannot take: %s', (each, text, code) => {
    expect(editConfig(filesOf(`version = 2\n${RUNC}`), each, wanted(`version = 3\n${text}`))).toEqual({
      texts: {},
      diagnostics: [expect.objectContaining({ code, file: 'wanted', line: 3 })],
    });
  });

  it.each<[ContainerdVersion, ConfigVersion[]]>([
    [V16, [1, 2, 2]],
    [V21, [1, 2, 3, 3]],
    [V23, [2, 3, 4, 4]],
  ])(
    'on %j sets exactly the wanted keys, keeps comments, and can be undone after an edit by others',
    (each, versions) => {
      let edits = 0;
      const valuesOf = (files: ConfigFiles): Record<string, unknown> =>
        Object.fromEntries(loadConfig(files, each).keys.map(({ path, value }) => [formatKey(path), value]));
      const property = fc.property(
        anyConfigFiles('/etc/containerd', versions),
        anyKeys.map(asSettings),
        (files, keys) => {
          const { texts, diagnostics } = editConfig(files, each, keys);
          if (diagnostics.length > 0) return;
          edits++;
          const edited = { ...files, texts: { ...files.texts, ...texts } };
          const ours = Object.fromEntries(keys.map(({ path, value }) => [formatKey(path), value]));
          const either = { [formatKey(RUNC_TYPE)]: 'either' };
          expect({ ...valuesOf(edited), ...either }).toEqual({ ...valuesOf(files), ...ours, ...either });
          expect(editConfig(edited, each, keys)).toEqual({ texts: {}, diagnostics: [] });

          const undone = { ...files.texts };
          for (const [path, written] of Object.entries(texts)) {
            const original = files.texts[path];
            expect(written.split('# a table').length).toEqual((original ?? '').split('# a table').length);
            expect(revertFile({ original, written, current: written })).toEqual({ text: original });
            const reverted = revertFile({ original, written, current: `temp = "/theirs"\n${written}` });
            undone[path] = ('text' in reverted && reverted.text) || '';
            expect(undone[path]).toContain('temp = "/theirs"');
          }
          expect({ ...valuesOf({ ...files, texts: undone }), temp: '' }).toEqual({ ...valuesOf(files), temp: '' });
        },
      );
      const numRuns = sweep(20, 600);
      fc.assert(property, { seed: 15, numRuns, endOnFailure: true });
      expect(edits).toBeGreaterThan(numRuns / 2);
    },
  );
});

describe('reverting', () => {
  const original = `version = 2\n${table(CRI)}  max_concurrent_downloads = 3 # slow\n`;
  const keys = [...DOWNLOADS, ...wanted(`version = 2\n${SYSTEMD}`)];
  const written = editConfig(filesOf(original), V16, keys).texts[MAIN_FILE] ?? '';
  const NVIDIA = `${table(CRI, '.containerd.runtimes.nvidia')}  runtime_type = "x"\n`;

  it.each([
    ['a comment', `# theirs\n${written}`, `# theirs\n${original}`],
    ['their value for our key', written.replace('= 8', '= 5'), original.replace('= 3', '= 5')],
    ['runc, beside their runtime', written + NVIDIA, `${original}\n${RUNC}${NVIDIA}`],
    [
      'their migration',
      `version = 3\n${table(CRI_IMAGES)}max_concurrent_downloads = 8\n`,
      `version = 3\n${table(CRI_IMAGES)}max_concurrent_downloads = 3\n`,
    ],
  ])('keeps %s', (_name, current, text) => {
    expect(revertFile({ original, written, current })).toEqual({ text });
  });

  it('keeps the version of a file that we made, for the tables that others have added', () => {
    const made = editConfig(filesOf(), V16, DOWNLOADS).texts[MAIN_FILE] ?? '';
    const reverted = revertFile({ original: undefined, written: made, current: made + NVIDIA });
    expect(valueOfToml(('text' in reverted && reverted.text) || '')).toEqual(valueOfToml(`version = 2\n${NVIDIA}`));
  });

  it('does not guess at a broken file', () => {
    expect(revertFile({ original, written, current: `${written}[` })).toEqual({
      problem: 'it is no longer valid TOML',
    });
  });
});
