// What the controller has read of a profile's gates, and the part of it that the profile's status shows.
import * as z from 'zod';
import { formatSelector } from '../../k8s/selector.ts';
import type { GateSpec } from '../../profile/gate-schema.ts';

const fault = z.object({
  kind: z
    .enum(['invalid', 'unreadable', 'failing'])
    .describe('The gate cannot work as it is written, gave no answer, or answered that something is wrong.'),
  message: z.string().describe('The gate, and what it saw.'),
});

/** It has no time, so that it is written only when the news changes. */
export const gateStatusSchema = z.object({
  generation: z.int().describe('The generation of the profile whose gates were read.'),
  fault: fault.optional().describe('What fails for every node.'),
  nodes: z
    .array(z.object({ name: z.string(), message: z.string() }))
    .optional()
    .describe('The first nodes on which a podsReady gate fails.'),
  omitted: z.int().optional().describe('How many more such nodes there are.'),
});

export type GateFault = z.infer<typeof fault>;
export type GateStatus = z.infer<typeof gateStatusSchema>;

export interface GateReading {
  generation: number;
  /** Absent from a reading that is taken from the status, which can explain a wait but never end one. */
  time?: { startedAt: number; endedAt: number };
  fault?: GateFault | undefined;
  /** What fails on each node whose pods were looked at; `undefined` where nothing does. */
  nodes: ReadonlyMap<string, string | undefined>;
  /** How many failing nodes the status left out. */
  omitted?: number | undefined;
}

/** A reading that ended longer ago lets no node pass. */
export const FRESH_FOR_MS = 10_000;
const LONGEST_QUERY = 120;

export function readingInStatus({ nodes = [], ...rest }: GateStatus): GateReading {
  return { ...rest, nodes: new Map(nodes.map(({ name, message }) => [name, message])) };
}

/** A node's conditions come with the node. */
export function needsReading(gates: readonly GateSpec[]): boolean {
  return gates.some(({ podsReady, prometheus }) => podsReady !== undefined || prometheus !== undefined);
}

/** As in "gate 2 (podsReady k8s-app=cilium in kube-system)". */
function nameOfGate({ nodeCondition, podsReady, prometheus }: GateSpec, index: number): string {
  const named = (what: string): string => `gate ${index + 1} (${what})`;
  if (nodeCondition) return named(`nodeCondition ${nodeCondition.type}`);
  if (podsReady) return named(`podsReady ${formatSelector(podsReady.selector) || 'all'} in ${podsReady.namespace}`);
  const query = (prometheus?.query ?? '').trim().replace(/\s+/g, ' ');
  return named(`prometheus ${query.length > LONGEST_QUERY ? `${query.slice(0, LONGEST_QUERY)}...` : query}`);
}

/** `finding.message` says only what was seen. */
export function faultOfGate(gate: GateSpec, index: number, { kind, message }: GateFault): GateFault {
  const verb = { invalid: 'is invalid', unreadable: 'cannot be read', failing: 'fails' }[kind];
  return { kind, message: `${nameOfGate(gate, index)} ${verb}: ${message}` };
}

/** The one that most needs somebody's attention. */
export function gravestOf(faults: readonly (GateFault | undefined)[]): GateFault | undefined {
  return fault.shape.kind.options.flatMap((kind) => faults.filter((each) => each?.kind === kind))[0];
}
