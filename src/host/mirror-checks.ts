// Which mirrors a change adds or alters, and so has to verify.
import { authorityPath, defaultServer, hostsPath, hostsText, hostTable } from '../core/ensure/registries.ts';
import type { MirrorSpec, RegistrySpec } from '../core/profile/schema.ts';

/** It holds the login, so never store or log it. */
export interface MirrorCheck {
  registry: RegistrySpec;
  mirror: MirrorSpec;
  caPath: string;
  /** The image that has to come through this mirror. */
  testImage?: string | undefined;
  /** The registry has no mirrors, and `mirror` stands for its server. */
  isServer?: boolean;
}

/** `read` gives a file as it was before the change. */
export function mirrorChecks(
  registries: readonly RegistrySpec[],
  read: (path: string) => string | undefined,
): MirrorCheck[] {
  return registries.flatMap((registry) => {
    const before = read(hostsPath(registry.host));
    if (!registry.mirrors?.length) return before === hostsText(registry) ? [] : serverCheck(registry);
    const tables = new Set(before?.split(/(?<=\n)\n/));
    return registry.mirrors.flatMap((mirror, index) => {
      const caPath = authorityPath(registry.host, index);
      const testImage = index === 0 ? registry.testImage : undefined;
      const hasSettings = testImage ? before === hostsText(registry) : tables.has(hostTable(mirror, caPath));
      const hasAuthority = !mirror.ca || read(caPath) === mirror.ca;
      return hasSettings && hasAuthority ? [] : [{ registry, mirror, caPath, testImage }];
    });
  });
}

/** A server may want a pod's pull secret, and has no `verify: false`. So only a test image holds a change up for it. */
function serverCheck(registry: RegistrySpec): MirrorCheck[] {
  const { server, testImage } = registry;
  if (server === undefined && testImage === undefined) return [];
  const url = server ?? defaultServer(namespaceOf({ registry })) ?? '';
  return [{ registry, mirror: { url, verify: testImage !== undefined }, caPath: '', testImage, isServer: true }];
}

/** The registry in the names of the images that the mirror is asked for. */
export function namespaceOf({ registry }: Pick<MirrorCheck, 'registry'>): string {
  return registry.host === '_default' ? 'docker.io' : registry.host;
}
