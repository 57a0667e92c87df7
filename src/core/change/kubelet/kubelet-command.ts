// Works out the kubelet's arguments from its unit's files, as systemd would.
import { KUBELET_UNIT } from '../../ensure/host-layout.ts';
import { readFlagText, readVariables, type Argument } from '../../formats/flag-file.ts';
import { parseUnit } from '../../formats/unit.ts';
import { compareText } from '../../values/json.ts';
import type { Reader } from '../files/shared-files.ts';
import { shapesUnit, unitFileAt } from '../units/unit-paths.ts';

/** Of `paths`, only the unit's files count. Of two with one name the later does, unless the earlier is in /etc. */
export function kubeletArguments(paths: readonly string[], read: Reader): Argument[] {
  const byName = new Map<string, string>();
  for (const path of paths.filter((each) => unitFileAt(each) && shapesUnit(each, KUBELET_UNIT) && read(each) !== '')) {
    const name = unitFileAt(path)?.isDropIn ? path.slice(path.lastIndexOf('/')) : '';
    if (!byName.get(name)?.startsWith('/etc/')) byName.set(name, path);
  }
  const files = [...byName].sort(([a], [b]) => compareText(a, b)).map(([, path]) => path);
  const valuesOf = (key: string): { file: string; value: string }[] => {
    const all = files.flatMap((file) =>
      parseUnit(read(file))
        .filter((directive) => directive.section === 'Service' && directive.key === key)
        .map(({ value }) => ({ file, value })),
    );
    return all.slice(all.findLastIndex(({ value }) => value === '') + 1);
  };

  const variables = new Map<string, { file: string; value: string }>();
  for (const { file, value: line } of valuesOf('Environment')) {
    for (const { text } of readFlagText(file, line, [])) {
      const [, name, value = ''] = /^(\w+)=(.*)$/s.exec(text) ?? [];
      if (name !== undefined) variables.set(name, { file, value });
    }
  }
  for (const file of valuesOf('EnvironmentFile').map(({ value }) => value.replace(/^-/, ''))) {
    for (const [name, value] of readVariables(read(file))) variables.set(name, { file, value });
  }

  const { file = '', value = '' } = valuesOf('ExecStart').at(-1) ?? {};
  const [, ...words] = readFlagText(file, value, []);
  return words.flatMap((word) => {
    if (!/^\$\w+$/.test(word.text)) {
      const text = word.text.replace(/\$\{(\w+)\}/g, (_, name: string) => variables.get(name)?.value ?? '');
      return [{ ...word, text }];
    }
    const variable = variables.get(word.text.slice(1));
    return variable ? readFlagText(variable.file, variable.value, []) : [];
  });
}
