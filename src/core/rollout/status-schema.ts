// The status of a NodeProfile in a cluster. Its part of the CRD comes from this schema.
import * as z from 'zod';

const condition = z.object({
  type: z.string(),
  status: z.string(),
  reason: z.string(),
  message: z.string(),
  observedGeneration: z.int(),
  lastTransitionTime: z.string(),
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
    .object({ rollout: z.string(), message: z.string() })
    .optional()
    .describe('The failure that halted the rollout. It stays even if its node is deleted.'),
  conditions: z.array(condition).optional().describe('Ready, Progressing and Degraded.'),
});

export type ProfileStatus = z.infer<typeof profileStatusSchema>;
export type Condition = z.infer<typeof condition>;

export function conditionOf(status: ProfileStatus | undefined, type: string): Condition | undefined {
  return status?.conditions?.find((each) => each.type === type);
}
