// The object through which the controller (spec) and one node's agent (status) talk. Its CRD comes from this schema.
import * as z from 'zod';
import type { JsonObject } from '../values/json.ts';

const anyObject = z.record(z.string(), z.unknown()) as z.ZodType<JsonObject>;
const cost = z.enum(['none', 'restart', 'drain', 'reboot']);
const lossField = z.enum(['evictUnmanagedPods', 'deleteEmptyDirData']);
const time = z.string();
const turnId = z.string().describe('The id of the turn that this is about.');

const revisionRef = z.object({
  name: z.string().describe('The name of the profile.'),
  revision: z.string().describe('The NodeProfileRevision that holds its spec.'),
  content: z.string().describe('A hash of what that revision puts on a node.'),
  kept: z.boolean().optional().describe('The profile was deleted with deletionPolicy: Keep.'),
  keptOrder: z
    .int()
    .optional()
    .describe('Of two kept profiles with one priority, the higher number wins. Absent is 0.'),
});

const configuration = z.object({
  hash: z.string().describe('A hash of what these profiles put on a node.'),
  profiles: z.array(revisionRef).describe('One revision of each profile, sorted by name.'),
});

const podOutcome = z.object({
  reached: z
    .enum(['nothing', 'sandbox', 'start', 'service'])
    .describe('How far the test pod got: it had a sandbox, its container started, it reached the API Service.'),
  cause: z.string().optional().describe('Why it got no further, in words.'),
  notCreated: z.boolean().optional().describe('The pod was refused or deleted, which says nothing about the node.'),
});

const turnTest = z.object({
  rule: z
    .enum(['required', 'optional', 'undoing', 'skipped', 'unneeded'])
    .describe(
      'The pod must work before the change (required), or need not (optional, undoing), or is not run (skipped, unneeded).',
    ),
  before: podOutcome.optional().describe('How far the pod got before the change. It must get as far after it.'),
  reachedKubelet: z.boolean().optional().describe('The API server reached the kubelet before the change.'),
});

const turnReboot = z.object({
  mode: z
    .enum(['Auto', 'Signal'])
    .describe('The agent reboots the drained node (Auto), or prepares the boot and asks for a reboot (Signal).'),
  timeoutMs: z.int().describe('How long the new boot may take to be confirmed, in milliseconds.'),
  withdrawn: z
    .boolean()
    .optional()
    .describe('The reboot is no longer allowed. Unless it has begun, the agent takes back what it has prepared.'),
  seenAt: time
    .optional()
    .describe(
      'When the controller saw that the node no longer just waits for a signalled reboot. Timeouts count from then.',
    ),
});

const turn = z.object({
  id: z.string().describe('Identifies this turn among the turns of the node.'),
  at: time.describe('When the turn was given.'),
  hash: z.string().describe('The hash of the configuration that the node is to get.'),
  rollouts: z.array(z.string()).describe('The rollouts that the turn belongs to.'),
  cost: cost.describe('The most that the change may cost. With drain, the node is drained first.'),
  reboot: turnReboot.optional().describe('The terms of the reboot, if the cost is reboot.'),
  stableForMs: z.int().describe('How long the kubelet must stay healthy after the change, in milliseconds.'),
  verifyTimeoutMs: z.int().describe('How long the change may take to be verified, in milliseconds.'),
  drainTimeoutMs: z.int().describe('How long the drain may take, in milliseconds.'),
  skips: z.enum(['joining', 'down']).optional().describe('Why the node did not wait in the queue.'),
  waitsForPods: z.boolean().optional().describe('It is not approved while rollout.waitForPods selects a pod.'),
  testPod: turnTest.optional().describe('The test pod of this turn. A controller of 0.1.0 runs none.'),
  gated: z.boolean().optional().describe('The gates have to pass once the change is committed.'),
  repeats: z.int().optional().describe('How often in a row the same change had to be made again.'),
  blockedBy: z.string().optional().describe('What holds the drain up, in words.'),
  blockedReason: z
    .enum(['budget'])
    .optional()
    .describe('Set to budget once a PodDisruptionBudget is found in the way of a drain that timed out.'),
  clearedAt: time.optional().describe('When no pod was found that the drain must spare. The cordon follows.'),
  gaveUpAt: time.optional().describe('When the drain timed out, or met a pod that it must spare.'),
  lacks: z.array(lossField).optional().describe('The fields of rollout that would let such pods go.'),
});

const confirmed = z.object({
  trial: z.string().describe('The id of the trial that this answers.'),
  at: time.describe('When the controller read /configz, or tried to.'),
  config: anyObject.optional().describe('The values of the fields that the trial asked for.'),
  unread: z.string().optional().describe('Why /configz could not be read, in words.'),
  unreadReason: z
    .enum(['disabled', 'failed'])
    .optional()
    .describe('The same as a code: disabled if the kubelet does not serve /configz, failed if the request failed.'),
  testPod: podOutcome.optional().describe('How far the test pod got, if the trial asked for one.'),
});

const gateRecord = z.object({
  turn: turnId,
  rollouts: z.array(z.string()).describe('The rollouts that a failure halts.'),
  since: time.describe('Only later readings count, and gateTimeout runs from then.'),
  passedAt: time.optional().describe('When the gates passed.'),
  failure: z.string().optional().describe('What still failed at the end of gateTimeout.'),
});

const spec = z.object({
  desired: configuration
    .extend({
      at: time.optional().describe('When this became the desired configuration.'),
      early: z
        .boolean()
        .optional()
        .describe('A joining node is offered a revision that has passed its canary, but is not yet on every node.'),
    })
    .describe('What the node should have. With no profiles, what it had when it was found.'),
  turn: turn.optional().describe("The node's latest place in a rollout."),
  gates: gateRecord.optional().describe('How the gates have fared since the node last changed.'),
  hasWorkloads: z.boolean().optional().describe('Workloads were found on the node, so it waits like any other.'),
  awaitedPods: z.string().optional().describe('The pods that have to end before the node gets a turn, in words.'),
  untestable: z
    .object({
      rollouts: z.array(z.string()).describe('The rollouts for which it was tried.'),
      at: time.describe('When it was last tried.'),
      tries: z.int().describe('How often it has been tried.'),
      cause: z.string().describe('Why it did not work, in words.'),
    })
    .optional()
    .describe('The test pod does not work on the unchanged node, so the node waits for a verified canary.'),
  approved: z
    .object({ turn: turnId, at: time.describe('When the controller approved the turn.') })
    .optional()
    .describe('The agent may change the node.'),
  confirmed: confirmed
    .optional()
    .describe("The trial's fields as /configz shows them through the API server, or why it could not be read."),
});

const subject = z.object({
  kind: z.string().describe('What kind of thing changes, such as setting, allocatable, file or taint.'),
  name: z.string().describe("Which one: a kubelet field's path, a --flag, a resource, a file's path, a taint's key."),
});

const diagnostic = z.object({
  code: z.string().describe('The code of the diagnostic, as nodetailor check prints it.'),
  severity: z.string().describe('How serious it is. An error refuses the change.'),
  message: z.string().describe('What is wrong.'),
  fix: z.string().describe('How to put it right.'),
});

const plan = z.object({
  hash: z.string().describe('The hash of the configuration that was planned.'),
  hasWork: z.boolean().describe('The node differs from that configuration.'),
  changesHost: z.boolean().optional().describe('More than the Node object changes. An agent of 0.1.0 leaves it out.'),
  cost: cost.describe('What the change needs: nothing, a restart, a drain first, or a reboot.'),
  summary: z.array(z.string()).describe('The changes, one to a line. A long list is cut short.'),
  subjects: z.array(subject).optional().describe('What each line of summary is about, in the same order.'),
  omitted: z.int().optional().describe('How many changes summary leaves out.'),
  drainReasons: z.array(z.string()).describe('Why the change needs a drain.'),
  rebootReasons: z.array(z.string()).optional().describe('Why the change needs a reboot.'),
  needsPreparing: z
    .boolean()
    .optional()
    .describe('The agent has yet to prepare the boot. It does that once it has a turn, before the node is cordoned.'),
  rebootFor: z
    .array(z.string())
    .optional()
    .describe('The profiles whose part of the change needs the reboot. If it is absent or empty, any of them may.'),
  diagnostics: z.array(diagnostic).describe('The problems that the agent found, errors first.'),
  refusal: z.string().optional().describe('Why the agent will not make the change.'),
});

const result = z.object({
  turn: turnId,
  at: time.describe("When the turn ended, by the node's clock."),
  outcome: z
    .enum(['committed', 'dropped', 'refused', 'restored', 'stuck'])
    .describe(
      'The change was kept (committed), was not begun (dropped, refused), was undone (restored), or could not be undone (stuck).',
    ),
  reason: z
    .enum(['kubelet-exited', 'interrupted', 'outdated', 'fell-back'])
    .optional()
    .describe(
      'The cause as a code, if it is one of these: the kubelet exited, the change was cut off too often, the turn no longer fitted the node, or the node fell back from its new boot.',
    ),
  message: z.string().optional().describe('The cause in words, or a remark on a committed change.'),
});

const status = z.object({
  plan: plan.optional().describe('What it would take to reach spec.desired.'),
  drift: plan
    .optional()
    .describe(
      'What it would take to get back to status.applied, if the node has drifted while spec.desired is another.',
    ),
  trial: z
    .object({
      id: z.string().describe('Identifies this request for confirmation.'),
      turn: z.string().describe('The id of the turn on trial. Empty if the agent asks outside a trial.'),
      fields: z.array(z.string()).describe('The kubelet fields to read from /configz.'),
      testPod: z.boolean().optional().describe('A test pod is to be run too.'),
    })
    .optional()
    .describe('The node has been stable with the change, or has undone it, and waits for spec.confirmed.'),
  reboot: z
    .object({
      turn: turnId,
      step: z
        .enum(['signalled', 'rebooting', 'booted', 'falling-back'])
        .describe(
          'The node waits for somebody to reboot it (signalled), is about to reboot, is on trial in its new boot (booted), or is about to reboot into its old arguments.',
        ),
      from: z.string().describe('The id of the boot in which the change was prepared.'),
    })
    .optional()
    .describe('How far a change that needs a reboot has got.'),
  interrupted: z
    .object({ turn: turnId, times: z.int().describe('The number of interruptions in that turn.') })
    .optional()
    .describe('How often a change had to begin again, after a reboot or an outage.'),
  result: result.optional().describe('How the latest turn ended.'),
  applied: configuration.optional().describe('What the node last committed.'),
  report: anyObject.optional().describe("The machine, and the layers of its kubelet's configuration."),
  trouble: z.string().optional().describe('Why the agent cannot read the node just now.'),
  bootID: z.string().optional().describe('The boot in which the node was last checked.'),
  reportedAt: time.optional().describe('When this status last changed.'),
});

export const nodeStateSchema = z.object({
  spec: spec.describe('Written by the controller.'),
  status: status.optional().describe("Written by the node's agent."),
});

export type Cost = z.infer<typeof cost>;
export type RevisionRef = z.infer<typeof revisionRef>;
export type Configuration = z.infer<typeof configuration>;
export type Turn = z.infer<typeof turn>;
export type TurnReboot = z.infer<typeof turnReboot>;
export type RebootStep = NonNullable<StateStatus['reboot']>['step'];
export type PodOutcome = z.infer<typeof podOutcome>;
export type GateRecord = z.infer<typeof gateRecord>;
export type TurnTest = z.infer<typeof turnTest>;
export type NodePlan = z.infer<typeof plan>;
export type TurnResult = z.infer<typeof result>;
export type StateSpec = z.infer<typeof spec>;
export type StateStatus = z.infer<typeof status>;
