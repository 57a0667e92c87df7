// A fake cluster in memory, with fake agents, around the real rollout decision.
import { decide, type Action, type Decision } from '../../src/core/rollout/decide.ts';
import { formatConfirmation } from '../../src/core/rollout/start/consent.ts';
import { DepartureTracker } from '../../src/core/rollout/turn/departures.ts';
import { afterEvictions, afterWaiting, dependsOnPods, drainStep } from '../../src/core/rollout/turn/drain-step.ts';
import { holdNote } from '../../src/core/rollout/revisions/held-values.ts';
import { AGENT_LABEL, COST_ANNOTATION } from '../../src/core/rollout/names.ts';
import { viewOf } from '../../src/core/rollout/objects.ts';
import { statusOf } from '../../src/core/rollout/status/profile-status.ts';
import { historyOf, nextRevision, obsoleteRevisions, specHash } from '../../src/core/rollout/revisions/revisions.ts';
import { abandonedNote, rollbackTarget } from '../../src/core/rollout/revisions/rollbacks.ts';
import { costsMore } from '../../src/core/rollout/settings.ts';
import { awaitsFirstTest, isTestedAfter, verdictOf } from '../../src/core/rollout/turn/test-pod-outcome.ts';
import { afterFirstTest, afterRetest } from '../../src/core/rollout/start/test-pod-rules.ts';
import { isApproved, isRepairTurn, openTurn } from '../../src/core/rollout/turn/turn-state.ts';
import { copySecret, obsoleteCopies } from '../../src/core/rollout/revisions/value-copies.ts';
import { afterLookingAgain } from '../../src/core/rollout/waits/awaited-pods.ts';
import { sourceObjectOf } from '../../src/core/profile/sources.ts';
import { sameJson } from '../../src/core/values/json.ts';

const BOOT_MS = 30_000;
const START = Date.parse('2030-01-01T00:00:00Z');

export interface NodeBehaviour {
  /** What a change costs this node. */
  cost?: 'none' | 'restart' | 'drain' | 'reboot';
  /** Its agent is still preparing the boot. */
  needsPreparing?: boolean;
  /** It never comes back from a reboot. */
  hangs?: boolean;
  fails?: boolean;
  refuses?: boolean;
  /** It refuses only the specs for which this holds. */
  refusesSpec?: (spec: any) => boolean;
  /** A disruption budget keeps its pods. */
  isBlocked?: boolean;
  /** Something other than a budget, such as a webhook, denies every eviction. */
  deniesEvictions?: boolean;
  /** Its agent does nothing. */
  isSilent?: boolean;
  /** It has no room for a test pod. */
  isFull?: boolean;
  /** Its agent is of 0.1.0, and knows of no test pod. */
  isOld?: boolean;
}

export type PodKind = 'web' | 'bare' | 'scratch' | 'daemon';

export function fakePod(name: string, kind: PodKind): any {
  const ownerReferences =
    kind === 'bare' ? [] : [{ kind: kind === 'daemon' ? 'DaemonSet' : 'ReplicaSet', name, controller: true }];
  const volumes = kind === 'scratch' || kind === 'daemon' ? [{ emptyDir: {} }] : [];
  return { kind, metadata: { name, namespace: 'shop', uid: name, ownerReferences }, spec: { containers: [], volumes } };
}

function merged(target: any, patch: any): any {
  if (typeof patch !== 'object' || Array.isArray(patch)) return patch;
  const result = { ...target };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else result[key] = merged(result[key], value);
  }
  return result;
}

export class FakeRollout {
  now = START;
  readonly nodes = new Map<string, any>();
  readonly profiles = new Map<string, any>();
  readonly revisions = new Map<string, any>();
  readonly states = new Map<string, any>();
  readonly sources = { Secret: new Map<string, any>(), ConfigMap: new Map<string, any>() };
  readonly behaviours = new Map<string, NodeBehaviour>();
  /** The name of each node as it is given a turn, with the time. */
  readonly turns: { name: string; at: number; skips?: string | undefined }[] = [];
  /** Every node but one that `addNode` adds starts with a `web` pod. */
  readonly pods = new Map<string, any[]>();
  readonly evicted: string[] = [];
  /** The name of each node as it goes down for a reboot. */
  readonly reboots: string[] = [];
  /** When each node that is rebooting will be back. */
  private readonly backAt = new Map<string, number>();
  /** Told just before a pod is evicted, a node is cordoned, or an agent is let change its node. */
  observer: {
    evict?(node: string, pod: any): void;
    cordon?(node: string): void;
    approve?(node: string, turn: any): void;
    reboot?(node: string): void;
  } = {};
  writes = 0;
  /** Whether a node with these specs can start no pod. */
  breaksPods: (spec: any) => boolean = () => false;
  /** Otherwise a turn that needs no look at the node's pods is tested and approved in the step that gives it. */
  hasSlowTestPods = false;
  /** The specs that each host has committed. */
  readonly committed = new Map<string, any[]>();
  /** What each host has, as a list of content hashes. */
  private readonly hosts = new Map<string, string>();
  private readonly departures = new DepartureTracker();
  private uids = 0;

  constructor(count: number, behaviour: NodeBehaviour = {}) {
    for (let n = 1; n <= count; n++) this.addNode(`n${String(n).padStart(2, '0')}`, behaviour);
    for (const name of this.nodes.keys()) this.addPod(name, 'web');
    this.now += 3_600_000;
  }

  private metadata(name: string) {
    return { name, uid: String(++this.uids).padEnd(8, 'x'), resourceVersion: '1', creationTimestamp: this.time };
  }

  private get time(): string {
    return new Date(this.now).toISOString();
  }

  addNode(name: string, behaviour: NodeBehaviour = {}, spec: object = {}): void {
    this.nodes.set(name, { metadata: { ...this.metadata(name), labels: { pool: 'a' } }, spec });
    this.behaviours.set(name, { ...behaviour });
    this.pods.set(name, []);
    this.setReady(name, true);
  }

  addPod(node: string, kind: PodKind): void {
    this.pods.get(node)!.push(fakePod(`${kind}-${++this.uids}`, kind));
  }

  setReady(name: string, isReady: boolean): void {
    const conditions = [{ type: 'Ready', status: isReady ? 'True' : 'Unknown', lastTransitionTime: this.time }];
    this.nodes.get(name).status = { conditions, nodeInfo: { kubeletVersion: 'v1.34.3', bootID: this.bootOf(name) } };
  }

  private bootOf(name: string): string {
    const begun = this.reboots.filter((each) => each === name).length;
    return `boot-${begun - Number(this.backAt.has(name))}`;
  }

  isRebooting(name: string): boolean {
    return this.backAt.has(name);
  }

  /** Whether its agent has asked for a reboot, as kured would see. */
  isSignalled(name: string): boolean {
    const { step, from } = this.states.get(name)?.status?.reboot ?? {};
    return step === 'signalled' && from === this.bootOf(name) && !this.isRebooting(name);
  }

  reboot(name: string): void {
    this.observer.reboot?.(name);
    this.reboots.push(name);
    this.backAt.set(name, this.now + BOOT_MS);
    this.setReady(name, false);
  }

  private finishBoot(name: string): void {
    if (this.now < (this.backAt.get(name) ?? Infinity) || this.behaviours.get(name)?.hangs) return;
    this.backAt.delete(name);
    this.setReady(name, true);
  }

  /** An agent's step in a turn with a reboot. Returns the outcome, `trial` once the new boot is on trial, or nothing. */
  private actOnReboot(name: string, status: any, turn: any, desired: any): string | undefined {
    const { step, from, staged } = status.reboot?.turn === turn.id ? status.reboot : ({} as any);
    if (step === 'falling-back') return 'restored';
    if (step && from !== this.bootOf(name)) {
      const fails = this.behaviours.get(name)!.fails && staged.profiles.length > 0;
      status.reboot = { ...status.reboot, step: fails ? 'falling-back' : 'booted' };
      if (fails) this.reboot(name);
      return step === 'booted' && !fails ? 'trial' : undefined;
    }
    if (turn.hash !== desired.hash || turn.reboot.withdrawn || turn.skips === 'down') return 'dropped';
    const isAuto = turn.reboot.mode === 'Auto';
    const next = isAuto ? 'rebooting' : 'signalled';
    status.reboot = { turn: turn.id, step: next, from: this.bootOf(name), staged: desired };
    if (isAuto) this.reboot(name);
    return undefined;
  }

  /** As kubectl would. */
  put(spec: object, name = 'p', annotations: object = {}): void {
    const old = this.profiles.get(name) ?? { metadata: { ...this.metadata(name), generation: 0 } };
    const metadata = {
      ...old.metadata,
      generation: old.metadata.generation + 1,
      annotations: { ...old.metadata.annotations, ...annotations },
    };
    this.profiles.set(name, { ...old, metadata, spec: { nodeSelector: { matchLabels: { pool: 'a' } }, ...spec } });
  }

  /** Records a confirmed plan of the stored spec, or of its deletion, which showed these costs. */
  confirm(costs: Record<string, NodeBehaviour['cost']>, name = 'p'): void {
    const profile = this.profiles.get(name);
    const newest = historyOf(profile, this.fleet).at(-1);
    const isStored = newest && specHash(newest.data.spec) === specHash(profile.spec);
    const revision = (newest?.revision ?? 0) + (isStored ? 0 : 1);
    const shown = Object.entries(costs).map(([node, cost]) => ({ name: node, cost }));
    profile.metadata.annotations[COST_ANNOTATION] = formatConfirmation(profile, revision, shown);
  }

  /** As `nodetailor apply` would, apart from the plan. */
  apply(spec: object, name = 'p'): void {
    const old = this.profiles.get(name);
    this.put(spec, name, { ...abandonedNote(old, old ? historyOf(old, this.fleet) : []), ...holdNote([]) });
  }

  /** Returns the revision that it goes to. */
  rollback(to?: number, name = 'p'): any {
    const profile = this.profiles.get(name);
    const history = historyOf(profile, this.fleet);
    const target = to ? history.find(({ revision }) => revision === to) : rollbackTarget(profile, history);
    if (target) {
      const notes = { ...abandonedNote(profile, history, target), ...holdNote(history, target) };
      this.put({ ...target.data.spec, rollout: profile.spec.rollout }, name, notes);
    }
    return target;
  }

  remove(name = 'p'): void {
    this.profiles.get(name).metadata.deletionTimestamp = this.time;
  }

  drift(name: string): void {
    this.hosts.set(name, 'edited');
  }

  /** As running restore.sh on the node would. */
  rescue(name: string): void {
    this.hosts.delete(name);
    this.committed.delete(name);
  }

  hasDrifted(name: string): boolean {
    return this.hosts.get(name) === 'edited';
  }

  isModified(name: string): boolean {
    return Boolean(this.hosts.get(name));
  }

  get fleet() {
    const nodes = new Map([...this.nodes].map(([name, node]) => [name, viewOf(node)]));
    return { nodes, profiles: this.profiles, revisions: this.revisions, states: this.states, sources: this.sources };
  }

  decide(): Decision {
    return decide(this.departures.observe(this.fleet, this.now), this.now);
  }

  condition(type: string, name = 'p') {
    return this.profiles.get(name).status.conditions.find((each: any) => each.type === type);
  }

  phases(): Record<string, string> {
    return Object.fromEntries(this.decide().nodeStatuses.map(({ node, phase }) => [node.metadata.name, phase]));
  }

  /** `lands` says of each write whether it gets through. */
  control(lands: () => boolean = () => true): void {
    const { budgets: gates, actions } = this.decide();
    for (const gate of gates) {
      const { profile, needsRevision, isDeleting, name, wanted } = gate.rollout;
      if (isDeleting && gate.members.length === 0) this.profiles.delete(name);
      else if (!needsRevision) profile.status = statusOf(gate, this.now);
      else {
        const revision: any = nextRevision(profile, historyOf(profile, this.fleet), wanted.values);
        if (wanted.copy) this.sources.Secret.set(wanted.copy.name, sourceObjectOf('Secret', copySecret(wanted.copy)));
        revision.metadata.creationTimestamp = this.time;
        this.revisions.set(revision.metadata.name, revision);
      }
    }
    const written = new Set<string>();
    for (const action of actions.filter(lands)) {
      // A second write on the same version would be a conflict.
      const key = 'state' in action ? action.state.metadata.name : undefined;
      if (key === undefined || !written.has(key)) this.carryOut(action);
      if (key !== undefined) written.add(key);
    }
    if (actions.length > 0) return;
    for (const { metadata } of obsoleteRevisions(this.fleet)) this.revisions.delete(metadata.name);
    for (const name of obsoleteCopies(this.fleet)) this.sources.Secret.delete(name);
  }

  private specsOf({ profiles }: any): any[] {
    return profiles.map(({ revision }: any) => this.revisions.get(revision)?.data.spec ?? {});
  }

  /** A fake test pod. */
  testPodOn(name: string, specs = this.committed.get(name) ?? []): any {
    if (this.behaviours.get(name)?.isFull) return { reached: 'nothing', cause: 'OutOfpods' };
    return specs.some(this.breaksPods) ? { reached: 'nothing', cause: 'no sandbox' } : { reached: 'service' };
  }

  private runFirstTest(name: string, state: any): void {
    if (!awaitsFirstTest(state.spec.turn)) return;
    state.spec = afterFirstTest(state.spec, state.spec.turn, { before: this.testPodOn(name) }, this.now);
  }

  private carryOut(action: Action): void {
    const { name } = ('node' in action ? action.node : action.state).metadata;
    const state = this.states.get(name);
    const { isBlocked, deniesEvictions } = this.behaviours.get(name) ?? {};
    const before = JSON.stringify([state, this.nodes.get(name)]);
    if (action.kind === 'patch-node' && (action.patch.spec as any).unschedulable) this.observer.cordon?.(name);
    const wasApproved = state?.spec.approved?.turn;
    if (action.kind === 'patch-node') this.nodes.set(name, merged(this.nodes.get(name), action.patch));
    if (action.kind === 'delete-state') this.states.delete(name);
    if (action.kind === 'create-state') {
      const metadata = { ...this.metadata(name), ownerReferences: [{ uid: action.node.metadata.uid }] };
      this.states.set(name, { metadata, spec: action.spec });
    }
    if (action.kind === 'write-spec') {
      const { turn } = action.spec;
      if (turn && turn.id !== state.spec.turn?.id) this.turns.push({ name, at: this.now, skips: turn.skips });
      state.spec = action.spec;
      if (turn && awaitsFirstTest(turn) && !dependsOnPods(turn) && !this.hasSlowTestPods) {
        this.runFirstTest(name, state);
        const tested = state.spec.turn;
        if (tested) state.spec = (drainStep(state.spec, tested, [], {} as any, this.now) as any).spec;
      }
    }
    if (action.kind === 'verify') {
      const { id, testPod, desired } = state.status.trial;
      const outcome = testPod && { testPod: this.testPodOn(name, this.specsOf(desired)) };
      state.spec = { ...state.spec, confirmed: { trial: id, at: this.time, ...outcome } };
    }
    if (action.kind === 'retest') state.spec = afterRetest(state.spec, this.testPodOn(name), this.now);
    const pods = this.pods.get(name) ?? [];
    const budgets = isBlocked ? ['budget shop/db'] : [];
    if (action.kind === 'recheck-pods') {
      state.spec = afterLookingAgain(state.spec, pods, action.wait, this.now) ?? state.spec;
    }
    if (action.kind === 'await-pods') {
      state.spec = afterWaiting(state.spec, { pods, budgets }, action.permits, this.now) ?? state.spec;
    }
    if (action.kind === 'drain') this.runFirstTest(name, state);
    if (action.kind === 'drain' && state.spec.turn) {
      const step = drainStep(state.spec, state.spec.turn, pods, action.terms, this.now);
      const left = 'evict' in step ? step.evict : [];
      for (const pod of isBlocked || deniesEvictions ? [] : left) {
        this.observer.evict?.(name, pod);
        this.evicted.push(pod.metadata.name);
        pods.splice(pods.indexOf(pod), 1);
      }
      const next =
        'spec' in step
          ? step.spec
          : afterEvictions(state.spec, state.spec.turn, { left, obstacles: budgets }, this.now);
      state.spec = next ?? state.spec;
    }
    if (state?.spec.approved && state.spec.approved.turn !== wasApproved) {
      this.observer.approve?.(name, state.spec.turn);
    }
    if (before !== JSON.stringify([this.states.get(name), this.nodes.get(name)])) this.writes++;
  }

  /** One step of one node's agent. */
  act(name: string): void {
    this.finishBoot(name);
    const [state, node] = [this.states.get(name), this.nodes.get(name)];
    const { cost = 'restart', fails, refuses, refusesSpec, isSilent, isOld } = this.behaviours.get(name)!;
    if (!state || !node?.metadata.labels[AGENT_LABEL] || !viewOf(node).isReady || isSilent) return;
    const { confirmed } = state.spec;
    const desired = { hash: state.spec.desired.hash, profiles: state.spec.desired.profiles };
    const contentOf = ({ profiles }: any) => profiles.map(({ content }: any) => content).join();
    const wanted = contentOf(desired);
    const { trial, ...status } = state.status ?? {};
    const turn = isApproved(state) ? openTurn(state) : undefined;
    const target = isRepairTurn(turn) ? status.applied : desired;
    const end = (outcome: string) => (status.result = { turn: turn!.id, at: this.time, outcome, message: 'it broke' });

    if (turn?.cost === 'reboot' && trial?.turn !== turn.id) {
      const outcome = this.actOnReboot(name, status, turn, desired);
      if (outcome === 'trial') {
        const { staged } = status.reboot;
        status.trial = { id: `${turn.id}!`, turn: turn.id, fields: [], desired: staged, testPod: isTestedAfter(turn) };
      } else if (outcome) end(outcome);
    } else if (turn && trial?.turn !== turn.id && (turn.hash !== target.hash || turn.skips === 'down')) end('dropped');
    else if (turn && trial?.turn !== turn.id && costsMore(cost, turn.cost)) end('dropped');
    else if (turn && turn.cost !== 'reboot' && fails && wanted !== '') end('restored');
    else if (turn && trial?.turn !== turn.id) {
      status.trial = { id: `${turn.id}!`, turn: turn.id, fields: [], desired: target, testPod: isTestedAfter(turn) };
    } else if (turn && confirmed?.trial !== trial.id) status.trial = trial;
    else if (turn && verdictOf(turn.testPod, confirmed.testPod).result === 'broken') end('restored');
    else if (turn) {
      this.hosts.set(name, contentOf(trial.desired));
      this.committed.set(name, this.specsOf(trial.desired));
      status.applied = trial.desired;
      end('committed');
    }
    if (status.reboot && status.result?.turn === status.reboot.turn) delete status.reboot;
    const hasWork = (this.hosts.get(name) ?? '') !== wanted;
    const isRefused = refuses ?? (refusesSpec && this.specsOf(desired).some(refusesSpec));
    const refusal = isRefused && hasWork ? { refusal: 'it cannot' } : {};
    status.plan = { hash: desired.hash, hasWork, cost, summary: ['x'], drainReasons: [], diagnostics: [], ...refusal };
    if (this.behaviours.get(name)!.needsPreparing) status.plan.needsPreparing = true;
    if (!isOld) status.plan.changesHost = hasWork;
    if (!hasWork) status.applied = desired;
    delete status.drift;
    const { applied } = status;
    if (
      !isOld &&
      !refuses &&
      applied?.profiles.length > 0 &&
      applied.hash !== desired.hash &&
      this.hosts.get(name) !== contentOf(applied)
    ) {
      const { refusal: _refusal, ...plan } = status.plan;
      status.drift = { ...plan, hash: applied.hash };
    }
    if (!sameJson(status, state.status)) this.writes++;
    state.status = status;
  }

  /** Runs the controller and every agent, a step each five seconds. */
  run(seconds: number): this {
    for (const end = this.now + seconds * 1000; this.now < end; this.now += 5000) {
      this.control();
      for (const name of this.nodes.keys()) this.act(name);
    }
    return this;
  }
}
