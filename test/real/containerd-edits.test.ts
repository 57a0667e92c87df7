// `containerd config dump` of 1.6, 1.7 and 2 judges how we load and edit its files. No daemon is started.
import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { editConfig } from '../../src/core/containerd/edit.ts';
import { loadConfig, type ConfigFiles } from '../../src/core/containerd/load.ts';
import { formatKey, fullPluginName, renamePlugins, RUNTIMES_KEY } from '../../src/core/containerd/names.ts';
import { settingsOf, type Setting } from '../../src/core/containerd/settings.ts';
import { parseContainerdVersion, type ConfigVersion } from '../../src/core/containerd/versions.ts';
import { readToml } from '../../src/core/formats/toml.ts';
import { startsWithPath, type Json } from '../../src/core/values/json.ts';
import { anyConfigFiles, anyKeys, asSettings } from '../support/containerd-configs.ts';
import { scratch } from '../support/run.ts';
import { describeInFull } from './support/judges.ts';

const CASES = Number(process.env.CASES ?? 100);

/** By neutral name. `undefined` if containerd refuses the files. */
function dump(program: string, folder: string, { main, texts }: ConfigFiles): Map<string, Json> | undefined {
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(`${folder}/conf.d`, { recursive: true });
  for (const [path, text] of Object.entries({ [main]: '', ...texts })) writeFileSync(path, text);
  const { status, stdout } = spawnSync(program, ['--config', main, 'config', 'dump'], { encoding: 'utf8' });
  const toml = status === 0 ? readToml({ file: 'dump', text: stdout }, []) : undefined;
  if (!toml) return undefined;
  // These come in a random order.
  delete toml.value.imports;
  // containerd 1 prints the lists of a file of version 1 as they are written, and keeps a list's repeats.
  const keys = settingsOf(toml).map((key) => renamePlugins(key, fullPluginName));
  return new Map(keys.map(({ path, value }) => [formatKey(path), Array.isArray(value) ? [...new Set(value)] : value]));
}

describeInFull("containerd's own reading of our edits", 'tools', () => {
  it.each<[string, ConfigVersion[]]>([
    ['bookworm', [1, 2, 2]],
    ['trixie', [1, 2, 2]],
    ['forky', [1, 2, 2, 3, 3]],
  ])("agrees with Debian %s's containerd", (suite, versions) => {
    const env = { ...process.env, CONTAINERD_SUITE: suite };
    const program = `${execFileSync('lab/containerd2.sh', { env, encoding: 'utf8' }).trim()}/usr/bin/containerd`;
    const release = parseContainerdVersion(execFileSync(program, ['--version'], { encoding: 'utf8' }));
    if (!release) throw new Error(`${program} gives no version`);
    const folder = `${scratch()}/containerd`;
    const counts = { unloadable: 0, refused: 0, edited: 0 };

    const judge = (files: ConfigFiles, wanted: Setting[]): keyof typeof counts => {
      const before = dump(program, folder, files);
      const loaded = loadConfig(files, release);
      expect(loaded.diagnostics.length > 0).toBe(before === undefined);
      if (!before) return 'unloadable';
      for (const { path, value } of loaded.keys) expect(before.get(formatKey(path)), formatKey(path)).toEqual(value);

      const { texts, diagnostics } = editConfig(files, release, wanted);
      if (diagnostics.length > 0) return 'refused';
      const after = dump(program, folder, { ...files, texts: { ...files.texts, ...texts } });
      const expected = new Map([...before, ...wanted.map(({ path, value }) => [formatKey(path), value] as const)]);
      for (const [name, value] of expected) {
        // containerd 1 prints the zero values of its built-in runc, which the shim also takes for absent options.
        const isZeroOption = name.includes('.runtimes.runc.options.') && !value && !after?.has(name);
        // An empty sandbox_mode is podsandbox, and bin_dirs replaces bin_dir.
        const isImplied = name.endsWith('.runc.sandboxer') || name.endsWith('.cni.bin_dir');
        const isWanted = wanted.some(({ path }) => formatKey(path) === name);
        if (isWanted || !(isZeroOption || isImplied)) expect(after?.get(name), name).toEqual(value);
      }
      const isOfNewTable = (name: string): boolean =>
        name.includes('.registry.configs.') ||
        (name.includes('.runtimes.') && wanted.some(({ path }) => startsWithPath(path, RUNTIMES_KEY)));
      expect(
        [...(after?.keys() ?? [])].filter(
          (name) => !expected.has(name) && !isOfNewTable(name) && after?.get(name) !== '',
        ),
      ).toEqual([]);
      return 'edited';
    };
    const property = fc.property(anyConfigFiles(folder, versions), anyKeys.map(asSettings), (files, wanted) => {
      counts[judge(files, wanted)]++;
    });
    fc.assert(property, {
      seed: 15,
      numRuns: CASES,
      endOnFailure: true,
    });
    console.log(suite, counts);
    expect(counts.edited).toBeGreaterThan(CASES * 0.6);
  });
});
