// The nodes that `inspect` is to look at, by name and by selector.
import type { SurveyedNode } from '../../core/inspect/node.ts';
import { closest, fewOf } from '../../core/values/wording.ts';
import { hasStatus, type Client } from '../../kube/client.ts';
import { listNodes } from '../../cluster/client/read-nodes.ts';
import { EXIT, Failure } from '../common/exit.ts';
import { printable } from '../common/terminal.ts';

/** With both, the named nodes join those that match, so that one node can be compared with a pool. */
export async function selectNodes(
  client: Client,
  typed: readonly string[],
  selector: string | undefined,
): Promise<SurveyedNode[]> {
  if (typed.length === 0) return matching(client, selector);
  // As `kubectl get nodes -o name` prints them.
  const names = new Set(typed.map((name) => name.replace(/^nodes?\//, '')));
  const all = await listNodes(client);
  refuseUnknown(names, new Set(all.map(({ name }) => name)));
  if (selector) for (const { name } of await matching(client, selector)) names.add(name);
  return all.filter(({ name }) => names.has(name));
}

async function matching(client: Client, selector: string | undefined): Promise<SurveyedNode[]> {
  const nodes = await listNodes(client, selector).catch((error: Error) => {
    if (!hasStatus(error, 400)) throw error;
    throw new Failure(`-l is not a label selector: ${printable(error.message)}`, EXIT.usage);
  });
  if (nodes.length > 0) return nodes;
  throw new Failure(selector ? `no node matches ${printable(selector)}` : 'the cluster has no nodes');
}

function refuseUnknown(names: ReadonlySet<string>, known: ReadonlySet<string>): void {
  const unknown = [...names].filter((name) => !known.has(name));
  const [first] = unknown;
  if (first === undefined) return;
  const shown = unknown.map((name) => (name === '' ? '""' : name));
  throw new Failure(printable(`the cluster has no node ${fewOf(shown)}${hintFor(first, known)}`));
}

function hintFor(name: string, known: ReadonlySet<string>): string {
  if (name.includes('=')) return `. To select by label, write: -l ${name}`;
  const similar = closest(name, known);
  return similar === undefined ? '' : `. Did you mean ${similar}?`;
}
