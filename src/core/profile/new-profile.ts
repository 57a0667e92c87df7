// Builds and formats the profile that `init` prints.
import { writeYaml } from '../formats/yaml-write.ts';
import { isObject, mergeByKey, type Json, type JsonObject } from '../values/json.ts';
import { MEBI, parseQuantity } from '../values/quantity.ts';
import { API_VERSION } from '../k8s/kinds.ts';
import { podLimitOf, reservationFor, type ReserveFormula } from './reserve.ts';
import { profileSchema, type ProfileSpec } from './schema.ts';

/** The size that a starter assumes until the user gives the real one. */
export const EXAMPLE_SIZE = { cpus: 8, memory: '32Gi' } as const;

const STARTER_HINTS = `# Replace nodeSelector and machine with your own, then try:
#   nodetailor explain containerLogMaxFiles
#   nodetailor check FILE
#   nodetailor render FILE --to cloud-init
`;

export function starterSpec(name: string, given: ProfileSpec): ProfileSpec {
  const pool = name.slice(0, 63).replace(/[.-]+$/, '');
  return {
    nodeSelector: { matchLabels: { pool } },
    machine: { ...EXAMPLE_SIZE, ...given.machine },
    // An example that does no harm if it is applied unread: a pod limit or a threshold would replace the image's own.
    kubelet: { config: { containerLogMaxFiles: 6 } },
  };
}

export function withReservation(spec: ProfileSpec, formula: ReserveFormula): ProfileSpec {
  const machine = { ...EXAMPLE_SIZE, ...spec.machine };
  const config = spec.kubelet?.config ?? {};
  const cpus = machine.cpus ?? EXAMPLE_SIZE.cpus;
  const reservation = reservationFor(formula, {
    cpus,
    memoryMiB: Number(parseQuantity(machine.memory ?? EXAMPLE_SIZE.memory)! / MEBI),
    maxPods: podLimitOf(config, cpus),
  });
  return { ...spec, machine, kubelet: { ...spec.kubelet, config: mergeByKey(config, reservation) } };
}

export function formatProfile(name: string, spec: ProfileSpec, options: { hints: boolean }): string {
  const parts = spec as JsonObject;
  const ordered: JsonObject = {};
  for (const key of Object.keys(profileSchema.shape.spec.unwrap().shape)) {
    const part = key === 'kubelet' ? withoutEmptyMembers(parts[key]) : parts[key];
    // An empty `bootstrap` still asks for a whole kubelet service.
    if (part !== undefined && (key === 'bootstrap' || !isEmpty(part))) ordered[key] = part;
  }
  const text = writeYaml({ apiVersion: API_VERSION, kind: 'NodeProfile', metadata: { name }, spec: ordered });
  return options.hints ? STARTER_HINTS + text : text;
}

function isEmpty(value: Json): boolean {
  return typeof value === 'object' && Object.keys(value ?? {}).length === 0;
}

function withoutEmptyMembers(value: Json | undefined): Json | undefined {
  return isObject(value) ? Object.fromEntries(Object.entries(value).filter(([, member]) => !isEmpty(member))) : value;
}
