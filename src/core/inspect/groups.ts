// Nodes whose kubelets run with the same settings, compared by meaning.
import { fieldOfFlag, FILE_FLAGS } from '../kubelet/flag-fields.ts';
import { layerConfig } from '../kubelet/layers.ts';
import { DEFAULT_VERSION, releaseOf } from '../kubelet/release.ts';
import { sameSetting } from '../kubelet/same-setting.ts';
import {
  addAll,
  compareText,
  formatPath,
  isObject,
  leaves,
  sameJson,
  type Json,
  type JsonObject,
} from '../values/json.ts';
import { formatVersion } from '../values/version.ts';
import type { Claims } from './applied.ts';
import { caveatOf } from './caveats.ts';
import { summaryOf, type MachineSummary, type SurveyedNode } from './node.ts';
import { factsKey, IDENTITY_FLAGS, withoutIdentity, type Facts } from './reading.ts';
import { setterFinder, type SetBy, type Setting } from './set-by.ts';

export interface Inspected {
  node: SurveyedNode;
  /** What the kubelet runs with, by `/configz` or else by its layers. */
  config: JsonObject;
  facts: Facts;
  /** What its profiles ask for. Like nodes share one object. */
  claims?: Claims | undefined;
}

export interface NodeGroup {
  nodes: string[];
  kubeletVersion: string;
  machines: (MachineSummary & { count: number })[];
  config: JsonObject;
  /** The flags that have no field. Absent unless every node's command line was read. */
  flags?: JsonObject | undefined;
}

export interface Difference {
  name: string;
  /** One for each group, in their order. */
  values: GroupValue[];
}

export interface GroupValue {
  value?: Json | undefined;
  /** That of the first node whose layers are known. */
  setBy: SetBy;
  /** Present if a profile sets it on some of the nodes, and something else on others. */
  setters?: Setter[] | undefined;
  /** Why the kubelet does not act on the value. */
  caveat?: string | undefined;
}

interface Setter {
  setBy: SetBy;
  nodes: string[];
}

export type SharedSetting = GroupValue & { name: string };

export interface Grouping {
  groups: NodeGroup[];
  differences: Difference[];
  /** Of what is the same everywhere: the headline fields, what profiles set, and the flags that have no field. */
  shared: SharedSetting[];
}

/** What people most often come to look up. */
const HEADLINE_FIELDS = [
  'maxPods',
  'kubeReserved',
  'systemReserved',
  'reservedSystemCPUs',
  'evictionHard',
  'evictionSoft',
  'cpuManagerPolicy',
  'memoryManagerPolicy',
  'topologyManagerPolicy',
  'cgroupDriver',
  'featureGates',
];

/** Nodes of one group that have their values from the same layers and profiles. */
interface Kind {
  nodes: string[];
  claims: Claims | undefined;
  find: ReturnType<typeof setterFinder>;
}

type Values = Map<string, Setting & { value: Json }>;

interface Draft {
  members: Inspected[];
  config: JsonObject;
  flags: JsonObject | undefined;
  values: Values;
  kinds: Map<string, Kind>;
}

/** The largest group comes first. */
export function groupNodes(inspected: readonly Inspected[]): Grouping {
  const newest = inspected.reduce((most, each) => Math.max(most, versionOf(each)), DEFAULT_VERSION);
  const meanings = new Meanings(newest);
  const comparesFlags = inspected.every(({ facts }) => facts.source !== 'configz');

  const [bySpelling, byMeaning] = [new Map<string, Draft>(), new Map<string, Draft>()];
  const claimNumbers = new Map<Claims | undefined, number>();
  for (const each of inspected) {
    const layers = factsKey(each.facts, each.node);
    const config = withoutIdentity(each.config, each.node);
    const spelling = JSON.stringify([versionOf(each), config, comparesFlags && layers]);
    let draft = bySpelling.get(spelling);
    if (!draft) {
      const flags = comparesFlags ? flagsOf(each.facts) : undefined;
      const values = valuesOf(config, flags);
      const meaning = `${versionOf(each)} ${meanings.keyOf(values)}`;
      draft = byMeaning.get(meaning) ?? { members: [], config, flags, values, kinds: new Map() };
      byMeaning.set(meaning, draft);
      bySpelling.set(spelling, draft);
    }
    draft.members.push(each);

    const { node, facts, claims } = each;
    if (!claimNumbers.has(claims)) claimNumbers.set(claims, claimNumbers.size);
    const key = `${claimNumbers.get(claims)} ${layers}`;
    const kind = draft.kinds.get(key) ?? { nodes: [], claims, find: setterFinder(facts, claims) };
    kind.nodes.push(node.name);
    draft.kinds.set(key, kind);
  }
  const drafts = [...byMeaning.values()].sort((a, b) => b.members.length - a.members.length);
  return { groups: drafts.map(groupOf), ...compareDrafts(drafts, meanings) };
}

/** Numbers the distinct meanings of each setting. 0 is "not set". */
class Meanings {
  private readonly known = new Map<string, (Json | undefined)[]>();
  private readonly numbers = new Map<string, number>();

  constructor(private readonly version: number) {}

  numberOf({ name, path }: Setting, value: Json | undefined): number {
    const spelling = `${name} ${JSON.stringify(value)}`;
    const remembered = this.numbers.get(spelling);
    if (remembered !== undefined) return remembered;
    const known = this.known.get(name) ?? [undefined];
    this.known.set(name, known);
    const isSame = (other: Json | undefined): boolean =>
      path.length > 0 ? sameSetting(path, value, other, releaseOf(this.version)) : sameJson(value, other);
    const index = known.findIndex(isSame);
    this.numbers.set(spelling, index >= 0 ? index : known.push(value) - 1);
    return this.numbers.get(spelling)!;
  }

  keyOf(values: Values): string {
    const numbered = [...values.values()].map((each) => [each.name, this.numberOf(each, each.value)]);
    return numbered
      .filter(([, number]) => number !== 0)
      .map(String)
      .sort()
      .join(' ');
  }
}

function versionOf({ facts }: Inspected): number {
  return facts.report.machine.kubeletVersion;
}

function flagsOf({ report }: Facts): JsonObject {
  const { flags } = layerConfig(report.kubelet.running, releaseOf(report.machine.kubeletVersion));
  const compared = [...flags].filter(
    ([name]) => !fieldOfFlag(name) && ![...FILE_FLAGS, ...IDENTITY_FLAGS].includes(name),
  );
  return Object.fromEntries(compared.map(([name, { value }]) => [name, value]));
}

function valuesOf(config: JsonObject, flags: JsonObject = {}): Values {
  const values = [
    ...leaves(config).map(([path, value]) => ({ name: formatPath(path), path, value })),
    ...Object.entries(flags).map(([flag, value]) => ({ name: `--${flag}`, path: [], value })),
  ];
  return new Map(values.map((each) => [each.name, each]));
}

function groupOf({ members, config, flags }: Draft): NodeGroup {
  const machines = new Map<string, MachineSummary & { count: number }>();
  for (const { facts } of members) {
    const machine = summaryOf(facts.report.machine);
    const key = JSON.stringify(machine);
    machines.set(key, { ...machine, count: (machines.get(key)?.count ?? 0) + 1 });
  }
  return {
    nodes: members.map(({ node }) => node.name),
    kubeletVersion: formatVersion(versionOf(members[0]!)),
    machines: [...machines.values()].sort((a, b) => b.count - a.count),
    config,
    flags,
  };
}

function compareDrafts(drafts: readonly Draft[], meanings: Meanings): Pick<Grouping, 'differences' | 'shared'> {
  const settings = new Map(drafts.flatMap(({ values }) => [...values]));
  const differences: Difference[] = [];
  const shared: SharedSetting[] = [];
  const claimed = new Set(drafts.flatMap(({ kinds }) => [...kinds.values()].flatMap(claimedNames)));
  for (const setting of settings.values()) {
    const { name, path } = setting;
    const values = drafts.map((draft) => draft.values.get(name)?.value);
    const isHeadline = HEADLINE_FIELDS.includes(String(path[0])) && !isObject(setting.value);
    if (new Set(values.map((value) => meanings.numberOf(setting, value))).size > 1) {
      differences.push({ name, values: drafts.map((draft, index) => explained(setting, values[index], [draft])) });
    } else if (claimed.has(name) || path.length === 0 || isHeadline) {
      shared.push({ name, ...explained(setting, setting.value, drafts) });
    }
  }
  return {
    differences: differences.sort((a, b) => compareText(a.name, b.name)),
    shared: shared.sort((a, b) => rankOf(a.name) - rankOf(b.name) || compareText(a.name, b.name)),
  };
}

function claimedNames({ claims }: Kind): string[] {
  return [...(claims?.kubelet.keys() ?? [])];
}

/** The headline fields in their order, then other fields, then flags. */
function rankOf(name: string): number {
  const headline = HEADLINE_FIELDS.findIndex((field) => name.startsWith(field));
  if (headline >= 0) return headline;
  return HEADLINE_FIELDS.length + Number(name.startsWith('--'));
}

function explained(setting: Setting, value: Json | undefined, drafts: readonly Draft[]): GroupValue {
  const bySetter = new Map<string, Setter>();
  for (const { find, nodes } of drafts.flatMap(({ kinds }) => [...kinds.values()])) {
    const setBy = find(setting, value);
    const setter = bySetter.get(JSON.stringify(setBy)) ?? { setBy, nodes: [] };
    addAll(setter.nodes, nodes);
    bySetter.set(JSON.stringify(setBy), setter);
  }
  const setters = [...bySetter.values()];
  const setBy = setters.find((setter) => setter.setBy.layer !== 'unknown')?.setBy ?? { layer: 'unknown' };
  const isMixed = setters.length > 1 && setters.some((setter) => setter.setBy.profile !== undefined);
  const members = drafts.flatMap((draft) => draft.members);
  const caveat = value === undefined ? undefined : caveatOf(setting.name, members);
  return { value, setBy, setters: isMixed ? setters : undefined, caveat };
}
