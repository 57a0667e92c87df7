// The object through which the controller (spec) and one node's agent (status) talk. Its CRD comes from this schema.
import * as z from 'zod';
import type { JsonObject } from '../values/json.ts';

const anyObject = z.record(z.string(), z.unknown()) as z.ZodType<JsonObject>;
const cost = z.enum(['none', 'restart', 'drain']);
const lossField = z.enum(['evictUnmanagedPods', 'deleteEmptyDirData']);
const time = z.string();

const contributor = z.object({
  name: z.string().describe('The profile.'),
  revision: z.string().describe('The NodeProfileRevision that holds its spec.'),
  content: z.string().describe('A hash of what that revision puts on a node.'),
  kept: z.boolean().optional().describe('The profile was deleted with deletionPolicy: Keep.'),
});

const configuration = z.object({ hash: z.string(), profiles: z.array(contributor) });

const turn = z.object({
  id: z.string(),
  at: time,
  hash: z.string(),
  rollouts: z.array(z.string()).describe('The rollouts that it belongs to.'),
  cost: cost.describe('The most that the change may cost. With drain, the node is drained first.'),
  stableForMs: z.int(),
  verifyTimeoutMs: z.int(),
  drainTimeoutMs: z.int(),
  skips: z.enum(['joining', 'down']).optional().describe('Why it did not wait in the queue.'),
  repeats: z.int().optional().describe('How often in a row the same change had to be made again.'),
  blockedBy: z.string().optional().describe('What holds the drain up.'),
  clearedAt: time.optional().describe('When no pod was found that the drain must spare. The cordon follows.'),
  gaveUpAt: time.optional().describe('When the drain timed out, or met a pod that it must spare.'),
  lacks: z.array(lossField).optional().describe('The fields of rollout that would let such pods go.'),
});

const spec = z.object({
  desired: configuration
    .extend({ at: time.optional() })
    .describe('What the node should have. With no profiles, what it had when it was found.'),
  turn: turn.optional().describe("The node's latest place in a rollout."),
  hasWorkloads: z.boolean().optional().describe('Workloads were found on it, so it waits like any other node.'),
  approved: z.object({ turn: z.string(), at: time }).optional().describe('The agent may change the node.'),
  confirmed: z
    .object({ trial: z.string(), at: time, config: anyObject.optional(), unread: z.string().optional() })
    .optional()
    .describe("The trial's fields as /configz shows them through the API server, or why it could not be read."),
});

const plan = z.object({
  hash: z.string(),
  hasWork: z.boolean(),
  cost,
  summary: z.array(z.string()),
  drainReasons: z.array(z.string()),
  diagnostics: z.array(z.object({ code: z.string(), severity: z.string(), message: z.string(), fix: z.string() })),
  refusal: z.string().optional(),
});

const result = z.object({
  turn: z.string(),
  at: time,
  outcome: z.enum(['committed', 'dropped', 'refused', 'restored', 'stuck']),
  message: z.string().optional(),
});

const status = z.object({
  plan: plan.optional().describe('What it would take to reach spec.desired.'),
  trial: z
    .object({ id: z.string(), turn: z.string(), fields: z.array(z.string()) })
    .optional()
    .describe('A kubelet has been stable with the change, and waits for spec.confirmed.'),
  interrupted: z
    .object({ turn: z.string(), times: z.int() })
    .optional()
    .describe('How often a change had to begin again, after a reboot or an outage.'),
  result: result.optional().describe('How the latest turn ended.'),
  applied: configuration.optional().describe('What the node last committed.'),
  report: anyObject.optional().describe("The machine, and the layers of its kubelet's configuration."),
  trouble: z.string().optional().describe('Why the agent cannot read the node just now.'),
  bootID: z.string().optional().describe('The boot in which the node was last checked.'),
  reportedAt: time.optional().describe('When this status last changed.'),
});

export const nodeStateSchema = z.object({ spec, status: status.optional() });

export type Cost = z.infer<typeof cost>;
export type LossField = z.infer<typeof lossField>;
export type RevisionRef = z.infer<typeof contributor>;
export type Configuration = z.infer<typeof configuration>;
export type Turn = z.infer<typeof turn>;
export type NodePlan = z.infer<typeof plan>;
export type TurnResult = z.infer<typeof result>;
export type StateSpec = z.infer<typeof spec>;
export type StateStatus = z.infer<typeof status>;
