// The `karpenter` target: a patch for an EC2NodeClass, or the user's own EC2NodeClass and NodePool with the profile in them.
import { locatedAt, within, withValue, type Located } from '../../formats/located.ts';
import type { Source } from '../../formats/source.ts';
import { writeYaml } from '../../formats/yaml-write.ts';
import { familyOf, PLATFORM } from '../../platforms/eks/karpenter.ts';
import { checkValue } from '../../platforms/pool-fields.ts';
import { kindOfUserData } from '../../platforms/user-data/user-data.ts';
import { LABELS_FLAG } from '../../profile/node-labels.ts';
import { diagnose, hasErrors, startOf, type Diagnostic } from '../../values/diagnostic.ts';
import { getAt, mergeByKey, textIn, type JsonObject } from '../../values/json.ts';
import { listOf } from '../../values/wording.ts';
import { BOTTLEROCKET } from '../bottlerocket/bottlerocket.ts';
import { findUserObject, type UserObject } from '../into.ts';
import { al2023Base, writeAl2023 } from './karpenter-al2023.ts';
import { writeBottlerocket } from './karpenter-bottlerocket.ts';
import { nodeClassIn, type FamilyOutput, type FamilyWriter } from './karpenter-family.ts';
import {
  checkSelectedPool,
  choosePool,
  gapsFor,
  marksOf,
  nameOf,
  poolsUsing,
  withMarks,
  type Marks,
} from './karpenter-node-pool.ts';
import { NODEADM } from './nodeadm.ts';
import type { RenderTarget, TargetOutput, TargetRequest } from '../target.ts';

const HEAD = { apiVersion: 'karpenter.k8s.aws/v1', kind: 'EC2NodeClass' };
const FIELD_TYPES = { kubelet: { type: 'map' }, userData: { type: 'string' } } as const;
const NO_NODE_CLASS = locatedAt({}, startOf(PLATFORM));

/** Server-side apply refuses to replace a value of the user's, where a merge patch would replace all their user data. */
const APPLY_PATCH = 'kubectl apply --server-side --field-manager nodetailor -f';
const PATCH_COMMENT = `# A patch for an EC2NodeClass of the AL2023 family. Use it only with:\n# ${APPLY_PATCH} FILE\n`;
const PATCH_NOTE = `Use the patch only with ${APPLY_PATCH} FILE, which refuses to replace your own values and user data. To merge with those, use --into.`;
const DRIFT_NOTE =
  'Once this is applied, Karpenter finds the existing nodes drifted and replaces them, within the disruption budgets of their NodePools.';
const HUGE_PAGES_NOTE =
  'Karpenter does not see huge pages: it counts their memory as free for pods, and starts no node for a pod that requests them.';

export const KARPENTER: RenderTarget = {
  platform: PLATFORM,
  traits: NODEADM.traits,
  output: 'document',
  into: 'an EC2NodeClass, with its NodePool for labels and taints',
  claims: NODEADM.claims,
  fixFor: (part, profile) => NODEADM.fixFor?.(part, profile),
  kubeletBase: () => al2023Base(nodeClassIn(NO_NODE_CLASS)),
  variantFor,
  about: {
    writes: 'A patch for an EC2NodeClass',
    handOver: 'nodetailor render workers.yaml --to karpenter --into karpenter.yaml | kubectl apply -f -',
    judge: "Karpenter's CRD and a kubelet",
  },
  write: writePatch,
};

function variantFor(into: Source, name: string): RenderTarget {
  const faults: Diagnostic[] = [];
  const user = findUserObject(into, { kinds: [HEAD.kind], name }, faults);
  const writer = user && writerFor(user.object, faults);
  if (!user || !writer) return { ...KARPENTER, write: () => ({ files: [], gaps: [], notes: [], diagnostics: faults }) };
  const write = (request: TargetRequest): TargetOutput => writeInto(request, into, user, writer);
  if (writer === writeBottlerocket) return { ...BOTTLEROCKET, write };
  return { ...KARPENTER, kubeletBase: () => al2023Base(nodeClassIn(user.object)), write };
}

function writerFor(object: Located, diagnostics: Diagnostic[]): FamilyWriter | undefined {
  const spec = within(object, ['spec']);
  const family = familyOf(spec);
  const userData = textIn(spec.value, ['userData']);
  const isPatch = family === '' && getAt(spec.value, ['amiSelectorTerms']) === undefined;
  const refuse = (path: string[], message: string, fix: string): undefined => {
    diagnostics.push(diagnose('unrecognised-input', object.at(path), message, fix));
    return undefined;
  };

  if (getAt(object.value, ['apiVersion']) !== HEAD.apiVersion) {
    return refuse(
      ['apiVersion'],
      `Only an EC2NodeClass of ${HEAD.apiVersion} has spec.kubelet.`,
      'Use Karpenter 1.0 or later.',
    );
  }
  // A value of another type would be overwritten.
  const isSound = Object.entries(FIELD_TYPES).every(([name, rule]) => {
    const field = within(spec, [name]);
    return field.value === null || checkValue(field, rule, PLATFORM, diagnostics);
  });
  if (!isSound) return undefined;
  if (family === 'al2023') return writeAl2023;
  if (family === 'bottlerocket') return writeBottlerocket;
  if (family === 'custom' || isPatch) {
    if (kindOfUserData(userData) === 'bottlerocket') return writeBottlerocket;
    if (isPatch || userData.includes('node.eks.aws')) return writeAl2023;
    const message =
      "The AMI family is Custom, and userData has neither a NodeConfig nor Bottlerocket's settings to add to.";
    return refuse(['spec', 'userData'], message, 'For another image, render --to cloud-init and add that to userData.');
  }
  const field = getAt(spec.value, ['amiFamily']) === undefined ? 'amiSelectorTerms' : 'amiFamily';
  const named = textIn(spec.value, ['amiFamily']) || family;
  const message = named
    ? `nodetailor does not render for the AMI family ${named}.`
    : 'The EC2NodeClass names no AMI family.';
  return refuse(['spec', field], message, 'Use AL2023, Bottlerocket or Custom.');
}

function writePatch(request: TargetRequest): TargetOutput {
  const output = writeAl2023(withoutMarks(request), nodeClassIn(NO_NODE_CLASS));
  const gaps = [...output.gaps, ...gapsFor(marksOf(request, output.diagnostics), 0)];
  // With amiFamily, the CRD refuses the patch for the alias of another family.
  const patch = { ...HEAD, metadata: { name: request.profile.name }, spec: { amiFamily: 'AL2023', ...specOf(output) } };
  const notes = [...output.notes, PATCH_NOTE];
  return finish(request, { ...output, gaps, notes }, PATCH_COMMENT + writeYaml(patch), true);
}

function writeInto(request: TargetRequest, into: Source, user: UserObject, writer: FamilyWriter): TargetOutput {
  const output = writer(withoutMarks(request), nodeClassIn(user.object));
  const { diagnostics, gaps, notes } = output;
  const marks = marksOf(request, diagnostics);
  diagnostics.push(...checkSelectedPool(nameOf(user.object), user.documents, request.profile));
  const pools = poolsUsing(nameOf(user.object), user.documents);
  const pool = choosePool(pools, request.profile);
  if (!pool) gaps.push(...gapsFor(marks, pools.length));
  if (pools.length > 1) {
    notes.push(
      `The NodePools ${listOf(pools.map(nameOf))} share this EC2NodeClass, so all their nodes get its settings.`,
    );
  }
  let text = user.write(mergeByKey(user.object.value, { spec: specOf(output) }), diagnostics);
  if (text !== undefined && pool && !hasErrors(diagnostics)) {
    text = withPool({ ...into, text }, pool, marks, diagnostics);
  }
  return finish(request, output, text, text !== into.text);
}

function withPool(source: Source, pool: Located, marks: Marks, diagnostics: Diagnostic[]): string | undefined {
  const user = findUserObject(source, { kinds: ['NodePool'], name: nameOf(pool) }, diagnostics);
  return user?.write(withMarks(user.object.value, marks), diagnostics);
}

function specOf({ kubelet, userData }: FamilyOutput): JsonObject {
  return { ...(Object.keys(kubelet).length > 0 && { kubelet }), ...(userData !== undefined && { userData }) };
}

/** Labels and taints go to the NodePool. */
function withoutMarks(request: TargetRequest): TargetRequest {
  const { kubelet } = request.config;
  const { registerWithTaints: _taints, ...config } = kubelet.config.value;
  const { [LABELS_FLAG]: _labels, ...flags } = kubelet.flags.value;
  const rest = { ...kubelet, config: withValue(kubelet.config, config), flags: withValue(kubelet.flags, flags) };
  return { ...request, config: { ...request.config, kubelet: rest, taints: [] } };
}

function finish(
  request: TargetRequest,
  output: FamilyOutput,
  content: string | undefined,
  isChange: boolean,
): TargetOutput {
  const { profile, config } = request;
  const { mode, gaps, notes, diagnostics, pools } = output;
  const hasHugePages = [profile.spec.value.tuning?.hugepages?.pages, config.hugePages].some((pages) => pages?.length);
  return {
    files: content === undefined ? [] : [{ path: `${profile.name}.yaml`, mode, content }],
    gaps,
    notes: [...notes, ...(hasHugePages ? [HUGE_PAGES_NOTE] : []), ...(isChange ? [DRIFT_NOTE] : [])],
    diagnostics,
    pools,
  };
}
