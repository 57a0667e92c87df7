// The rule of Kubernetes' ExtendedResourceToleration plugin.
import { editsToPut, type Edit } from '../formats/edit.ts';
import { compareText, getAt, isObject, type Json, type Path } from '../values/json.ts';
import { isExtendedResource } from '../values/names.ts';

/** Gives the pod spec at `path` a toleration for each extended resource that it asks for. */
export function tolerationEdits(object: Json, path: Path): Edit[] {
  const spec = getAt(object, path);
  const names = isObject(spec) ? extendedResources([spec.containers, spec.initContainers]) : [];
  const existing = getAt(spec, ['tolerations']) ?? [];
  if (names.length === 0 || !Array.isArray(existing)) return [];
  return editsToPut(object, [...path, 'tolerations'], withTolerations(existing, names));
}

export function withTolerations(existing: readonly Json[], names: readonly string[]): Json[] {
  const [asked, missing] = [new Set(names), new Set(names)];
  const tolerations = existing.map((toleration) => {
    const key = toleratedKey(toleration);
    if (key === undefined || !asked.has(key)) return toleration;
    missing.delete(key);
    return typeof getAt(toleration, ['tolerationSeconds']) === 'number' ? tolerationFor(key) : toleration;
  });
  for (const key of missing) tolerations.push(tolerationFor(key));
  return tolerations;
}

function tolerationFor(key: string): Json {
  return { key, operator: 'Exists', effect: 'NoSchedule' };
}

/** Limits count too: an API server copies them to missing requests, but not in a file or a template. */
export function extendedResources(lists: readonly (Json | undefined)[], others: readonly string[] = []): string[] {
  const names = new Set(others);
  for (const list of lists) {
    for (const container of Array.isArray(list) ? list : []) {
      const resources = isObject(container) ? container.resources : undefined;
      if (!isObject(resources)) continue;
      for (const amounts of [resources.requests, resources.limits]) {
        for (const name of isObject(amounts) ? Object.keys(amounts) : []) names.add(name);
      }
    }
  }
  return [...names].filter(isExtendedResource).sort(compareText);
}

/** Only the very same toleration counts. One that tolerates more, or everything, does not. */
function toleratedKey(toleration: Json): string | undefined {
  if (!isObject(toleration)) return undefined;
  const { key, operator, effect, value } = toleration;
  const isSame = operator === 'Exists' && effect === 'NoSchedule' && (value ?? '') === '';
  return isSame && typeof key === 'string' ? key : undefined;
}
