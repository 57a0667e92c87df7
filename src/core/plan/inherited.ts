// What `render` and other owners gave a node. A change writes the same files, and must not drop what it does not name.
import { OWN_FOLDER } from '../ensure/kubelet-files.ts';
import type { NodeConfig, Sysctl } from '../ensure/node-config.ts';
import { locatedAt } from '../formats/located.ts';
import type { Profile } from '../profile/profile.ts';
import { startOf } from '../values/diagnostic.ts';
import { mergeByKey, own } from '../values/json.ts';
import type { HostFacts } from './facts.ts';
import { originalOf } from './host-state.ts';
import { actorOf, hasKubeletSettings, otherOwners } from './owners.ts';
import { kubeletSettingsIn, modulesIn, sysctlsIn, textOf, type Reader } from './shared-files.ts';

type KernelSettings = Pick<NodeConfig, 'sysctls' | 'kernelModules'>;

const origin = startOf(OWN_FOLDER);

/** Their kubelet settings, as one profile below all others. */
export function inheritedProfiles(host: HostFacts): Profile[] {
  const kubelet = otherOwners(host).reduce(
    (lower, { kubelet: { config, flags } }) => ({
      config: mergeByKey(lower.config, config),
      flags: { ...lower.flags, ...flags },
    }),
    kubeletSettingsIn(asFound(host)),
  );
  if (!hasKubeletSettings({ kubelet })) return [];
  return [{ name: 'rendered', spec: locatedAt({ priority: Number.MIN_SAFE_INTEGER, kubelet }, origin) }];
}

/** What the files that act at boot must hold. Where no owner has a line, the file stays as it was found. */
export function withInheritedLines(ours: KernelSettings, host: HostFacts): KernelSettings {
  const read = asFound(host);
  const theirs = Object.entries(host.state.sysctls).flatMap(([name, { owner, written, mayFail }]): Sysctl[] =>
    owner === actorOf(host) || written === undefined ? [] : [{ name, value: written, mayFail, origin }],
  );
  const theirModules = otherOwners(host).flatMap(({ modules }) => modules.map((name) => ({ name, origin })));
  return {
    sysctls: over(
      sysctlsIn(read).map((line) => ({ ...line, origin })),
      [...theirs, ...ours.sysctls],
    ),
    kernelModules: over(
      modulesIn(read).map((name) => ({ name, origin })),
      [...theirModules, ...ours.kernelModules],
    ),
  };
}

function over<T extends { name: string }>(rendered: readonly T[], owned: readonly T[]): T[] {
  return owned.length === 0 ? [] : [...new Map([...rendered, ...owned].map((item) => [item.name, item])).values()];
}

function asFound(host: HostFacts): Reader {
  return (path) => {
    const known = own(host.state.files, path);
    return known && !known.hadOriginal ? '' : textOf(host.entry(known ? originalOf(path) : path));
  };
}
