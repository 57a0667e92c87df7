// The files that name kernel modules to load at boot.
import type { NodeConfig } from '../../ensure/node-config.ts';
import type { Diagnostic } from '../../values/diagnostic.ts';
import type { Embedded } from './embedded.ts';

export const MODULES_FILES = /^(\/etc|\/run|(\/usr(\/local)?)?\/lib)\/modules-load\.d\/[^/]+\.conf$/;

export function* checkModulesFile(file: Embedded): Iterable<Diagnostic> {
  const fix = 'Write one name on each line, with no options, comment or .ko. Options go in /etc/modprobe.d.';
  if (file.hasByteOrderMark) {
    const message = 'The byte-order mark would be read as part of the first line.';
    yield file.reportLine({ code: 'invalid-file', message, fix: 'Remove it.', warnOnly: true }, 1);
  }
  for (const { text, line } of file.settings()) {
    if (/^[\w:*-]+$/.test(text)) continue;
    yield file.reportLine({ code: 'invalid-file', message: 'This line is not the name of a module.', fix }, line);
  }
}

/** Whether anything in the profile loads the module, be it only a script. */
export function loadsModule(module: string, { kernelModules }: NodeConfig, texts: readonly Embedded[]): boolean {
  const isNamed = (text: string): boolean => text.replaceAll('-', '_').includes(module);
  const loads = (file: Embedded): boolean => {
    const isList = MODULES_FILES.test(file.path) || file.path === '/etc/modules';
    return [...file.settings()].some(({ text }) => isNamed(text) && (isList || text.includes('modprobe')));
  };
  return kernelModules.some(({ name }) => name.replaceAll('-', '_') === module) || texts.some(loads);
}
