// Nodes whose kubelets run with the same settings, compared by meaning.
import { fieldOfFlag, FILE_FLAGS } from '../kubelet/flag-fields.ts';
import { layerConfig } from '../kubelet/layers.ts';
import { DEFAULT_VERSION, releaseOf } from '../kubelet/release.ts';
import { sameSetting } from '../kubelet/same-setting.ts';
import { compareText, formatPath, leaves, sameJson, type Json, type JsonObject } from '../values/json.ts';
import { formatVersion } from '../values/version.ts';
import { summaryOf, type MachineSummary, type SurveyedNode } from './node.ts';
import { factsKey, IDENTITY_FLAGS, withoutIdentity, type Facts } from './reading.ts';
import { layerFinder, type SetBy, type Setting } from './set-by.ts';

export interface Inspected {
  node: SurveyedNode;
  /** What the kubelet runs with, by `/configz` or else by its layers. */
  config: JsonObject;
  facts: Facts;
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
  /** One for each group, in their order. `setBy` is that of the group's first node whose layers are known. */
  values: { value?: Json | undefined; setBy: SetBy }[];
}

type Values = Map<string, Setting & { value: Json }>;

interface Draft {
  members: Inspected[];
  config: JsonObject;
  flags: JsonObject | undefined;
  values: Values;
}

/** The largest group comes first. */
export function groupNodes(inspected: readonly Inspected[]): { groups: NodeGroup[]; differences: Difference[] } {
  const newest = inspected.reduce((most, each) => Math.max(most, versionOf(each)), DEFAULT_VERSION);
  const meanings = new Meanings(newest);
  const comparesFlags = inspected.every(({ facts }) => facts.source !== 'configz');

  const [bySpelling, byMeaning] = [new Map<string, Draft>(), new Map<string, Draft>()];
  for (const each of inspected) {
    const config = withoutIdentity(each.config, each.node);
    const spelling = JSON.stringify([versionOf(each), config, comparesFlags && factsKey(each.facts, each.node)]);
    let draft = bySpelling.get(spelling);
    if (!draft) {
      const flags = comparesFlags ? flagsOf(each.facts) : undefined;
      const values = valuesOf(config, flags);
      const meaning = `${versionOf(each)} ${meanings.keyOf(values)}`;
      draft = byMeaning.get(meaning) ?? { members: [], config, flags, values };
      byMeaning.set(meaning, draft);
      bySpelling.set(spelling, draft);
    }
    draft.members.push(each);
  }
  const drafts = [...byMeaning.values()].sort((a, b) => b.members.length - a.members.length);
  return { groups: drafts.map(groupOf), differences: differencesOf(drafts, meanings) };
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

function differencesOf(drafts: readonly Draft[], meanings: Meanings): Difference[] {
  const settings = new Map(drafts.flatMap(({ values }) => [...values]));
  const finders = drafts.map(({ members }) =>
    layerFinder((members.find(({ facts }) => facts.source !== 'configz') ?? members[0]!).facts),
  );
  const differences: Difference[] = [];
  for (const setting of settings.values()) {
    const values = drafts.map((draft) => draft.values.get(setting.name)?.value);
    if (new Set(values.map((value) => meanings.numberOf(setting, value))).size === 1) continue;
    const located = values.map((value, index) => ({ value, setBy: finders[index]!(setting) }));
    differences.push({ name: setting.name, values: located });
  }
  return differences.sort((a, b) => compareText(a.name, b.name));
}
