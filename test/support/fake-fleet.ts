import { expect } from 'vitest';
import { makePlan } from '../../src/cli/plan/planning.ts';
import { PATHS } from '../../src/core/rollout/names.ts';
import { configurationOf, revisionRefOf, nextRevision, profileOf } from '../../src/core/rollout/revisions/revisions.ts';
import { ApiError, Client } from '../../src/kube/client.ts';
import { configzFrom, fakeHostWith, fakeNodeObject, reportFrom } from './survey.ts';

const nodeSelector = { matchLabels: { pool: 'batch' } };
const DAEMON_SETS = '/apis/apps/v1/daemonsets';
const HOST = fakeHostWith(['--max-pods=29', '--kube-reserved=memory=574Mi']);
const REPORT = reportFrom(HOST);
export const CONFIGZ = configzFrom(HOST);

/** A fake API server that can only be read. */
export class FakeFleet extends Client {
  readonly requests: string[] = [];
  nodes: any[] = [fakeNodeObject('a')];
  pods: any[] = [];
  budgets: any[] = [];
  /** `undefined` if they may not be listed. */
  daemonSets: object[] | undefined = [];
  hasWebhook = true;
  /** `undefined` if they may not be read. */
  secrets: object[] | undefined = [];
  configz = (_node: string): object => CONFIGZ;
  readonly stored = { profiles: [] as any[], revisions: [] as any[], states: [] as any[] };

  constructor() {
    super({ server: new URL('https://fake.invalid'), authorize: async () => ({}) });
  }

  override async text(method: string, url: string): Promise<string> {
    expect(method).toBe('GET');
    const path = url.split('?')[0]!;
    this.requests.push(path);
    if (path.endsWith('/configz')) return JSON.stringify({ kubeletconfig: this.configz(path.split('/')[4]!) });
    const { profiles, revisions, states } = this.stored;
    if (path === PATHS.profiles && profiles.length + states.length === 0) throw new ApiError(404, 'not found');
    if (path === PATHS.secrets && !this.secrets) throw new ApiError(403, 'forbidden');
    if (path === DAEMON_SETS && !this.daemonSets) throw new ApiError(403, 'forbidden');
    if (path.includes('/mutatingwebhookconfigurations/') && !this.hasWebhook) throw new ApiError(404, 'not found');
    const running = { containerStatuses: [{ state: { running: {} } }] };
    const only = /nodeName%3D([^&]+)/.exec(url)?.[1];
    const items = {
      [PATHS.nodes]: this.nodes,
      [PATHS.profiles]: profiles,
      [PATHS.revisions]: revisions,
      [PATHS.controllerRevisions]: [],
      [PATHS.states]: states,
      [PATHS.secrets]: this.secrets,
      [PATHS.configMaps]: [],
      '/api/v1/pods': this.pods.filter(({ spec }) => !only || spec.nodeName === only),
      '/api/v1/namespaces/nodetailor/pods': states.map(({ metadata }) => ({
        spec: { nodeName: metadata.name },
        status: running,
      })),
      '/apis/policy/v1/poddisruptionbudgets': this.budgets,
      [DAEMON_SETS]: this.daemonSets,
    }[path];
    return JSON.stringify({ items, metadata: { resourceVersion: '1' } });
  }

  /** Stores a profile whose first revision is good. */
  store(name: string, spec: object) {
    const metadata = { name, uid: `uid-${name}`, resourceVersion: '1', creationTimestamp: '2021-01-01T00:00:00Z' };
    const profile = { metadata, spec: { nodeSelector, ...spec } };
    const revision = nextRevision(profile, []) as any;
    this.stored.profiles.push({ ...profile, status: { revision: 1, goodRevisions: [1] } });
    this.stored.revisions.push(revision);
    return revisionRefOf(revision);
  }

  addAgent(contributors: any[] = [], report = REPORT, plan: object = {}): this {
    const applied = configurationOf(contributors);
    const settled = { hasWork: false, cost: 'none', summary: [], drainReasons: [], diagnostics: [] };
    const status = { applied, report, bootID: 'boot', plan: { hash: applied.hash, ...settled, ...plan } };
    this.stored.states.push({ metadata: { name: 'a' }, spec: { desired: applied }, status });
    return this;
  }

  plan(spec: object | undefined) {
    const put = spec ? [profileOf({ name: 'batch' }, { nodeSelector, ...spec })] : [];
    return makePlan({ client: this, context: 'test' }, { put, remove: spec ? [] : ['batch'] });
  }

  async planOfNode(spec: object | undefined) {
    return (await this.plan(spec)).nodes[0]!;
  }
}
