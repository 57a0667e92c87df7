/** Every key in a document as a dotted path. The entries of a list share their list's path. */
export function keyPaths(value: unknown, parent = ''): string[] {
  if (Array.isArray(value)) return [...new Set(value.flatMap((item) => keyPaths(item, parent)))];
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, member]) => [parent + key, ...keyPaths(member, `${parent}${key}.`)]);
}
