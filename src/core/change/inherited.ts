// What `render` and other owners gave a node. A change writes the same files, and must not drop what it does not name.
import { OWN_FOLDER, WRAPPER_PATH } from '../ensure/host-layout.ts';
import { fieldsFittedBy, pathOfFitted } from '../ensure/kubelet-as-found.ts';
import { fitFields } from '../ensure/kubelet-fit.ts';
import type { NodeConfig, Sysctl } from '../ensure/node-config.ts';
import { locatedAt, withValue } from '../formats/located.ts';
import { joinRemovals, underRemovals } from '../kubelet/removals.ts';
import type { Profile } from '../profile/profile.ts';
import { startOf } from '../values/diagnostic.ts';
import { clone, getAt, mergeByKey, own, setAt, type JsonObject } from '../values/json.ts';
import type { HostFacts } from './facts.ts';
import { originalOf, type Owner } from './host-state.ts';
import { actorOf, hasKubeletSettings, otherOwners } from './owners.ts';
import { kubeletSettingsIn, modulesIn, sysctlsIn, textOf, type Reader } from './files/shared-files.ts';

type KernelSettings = Pick<NodeConfig, 'sysctls' | 'kernelModules'>;

const origin = startOf(OWN_FOLDER);

type Settings = Pick<Owner, 'kubelet' | 'fitted'>;

/** Their kubelet settings as the kubelet gets them, as one profile below all others. `named` is the actor's own. */
export function inheritedProfiles(host: HostFacts, named?: NodeConfig): Profile[] {
  const { kubelet, fitted } = inheritedSettings(host, named);
  if (!hasKubeletSettings({ kubelet })) return [];
  const all = clone(mergeByKey(kubelet.config, named?.kubelet.config.value ?? {}));
  // The actor's defaults give way to what is inherited, so they have no say in a sum.
  for (const path of (named?.kubelet.fitted?.fields ?? []).map(pathOfFitted)) {
    setAt(all, path, getAt(kubelet.config, path) ?? getAt(all, path));
  }
  const config = mergeByKey(kubelet.config, fitFields(fitted, all, host.kubelet.base, host.machine.memory));
  const spec = { priority: Number.MIN_SAFE_INTEGER, kubelet: { ...kubelet, config } };
  return [{ name: 'rendered', spec: locatedAt(spec, origin) }];
}

/** The config to write: inherited defaults are defaults again, which wrap.sh fits to the image at each start. */
export function withInheritedDefaults(config: NodeConfig, host: HostFacts, named?: NodeConfig): NodeConfig {
  const { kubelet, fitted } = inheritedSettings(host, named);
  // Taints count only as a node registers, so they can stay joined.
  const fields = fitted.filter((field) => field !== 'registerWithTaints');
  if (fields.length === 0) return config;
  const defaults: JsonObject = {};
  for (const path of fields.map(pathOfFitted)) setAt(defaults, path, getAt(kubelet.config, path));
  return {
    ...config,
    kubelet: {
      ...config.kubelet,
      config: withValue(config.kubelet.config, mergeByKey(config.kubelet.config.value, defaults)),
      fitted: {
        fields: [...new Set([...fields, ...(config.kubelet.fitted?.fields ?? [])])],
        memory: host.machine.memory,
      },
    },
  };
}

function inheritedSettings(
  host: HostFacts,
  named: NodeConfig | undefined,
): { kubelet: Owner['kubelet']; fitted: string[] } {
  const read = asFound(host);
  const { kubelet: all, fitted = [] } = otherOwners(host).reduce<Settings>(
    (lower, upper) => ({
      kubelet: layered(lower.kubelet, upper.kubelet),
      fitted: [...new Set([...stillFitted(lower.fitted, upper.kubelet.config, upper.fitted), ...(upper.fitted ?? [])])],
    }),
    { kubelet: kubeletSettingsIn(read), fitted: fieldsFittedBy(read(WRAPPER_PATH)) },
  );
  const kubelet = underRemovals(all, named?.kubelet.removals?.value);
  const fields = stillFitted(fitted, named?.kubelet.config.value ?? {}, named?.kubelet.fitted?.fields);
  return { kubelet, fitted: fields.filter((field) => getAt(kubelet.config, pathOfFitted(field)) !== undefined) };
}

function layered(lower: Owner['kubelet'], upper: Owner['kubelet']): Owner['kubelet'] {
  const { config, flags } = underRemovals(lower, upper);
  return {
    config: mergeByKey(config, upper.config),
    flags: { ...flags, ...upper.flags },
    ...joinRemovals(lower, upper),
  };
}

/** A value that a higher layer spells out is no longer a default. */
function stillFitted(fields: string[] = [], upper: JsonObject, upperDefaults: string[] = []): string[] {
  return fields.filter((field) => upperDefaults.includes(field) || getAt(upper, pathOfFitted(field)) === undefined);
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
