// Finds requests for extended resources in an object of any kind, by their shape.
import { tolerates, type Toleration } from '../k8s/tolerations.ts';
import { isObject, type Json, type JsonObject, type Path } from '../values/json.ts';
import { isExtendedResource } from '../values/names.ts';
import { extendedResources } from './tolerations.ts';

interface Request {
  name: string;
  /** The map that makes the request. */
  container: Path;
  path: Path;
}

/** As `resources` and Kubeflow's `resourcesPerNode`. */
const RESOURCES_KEY = /resources/i;
/** A key with a slash, in YAML or JSON text. */
const KEY_IN_TEXT = /(?<![\w./-])([\w.-]+\/[\w.-]+)(?:["']\s*:|:\s)/g;

/** Leaves out a request if `tolerations` beside it, or beside a map around it, already has its taint. */
export function unplacedRequests(object: Json): Request[] {
  const found: Request[] = [];
  const visit = (value: Json, container: Path, outer: Toleration[]): void => {
    if (Array.isArray(value)) value.forEach((item, index) => visit(item, [...container, index], outer));
    if (!isObject(value)) return;
    const own = Array.isArray(value.tolerations) ? (value.tolerations.filter(isObject) as Toleration[]) : [];
    const tolerations = own.length > 0 ? own : outer;
    for (const [key, child] of Object.entries(value)) {
      if (typeof child !== 'object' && key !== 'podSpecPatch') continue;
      if (container.length === 0 && key === 'status') continue;
      for (const [name, path] of requestsIn(key, child)) {
        if (tolerates({ tolerations }, { key: name, effect: 'NoSchedule' })) continue;
        found.push({
          name,
          container: key === 'resources' ? container : [...container, key],
          path: [...container, key, ...path],
        });
      }
      visit(child, [...container, key], tolerations);
    }
  };
  visit(object, [], []);
  return found;
}

/** Each name, with its path in the value. */
function requestsIn(key: string, value: Json): [string, Path][] {
  // Argo Workflows takes this patch as text, often with variables that keep it from being parsed.
  if (key === 'podSpecPatch' && typeof value === 'string' && /limits|requests/.test(value)) {
    const names = new Set([...value.matchAll(KEY_IN_TEXT)].map(([, name]) => name!));
    return [...names].filter(isExtendedResource).map((name) => [name, []]);
  }
  if (!RESOURCES_KEY.test(key) || !isObject(value)) return [];
  return extendedResources([[{ resources: value }]]).map((name) => [name, [listWith(value, name), name]]);
}

function listWith({ limits }: JsonObject, name: string): string {
  return isObject(limits) && Object.hasOwn(limits, name) ? 'limits' : 'requests';
}
