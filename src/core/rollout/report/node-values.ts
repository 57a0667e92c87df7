// Each value that profiles set on one node: what is in effect, who won, who lost, what was there before, and when.
import { RESERVE } from '../../ensure/reserve.ts';
import { taintIdentity } from '../../k8s/taint.ts';
import { releaseOf } from '../../kubelet/release.ts';
import { settingsOfProfiles, type Claim, type Setting } from '../../profile/provenance.ts';
import { own, sameJson, type Json, type JsonObject } from '../../values/json.ts';
import { resolveRevisions } from '../desired-state.ts';
import type { Fleet, NodeState, NodeView } from '../objects.ts';
import { labelAsFound, taintAsFound } from '../marks/owned-marks.ts';
import { isApproved, openTurn } from '../turn/turn-state.ts';
import { readValueRecord, type ValueEntry, type ValueReading } from './value-record.ts';
import { specsIn } from '../revisions/revisions.ts';

/** These fields are those of `status --node -o json`, so they are a contract. */
export interface NodeValue {
  setting: string;
  /** What the node has; for `kubelet.reserve`, its figures. Null if it has nothing, or the state is `unknown`. */
  value: Json;
  state: ValueEntry['state'];
  /** What the winning profile asks for. */
  wanted: Json;
  profile: string;
  revision: number;
  /** The profiles that ask for another value, highest priority first. */
  overrides: { profile: string; revision: number; value: Json }[];
  /** Those below the winner that ask for the same. */
  alsoSetBy: { profile: string; revision: number }[];
  original: Json;
  isOriginalKnown: boolean;
  changedAt: string | null;
}

export interface NodeValues {
  values: NodeValue[];
  /** Why the host's values are unknown, in words. */
  unknownBecause: string | null;
}

export interface AgentView {
  /** `status.report`, which a fleet's cache leaves out. */
  report: JsonObject | undefined;
  isRunning: boolean;
}

/** Of the revisions that the node has committed, not of those that it is still to get. */
export function nodeValues(
  node: NodeView,
  state: NodeState | undefined,
  { revisions }: Pick<Fleet, 'revisions'>,
  agent: AgentView,
): NodeValues {
  const applied = state?.status?.applied;
  if (!state || !applied || applied.profiles.length === 0) return { values: [], unknownBecause: null };
  const { profiles, isComplete } = resolveRevisions(applied.profiles, specsIn(revisions));
  if (!isComplete) return { values: [], unknownBecause: 'a revision that the node has is no longer stored' };
  if (node.kubeletVersion === undefined) return { values: [], unknownBecause: "its kubelet's version is not known" };

  const record = readValueRecord(agent.report);
  const unknownBecause = doubtAbout(node, state, agent, record.hash === applied.hash);
  const numbers = new Map(applied.profiles.map(({ name, revision }) => [name, revisions.get(revision)?.revision]));
  const source = ({ profile }: Claim): NodeValue['alsoSetBy'][number] => ({
    profile,
    revision: numbers.get(profile) ?? 0,
  });

  const values = settingsOfProfiles(profiles, releaseOf(node.kubeletVersion)).map((setting): NodeValue => {
    const { name, winner, losers, agreeing } = setting;
    const entry = own(record.entries, name);
    const onHost: ValueReading = entry && !unknownBecause ? entry : { ...entry, state: 'unknown', value: null };
    const reading = readOffNode(setting, node) ?? onHost;
    const original = reading.isAsFound ? winner.value : reading.original;
    return {
      setting: name,
      value: reading.state === 'in-effect' && name !== RESERVE ? winner.value : (reading.value ?? null),
      state: reading.state,
      wanted: winner.value,
      ...source(winner),
      overrides: losers.map((loser) => ({ ...source(loser), value: loser.value })),
      alsoSetBy: agreeing.map(source),
      original: original ?? null,
      isOriginalKnown: original !== undefined,
      changedAt: reading.isAsFound && reading !== onHost ? null : (entry?.changedAt ?? null),
    };
  });
  return { values, unknownBecause };
}

/** An agent writes only when something changes, so a report's age says nothing. */
function doubtAbout(node: NodeView, state: NodeState, agent: AgentView, isOfApplied: boolean): string | null {
  const { trouble, bootID, plan } = state.status ?? {};
  if (!node.isReady) return 'the node is not Ready';
  if (!agent.isRunning) return 'no agent is seen to run on the node';
  if (openTurn(state) && isApproved(state)) return 'the node is being changed';
  if (trouble !== undefined) return `its agent cannot read the node: ${trouble}`;
  if (bootID !== node.bootID) return 'its agent has not checked the node since it rebooted';
  if (isOfApplied) return null;
  if (plan?.refusal !== undefined) return 'its agent cannot read the node';
  return 'its agent has not reported them; an agent of 0.1.0 needs nodetailor install';
}

/** `undefined` for a setting that is not on the Node object. */
function readOffNode({ path, winner }: Setting, node: NodeView): ValueReading | undefined {
  const [field, name] = [path[0], String(path[1])];
  const compared = (value: Json, original: Json): ValueReading => ({
    state: sameJson(value, winner.raw) ? 'in-effect' : 'drifted',
    value,
    original,
    isAsFound: sameJson(original, winner.raw),
  });
  if (field === 'labels') return compared(own(node.labels, name) ?? null, labelAsFound(node, name) ?? null);
  if (field === 'taints') {
    const [key = '', effect = ''] = name.split(':');
    const valueOf = (taint: { value?: string } | undefined): Json => (taint ? (taint.value ?? '') : null);
    const present = node.taints.find((taint) => taintIdentity(taint) === name);
    return compared(valueOf(present), valueOf(taintAsFound(node, key, effect)));
  }
  if (field !== 'dedicatedTo' || !Array.isArray(winner.raw)) return undefined;
  const keys = winner.raw.filter((key) => typeof key === 'string');
  return compared(
    keys.filter((key) => node.taints.some((taint) => taint.key === key && taint.effect === 'NoSchedule')),
    keys.filter((key) => taintAsFound(node, key, 'NoSchedule')),
  );
}
