// An esbuild plugin that loads a module when one of its functions is first called, and not at start-up.
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const IMPORT = /^(?:import|export) (?!type )((?:\w+, )?(?:\{[^}]*\}|[\w* ]+)) from '([^']+)';/gm;

/** What a file takes from a module at run time. */
function importedNames(importer, specifier) {
  return [...readFileSync(importer, 'utf8').matchAll(IMPORT)]
    .filter(([, , from]) => from === specifier)
    .flatMap(([, clause]) => clause.split(/[{},]/))
    .map((name) => name.trim())
    .filter((name) => name !== '' && !name.startsWith('type '))
    .map((name) => name.replace(/ as \w+$/, ''));
}

function exportedFunctions(file) {
  const declarations = readFileSync(file, 'utf8').matchAll(/^export (?:async )?function\*? (\w+)/gm);
  return [...new Set(Array.from(declarations, ([, name]) => name))];
}

/** esbuild runs a module that is reached by `require` at that call. */
function standIn(file, names) {
  const calls = names.map((name) => `export const ${name} = (...args) => load().${name}(...args);`);
  return ['let loaded;', `const load = () => (loaded ??= require(${JSON.stringify(file)}));`, ...calls].join('\n');
}

/** Defers each import of a module that matches a pattern, if it names only functions. Others load it as usual. */
export function loadedAtFirstCall(patterns) {
  return {
    name: 'loaded-at-first-call',
    setup(bundler) {
      bundler.onResolve({ filter: /^\..*\.ts$/, namespace: 'file' }, ({ path, kind, importer, resolveDir }) => {
        const file = join(resolveDir, path);
        if (kind !== 'import-statement' || !patterns.some((pattern) => pattern.test(file))) return undefined;
        const names = importedNames(importer, path);
        const functions = exportedFunctions(file);
        const canWait = names.length > 0 && names.every((name) => functions.includes(name));
        return canWait ? { path: file, namespace: 'lazy' } : undefined;
      });
      bundler.onLoad({ filter: /./, namespace: 'lazy' }, ({ path }) => ({
        contents: standIn(path, exportedFunctions(path)),
        resolveDir: dirname(path),
      }));
    },
  };
}
