// Words the shared rules' diagnostics with the names that the user's own document has.
import type { Pool } from '../platforms/pool.ts';
import type { Diagnostic } from '../values/diagnostic.ts';
import { formatPath, leaves } from '../values/json.ts';
import { withoutCredentials } from '../values/redact.ts';
import { userConfigs } from './pool-setup.ts';

/** A field's whole name, outside quotes. */
const NAME = /"[^"]*"|(?<![\w.-])(?:--)?[a-z]\w*(?:[.-]\w+|\["[^"]*"\]|\[\d+\])*/g;

export function inUsersWords(pool: Pool, diagnostics: readonly Diagnostic[]): Diagnostic[] {
  const names = diagnostics.length > 0 ? namesIn(pool) : new Map<string, string>();
  const reword = (text: string): string => text.replace(NAME, (name) => names.get(name) ?? name);
  return diagnostics.map((diagnostic) => ({
    ...diagnostic,
    message: reword(diagnostic.message),
    // A reader of a platform's document has no profile.
    fix: reword(diagnostic.fix).replace(/ A NodeProfile [^.]*\.$/, ''),
  }));
}

function namesIn(pool: Pool): Map<string, string> {
  const names = new Map(Object.entries(pool.names ?? {}));
  for (const config of userConfigs(pool.layers)) {
    for (const [path] of leaves(config.value)) {
      const [kubelets, users] = [formatPath(path), config.at(path).path];
      const isRenamed = users !== '' && users !== kubelets && !users.endsWith(`.${kubelets}`);
      if (isRenamed && !names.has(kubelets)) names.set(kubelets, withoutCredentials(users));
    }
  }
  return names;
}
