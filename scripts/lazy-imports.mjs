// An esbuild plugin that loads a module when one of its exports is first used, and not at start-up.
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const DECLARATION = /^export (const|class|(?:async )?function\*?) (\w+)/gm;
const OTHER_EXPORT = /^export (?!type |interface |(?:const|class|(?:async )?function\*?) \w)/m;

/** esbuild runs a module that is reached by `require` at that call. */
function standIn(file) {
  const kinds = new Map(Array.from(readFileSync(file, 'utf8').matchAll(DECLARATION), ([, kind, name]) => [name, kind]));
  const names = [...kinds.keys()];
  const functions = names.filter((name) => kinds.get(name).includes('function'));
  const values = names.filter((name) => !functions.includes(name));
  const load = (name) => `(_${name} ??= require(${JSON.stringify(file)}).${name})`;

  // A function waits for its first call, so that a table may list it without loading it.
  const declarations = [
    ...names.map((name) => `let _${name};`),
    ...functions.map((name) => `function ${name}(...args) { return ${load(name)}(...args); }`),
  ].join('\n');
  if (values.length === 0) return `${declarations}\nexport { ${functions.join(', ')} };`;

  // An import from CommonJS is slower, but esbuild reads it at each use, which lets a value wait too.
  const getters = values.map((name) => `get ${name}() { return ${load(name)}; }`);
  return `${declarations}\nmodule.exports = { ${[...functions, ...getters].join(', ')} };`;
}

/** Defers the modules that match a pattern. One that has a list of exports, or a default one, loads as usual. */
export function loadedAtFirstUse(patterns) {
  return {
    name: 'loaded-at-first-use',
    setup(bundler) {
      bundler.onResolve({ filter: /^\..*\.ts$/, namespace: 'file' }, ({ path, kind, resolveDir }) => {
        const file = join(resolveDir, path);
        if (kind !== 'import-statement' || !patterns.some((pattern) => pattern.test(file))) return undefined;
        return OTHER_EXPORT.test(readFileSync(file, 'utf8')) ? undefined : { path: file, namespace: 'lazy' };
      });
      bundler.onLoad({ filter: /./, namespace: 'lazy' }, ({ path }) => ({
        contents: standIn(path),
        resolveDir: dirname(path),
      }));
    },
  };
}
