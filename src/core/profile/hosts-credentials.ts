// The credentials that a hosts.toml would send unencrypted.
import type { Located } from '../formats/located.ts';
import { cleartextCredentials } from '../values/cleartext.ts';
import type { Diagnostic } from '../values/diagnostic.ts';
import { asObject, isObject, type Json, type JsonObject, type Path } from '../values/json.ts';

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
