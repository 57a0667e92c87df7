// The `registries` for which `render` wrote a pool's hosts.toml files.
import { authorityPath, hostsPath, hostsText } from '../ensure/registries.ts';
import { withValue } from '../formats/located.ts';
import { partsFromHosts } from '../platforms/from-hosts.ts';
import { embeddedToml } from '../platforms/pool-embedded.ts';
import type { Placed } from '../platforms/pool-fields.ts';
import { hasCredentialHeader } from '../profile/hosts-credentials.ts';
import type { RegistrySpec } from '../profile/schema.ts';
import { hasErrors } from '../values/diagnostic.ts';
import { getAt } from '../values/json.ts';
import { checkHosts } from './hosts.ts';
import type { CarriedFile, CarriedFiles } from './pool-carried.ts';

const OWN_COMMENTS = /^# testImage: .*\n\n|^ {2}# verify: false\n/gm;

export function ownRegistries(carried: CarriedFiles): Placed[] {
  const found = carried.paths.flatMap((path) => {
    const file = path.endsWith('/hosts.toml') ? carried.find(path) : undefined;
    const registry = file && registryOf(file, carried);
    if (!file || !registry) return [];
    carried.take(path);
    for (const [index, { ca }] of (registry.mirrors ?? []).entries()) {
      if (ca !== undefined) carried.take(authorityPath(registry.host, index));
    }
    const ifExists = getAt(file.item.value, ['ifExists']);
    return [withValue(file.item, { ...registry, ...(ifExists !== undefined && { ifExists }) })];
  });
  return found.map((registry, index) => [['registries', carried.lengthOf('registries') + index], registry]);
}

/** Only if rendering the entry gives this very file, so that nothing is lost. */
function registryOf({ path, text }: CarriedFile, carried: CarriedFiles): RegistrySpec | undefined {
  const document = embeddedToml(text, []);
  if (!document || hasErrors(checkHosts(document))) return undefined;
  const readNamed = (name: string): string | undefined => carried.find(name)?.text.text;
  const [registry] = partsFromHosts({ document, text: text.text, path, readNamed }, [], []).registries ?? [];
  if (!registry || hostsPath(registry.host) !== path) return undefined;
  const isOwn = hostsText(registry) === text.text.replace(OWN_COMMENTS, '');
  // As a file, one with a credential is kept out of a converted profile.
  return isOwn && !hasCredentialHeader(path, text.text) ? registry : undefined;
}
