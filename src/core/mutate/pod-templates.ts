// Gives tolerations to every pod that an object describes, and warns of the requests that get none.
import { editsToPut } from '../formats/edit.ts';
import type { Located } from '../formats/located.ts';
import { diagnose } from '../values/diagnostic.ts';
import { getAt, isObject, listAt, sameJson, type Json, type Path } from '../values/json.ts';
import type { Mutation } from './mutation.ts';
import { POD_CONTAINERS, POD_PLACES, type PodPlace } from './pod-places.ts';
import { extendedResources, withTolerations } from './tolerations.ts';
import { unplacedRequests } from './unplaced-requests.ts';

const UNKNOWN_PLACE = "mutate does not know where this pod's tolerations go";
const UNKNOWN_INHERITANCE = 'a list of its own would replace the tolerations that it may inherit from its caller';

export function ensureTolerations(object: Located, type: string): Pick<Mutation, 'edits' | 'diagnostics'> {
  const root = object.value;
  const result: Pick<Mutation, 'edits' | 'diagnostics'> = { edits: [], diagnostics: [] };
  /** By container: nothing if it has its tolerations, or else the reason. */
  const obstacles = new Map<string, string | undefined>();

  for (const place of POD_PLACES.get(type) ?? []) {
    const inherited = place.hazard ? undefined : inheritedTolerations(root, place);
    for (const path of expand(root, [], place.path)) {
      const containers = (place.containers ?? POD_CONTAINERS).flatMap((pattern) => expand(root, path, pattern));
      const names = requestedNames(root, path, containers, place);
      if (names.length === 0) continue;

      const listPath = [...path, 'tolerations'];
      const own = getAt(root, listPath) ?? [];
      const existing = Array.isArray(own) && own.length === 0 ? inherited : own;
      const obstacle =
        existing === undefined ? (place.hazard ?? UNKNOWN_INHERITANCE) : 'its tolerations are not a list';
      for (const container of containers) {
        obstacles.set(JSON.stringify(container), Array.isArray(existing) ? undefined : obstacle);
      }
      if (!Array.isArray(existing)) continue;

      const wanted = withTolerations(existing, names);
      if (sameJson(wanted, existing)) continue;
      for (const edit of editsToPut(root, listPath, wanted)) result.edits.push(edit);
    }
  }

  for (const { name, container, path } of unplacedRequests(root)) {
    const key = JSON.stringify(container);
    const obstacle = obstacles.has(key) ? obstacles.get(key) : UNKNOWN_PLACE;
    if (obstacle === undefined) continue;
    const message = `The request for ${name} gets no toleration: ${obstacle}.`;
    const fix = `Add {key: ${name}, operator: Exists, effect: NoSchedule} to the pod's tolerations, or leave it to admission in the cluster.`;
    result.diagnostics.push(diagnose('toleration-not-added', object.at(path, 'key'), message, fix));
  }
  return result;
}

function requestedNames(root: Json, path: Path, containers: readonly Path[], { resourceName }: PodPlace): string[] {
  const named = resourceName === undefined ? undefined : getAt(root, [...path, ...resourceName.split('.')]);
  const lists = [containers.map((container) => getAt(root, container) ?? null)];
  return extendedResources(lists, typeof named === 'string' ? [named] : []);
}

/** What a place with no tolerations of its own has, or nothing if that cannot be told. */
function inheritedTolerations(root: Json, { inherits = [] }: PodPlace): Json[] | undefined {
  for (const { path, onlyBeside } of inherits) {
    const found = expand(root, [], path).filter((list) => listAt(root, list).length > 0);
    if (!onlyBeside && found[0]) return [...listAt(root, found[0])];
    const isBeside = (list: Path): boolean =>
      (onlyBeside ?? []).some((key) => getAt(root, [...list.slice(0, -1), key]) !== undefined);
    if (found.some(isBeside)) return undefined;
  }
  return [];
}

/** The paths below `start` that exist and match the pattern. */
function expand(root: Json, start: Path, pattern: string): Path[] {
  let paths = [start];
  for (const step of pattern.split('.')) {
    paths = paths.flatMap((path) => stepsOf(getAt(root, path), step).map((key) => [...path, key]));
  }
  return paths;
}

function stepsOf(value: Json | undefined, step: string): (string | number)[] {
  if (Array.isArray(value)) return step === '*' ? [...value.keys()] : [];
  if (!isObject(value)) return [];
  if (step === '*') return Object.keys(value);
  return Object.hasOwn(value, step) ? [step] : [];
}
