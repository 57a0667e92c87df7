// An esbuild plugin that loads a module when one of its exports is first used, and not at start-up.
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const DECLARATION = /^export (const|class|(?:async )?function\*?) (\w+)/gm;
const OTHER_EXPORT = /^export (?!type |interface |(?:const|class|(?:async )?function\*?) \w)/m;

/** esbuild reads an import from CommonJS at each use, and runs a module that is reached by `require` at that call. */
function standIn(file) {
  // A function waits for its first call, so that a table may list it without loading it.
  const members = Array.from(readFileSync(file, 'utf8').matchAll(DECLARATION), ([, kind, name]) =>
    kind.includes('function')
      ? `${name}: (...args) => load().${name}(...args)`
      : `get ${name}() { return load().${name}; }`,
  );
  return `let loaded;
    const load = () => (loaded ??= require(${JSON.stringify(file)}));
    module.exports = { ${[...new Set(members)].join(', ')} };`;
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
