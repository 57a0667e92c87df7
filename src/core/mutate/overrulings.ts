// What in an OperatingSystemConfig would keep the kubelet from using the settings that we put there.
import { readYaml } from '../formats/yaml-read.ts';
import type { WrapperRule } from '../kubelet/override.ts';
import { GARDENER_KUBELET } from '../profile/provider.ts';
import { formatPath, getAt, leaves, sameJson, type JsonObject } from '../values/json.ts';
import type { KubeletUnit } from './kubelet-unit.ts';
import type { SystemContent } from './system-content.ts';

const { file: FILE, unit: UNIT } = GARDENER_KUBELET;

/** A sentence for each. */
export function overrulings(
  content: SystemContent,
  unit: KubeletUnit,
  fields: JsonObject,
  rules: readonly WrapperRule[],
): string[] {
  return [...otherMainFile(unit, fields), ...laterFiles(content, unit, fields), ...variables(content, unit, rules)];
}

function flagValue({ flags }: KubeletUnit, flag: string): string | undefined {
  return flags.findLast(({ name }) => name === flag)?.text;
}

function otherMainFile(unit: KubeletUnit, fields: JsonObject): string[] {
  const path = flagValue(unit, 'config') ?? FILE;
  if (path === FILE || path.includes('$') || Object.keys(fields).length === 0) return [];
  return [`The kubelet reads ${path}, so it would not see the profile's settings in ${FILE}.`];
}

function laterFiles(content: SystemContent, unit: KubeletUnit, fields: JsonObject): string[] {
  const folder = flagValue(unit, 'config-dir')?.replace(/\/?$/, '/');
  if (folder === undefined) return [];
  const dropIns = content.inlineFiles((path) => path.startsWith(folder) && path.endsWith('.conf'));
  return dropIns.flatMap(({ path: file, text }) => {
    const theirs = readYaml({ file, text })[0]?.content?.value;
    return leaves(fields)
      .filter(([path, ours]) => !sameJson(getAt(theirs, path) ?? ours, ours))
      .map(([path]) => `${file} sets ${formatPath(path)}, which would overrule the profile's value.`);
  });
}

function variables(content: SystemContent, unit: KubeletUnit, rules: readonly WrapperRule[]): string[] {
  // An added flag comes last, and so wins.
  const added = new Set(rules.filter(({ action }) => action === 'add').map(({ flag }) => flag));
  const flags = rules.filter(({ action }) => action !== 'remove-gate').map(({ flag }) => flag);
  const hiding = [...new Set(flags)].filter((flag) => !added.has(flag));
  const files = new Set(unit.values('EnvironmentFile').map((path) => path.replace(/^-/, '')));
  const sources = [
    { path: `A variable of ${UNIT}`, text: unit.values('Environment').join('\n') },
    ...content.inlineFiles((path) => files.has(path)),
  ];
  return sources.flatMap(({ path, text }) => {
    const words = new Set(text.replace(/^[ \t]*[#;].*/gm, '').split(/[\s"'=]+/));
    return hiding
      .filter((flag) => words.has(`--${flag}`))
      .map((flag) => `${path} sets --${flag}, which would overrule the profile's value.`);
  });
}
