// The credentials in a hosts.toml.
import type { Located } from '../formats/located.ts';
import { readToml } from '../formats/toml.ts';
import { cleartextCredentials, isCredentialHeader } from '../values/cleartext.ts';
import type { Diagnostic } from '../values/diagnostic.ts';
import { asObject, isObject, leaves, type Json, type JsonObject, type Path } from '../values/json.ts';

export function hasCredentialHeader(file: string, text: string): boolean {
  const hosts = file.endsWith('/hosts.toml') ? readToml({ file, text }, []) : undefined;
  return leaves(hosts?.value ?? {}).some(
    ([path, value]) => path.at(-2) === 'header' && isCredentialHeader(String(path.at(-1)), value),
  );
}

/** Those that it would send unencrypted. */
export function credentialsInHosts(document: Located<JsonObject>): Diagnostic[] {
  const { server, host } = document.value;
  const inTable = (url: Json | undefined, table: Json, path: Path, urlPath: Path): Diagnostic[] => {
    if (typeof url !== 'string' || !isObject(table)) return [];
    const headers = asObject(table.header);
    return cleartextCredentials(url, headers, (name) =>
      document.at(name === undefined ? urlPath : [...path, 'header', name]),
    );
  };
  const mirrors = Object.entries(asObject(host));
  return [
    ...inTable(server, document.value, [], ['server']),
    ...mirrors.flatMap(([url, table]) => inTable(url, table, ['host', url], ['host', url])),
  ];
}
