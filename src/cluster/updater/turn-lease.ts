// The list of turns, kept on one Lease. The API server's version check lets only one of two writers through.
import type { Turn } from '../../core/change/turns.ts';
import { hasStatus, type Client } from '../../kube/client.ts';
import { TURNS_ANNOTATION, UPDATER } from './request.ts';

const PATH = `/apis/coordination.k8s.io/v1/namespaces/${UPDATER.namespace}/leases/${UPDATER.name}`;

interface Lease {
  metadata: { annotations?: Record<string, string> };
}

/** Replaces the list by what `edit` makes of it, and returns the list that now stands. */
export async function editTurns(client: Client, edit: (turns: Turn[]) => Turn[]): Promise<Turn[]> {
  for (;;) {
    const lease = await client.get<Lease>(PATH);
    const text = lease.metadata.annotations?.[TURNS_ANNOTATION] ?? '[]';
    const turns = edit(JSON.parse(text) as Turn[]);
    if (JSON.stringify(turns) === text) return turns;
    lease.metadata.annotations = { ...lease.metadata.annotations, [TURNS_ANNOTATION]: JSON.stringify(turns) };
    try {
      await client.text('PUT', PATH, lease);
      return turns;
    } catch (error) {
      if (!hasStatus(error, 409)) throw error;
    }
  }
}
