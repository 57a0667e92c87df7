// Chooses the fixes that are safe on every audited node, and writes them as a profile.
import { digestOf } from '../change/digest.ts';
import { CONTROL_PLANE_ROLES, selectsNode, type LabelSelector } from '../k8s/selector.ts';
import { sameSetting } from '../kubelet/same-setting.ts';
import { formatProfile } from '../profile/new-profile.ts';
import type { ProfileSpec } from '../profile/schema.ts';
import { setAt, type Json, type JsonObject } from '../values/json.ts';
import { fewOf } from '../values/wording.ts';
import { subjectOf } from './audit.ts';
import type { AuditedNode } from './audited-node.ts';
import type { BenchmarkName } from './benchmark-names.ts';
import { BENCHMARKS } from './benchmarks.ts';
import { judge, type Judgement, type Subject } from './judge.ts';
import { isSet, type KubeletView, type Sighting } from './kubelet-view.ts';
import { AUTHORIZATION, NO_ANONYMOUS, type Precondition, type Requirement } from './requirements.ts';

interface Control {
  id: string;
  setting: string;
}

export interface Fixes {
  fixed: (Control & { value: Json; caution?: string | undefined })[];
  leftOut: (Control & { reason: string })[];
}

type Judged = Subject & { judgement: Judgement };

const TOKEN_AUTHENTICATION = 'authentication.webhook.enabled';

const isSeenSet = ({ value, doubt }: Sighting): boolean => doubt === undefined && isSet(value) && value !== false;

const PRECONDITIONS: Record<Precondition, { holds: (kubelet: KubeletView) => boolean; lack: string; risk: string }> = {
  'client-ca': {
    holds: (kubelet) => isSeenSet(kubelet.field('authentication.x509.clientCAFile')),
    lack: 'No client CA',
    risk: 'The API server could not sign in, and kubectl logs and exec would fail. Set clientCAFile first.',
  },
  'api-server': {
    // A kubelet with webhook authentication does not start without a kubeconfig either.
    holds: (kubelet) =>
      isSeenSet(kubelet.flag('kubeconfig')) ||
      (kubelet.flag('kubeconfig').doubt !== undefined && isSeenSet(kubelet.field(TOKEN_AUTHENTICATION))),
    lack: 'No --kubeconfig',
    risk: 'Without an API server to ask, the kubelet would not start.',
  },
  'client-certificate': {
    holds: (kubelet) => isSeenSet(kubelet.flag('bootstrap-kubeconfig')),
    lack: 'No --bootstrap-kubeconfig',
    risk: 'A kubelet that signs in with a token, or whose requests nobody approves, would lose the API server.',
  },
};

export function chooseFixes(
  nodes: readonly AuditedNode[],
  benchmark: BenchmarkName,
  nodeSelector?: LabelSelector,
): Fixes {
  const subjects = nodes.map(subjectOf);
  const fixes: Fixes = { fixed: [], leftOut: [] };
  for (const [id, requirement] of Object.entries(BENCHMARKS[benchmark].controls)) {
    const judged = subjects.map((subject) => ({ ...subject, judgement: judge(requirement, subject) }));
    const failing = judged.filter(fails);
    if (failing.length === 0) continue;
    const control = { id, setting: requirement.setting };
    const reached = judged.filter(({ node }) => isReached(node, nodeSelector));
    const choice = chooseFix(requirement, reached.some(fails) ? reached : failing);
    if ('reason' in choice) {
      fixes.leftOut.push({ ...control, ...choice });
      continue;
    }
    if (reached.some(fails)) fixes.fixed.push({ ...control, ...choice });
    const missed = failing.filter((each) => !isReached(each.node, nodeSelector) || refusalOf(each) !== undefined);
    if (missed.length > 0) fixes.leftOut.push({ ...control, reason: whyMissed(missed) });
  }
  return fixes;
}

function isReached({ labels }: AuditedNode, nodeSelector: LabelSelector = {}): boolean {
  return labels === undefined || selectsNode(nodeSelector, labels);
}

function refusalOf({ kubelet }: Subject): string | undefined {
  return 'unseen' in kubelet ? undefined : kubelet.kubelet.unchangeable;
}

/** Of the nodes that `-l` selects, a profile misses only those that it cannot change, and the control plane. */
function whyMissed(missed: readonly Subject[]): string {
  const refused = missed.filter((each) => refusalOf(each) !== undefined);
  const controlPlane = missed.filter((each) => refusalOf(each) === undefined);
  const sentences: string[] = [];
  if (controlPlane[0]) {
    const { labels = {} } = controlPlane[0].node;
    const role = CONTROL_PLANE_ROLES.find((each) => Object.hasOwn(labels, each));
    sentences.push(`The profile does not reach the control plane: ${namesOf(controlPlane)}. Audit it with -l ${role}.`);
  }
  if (refused[0]) sentences.push(`No profile can change ${namesOf(refused)}: ${refusalOf(refused[0])}.`);
  return sentences.join(' ');
}

function fails({ judgement }: Judged): boolean {
  return judgement.result === 'fail';
}

function namesOf(subjects: readonly Subject[]): string {
  return fewOf(subjects.map(({ node }) => node.name));
}

function chooseFix(
  requirement: Requirement,
  judged: readonly Judged[],
): { value: Json; caution: string | undefined } | { reason: string } {
  if (requirement.kind === 'mode' || requirement.kind === 'owner') {
    const command = requirement.kind === 'mode' ? `chmod ${requirement.widest.toString(8)}` : 'chown root:root';
    return { reason: `A profile does not change files that it did not write. Use ${command}, in the image too.` };
  }
  const { fix, setting } = requirement;
  if ('byHand' in fix) return { reason: fix.byHand };

  const refusals = judged.filter(fails).map(refusalOf);
  if (!refusals.includes(undefined)) return { reason: `No profile can change these nodes: ${refusals[0]}.` };

  // The profile is for all of these nodes, not only those that fail.
  const changed = judged.filter(({ judgement }) => judgement.result !== 'pass');
  for (const need of fix.needs ?? []) {
    const { holds, lack, risk } = PRECONDITIONS[need];
    const lacking = changed.filter(({ kubelet }) => 'unseen' in kubelet || !holds(kubelet));
    if (lacking.length > 0) return { reason: `${lack} was seen on ${namesOf(lacking)}. ${risk}` };
  }
  const overwritten = judged.filter(({ judgement: { result, value }, kubelet }) => {
    if (result !== 'pass' || 'unseen' in kubelet || value === undefined) return false;
    return !sameSetting(setting.split('.'), value, fix.value, kubelet.release);
  });
  if (overwritten.length > 0) {
    return { reason: `It would replace another passing value on ${namesOf(overwritten)}. Audit the others apart.` };
  }
  const hasOnePassingValue = requirement.kind !== 'field' || ['equal', 'gate-on'].includes(requirement.expect.is);
  const unread = judged.filter(({ kubelet }) => 'unseen' in kubelet);
  if (!hasOnePassingValue && unread.length > 0) {
    return { reason: `It may replace a stricter value on ${namesOf(unread)}, which could not be read.` };
  }
  return { value: fix.value, caution: fix.caution };
}

/**
 * A kubelet that does not check tokens takes their bearers, such as metrics-server, for anonymous, so these two fixes
 * lock them out. Checking tokens is safe only where Webhook authorization then limits what each bearer may do.
 */
function needsTokenAuthentication(nodes: readonly AuditedNode[], { fixed }: Fixes): boolean {
  const fixes = ({ setting }: Requirement): boolean => fixed.some((each) => each.setting === setting);
  if (!fixes(NO_ANONYMOUS) && !fixes(AUTHORIZATION)) return false;
  const subjects = nodes.map(subjectOf);
  const isAuthorized = fixes(AUTHORIZATION) || subjects.every((each) => judge(AUTHORIZATION, each).result === 'pass');
  const checksTokens = ({ kubelet }: Subject): boolean =>
    !('unseen' in kubelet) && isSeenSet(kubelet.field(TOKEN_AUTHENTICATION));
  return isAuthorized && !subjects.every(checksTokens);
}

/** The name follows from the content. A later profile with fewer fixes then cannot replace, and so undo, this one. */
export function fixingProfile(
  nodes: readonly AuditedNode[],
  benchmark: BenchmarkName,
  nodeSelector?: LabelSelector,
): Fixes & { text: string } {
  const fixes = chooseFixes(nodes, benchmark, nodeSelector);
  const config: JsonObject = {};
  for (const { setting, value } of fixes.fixed) setAt(config, setting.split('.'), value);
  const addsTokens = needsTokenAuthentication(
    nodes.filter((node) => isReached(node, nodeSelector)),
    fixes,
  );
  if (addsTokens) setAt(config, TOKEN_AUTHENTICATION.split('.'), true);
  const priorities = nodes.flatMap(({ kubelet }) => ('unseen' in kubelet ? [] : (kubelet.highestPriority ?? [])));
  const priority = priorities.length > 0 ? priorities.reduce((a, b) => Math.max(a, b)) + 1 : undefined;
  const spec = { nodeSelector, priority, kubelet: { config } } as ProfileSpec;
  const name = `${benchmark}-${digestOf(JSON.stringify(spec)).slice(0, 6)}`;

  const comments = [
    ...(fixes.fixed.length === 0 ? ['There is no failure that a profile can safely fix.'] : []),
    ...fixes.fixed.map(({ id, setting, caution = '' }) => `Fixes ${id}, ${setting}. ${caution}`),
    ...(addsTokens ? [`Also sets ${TOKEN_AUTHENTICATION}, or clients with a token would be locked out.`] : []),
    ...fixes.leftOut.map(({ id, setting, reason }) => `Leaves out ${id}, ${setting}. ${reason}`),
  ];
  return { ...fixes, text: comments.map(asComment).join('') + formatProfile(name, spec, { hints: false }) };
}

/** A node's name may come from a file's, and must not end the comment. */
function asComment(text: string): string {
  return `# ${text.replace(/[\p{Cc}\u2028\u2029\uFEFF]/gu, ' ').trimEnd()}\n`;
}
