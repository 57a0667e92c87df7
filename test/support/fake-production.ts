// A fake production fleet in which things go wrong, and a referee for the rules on disruption. The referee restates each
// rule from what people did and what happened to the nodes, and reads none of the controller's reasons.
import { isApproved, isRepairTurn, openTurn, resultOf } from '../../src/core/rollout/turn-state.ts';
import { GatedRollout, GATES, type Trouble } from './fake-health.ts';
import { fakePod, type NodeBehaviour } from './fake-rollout.ts';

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

export interface Incident {
  kind: keyof Production['incidents'];
  profile: 'p' | 'q';
  /** Chooses a node, and among the variants of a kind. */
  index: number;
}

interface Intent {
  edit: number;
  paused: boolean;
  /** In milliseconds since 1970. */
  window: { from: number; to: number } | undefined;
  isRollingBack: boolean;
}

const ZONE = 'topology.kubernetes.io/zone';
const HOLD = 'nodetailor.dev/hold';
const PROTECTION = 'karpenter.sh/do-not-disrupt';
const ZONES = ['a', 'b', 'c', 'a', 'b', undefined];
const COSTS: NodeBehaviour['cost'][] = ['restart', 'drain', 'none', 'drain', 'reboot'];
const MINUTE = 60_000;
const STEP_MS = 5000;
const READING_LASTS_MS = 15_000;
const STEPS_TO_PASS_GATES = 10;
/** It has no daylight saving, so the referee needs no library. */
const INDIA = { timeZone: 'Asia/Kolkata', offsetMs: 330 * MINUTE };
const PACE = { soak: '10s', maxUnavailable: 3, drain: 'Auto', drainTimeout: '1m', reboot: 'Auto' };

export class Production {
  readonly fleet = new GatedRollout(ZONES.length);
  readonly breaches: { rule: RuleName; node: string; at: string }[] = [];
  readonly begun: { node: string; turn: any }[] = [];
  /** What happened, for the message of a test that fails. */
  readonly log: string[] = [];
  private readonly intents = new Map<string, Intent>();
  /** Nodes that have had a reason to be passed over since the last edit. */
  private readonly excused = new Set<string>();
  private lastZone: { revision: string; zone: string | undefined } | undefined;
  /** Nodes whose gates their next change will break, and when those that have been broken so were seen to be done. */
  private readonly fragile = new Set<string>();
  private readonly harmedAt = new Map<string, number>();
  /** For each node, for how many steps its gates have been fine since its last change. */
  private readonly wellFor = new Map<string, number>();
  private controllerBackAt = 0;
  private serial = 0;

  /** The controller is not told of what `hidden` is about, which shows that the referee can find a breach of it. */
  constructor(private readonly hidden?: RuleName) {
    for (const [index, name] of [...this.fleet.nodes.keys()].entries()) this.equip(name, index);
    this.fleet.observer = {
      cordon: (node) => this.judge(node, 'cordon'),
      evict: (node, pod) => this.judge(node, 'evict', pod),
      approve: (node) => this.judge(node, 'approve'),
    };
  }

  private equip(name: string, index: number): void {
    const node = this.fleet.nodes.get(name);
    node.zone = ZONES[index % ZONES.length];
    if (node.zone) node.metadata.labels[ZONE] = node.zone;
    this.fleet.behaviours.get(name)!.cost = COSTS[index % COSTS.length]!;
  }

  readonly incidents = {
    apply: ({ profile }: Incident) => {
      if (this.fleet.profiles.get(profile)?.metadata.deletionTimestamp) return;
      const before = this.fleet.profiles.has(profile) ? this.intents.get(profile) : undefined;
      const intent = { paused: false, window: undefined, ...before, edit: ++this.serial, isRollingBack: false };
      this.intents.set(profile, intent);
      this.fleet.apply(
        { sysctls: { [`vm.${profile}`]: String(intent.edit) }, rollout: this.rolloutOf(profile) },
        profile,
      );
      this.startAfresh();
    },
    rollback: ({ profile }: Incident) => {
      if (!this.isLive(profile) || !this.fleet.rollback(undefined, profile)) return;
      this.intents.get(profile)!.isRollingBack = true;
      this.startAfresh();
    },
    delete: ({ profile }: Incident) => {
      if (!this.isLive(profile)) return;
      this.fleet.remove(profile);
      this.intents.get(profile)!.isRollingBack = false;
      this.startAfresh();
    },
    pause: ({ profile }: Incident) => this.intend(profile, { paused: true }),
    resume: ({ profile }: Incident) => this.intend(profile, { paused: false }),
    window: ({ profile, index }: Incident) => {
      const nextMinute = Math.ceil((this.fleet.now + 1) / MINUTE) * MINUTE;
      const from = nextMinute + (index % 3 === 0 ? MINUTE : -10 * MINUTE);
      this.intend(profile, { window: { from, to: index % 3 === 0 ? from + 2 * MINUTE : nextMinute } });
    },
    'no window': ({ profile }: Incident) => this.intend(profile, { window: undefined }),
    hold: (incident: Incident) => this.setHold(this.nodeOf(incident), true),
    job: (incident: Incident) => this.addPod(this.nodeOf(incident), 'job'),
    'protected pod': (incident: Incident) => this.addPod(this.nodeOf(incident), 'protected'),
    budget: (incident: Incident) => {
      this.fleet.addPod(this.nodeOf(incident), 'web');
      this.behave(incident, { isBlocked: true });
    },
    down: (incident: Incident) => this.fleet.setReady(this.nodeOf(incident), false),
    silence: (incident: Incident) => this.behave(incident, { isSilent: true }),
    refusal: (incident: Incident) => this.behave(incident, { refusesSpec: this.isNewer(this.serial) }),
    failure: (incident: Incident) => this.behave(incident, { fails: true }),
    sickness: (incident: Incident) => this.trouble(incident.index < 6 ? 'condition' : 'pods', this.nodeOf(incident)),
    alert: ({ index }: Incident) => this.trouble(index % 2 ? 'alert' : 'unreachable'),
    harm: () => {
      for (const name of this.fleet.nodes.keys()) this.fragile.add(name);
    },
    calm: () => {
      this.fleet.troubles = [];
      this.fragile.clear();
      this.harmedAt.clear();
    },
    mend: (incident: Incident) => this.mend(this.nodeOf(incident)),
    drift: (incident: Incident) => {
      if (this.fleet.isModified(this.nodeOf(incident))) this.fleet.drift(this.nodeOf(incident));
    },
    join: ({ index }: Incident) => {
      const name = `new${++this.serial}`;
      this.fleet.addNode(name);
      this.equip(name, index);
      this.excused.add(name);
    },
    outage: () => (this.controllerBackAt = this.fleet.now + MINUTE),
  };

  happen(incident: Incident): void {
    this.note(`${incident.kind} ${incident.profile} ${this.nodeOf(incident)}`);
    this.incidents[incident.kind](incident);
  }

  private startAfresh(): void {
    this.excused.clear();
    this.harmedAt.clear();
    this.lastZone = undefined;
  }

  private trouble(kind: Trouble['kind'], node?: string): void {
    this.fleet.troubles.push({ kind, node, since: this.fleet.now });
  }

  private note(line: string): void {
    this.log.push(`${new Date(this.fleet.now).toISOString().slice(11, 19)} ${line}`);
  }

  private isNewer(edit: number): (spec: any) => boolean {
    return ({ sysctls = {} }) => Object.values(sysctls).some((value) => Number(value) > edit);
  }

  private isLive(profile: string): boolean {
    return this.fleet.profiles.has(profile) && !this.fleet.profiles.get(profile).metadata.deletionTimestamp;
  }

  private nodeOf({ index }: Incident): string {
    return [...this.fleet.nodes.keys()][index % this.fleet.nodes.size]!;
  }

  private behave(incident: Incident, behaviour: NodeBehaviour): void {
    Object.assign(this.fleet.behaviours.get(this.nodeOf(incident))!, behaviour);
  }

  private intend(profile: string, change: Partial<Intent>): void {
    const stored = this.fleet.profiles.get(profile);
    if (!stored) return;
    Object.assign(this.intents.get(profile)!, change);
    this.fleet.put({ ...stored.spec, rollout: this.rolloutOf(profile) }, profile);
  }

  /** Only `p` names zones, gates and pods, so the changes of `q` show whether the strictest profile wins. */
  private rolloutOf(profile: string): object {
    const { paused, window } = this.intents.get(profile)!;
    const clock = (time: number) => new Date(time + INDIA.offsetMs).toISOString().slice(11, 16);
    const windows = window && [{ start: clock(window.from), end: clock(window.to), timeZone: INDIA.timeZone }];
    const tells = (rule: RuleName) => !this.hidden?.startsWith(rule);
    return {
      ...PACE,
      ...(tells('pause') && { paused }),
      ...(tells('window') && windows && { windows }),
      ...(tells('zone') && profile === 'p' && { topologyKey: ZONE }),
      ...(tells('gate') && profile === 'p' && { gates: GATES, gateTimeout: '2m' }),
      ...(tells('waitForPods') && profile === 'p' && { waitForPods: { matchLabels: { job: 'training' } } }),
    };
  }

  private setHold(name: string, isHeld: boolean): void {
    const node = this.fleet.nodes.get(name);
    node.isHeld = isHeld;
    const { [HOLD]: _old, ...others } = node.metadata.annotations ?? {};
    node.metadata.annotations = { ...others, ...(isHeld && this.hidden !== 'hold' && { [HOLD]: 'debugging' }) };
  }

  private addPod(node: string, role: 'job' | 'protected'): void {
    const pod = { ...fakePod(`${role}-${++this.serial}`, 'web'), role, since: this.fleet.now };
    if (role === 'job') pod.metadata.labels = { job: 'training' };
    else if (this.hidden !== 'protected pod') pod.metadata.annotations = { [PROTECTION]: 'true' };
    this.fleet.pods.get(node)!.push(pod);
  }

  mend(name: string): void {
    const { fleet } = this;
    this.setHold(name, false);
    fleet.troubles = fleet.troubles.filter(({ node }) => node !== name);
    this.harmedAt.delete(name);
    fleet.behaviours.set(name, { cost: fleet.behaviours.get(name)!.cost! });
    fleet.pods.set(
      name,
      fleet.pods.get(name)!.filter(({ role }) => !role),
    );
    if (!this.isReady(name) && !fleet.isRebooting(name)) fleet.setReady(name, true);
  }

  private isReady(name: string): boolean {
    return this.fleet.nodes.get(name).status.conditions[0].status === 'True';
  }

  private isObstructed(name: string): boolean {
    const { fleet } = this;
    const hasFault = Object.keys(fleet.behaviours.get(name)!).length > 1;
    const isDown = !this.isReady(name) && !fleet.isRebooting(name);
    const isSick = fleet.troubles.some(({ node }) => node === name);
    return (
      hasFault || isSick || isDown || fleet.nodes.get(name).isHeld || fleet.pods.get(name)!.some(({ role }) => role)
    );
  }

  /** `isLucky` says of each write, and of each agent's step, whether it happens. */
  run(steps: number, isLucky: () => boolean = () => true): void {
    const { fleet } = this;
    for (let step = 0; step < steps; step++) {
      for (const name of fleet.nodes.keys()) if (this.isObstructed(name)) this.excused.add(name);
      fleet.reportConditions();
      if (fleet.now >= this.controllerBackAt) {
        if (isLucky()) fleet.readGates();
        fleet.control(isLucky);
        for (const name of fleet.nodes.keys()) this.followHealth(name);
      }
      for (const name of fleet.nodes.keys()) if (isLucky()) fleet.act(name);
      fleet.now += STEP_MS;
    }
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
    return this.isLive(profile) || (this.fleet.profiles.has(profile) && this.contentOf(applied, profile) !== undefined);
  }

  /** The profiles of which the node is about to get other content. A repair of drift has none. */
  private moversOf(node: string): string[] {
    const { spec, status } = this.fleet.states.get(node);
    const differs = (profile: string) =>
      this.contentOf(spec.desired, profile) !== this.contentOf(status?.applied, profile);
    return isRepairTurn(spec.turn) ? [] : [...this.fleet.profiles.keys()].filter(differs);
  }

  private judge(node: string, act: 'cordon' | 'evict' | 'approve', evicted?: any): void {
    const { fleet } = this;
    const { turn } = fleet.states.get(node).spec;
    const breach = (rule: RuleName) =>
      this.breaches.push({ rule, node, at: `${act} ${new Date(fleet.now).toISOString()}` });
    this.note(`  ${act} ${node}: turn of ${turn.at.slice(11, 19)} for ${turn.rollouts}`);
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
    if (hasJob && this.has(node, 'p') && this.isReady(node)) breach('waitForPods');
    const movers = this.moversOf(node);
    const isWayBack = (profile: string) => !this.isLive(profile) || this.intents.get(profile)!.isRollingBack;
    const isGated = !isWayBack('p') && !(movers.length > 0 && movers.every(isWayBack));
    if (isFirst && isGated) for (const rule of this.gatesBrokenBy(node, turn, movers)) breach(rule);
    if (act === 'approve' && isGated && movers.includes('p') && this.fragile.delete(node)) {
      this.trouble('condition', node);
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
      if (this.fleet.behaviours.get(other)!.isSilent || !(this.isReady(other) || this.fleet.isRebooting(other))) {
        return false;
      }
      return nodes.get(other).spec.unschedulable || (openTurn(state) && isApproved(state));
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
