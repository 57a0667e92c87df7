// A fake production fleet with two profiles, and what may happen to it.
import { AilingRollout, GATES } from './fake-health.ts';
import { fakePod, type NodeBehaviour } from './fake-rollout.ts';
import { Referee, type Intent, type RuleName } from './referee.ts';

export interface Incident {
  kind: keyof Production['incidents'];
  profile: 'p' | 'q';
  /** Chooses a node, and among the variants of a kind. */
  index: number;
}

const ZONE = 'topology.kubernetes.io/zone';
const HOLD = 'nodetailor.dev/hold';
const PROTECTION = 'karpenter.sh/do-not-disrupt';
const ZONES = ['a', 'b', 'c', 'a', 'b', undefined];
const COSTS: NodeBehaviour['cost'][] = ['restart', 'drain', 'none', 'drain', 'reboot'];
const MINUTE = 60_000;
const STEP_MS = 5000;
/** It has no daylight saving, so the referee needs no library. */
const INDIA = { timeZone: 'Asia/Kolkata', offsetMs: 330 * MINUTE };
const PACE = { soak: '10s', maxUnavailable: 3, drain: 'Auto', drainTimeout: '1m', reboot: 'Auto' };

export class Production {
  readonly fleet = new AilingRollout(ZONES.length);
  readonly referee = new Referee(this.fleet);
  /** What happened, for the message of a test that fails. */
  readonly log: string[] = [];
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
      const before = this.fleet.profiles.has(profile) ? this.referee.intents.get(profile) : undefined;
      const intent = { paused: false, window: undefined, ...before, edit: ++this.serial, isRollingBack: false };
      this.referee.intents.set(profile, intent);
      this.fleet.apply(
        { sysctls: { [`vm.${profile}`]: String(intent.edit) }, rollout: this.rolloutOf(profile) },
        profile,
      );
      this.referee.startAfresh();
    },
    rollback: ({ profile }: Incident) => {
      if (!this.fleet.isLive(profile) || !this.fleet.rollback(undefined, profile)) return;
      this.referee.intents.get(profile)!.isRollingBack = true;
      this.referee.startAfresh();
    },
    delete: ({ profile }: Incident) => {
      if (!this.fleet.isLive(profile)) return;
      this.fleet.remove(profile);
      this.referee.intents.get(profile)!.isRollingBack = false;
      this.referee.startAfresh();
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
    sickness: (incident: Incident) =>
      this.fleet.trouble(incident.index < 6 ? 'condition' : 'pods', this.nodeOf(incident)),
    alert: ({ index }: Incident) => this.fleet.trouble(index % 2 ? 'alert' : 'unreachable'),
    harm: () => {
      for (const name of this.fleet.nodes.keys()) this.referee.fragile.add(name);
    },
    calm: () => {
      this.fleet.troubles = [];
      this.referee.fragile.clear();
      this.referee.harmedAt.clear();
    },
    mend: (incident: Incident) => this.mend(this.nodeOf(incident)),
    drift: (incident: Incident) => {
      if (this.fleet.isModified(this.nodeOf(incident))) this.fleet.drift(this.nodeOf(incident));
    },
    join: ({ index }: Incident) => {
      const name = `new${++this.serial}`;
      this.fleet.addNode(name);
      this.equip(name, index);
      this.referee.excused.add(name);
    },
    outage: () => (this.controllerBackAt = this.fleet.now + MINUTE),
  };

  happen(incident: Incident): void {
    this.note(`${incident.kind} ${incident.profile} ${this.nodeOf(incident)}`);
    this.incidents[incident.kind](incident);
  }

  private judge(node: string, act: 'cordon' | 'evict' | 'approve', pod?: object): void {
    const { turn } = this.fleet.states.get(node).spec;
    this.note(`  ${act} ${node}: turn of ${turn.at.slice(11, 19)} for ${turn.rollouts}`);
    this.referee.judge(node, act, pod);
  }

  private note(line: string): void {
    this.log.push(`${new Date(this.fleet.now).toISOString().slice(11, 19)} ${line}`);
  }

  private isNewer(edit: number): (spec: any) => boolean {
    return ({ sysctls = {} }) => Object.values(sysctls).some((value) => Number(value) > edit);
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
    Object.assign(this.referee.intents.get(profile)!, change);
    this.fleet.put({ ...stored.spec, rollout: this.rolloutOf(profile) }, profile);
  }

  /** Only `p` names zones, gates and pods, so the changes of `q` show whether the strictest profile wins. */
  private rolloutOf(profile: string): object {
    const { paused, window } = this.referee.intents.get(profile)!;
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
    this.referee.harmedAt.delete(name);
    fleet.behaviours.set(name, { cost: fleet.behaviours.get(name)!.cost! });
    fleet.pods.set(
      name,
      fleet.pods.get(name)!.filter(({ role }) => !role),
    );
    if (!this.fleet.isReady(name) && !fleet.isRebooting(name)) fleet.setReady(name, true);
  }

  /** `isLucky` says of each write, and of each agent's step, whether it happens. */
  run(steps: number, isLucky: () => boolean = () => true): void {
    const { fleet } = this;
    for (let step = 0; step < steps; step++) {
      const isControllerUp = fleet.now >= this.controllerBackAt;
      fleet.isReading = isLucky();
      if (isControllerUp) fleet.control(isLucky);
      this.referee.watch(isControllerUp);
      for (const name of fleet.nodes.keys()) if (isLucky()) fleet.act(name);
      fleet.now += STEP_MS;
    }
  }
}
