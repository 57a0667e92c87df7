// The list of turns, kept on one Lease. The API server's version check lets only one of two writers through.
import * as z from 'zod';
import type { Turn } from '../../core/change/turns.ts';
import { parseJson } from '../../core/values/json.ts';
import { unless, type Client } from '../../kube/client.ts';
import { TURNS_ANNOTATION, UPDATER } from './request.ts';

const PATH = `/apis/coordination.k8s.io/v1/namespaces/${UPDATER.namespace}/leases/${UPDATER.name}`;
export const CLEAR_TURNS_COMMAND = `kubectl annotate lease ${UPDATER.name} -n ${UPDATER.namespace} ${TURNS_ANNOTATION}-`;

/**
 * The version stands beside the list and not in it. During an upgrade a pod of 0.1.0 may still have to record a
 * failure, and it reads only a plain array. It leaves other annotations alone. A list without a version is version 1.
 */
const VERSION_ANNOTATION = `${TURNS_ANNOTATION}-version`;
const VERSION = '1';

const turnsSchema = z.array(
  z.looseObject({ node: z.string(), change: z.string(), until: z.number(), attempts: z.number() }),
);

interface Lease {
  metadata: { annotations?: Record<string, string> };
}

/** Replaces the list by what `edit` makes of it, and returns the new list. After a conflict, `edit` runs again. */
export async function editTurns(client: Client, edit: (turns: Turn[]) => Turn[]): Promise<Turn[]> {
  for (;;) {
    const lease = await client.get<Lease>(PATH);
    const current = turnsIn(lease);
    const turns = edit(current);
    const text = JSON.stringify(turns);
    if (text === JSON.stringify(current)) return turns;
    const annotations = { ...lease.metadata.annotations, [TURNS_ANNOTATION]: text, [VERSION_ANNOTATION]: VERSION };
    const edited = { ...lease, metadata: { ...lease.metadata, annotations } };
    if ((await unless(409, client.text('PUT', PATH, edited))) !== undefined) return turns;
  }
}

/** A list that cannot be read never counts as empty, since it may hold a failure or another node's turn. */
function turnsIn({ metadata: { annotations = {} } }: Lease): Turn[] {
  const { [TURNS_ANNOTATION]: text = '[]', [VERSION_ANNOTATION]: version = VERSION } = annotations;
  if (text === '[]') return [];
  const { data } = turnsSchema.safeParse(parseJson(text));
  if (version === VERSION && data) return data;
  const fault = version === VERSION ? 'is damaged' : `was written by a newer nodetailor (format ${version})`;
  throw new Error(
    `the Lease's list of turns ${fault}. Once no node is changing, clear it with: ${CLEAR_TURNS_COMMAND}`,
  );
}
