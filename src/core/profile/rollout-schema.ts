// The schema of a profile's `rollout`.
import * as z from 'zod';
import { gateSchema } from './gate-schema.ts';
import { checkedText, duration, labelKey, podSelector } from './schema-parts.ts';
import { windowSchema } from './window-schema.ts';

export const rolloutSchema = z.strictObject({
  canary: z.int().min(0).optional().describe('How many nodes change first. Default: 1.'),
  soak: duration.optional().describe('How long the canary is watched before the rest follow. Default: 1m.'),
  maxUnavailable: z
    .union([z.int().min(1), checkedText(/^(100|[1-9]\d?)%$|^[1-9]\d*$/, 'a count or a percentage', 'Write 3, or 10%.')])
    .optional()
    .describe('How many nodes may be changing or down at once; at least one. Default: 10%.'),
  topologyKey: labelKey
    .optional()
    .describe(
      'A node label, such as topology.kubernetes.io/zone. Nodes with different values of it never change at once; see [Zones](zones.md).',
    ),
  stableFor: duration.optional().describe('How long a node must be healthy before its change is kept. Default: 30s.'),
  verifyTimeout: duration.optional().describe('After this an unverified node restores itself. Default: 2m.'),
  drain: z
    .enum(['Auto', 'Always', 'Never'])
    .optional()
    .describe(
      'Auto drains only when the change needs it. Always drains for every change, except one of cost none. Auto or Always, written here, is consent to drain. Left out, it is Auto, but a drain needs a confirmed plan.',
    ),
  deleteEmptyDirData: z
    .boolean()
    .optional()
    .describe('A drain may evict pods with an emptyDir or ephemeral volume, whose data is then lost. Default: false.'),
  evictUnmanagedPods: z
    .boolean()
    .optional()
    .describe('A drain may evict pods that no controller would start again. Default: false.'),
  drainTimeout: duration.optional().describe('How long a drain may take. Default: 10m.'),
  waitForPods: podSelector
    .optional()
    .describe('A node does not change while it runs a pod with these labels; see [Holding back](holding.md).'),
  testPod: z
    .enum(['Required', 'Skip'])
    .optional()
    .describe(
      'Required starts a pod on each node before and after its change, and undoes a change that breaks it. Default: Required.',
    ),
  reboot: z
    .enum(['Never', 'Auto', 'Signal'])
    .optional()
    .describe(
      'For a change that needs a reboot. Never refuses it. Auto drains and reboots the node. Signal prepares the boot and leaves the reboot to kured, by /var/run/reboot-required. Default: Never.',
    ),
  rebootTimeout: duration.optional().describe('A boot that is not confirmed by then falls back. Default: 10m.'),
  windows: z
    .array(windowSchema)
    .min(1)
    .optional()
    .describe(
      'A node starts to change only inside one of these; see [Maintenance windows](windows.md). Default: at any time.',
    ),
  gates: z
    .array(gateSchema)
    .optional()
    .describe('All must pass before a node starts to change, and after it has; see [Health gates](gates.md).'),
  gateTimeout: duration
    .optional()
    .describe('A changed node whose gates do not pass by then halts the rollout. Default: 10m.'),
  paused: z.boolean().optional().describe('No further node starts to change. Default: false.'),
  deletionPolicy: z
    .enum(['Revert', 'Keep'])
    .optional()
    .describe('What deleting the profile does to its nodes. Default: Revert.'),
  startupTaint: labelKey.optional().describe('A taint that is lifted from a joining node once it is verified.'),
});
