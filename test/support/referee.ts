// Judges a fake fleet by the rules on disruption. It restates each from what people did and what happened to the nodes,
// and reads none of the controller's reasons.
import { isApproved, isRepairTurn, openTurn, resultOf } from '../../src/core/rollout/turn/turn-state.ts';
import type { AilingRollout } from './fake-health.ts';

export const RULES = [
  'window',
  'zone',
  'zone order',
  'gate',
  'gate after a change',
  'hold',
  'pause',
  'waitForPods',
  'protected pod',
] as const;
export type RuleName = (typeof RULES)[number];

/** What a profile's owner has asked for. */
export interface Intent {
  edit: number;
  paused: boolean;
  /** In milliseconds since 1970. */
  window: { from: number; to: number } | undefined;
  isRollingBack: boolean;
}

const READING_LASTS_MS = 15_000;
const STEPS_TO_PASS_GATES = 10;

export class Referee {
  readonly breaches: { rule: RuleName; node: string; at: string }[] = [];
  readonly begun: { node: string; turn: any }[] = [];
  readonly intents = new Map<string, Intent>();
  /** Nodes that have had a reason to be passed over since the last edit. */
  readonly excused = new Set<string>();
  private lastZone: { revision: string; zone: string | undefined } | undefined;
  /** Nodes whose gates their next change will break, and when those that have been broken so were seen to be done. */
  readonly fragile = new Set<string>();
  readonly harmedAt = new Map<string, number>();
  /** For each node, for how many steps its gates have been fine since its last change. */
  private readonly wellFor = new Map<string, number>();

  constructor(private readonly fleet: AilingRollout) {}

  startAfresh(): void {
    this.excused.clear();
    this.harmedAt.clear();
    this.lastZone = undefined;
  }

  /** Once in each step. */
  watch(isControllerUp: boolean): void {
    for (const name of this.fleet.nodes.keys()) {
      if (this.isObstructed(name)) this.excused.add(name);
      if (isControllerUp) this.followHealth(name);
    }
  }

  private isObstructed(name: string): boolean {
    const { fleet } = this;
    const hasFault = Object.keys(fleet.behaviours.get(name)!).length > 1;
    const isDown = !this.fleet.isReady(name) && !fleet.isRebooting(name);
    const isSick = fleet.troubles.some(({ node }) => node === name);
    const hasTimedOut = fleet.states.get(name)?.spec.turn?.gaveUpAt !== undefined;
    const isKept = fleet.nodes.get(name).isHeld || fleet.pods.get(name)!.some(({ role }) => role);
    return hasFault || isSick || isDown || hasTimedOut || isKept;
  }

  private followHealth(name: string): void {
    const state = this.fleet.states.get(name);
    if (openTurn(state) && isApproved(state)) this.wellFor.set(name, 0);
    else if (this.fleet.troublesOf(name).length === 0) this.wellFor.set(name, (this.wellFor.get(name) ?? 0) + 1);
    const isHarmed = this.harmedAt.get(name) === Infinity && resultOf(state)?.outcome === 'committed';
    if (isHarmed) this.harmedAt.set(name, this.fleet.now);
  }

  private contentOf(configuration: any, profile: string): string | undefined {
    return configuration?.profiles.find(({ name }: any) => name === profile)?.content;
  }

  private has(node: string, profile: string): boolean {
    const applied = this.fleet.states.get(node)?.status?.applied;
    return (
      this.fleet.isLive(profile) || (this.fleet.profiles.has(profile) && this.contentOf(applied, profile) !== undefined)
    );
  }

  /** The profiles of which the node is about to get other content. A repair of drift has none. */
  private moversOf(node: string): string[] {
    const { spec, status } = this.fleet.states.get(node);
    const differs = (profile: string) =>
      this.contentOf(spec.desired, profile) !== this.contentOf(status?.applied, profile);
    return isRepairTurn(spec.turn) ? [] : [...this.fleet.profiles.keys()].filter(differs);
  }

  judge(node: string, act: 'cordon' | 'evict' | 'approve', evicted?: any): void {
    const { fleet } = this;
    const { turn } = fleet.states.get(node).spec;
    const breach = (rule: RuleName) =>
      this.breaches.push({ rule, node, at: `${act} ${new Date(fleet.now).toISOString()}` });
    const isFirst = !this.begun.some((each) => each.node === node && each.turn.id === turn.id);
    if (isFirst) this.begun.push({ node, turn });

    if (fleet.nodes.get(node).isHeld) breach('hold');
    if (evicted?.role === 'protected') breach('protected pod');
    if (turn.skips === 'joining' && node.startsWith('new')) return;

    const intents = [...this.intents].filter(([profile]) => this.has(node, profile)).map(([, intent]) => intent);
    if (intents.some(({ paused }) => paused)) breach('pause');
    // A job that arrives between the look at the pods and the cordon ends the drain before any eviction.
    const jobs = fleet.pods.get(node)!.filter(({ role }) => role === 'job');
    const hasJob = jobs.some(({ since }) => act !== 'cordon' || since <= Date.parse(turn.at));
    if (hasJob && this.has(node, 'p') && this.fleet.isReady(node)) breach('waitForPods');
    const movers = this.moversOf(node);
    const isWayBack = (profile: string) => !this.fleet.isLive(profile) || this.intents.get(profile)!.isRollingBack;
    const isGated = !isWayBack('p') && !(movers.length > 0 && movers.every(isWayBack));
    if (isFirst && isGated) for (const rule of this.gatesBrokenBy(node, turn, movers)) breach(rule);
    if (act === 'approve' && isGated && movers.includes('p') && this.fragile.delete(node)) {
      this.fleet.trouble('condition', node);
      this.harmedAt.set(node, Infinity);
    }
    if (!isFirst) return;

    const isRollback = movers.length > 0 && movers.every((profile) => this.intents.get(profile)!.isRollingBack);
    const isClosed = intents.some(({ window }) => window && (fleet.now < window.from || fleet.now >= window.to));
    if (isClosed && !isRollback) breach('window');
    if (turn.skips || !this.has(node, 'p')) return;
    if (this.isAnotherZoneDisturbed(node)) breach('zone');
    if (movers.includes('p') && this.leavesZoneUnfinished(node)) breach('zone order');
  }

  private gatesBrokenBy(node: string, turn: any, movers: string[]): RuleName[] {
    const givenAt = Date.parse(turn.at);
    const known = this.fleet
      .troublesOf(node)
      .filter(({ kind, since }) => since + (kind === 'condition' ? 0 : READING_LASTS_MS) <= givenAt);
    // Its last change may be the cause, and the next one the cure.
    const mayBeCure = (this.wellFor.get(node) ?? 0) < STEPS_TO_PASS_GATES;
    const rules: RuleName[] = [];
    if (known.some(({ kind }) => kind === 'unreachable' || !mayBeCure)) rules.push('gate');
    const isAnotherHarmed = [...this.harmedAt].some(
      ([other, at]) => other !== node && at < givenAt && !this.fleet.hasDrifted(other),
    );
    if (isAnotherHarmed && movers.includes('p') && !mayBeCure) rules.push('gate after a change');
    return rules;
  }

  private isAnotherZoneDisturbed(node: string): boolean {
    const { nodes, states } = this.fleet;
    return [...states].some(([other, state]) => {
      if (nodes.get(other).zone === nodes.get(node).zone || !this.has(other, 'p') || state.spec.turn?.skips) {
        return false;
      }
      // What has broken down for good is not being changed any more.
      if (this.fleet.behaviours.get(other)!.isSilent || !(this.fleet.isReady(other) || this.fleet.isRebooting(other))) {
        return false;
      }
      const { turn, desired } = state.spec;
      // An agent that has been away drops a turn that is out of date.
      const isCurrent = turn?.hash === desired.hash || isRepairTurn(turn) || state.status?.trial !== undefined;
      const isBegun = nodes.get(other).spec.unschedulable || (openTurn(state) && isApproved(state));
      return isBegun && (isCurrent || !openTurn(state) || !isApproved(state));
    });
  }

  private leavesZoneUnfinished(node: string): boolean {
    const { nodes, states } = this.fleet;
    const revision = states.get(node).spec.turn.rollouts.find((id: string) => id.startsWith('p/'));
    const [last, zone] = [this.lastZone, nodes.get(node).zone];
    this.lastZone = { revision, zone };
    if (!last || last.revision !== revision || last.zone === zone) return false;
    return [...states.keys()].some(
      (other) => nodes.get(other).zone === last.zone && !this.excused.has(other) && this.moversOf(other).includes('p'),
    );
  }
}
