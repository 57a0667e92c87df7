// Finds the files that a configuration file of containerd imports.
import { valueOfToml } from '../formats/toml-edit.ts';
import { compareText, type JsonObject } from '../values/json.ts';
import { resolvePath } from '../values/names.ts';
import { loaderOf, type ContainerdVersion } from './versions.ts';

/** Absolute paths, and globs. A file that cannot be parsed has none. */
export function importsOf(path: string, text: string, release: ContainerdVersion): string[] {
  return importsIn(path, valueOfToml(text) ?? {}, release);
}

export function importsIn(path: string, { imports }: JsonObject, release: ContainerdVersion): string[] {
  const names = Array.isArray(imports) ? imports.filter((name) => typeof name === 'string') : [];
  const { hasRelativeGlobs } = loaderOf(release);
  // systemd starts a service in /.
  return names.map((name) => resolvePath(isGlob(name) && !hasRelativeGlobs ? '/' : `${path}/..`, name));
}

/** containerd takes `?` and `[` literally unless there is a `*` too. */
export function isGlob(name: string): boolean {
  return name.includes('*');
}

/** The paths that Go's `filepath.Glob` would give, in its order: sorted within each folder. */
export function matchGlob(glob: string, paths: readonly string[]): string[] {
  const source = glob.replace(/\*+|\[\^?(?:[^\]\\]|\\.)+\]|\\?./gs, (token) => {
    if (token.startsWith('*')) return '[^/]*';
    if (token === '?') return '[^/]';
    return token.length > 2 ? token : token.slice(-1).replace(/[^\w/]/, '\\$&');
  });
  const byFolder = (path: string): string => path.replaceAll('/', '\0');
  try {
    const pattern = new RegExp(`^${source}$`);
    return paths.filter((path) => pattern.test(path)).sort((a, b) => compareText(byFolder(a), byFolder(b)));
  } catch {
    // A range such as [z-a], which matches nothing.
    return [];
  }
}
