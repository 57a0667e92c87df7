// Mirrors that are valid, but unlikely to be what was meant: in a profile's `registries`, and in a hosts.toml.
import type { Located } from '../formats/located.ts';
import { withScheme } from '../platforms/from-hosts.ts';
import type { ProfileSpec } from '../profile/schema.ts';
import { diagnose, type Diagnostic, type Position } from '../values/diagnostic.ts';
import { asObject, isObject, type Json, type JsonObject, type Path } from '../values/json.ts';
import type { Machine } from '../values/machine.ts';

/** The messages quote no URL, since a file's text may be secret. `setOverride` is how this format turns it on. */
function* pathWarnings(url: string, overrides: boolean, at: () => Position, setOverride: string): Iterable<Diagnostic> {
  const steps = URL.canParse(url) ? new URL(url).pathname.split('/').filter(Boolean) : undefined;
  if (!steps) return;
  const warn = (message: string, fix: string): Diagnostic => diagnose('mirror-path', at(), message, fix);
  const addsV2 = !overrides && steps.at(-1) !== 'v2';
  if (steps.at(-1) === 'v2' && steps.at(-2) === 'v2') {
    yield warn('The path ends in /v2 twice.', 'Remove one /v2.');
  } else if (addsV2 && steps.includes('v2')) {
    const message =
      'containerd adds /v2 to a path that does not end in it, so it asks for /v2/.../v2/ and finds no image.';
    yield warn(message, `To use the path as it is, ${setOverride}.`);
  } else if (addsV2 && steps.length > 0) {
    const fix = `For a project of Harbor, ECR or the like, write /v2 before the path and ${setOverride}. If /v2 does belong after it, end the URL in /v2.`;
    yield warn('containerd adds /v2 after this path, but most registries have it first.', fix);
  } else if (overrides && steps.length === 0) {
    const message =
      "The URL has no path, and its override keeps containerd from adding /v2, the root of a registry's API.";
    yield warn(message, 'End the URL in /v2, or remove the override.');
  }
}

function unverified(name: string, at: Position, authority: string): Diagnostic {
  const message = `With ${name} the mirror's certificate is not checked, so anyone on the way can serve images in its name.`;
  return diagnose('unverified-tls', at, message, `Remove it, and give the certificate's authority in ${authority}.`);
}

export function* registryWarnings(spec: Located<ProfileSpec>, { runtime }: Machine): Iterable<Diagnostic> {
  for (const [index, { server, mirrors = [] }] of (spec.value.registries ?? []).entries()) {
    if (server !== undefined && runtime === 'containerd') {
      const at = (): Position => spec.at(['registries', index, 'server']);
      yield* pathWarnings(server, false, at, 'make it the last mirror, with overridePath: true');
    }
    for (const [position, { url, overridePath = false, skipVerify }] of mirrors.entries()) {
      const at = (key: string): Position => spec.at(['registries', index, 'mirrors', position, key]);
      if (runtime === 'containerd') yield* pathWarnings(url, overridePath, () => at('url'), 'set overridePath: true');
      if (skipVerify) yield unverified('skipVerify', at('skipVerify'), 'ca or caFrom');
    }
  }
}

export function* hostsWarnings(document: Located<JsonObject>): Iterable<Diagnostic> {
  const { server, host } = document.value;
  const mirrors = Object.entries(asObject(host));
  const tables: [url: Json | undefined, table: Json, path: Path][] = [
    [server, document.value, []],
    ...mirrors.map(([url, table]): [Json, Json, Path] => [url, table, ['host', url]]),
  ];
  for (const [url, table, path] of tables) {
    if (!isObject(table)) continue;
    const at = (): Position => document.at(path.length > 0 ? path : ['server']);
    if (typeof url === 'string' && url !== '') {
      yield* pathWarnings(withScheme(url), table.override_path === true, at, 'set override_path = true');
    }
    if (table.skip_verify === true) yield unverified('skip_verify', document.at([...path, 'skip_verify']), 'ca');
  }
}
