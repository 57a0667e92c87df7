// Whether each registry becomes an entry of `criConfig`, a listed hosts.toml, or both.
//
// Gardener's node agent writes listed files, then each entry's hosts.toml. After that it deletes the folder of an
// entry that is gone, and each file that is no longer listed. So a pool that has one form can never trade it for the
// other: it would be left with no hosts.toml.
import { authorityPath, defaultServer, hostsPath } from '../ensure/registries.ts';
import { withValue } from '../formats/located.ts';
import type { MirrorSpec, RegistrySpec } from '../profile/schema.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { getAt, isObject, type JsonObject } from '../values/json.ts';
import { inUse, type Subject } from './mutation.ts';
import { CONTAINERD, SystemContent } from './system-content.ts';

/** What Gardener's validation takes as an `upstream`. */
const UPSTREAM = /^(_default|[a-z\d]([a-z\d-]*[a-z\d])?(\.[a-z\d]([a-z\d-]*[a-z\d])?)*(:[1-9]\d*)?)$/;

/** Edits the entries, and returns the paths of the registries' files that must not be listed. */
export function placeRegistries(
  content: SystemContent,
  subject: Subject,
  registries: readonly RegistrySpec[],
  diagnostics: Diagnostic[],
): Set<string> {
  const needless = new Set<string>();
  const { object } = subject;
  if (!isObject(getAt(object.value, CONTAINERD))) return needless;
  const running = new SystemContent(withValue(object, inUse(subject) ?? {}));
  const at = object.at(CONTAINERD);

  for (const registry of registries) {
    const { host, mirrors = [] } = registry;
    const path = hostsPath(host);
    const hasFile = content.hasFile(path) || running.hasFile(path);
    const hasEntry = content.hasRegistry(host) || running.hasRegistry(host);
    const obstacle = obstacleToEntry(registry);

    if (registry.ifExists === 'Keep' && content.hasRegistry(host)) {
      const paths = [path, ...mirrors.map((_, index) => authorityPath(host, index))];
      for (const each of paths) if (!running.hasFile(each)) needless.add(each);
    } else if (obstacle === undefined) {
      if (hasEntry || !hasFile) content.ensureRegistry(host, registry.server ?? defaultServer(host), hostsOf(registry));
      if (!hasFile) needless.add(path);
    } else if (!running.hasRegistry(host)) {
      content.removeRegistry(host);
    } else {
      content.copyRegistry(host, running);
      const message =
        `The registry ${host} ${obstacle}, which takes a hosts.toml of its own. This pool has it in criConfig, ` +
        "and Gardener's node agent would overwrite or delete that file.";
      const fix = 'Undo that in the provider, or give it only to new pools with poolSelector.';
      // With the file listed, this is how the pool runs already.
      diagnostics.push(diagnose(running.hasFile(path) ? 'left-out' : 'not-editable', at, message, fix));
    }
  }
  return needless;
}

function obstacleToEntry({ host, mirrors = [] }: RegistrySpec): string | undefined {
  if (mirrors.some(({ skipVerify }) => skipVerify)) return 'has a mirror with skipVerify';
  if (mirrors.some(({ headers = {} }) => Object.keys(headers).length > 0)) return 'has a mirror with headers';
  // The agent would leave out the [host] table, without which containerd 1.6 and most of 1.7 ignore the file.
  if (mirrors.length === 0) return 'has no mirror';
  return UPSTREAM.test(host) ? undefined : 'is not a lower-case DNS name';
}

function hostsOf({ host, mirrors = [] }: RegistrySpec): JsonObject[] {
  return mirrors.map(({ url, capabilities = ['pull', 'resolve'], ca, overridePath }: MirrorSpec, index) => ({
    url,
    capabilities,
    ...(ca && { caCerts: [authorityPath(host, index)] }),
    ...(overridePath && { overridePath }),
  }));
}
