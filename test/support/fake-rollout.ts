// A fake cluster in memory, with fake agents, around the real rollout decision.
import { decide, type Action, type Decision } from '../../src/core/fleet/decide.ts';
import { AGENT_LABEL } from '../../src/core/fleet/names.ts';
import { viewOf } from '../../src/core/fleet/objects.ts';
import { statusOf } from '../../src/core/fleet/profile-status.ts';
import { historyOf, nextRevision, obsoleteRevisions } from '../../src/core/fleet/revisions.ts';
import { isApproved, openTurn } from '../../src/core/fleet/turn-state.ts';
import { sameJson } from '../../src/core/values/json.ts';

const START = Date.parse('2030-01-01T00:00:00Z');

export interface Temper {
  /** What a change costs this node. */
  cost?: 'none' | 'restart' | 'drain';
  fails?: boolean;
  refuses?: boolean;
  /** A disruption budget keeps its pods. */
  isBlocked?: boolean;
  /** Its agent does nothing. */
  isSilent?: boolean;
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
  readonly tempers = new Map<string, Temper>();
  /** The name of each node as it is given a turn, with the time. */
  readonly turns: { name: string; at: number; skips?: string | undefined }[] = [];
  writes = 0;
  /** What each host has, as a list of content hashes. */
  private readonly hosts = new Map<string, string>();
  private uids = 0;

  constructor(count: number, temper: Temper = {}) {
    for (let n = 1; n <= count; n++) this.addNode(`n${String(n).padStart(2, '0')}`, temper);
    this.now += 3_600_000;
  }

  private metadata(name: string) {
    return { name, uid: String(++this.uids).padEnd(8, 'x'), resourceVersion: '1', creationTimestamp: this.time };
  }

  private get time(): string {
    return new Date(this.now).toISOString();
  }

  addNode(name: string, temper: Temper = {}, spec: object = {}): void {
    this.nodes.set(name, { metadata: { ...this.metadata(name), labels: { pool: 'a' } }, spec });
    this.tempers.set(name, { ...temper });
    this.setReady(name, true);
  }

  setReady(name: string, isReady: boolean): void {
    const conditions = [{ type: 'Ready', status: isReady ? 'True' : 'Unknown', lastTransitionTime: this.time }];
    this.nodes.get(name).status = { conditions, nodeInfo: { kubeletVersion: 'v1.34.3' } };
  }

  put(spec: object, name = 'p', annotations: object = {}): void {
    const old = this.profiles.get(name) ?? { metadata: { ...this.metadata(name), generation: 0 } };
    const metadata = { ...old.metadata, generation: old.metadata.generation + 1, annotations };
    this.profiles.set(name, { ...old, metadata, spec: { nodeSelector: { matchLabels: { pool: 'a' } }, ...spec } });
  }

  remove(name = 'p'): void {
    this.profiles.get(name).metadata.deletionTimestamp = this.time;
  }

  drift(name: string): void {
    this.hosts.set(name, 'edited');
  }

  isModified(name: string): boolean {
    return Boolean(this.hosts.get(name));
  }

  get fleet() {
    const nodes = new Map([...this.nodes].map(([name, node]) => [name, viewOf(node)]));
    return { nodes, profiles: this.profiles, revisions: this.revisions, states: this.states };
  }

  decide(): Decision {
    return decide(this.fleet, this.now);
  }

  condition(type: string, name = 'p') {
    return this.profiles.get(name).status.conditions.find((each: any) => each.type === type);
  }

  phases(): Record<string, string> {
    return Object.fromEntries(this.decide().standings.map(({ node, phase }) => [node.metadata.name, phase]));
  }

  /** `lands` says of each write whether it gets through. */
  control(lands: () => boolean = () => true): void {
    const { gates, actions } = this.decide();
    for (const gate of gates) {
      const { profile, needsRevision, isDeleting, name } = gate.rollout;
      if (isDeleting && gate.members.length === 0) this.profiles.delete(name);
      else if (!needsRevision) profile.status = statusOf(gate, this.now);
      else {
        const revision: any = nextRevision(profile, historyOf(profile, this.fleet));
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
  }

  private carryOut(action: Action): void {
    const { name } = ('node' in action ? action.node : action.state).metadata;
    const state = this.states.get(name);
    const { isBlocked } = this.tempers.get(name) ?? {};
    const before = JSON.stringify([state, this.nodes.get(name)]);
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
    }
    if (action.kind === 'verify') {
      state.spec = { ...state.spec, confirmed: { trial: state.status.trial.id, at: this.time } };
    }
    if (action.kind === 'await-budgets' && !isBlocked) state.spec = { desired: state.spec.desired };
    if (action.kind === 'drain') {
      const { turn } = state.spec;
      const next = isBlocked
        ? { turn: { ...turn, blockedBy: 'budget shop/db' } }
        : { approved: { turn: turn.id, at: this.time } };
      state.spec = { ...state.spec, ...next };
    }
    if (before !== JSON.stringify([this.states.get(name), this.nodes.get(name)])) this.writes++;
  }

  /** One step of one node's agent. */
  act(name: string): void {
    const [state, node] = [this.states.get(name), this.nodes.get(name)];
    const { cost = 'restart', fails, refuses, isSilent } = this.tempers.get(name)!;
    if (!state || !node?.metadata.labels[AGENT_LABEL] || !viewOf(node).isReady || isSilent) return;
    const { confirmed } = state.spec;
    const desired = { hash: state.spec.desired.hash, profiles: state.spec.desired.profiles };
    const wanted = desired.profiles.map(({ content }: any) => content).join();
    const { trial, ...status } = state.status ?? {};
    const turn = isApproved(state) ? openTurn(state) : undefined;
    const end = (outcome: string) => (status.result = { turn: turn!.id, at: this.time, outcome, message: 'it broke' });

    if (turn && trial?.turn !== turn.id && (turn.hash !== desired.hash || turn.skips === 'down')) end('dropped');
    else if (turn && fails && wanted !== '') end('restored');
    else if (turn && trial?.turn !== turn.id) status.trial = { id: `${turn.id}!`, turn: turn.id, fields: [], desired };
    else if (turn && confirmed?.trial !== trial.id) status.trial = trial;
    else if (turn) {
      this.hosts.set(name, trial.desired.profiles.map(({ content }: any) => content).join());
      status.applied = trial.desired;
      end('committed');
    }
    const hasWork = (this.hosts.get(name) ?? '') !== wanted;
    const refusal = refuses && hasWork ? { refusal: 'it cannot' } : {};
    status.plan = { hash: desired.hash, hasWork, cost, summary: ['x'], drainReasons: [], diagnostics: [], ...refusal };
    if (!hasWork) status.applied = desired;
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
