import type { Located } from '../formats/located.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { isObject, type JsonObject, type Path } from '../values/json.ts';
import type { MirrorSpec, RegistrySpec } from './schema.ts';

const CARRIED = ['capabilities', 'skip_verify', 'override_path', 'header'];

/** A valid hosts.toml as one entry of a profile's `registries`. */
export function registryFromHosts(document: Located<JsonObject>, diagnostics: Diagnostic[]): RegistrySpec {
  const leaveOut = (table: JsonObject, path: Path, carried: string[]): void => {
    for (const key of Object.keys(table).filter((name) => !carried.includes(name))) {
      const fix =
        key === 'ca'
          ? "Paste the certificate into the mirror's ca."
          : 'To keep it, put the whole file under spec.files.';
      diagnostics.push(diagnose('left-out', document.at([...path, key]), `${key} is not in the profile.`, fix));
    }
  };
  leaveOut(document.value, [], ['server', 'host']);

  const { server, host = {} } = document.value;
  const mirrors = Object.entries(host as Record<string, JsonObject>).map(([url, table]) => {
    leaveOut(table, ['host', url], CARRIED);
    return mirrorOf(url, table);
  });
  const serverUrl = typeof server === 'string' && server !== '' ? withScheme(server) : undefined;
  return { host: hostOf(document, serverUrl, diagnostics), ...(serverUrl && { server: serverUrl }), mirrors };
}

function withScheme(url: string): string {
  return url.startsWith('http') ? url : `https://${url}`;
}

function mirrorOf(url: string, table: JsonObject): MirrorSpec {
  const listed = (table.capabilities as string[] | undefined)?.map((name) => name.toLowerCase()) ?? [];
  // containerd reads an absent list as all three.
  const capabilities = (['pull', 'resolve', 'push'] as const).filter(
    (name) => listed.length === 0 || listed.includes(name),
  );
  const headers = Object.entries(isObject(table.header) ? table.header : {}).map(
    ([name, value]) => [name, [value as string | string[]].flat().join(', ')] as const,
  );
  return {
    url: withScheme(url),
    capabilities,
    ...(table.skip_verify === true && { skipVerify: true }),
    ...(table.override_path === true && { overridePath: true }),
    ...(headers.length > 0 && { headers: Object.fromEntries(headers) }),
  };
}

/** The file itself does not say which registry it is for; the name of its folder does. */
function hostOf(document: Located<JsonObject>, server: string | undefined, diagnostics: Diagnostic[]): string {
  const at = document.at([]);
  const folder = /(?:^|[\\/])([^\\/]+)[\\/]hosts\.toml$/.exec(at.file)?.[1] ?? '';
  if (/^(_default|localhost|[a-z\d][a-z\d.-]*(\.[a-z\d]+|:\d+))$/.test(folder) && folder !== 'certs.d') return folder;

  const serverHost = server !== undefined && URL.canParse(server) ? new URL(server).host : undefined;
  const host = serverHost?.replace(/^(registry-1|index)\.docker\.io$/, 'docker.io') ?? '_default';
  const message = `The file is not in a folder named after its registry, so the host ${host} is a guess.`;
  diagnostics.push(diagnose('needs-attention', at, message, 'Check host in the profile.'));
  return host;
}
