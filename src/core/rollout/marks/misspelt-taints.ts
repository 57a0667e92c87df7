// Taints whose key is a misspelling of a resource that the node has. No pod that asks for the resource tolerates one.
import { taintIdentity, type Taint } from '../../k8s/taint.ts';
import { isExtendedResource } from '../../values/names.ts';
import { closest } from '../../values/wording.ts';

interface Offering {
  /** The names of its extended resources. */
  resources: readonly string[];
}

type Subject = Offering & { taints: readonly Taint[] };

/** Shared, since most nodes have none and the controller holds every node. */
const NONE: readonly string[] = [];

export function extendedResourcesOf(capacity: Readonly<Record<string, string>> = {}): readonly string[] {
  const names = Object.keys(capacity).filter(isExtendedResource);
  return names.length > 0 ? names : NONE;
}

/** A name that any node of the cluster offers is no misspelling. */
export function offeredBy(nodes: Iterable<Offering>): ReadonlySet<string> {
  const offered = new Set<string>();
  for (const { resources } of nodes) {
    for (const name of resources) offered.add(name);
  }
  return offered;
}

/** The one of `resources` that `key` most likely stands for. */
export function meantResource(key: string, resources: Iterable<string>): string | undefined {
  return [...resources].find((resource) => isMisspellingOf(key, resource));
}

/** The domain and the name are compared apart, or a long domain would make any two short names alike. */
function isMisspellingOf(key: string, resource: string): boolean {
  const withoutDigits = (text: string): string => text.replace(/\d+/g, '0');
  // Sizes and generations, such as mig-1g.5gb and mig-2g.10gb, are different resources.
  if (withoutDigits(key) === withoutDigits(resource)) return false;
  const [domain = '', name = ''] = key.split('/');
  const [realDomain = '', realName = ''] = resource.split('/');
  const isNear = (text: string, real: string): boolean => closest(text, [real]) !== undefined;
  const withoutEnding = (text: string): string => text.replace(/\.[^.]*$/, '');
  const hasDomain = isNear(withoutEnding(domain), withoutEnding(realDomain)) || isNear(domain, realDomain);
  return hasDomain && isNear(name, realName);
}

/** A taint that the node has already is left alone: whoever means the name can add it with kubectl. */
function meantBy(taint: Taint, node: Subject, offered: ReadonlySet<string>): string | undefined {
  if (node.resources.length === 0 || offered.has(taint.key) || taint.effect === 'PreferNoSchedule') return undefined;
  if (node.taints.some((each) => taintIdentity(each) === taintIdentity(taint))) return undefined;
  return meantResource(taint.key, node.resources);
}

/** Why the node must not get these taints, if it must not. */
export function taintRefusal(
  node: Subject,
  wanted: readonly Taint[],
  offered: ReadonlySet<string>,
): string | undefined {
  for (const taint of wanted) {
    const meant = meantBy(taint, node, offered);
    if (meant === undefined) continue;
    return `No node offers ${taint.key}, and a taint of that name would lock out the pods that ask for ${meant}. Did you mean ${meant}?`;
  }
  return undefined;
}

/** The taints that may be put on the node. */
export function withoutMisspelt(node: Subject, wanted: readonly Taint[], offered: ReadonlySet<string>): Taint[] {
  return wanted.filter((taint) => meantBy(taint, node, offered) === undefined);
}
