// Reads YAML or JSON into values that know their positions.
import { diagnose, startOf } from '../values/diagnostic.ts';
import { positionFinder, TOO_MANY_VALUES, type Source } from './source.ts';
import { readFullYaml, type YamlDocument } from './yaml-full.ts';
import { locate } from './yaml-marked.ts';
import { readSimpleYaml } from './yaml-simple.ts';

/** Reads every document of a YAML or JSON file the way Kubernetes does. */
export function readYaml(source: Source): YamlDocument[] {
  const roots = readSimpleYaml(source.text);
  if (!roots) return readFullYaml(source);
  if (roots === 'too-many-values') {
    const { message, fix } = TOO_MANY_VALUES;
    return [{ diagnostics: [diagnose('input-limit', startOf(source.file), message, fix)] }];
  }
  const find = positionFinder(source);
  return roots.map((root) => ({ content: locate(root, find, source.text), diagnostics: [] }));
}
