// How nodes compare in their profiles, kernel settings, files, labels and taints. A value is always one that was seen.
import type { PagePool } from '../change/kernel/page-pools.ts';
import { pageSizeNamed } from '../ensure/argument-effects.ts';
import { taintIdentity } from '../k8s/taint.ts';
import { pagePoolName } from '../profile/merge.ts';
import { NOT_SHOWN, shownSysctl, shownValue } from '../profile/shown-value.ts';
import type { FileReport, HostReport } from '../rollout/report/host-report.ts';
import { AGENT_LABEL } from '../rollout/names.ts';
import type { Report } from '../rollout/report/report.ts';
import { formatMode } from '../values/file-mode.ts';
import { compareText, own, textIn, type Json } from '../values/json.ts';
import { endsWithArguments, wordsOfSetting } from '../values/kernel-arguments.ts';
import type { Applied, Claim, ProfileRef, WantedFile } from './applied.ts';
import type { HostSurvey } from './host-survey.ts';
import type { SurveyedNode } from './node.ts';
import type { SetBy } from './set-by.ts';

export type SettingKind = 'profile' | 'sysctl' | 'file' | 'argument' | 'hugepages' | 'label' | 'taint';

export interface NodeValue {
  /** Absent if the node has none, or if it is `unknown`. A profile's is its revision, and a file's its digest. */
  value?: string | number | undefined;
  unknown?: true | undefined;
  /** It is there, and its content is not compared. */
  hidden?: true | undefined;
  mode?: string | undefined;
  /** The profile was deleted, and its changes were kept. */
  kept?: true | undefined;
  /** Present only if the value is what a profile on that node asks for. */
  setBy?: SetBy | undefined;
  /** The profile on that node that asks for something else. */
  differsFrom?: ProfileRef | undefined;
}

export interface NodeSetting {
  kind: SettingKind;
  name: string;
  /** Between nodes, or from what a profile asks for. */
  differs: boolean;
  /** The most common comes first. */
  values: (NodeValue & { nodes: string[] })[];
}

export interface SeenNode {
  node: SurveyedNode;
  /** Absent if the node has an agent, and its NodeState cannot be read. */
  applied: Applied | undefined;
  host: HostReport | undefined;
  survey: HostSurvey | undefined;
  /** Absent unless an agent or a probe has read the node. */
  kernel?: Pick<Report, 'kernelArguments' | 'platform'> | undefined;
}

interface Kind {
  /** Those of which the node knows something. */
  namesOn: (seen: SeenNode) => Iterable<string>;
  claimedOn: (seen: SeenNode) => ReadonlyMap<string, unknown> | undefined;
  valueOn: (seen: SeenNode, name: string) => NodeValue;
}

const UNKNOWN: NodeValue = { unknown: true };
/** They name the node, or repeat another label. */
const UNCOMPARED_LABEL = /^(kubernetes\.io\/hostname$|(failure-domain\.)?beta\.kubernetes\.io\/)/;

const KINDS: Record<SettingKind, Kind> = {
  profile: {
    namesOn: () => [],
    claimedOn: ({ applied }) => applied && new Map(applied.profiles.map((ref) => [ref.profile, ref])),
    valueOn: profileOn,
  },
  sysctl: {
    namesOn: ({ host, survey }) => Object.keys({ ...host?.sysctls, ...survey?.sysctls }),
    claimedOn: ({ applied }) => applied?.claims?.sysctls,
    valueOn: sysctlOn,
  },
  file: {
    namesOn: ({ host }) => Object.keys(host?.files ?? {}),
    claimedOn: ({ applied }) => applied?.claims?.files,
    valueOn: fileOn,
  },
  // Only what a profile sets is compared, since a command line also names the node's own disks.
  argument: {
    namesOn: () => [],
    claimedOn: ({ applied }) => applied?.claims?.kernelArguments,
    valueOn: argumentOn,
  },
  hugepages: {
    namesOn: () => [],
    claimedOn: ({ applied }) => applied?.claims?.hugepages,
    valueOn: hugePagesOn,
  },
  label: {
    namesOn: ({ node }) => Object.keys(node.labels).filter((key) => isCompared(key, node)),
    claimedOn: ({ applied }) => applied?.claims?.labels,
    valueOn: ({ node, applied }, key) => judged(own(node.labels, key), applied?.claims?.labels.get(key)),
  },
  taint: {
    namesOn: ({ node }) => node.taints.map(taintIdentity),
    claimedOn: ({ applied }) => applied?.claims?.taints,
    valueOn: taintOn,
  },
};

/** Each setting in which the nodes differ, or that a profile sets on one of them. */
export function compareNodes(nodes: readonly SeenNode[]): NodeSetting[] {
  return (Object.keys(KINDS) as SettingKind[]).flatMap((kind) => {
    const { namesOn, claimedOn } = KINDS[kind];
    const claimed = new Set(nodes.flatMap((seen) => [...(claimedOn(seen)?.keys() ?? [])]));
    const names = new Set([...claimed, ...nodes.flatMap((seen) => [...namesOn(seen)])]);
    const settings = [...names].sort(compareText).map((name) => settingOf(kind, name, nodes));
    return settings.filter(({ name, differs }) => differs || claimed.has(name));
  });
}

function settingOf(kind: SettingKind, name: string, nodes: readonly SeenNode[]): NodeSetting {
  const { valueOn, claimedOn } = KINDS[kind];
  const byValue = new Map<string, NodeSetting['values'][number]>();
  let [isClaimed, isUnseenWithout] = [false, false];
  for (const seen of nodes) {
    const value = valueOn(seen, name);
    const key = JSON.stringify(value);
    const entry = byValue.get(key) ?? { ...value, nodes: [] };
    entry.nodes.push(seen.node.name);
    byValue.set(key, entry);
    const hasClaim = claimedOn(seen)?.has(name);
    isClaimed ||= hasClaim === true;
    isUnseenWithout ||= hasClaim === false && value.unknown === true;
  }
  const values = [...byValue.values()].sort((a, b) => b.nodes.length - a.nodes.length);
  // What is unknown is not said to differ, unless a profile sets it on one node and not on the other.
  const differs =
    knownValuesDiffer(values) || (isClaimed && isUnseenWithout) || values.some((each) => each.differsFrom);
  return { kind, name, differs, values };
}

function knownValuesDiffer(values: readonly NodeValue[]): boolean {
  const known = values.filter(({ unknown }) => !unknown);
  const vary = (list: readonly unknown[]): boolean => new Set(list).size > 1;
  return vary(known.filter(({ hidden }) => !hidden).map(({ value }) => value)) || vary(known.map(({ mode }) => mode));
}

function isCompared(key: string, { name, labels }: SurveyedNode): boolean {
  const namesNode = labels[key] === name || key.endsWith(`/${name}`);
  return !namesNode && key !== AGENT_LABEL && !UNCOMPARED_LABEL.test(key);
}

function verdict({ by }: Claim<unknown>, isAsAsked: boolean): Pick<NodeValue, 'setBy' | 'differsFrom'> {
  return isAsAsked ? { setBy: { layer: 'nodetailor', ...by } } : { differsFrom: by };
}

function judged(value: string | undefined, claim: Claim<Json> | undefined): NodeValue {
  return { value, ...(claim && verdict(claim, claim.value === value)) };
}

function profileOn({ applied }: SeenNode, name: string): NodeValue {
  if (!applied) return UNKNOWN;
  const ref = applied.profiles.find(({ profile }) => profile === name);
  return ref ? { value: ref.revision ?? 'applied', ...(ref.isKept && { kept: true }) } : {};
}

function taintOn({ node, applied }: SeenNode, name: string): NodeValue {
  const taint = node.taints.find((each) => taintIdentity(each) === name);
  return judged(taint && (taint.value ?? ''), applied?.claims?.taints.get(name));
}

function sysctlOn({ host, survey, applied }: SeenNode, name: string): NodeValue {
  const probed = own(survey?.sysctls ?? {}, name);
  const value = probed === undefined ? own(host?.sysctls ?? {}, name)?.value : probed;
  if (value === undefined) return UNKNOWN;
  if (value === NOT_SHOWN) return { hidden: true };
  const claim = applied?.claims?.sysctls.get(name);
  return judged(value ?? undefined, claim && { ...claim, value: shownSysctl(name, claim.value) });
}

function argumentOn({ kernel, applied }: SeenNode, name: string): NodeValue {
  if (!kernel) return UNKNOWN;
  const words = wordsOfSetting(kernel.kernelArguments, name);
  const claim = applied?.claims?.kernelArguments.get(name);
  return {
    value: words.length > 0 ? textIn(shownValue(['kernelArguments', name], words.join(' ')), []) : undefined,
    ...(claim && verdict(claim, endsWithArguments(words, textIn(claim.value, [])))),
  };
}

function hugePagesOn({ kernel, applied }: SeenNode, name: string): NodeValue {
  const pools = kernel?.platform?.pagePools;
  if (!pools) return UNKNOWN;
  const nameOf = ({ kilobytes, node }: PagePool): string =>
    pagePoolName({ size: pageSizeNamed(`${kilobytes}k`) ?? '', node });
  const pool = pools.find((each) => nameOf(each) === name);
  const claims = applied?.claims?.hugepages;
  // A count for one NUMA node replaces that node's share, so the total is another.
  const isShared = pools.some(
    (each) =>
      each !== pool && each.kilobytes === pool?.kilobytes && pool.node === undefined && claims?.has(nameOf(each)),
  );
  const claim = isShared ? undefined : claims?.get(name);
  return { value: pool?.count, ...(claim && verdict(claim, claim.value === pool?.count)) };
}

function fileOn({ host, survey, applied }: SeenNode, path: string): NodeValue {
  const reported = own(host?.files ?? {}, path);
  const probed = own(survey?.files ?? {}, path);
  const claim = applied?.claims?.files.get(path);
  const file = probed === undefined ? reported : probed;
  if (file === undefined) return UNKNOWN;
  if (file === null || (file === reported && reported.state === 'missing')) return claim ? verdict(claim, false) : {};

  const { digest, mode } = file;
  const isAsAsked = claim && isFileAsAsked(file, claim.value, reported);
  return {
    ...(digest === undefined ? { hidden: true } : { value: `sha256:${digest}` }),
    mode: mode === undefined ? undefined : formatMode(mode),
    ...(claim && isAsAsked !== undefined && verdict(claim, isAsAsked)),
  };
}

/** `undefined` if nothing tells, or if the file is the node's own and may stay. */
function isFileAsAsked(
  { digest, mode }: Pick<FileReport, 'digest' | 'mode'>,
  wanted: WantedFile,
  reported: FileReport | undefined,
): boolean | undefined {
  // The wanted digest is a stand-in's where a Secret or ConfigMap has a part in the file, so the node's word counts too.
  const isAsWritten = reported?.state === 'written' && reported.digest === digest;
  if (isAsWritten || (digest !== undefined && wanted.digest.startsWith(digest))) return (wanted.mode ?? mode) === mode;
  if (wanted.keepExisting || !reported || reported.state === 'unknown') return undefined;
  return false;
}
