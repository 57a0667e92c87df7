// Who changes a node, and how its entries pass from one owner to another.
import { OWN_FOLDER, STATE_PATH } from '../ensure/host-layout.ts';
import { pathOfFitted } from '../ensure/kubelet-as-found.ts';
import type { NodeConfig } from '../ensure/node-config.ts';
import { KERNEL_DEFAULTS } from '../kubelet/kernel-defaults.ts';
import { joinRemovals, removesAnything, type Removals } from '../kubelet/removals.ts';
import { NAMESPACE } from '../k8s/kinds.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { getAt, isObject, leaves, own, parseJson, setAt, type JsonObject } from '../values/json.ts';
import type { Actor, HostFacts, Observation } from './facts.ts';
import { SHARED, type HostState, type Owner } from './host-state.ts';
import type { SettingChange } from './kubelet/kubelet-changes.ts';
import { textOf } from './files/shared-files.ts';

export type { Actor };

export const FLAGS_ACTOR: Actor = { id: 'modify-kubelet', hasApplied: false };
/** For a host that has only ever had one set of profiles, such as the one that `plan` imagines. */
export const SOLE_ACTOR: Actor = { id: 'profiles', hasApplied: true };
/** Owns a record of format 1 that nobody has claimed. */
export const UNCLAIMED = 'unclaimed';

export function actorOf({ actor = SOLE_ACTOR }: HostFacts): string {
  return actor.id;
}

export function otherOwners(host: HostFacts): Owner[] {
  return host.state.owners.filter(({ id }) => id !== actorOf(host));
}

export function hasKubeletSettings({ kubelet }: Pick<Owner, 'kubelet'>): boolean {
  return Object.keys({ ...kubelet.config, ...kubelet.flags }).length > 0 || removesAnything(kubelet);
}

/** What `named` asks for, with the values that it has once it is merged with the node's other settings. */
export function ownerFrom(id: string, name: string, named: NodeConfig, { kubelet }: NodeConfig): Owner {
  const config: JsonObject = {};
  for (const [path] of leaves(named.kubelet.config.value)) setAt(config, path, getAt(kubelet.config.value, path));
  const flags = Object.entries(kubelet.flags.value).filter(([flag]) => Object.hasOwn(named.kubelet.flags.value, flag));
  const modules = named.kernelModules.map((module) => module.name);
  const fitted = (kubelet.fitted?.fields ?? []).filter((field) => getAt(config, pathOfFitted(field)) !== undefined);
  return {
    id,
    name,
    kubelet: { config, flags: Object.fromEntries(flags), ...joinRemovals(named.kubelet.removals?.value ?? {}) },
    modules,
    ...(fitted.length > 0 && { fitted }),
  };
}

/** Profiles take over what they name from an earlier installation. With flags, each keeps its own. */
export function ownersAfter(host: HostFacts, acting: Owner | undefined, state: HostState): Owner[] {
  const entries = [state.files, state.sysctls, state.units].flatMap((part) => Object.values<{ owner: string }>(part));
  if (state.boot) entries.push(state.boot);
  const others = otherOwners(host).map((other) =>
    acting && ![acting.id, other.id].includes(FLAGS_ACTOR.id) ? withoutSettingsOf(acting, other) : other,
  );
  return [...others, ...(acting ? [acting] : [])].filter(
    (each) => hasKubeletSettings(each) || each.modules.length > 0 || entries.some(({ owner }) => owner === each.id),
  );
}

function withoutSettingsOf(taker: Owner, other: Owner): Owner {
  const flags = Object.entries(other.kubelet.flags).filter(([flag]) => !Object.hasOwn(taker.kubelet.flags, flag));
  const left = (list: keyof Removals): string[] | undefined =>
    other.kubelet[list]?.filter((name) => !taker.kubelet[list]?.includes(name));
  return {
    ...other,
    kubelet: {
      config: withoutKeys(other.kubelet.config, taker.kubelet.config),
      flags: Object.fromEntries(flags),
      ...joinRemovals({ removeFlags: left('removeFlags'), removeFeatureGates: left('removeFeatureGates') }),
    },
    modules: other.modules.filter((name) => !taker.modules.includes(name)),
  };
}

function withoutKeys(config: JsonObject, taken: JsonObject): JsonObject {
  const rest: JsonObject = {};
  for (const [key, value] of Object.entries(config)) {
    const other = own(taken, key);
    if (other === undefined) rest[key] = value;
    if (!isObject(value) || !isObject(other)) continue;
    const inner = withoutKeys(value, other);
    if (Object.keys(inner).length > 0) rest[key] = inner;
  }
  return rest;
}

function runsAgent({ pods }: Observation): boolean {
  return pods.some(({ metadata }) => metadata.namespace === NAMESPACE && metadata.name.startsWith('agent-'));
}

/** `cri modify-kubelet` remembers nothing outside the node, so it claims an old record that flags could have made. */
export function withFlagsClaim(host: HostFacts, seen: Observation): HostFacts {
  const { state } = host;
  const unclaimed = state.owners.find(({ id }) => id === UNCLAIMED);
  if (actorOf(host) !== FLAGS_ACTOR.id || !unclaimed || state.owners.some(({ id }) => id === FLAGS_ACTOR.id)) {
    return host;
  }
  const awaitsAgent = runsAgent(seen) && getAt(parseJson(textOf(host.entry(STATE_PATH))), ['version']) === 1;
  const sysctls = Object.entries(state.sysctls).filter(([, { owner }]) => owner === UNCLAIMED);
  const isBeyondFlags =
    [...Object.values(state.files), ...Object.values(state.units)].some(({ owner }) => owner === UNCLAIMED) ||
    sysctls.some(([name]) => !Object.hasOwn(KERNEL_DEFAULTS, name)) ||
    unclaimed.modules.length > 0;
  if (awaitsAgent || isBeyondFlags) return host;

  const claimed = Object.fromEntries(sysctls.map(([name, sysctl]) => [name, { ...sysctl, owner: FLAGS_ACTOR.id }]));
  const owners = state.owners.map((each) => (each === unclaimed ? { ...each, id: FLAGS_ACTOR.id } : each));
  return { ...host, state: { ...state, owners, sysctls: { ...state.sysctls, ...claimed } } };
}

/** The agent would put its own value back at once, so such flags would only seem to work. */
export function contestedSettings(changes: readonly SettingChange[], host: HostFacts, seen: Observation): Diagnostic[] {
  const holder = otherOwners(host).at(-1);
  if (actorOf(host) !== FLAGS_ACTOR.id || !holder || !runsAgent(seen)) return [];
  const valueOf = ({ name, path }: SettingChange): unknown =>
    path.length > 0 ? getAt(holder.kubelet.config, path) : own(holder.kubelet.flags, name.slice(2));
  const isTakenFromIt = (change: SettingChange): boolean =>
    valueOf(change) !== undefined && change.at.file !== OWN_FOLDER;
  return changes.filter(isTakenFromIt).map(({ name, at }) => {
    const message = `On this node ${name} belongs to the profile ${holder.name}.`;
    return diagnose('profile-conflict', at, message, 'Change it in that profile, or leave it out of the flags.');
  });
}

/** Whether the node has entries of others, and none of this actor's. */
export function isBystander(host: HostFacts): boolean {
  const { owners, files } = host.state;
  const ids = [...owners.map(({ id }) => id), ...Object.values(files).map(({ owner }) => owner)];
  return ids.some((id) => id !== SHARED) && !ids.includes(actorOf(host));
}
