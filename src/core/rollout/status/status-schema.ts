// The status of a NodeProfile in a cluster. Its part of the CRD comes from this schema.
import * as z from 'zod';
import { gateStatusSchema } from '../gates/reading.ts';

const condition = z.object({
  type: z.string(),
  status: z.string(),
  reason: z.string(),
  message: z.string(),
  observedGeneration: z.int(),
  lastTransitionTime: z.string(),
});

const canary = z.object({
  rollout: z.string().describe('The attempt that this is about.'),
  since: z.string().optional().describe('When the present repairs began, if every node has had the revision.'),
  nodes: z.array(z.object({ name: z.string(), uid: z.string() })).describe('The canaries.'),
  protected: z.boolean().describe('Other nodes wait for them, so they are kept from the autoscalers.'),
  lost: z.array(z.string()).describe('The canaries that were deleted before they had passed.'),
  passedAt: z.string().optional().describe('When they had all changed and soaked.'),
});

const departedNode = z.object({
  name: z.string(),
  machine: z.string().describe('Its machineID and systemUUID.'),
  at: z.string().describe('When the Node was deleted.'),
  returned: z.boolean().optional().describe('The machine has registered again, and the profile does not select it.'),
});

const references = z.object({
  reread: z.string().optional().describe('The value of the annotation nodetailor.dev/reread that has been acted on.'),
  faults: z
    .array(z.object({ path: z.string(), message: z.string(), fix: z.string() }))
    .optional()
    .describe('Why the Secrets and ConfigMaps cannot be used.'),
});

export const profileStatusSchema = z.object({
  observedGeneration: z.int().optional(),
  revision: z.int().optional().describe('The newest valid revision.'),
  goodRevisions: z.array(z.int()).optional().describe('The revisions that every node took, oldest first.'),
  nodes: z.int().optional().describe('The nodes that are selected, or still have to be restored.'),
  updated: z.int().optional(),
  changing: z.int().optional(),
  failed: z.int().optional().describe('The nodes that failed, refused the change or could not be drained.'),
  halt: z
    .object({ rollout: z.string(), message: z.string(), node: z.string().optional() })
    .optional()
    .describe('The failure that halted the rollout. It stays even if its node is deleted.'),
  canary: canary.optional().describe('How the canaries have fared. It stays even if they are deleted.'),
  zone: z
    .object({ rollout: z.string(), name: z.string(), since: z.string() })
    .optional()
    .describe('The value of rollout.topologyKey whose nodes are changing, or were the last to.'),
  replaced: z
    .object({ rollout: z.string(), nodes: z.array(z.string()) })
    .optional()
    .describe('Nodes newer than the revision that were drained for it, and deleted soon afterwards.'),
  departed: z.array(departedNode).optional().describe('The latest Nodes that were deleted while they had the profile.'),
  gates: gateStatusSchema.optional().describe('What the gates last saw, while one fails and a node depends on it.'),
  references: references.optional().describe('What the controller found, for whoever may not read Secrets.'),
  conditions: z
    .array(condition)
    .optional()
    .describe('Ready, Progressing, Degraded and Overridden; and for Flux, Reconciling and Stalled.'),
});

export type ProfileStatus = z.infer<typeof profileStatusSchema>;
export type CanaryRecord = z.infer<typeof canary>;
export type DepartedNode = z.infer<typeof departedNode>;
export type Halt = NonNullable<ProfileStatus['halt']>;
export type Condition = z.infer<typeof condition>;

export function conditionOf(status: ProfileStatus | undefined, type: string): Condition | undefined {
  return status?.conditions?.find((each) => each.type === type);
}
