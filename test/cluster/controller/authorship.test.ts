// What a revision records, against the fake API server. test/real/history.test.ts has real managedFields and users.
import { beforeEach, describe, expect, it } from 'vitest';
import { formatHistory } from '../../../src/cli/rollout/print-history.ts';
import { storeProfile } from '../../../src/cluster/client/store-profile.ts';
import { CHANGE_CAUSE } from '../../../src/core/rollout/revisions/authorship.ts';
import { decide } from '../../../src/core/rollout/decide.ts';
import { holdNote } from '../../../src/core/rollout/revisions/held-values.ts';
import { historyEntries } from '../../../src/core/rollout/revisions/history.ts';
import { PATHS, REPAIR_ANNOTATION } from '../../../src/core/rollout/names.ts';
import { historyOf } from '../../../src/core/rollout/revisions/revisions.ts';
import { ABANDONED_ANNOTATION, abandonedNote } from '../../../src/core/rollout/revisions/rollbacks.ts';
import { SUBMISSION_ANNOTATION } from '../../../src/core/rollout/revisions/submission-note.ts';
import { ApiError } from '../../../src/kube/client.ts';
import { advance, FakeApi, useFakeClock } from '../../support/fake-api.ts';
import { leaderOn } from '../../support/fake-controller.ts';

useFakeClock();

class FakeApiWithUsers extends FakeApi {
  user: string | undefined;

  override async text(method: string, url: string, body?: any): Promise<string> {
    if (!url.endsWith('/selfsubjectreviews')) return super.text(method, url, body);
    if (this.user === undefined) throw new ApiError(403, 'forbidden');
    return JSON.stringify({ status: { userInfo: { username: this.user } } });
  }
}

const PROFILE = `${PATHS.profiles}/p`;
const nodeSelector = { matchLabels: { pool: 'a' } };
const files = [{ path: '/etc/example', contentFrom: { secretKeyRef: { name: 's', key: 'k' } } }];
const pods = (maxPods: number) => ({ nodeSelector, kubelet: { config: { maxPods } } });
const by = (user: string) => ({ source: 'SelfSubjectReview', user });
const MAX_PODS = { 'f:spec': { 'f:kubelet': { 'f:config': { 'f:maxPods': {} } } } };

let api: FakeApiWithUsers;
let leader: Awaited<ReturnType<typeof leaderOn>>;
const entries = () => historyEntries(api.at(PROFILE), leader.cache.fleet);
const history = () => historyOf(api.at(PROFILE), leader.cache.fleet);
const rotate = (value: string) => api.put(`${PATHS.secrets}/s`, { data: { k: btoa(value) } });

/** Runs the controller until it is at rest, and returns the newest entry. */
async function settle() {
  for (let pass = 0; pass < 5; pass++) {
    await leader.cache.load();
    await leader.profiles.reconcile(decide(leader.cache.fleet, Date.now()).budgets);
    await advance(3000);
  }
  return entries().at(-1);
}

async function submit(user: string | undefined, spec: object, cause?: string, rest: object = {}) {
  api.user = user;
  const metadata = { name: 'p', annotations: cause === undefined ? undefined : { [CHANGE_CAUSE]: cause } };
  await storeProfile(api, { metadata, spec, notes: holdNote([]), replaces: api.at(PROFILE), ...rest });
}

async function apply(...args: Parameters<typeof submit>) {
  await submit(...args);
  return settle();
}

function edit(patch: object) {
  api.edit(PROFILE, patch);
  return settle();
}

function rollBack(user: string, to: number) {
  const target = history()[to - 1];
  const notes = { ...holdNote(history(), target), ...abandonedNote(api.at(PROFILE), history(), target) };
  return apply(user, target.data.spec, undefined, { rollbackTo: to, notes });
}

beforeEach(async () => {
  api = new FakeApiWithUsers();
  leader = await leaderOn(api);
});

describe('who applied a revision', () => {
  it('is the user of each apply', async () => {
    await apply('alice', pods(50));
    await apply('bob', pods(60));
    expect(entries().map(({ appliedBy }) => appliedBy)).toEqual([by('alice'), by('bob')]);
  });

  it('is not the earlier user when the API server names none', async () => {
    await apply('alice', pods(50));
    expect(await apply(undefined, pods(60))).toMatchObject({ revision: 2, appliedBy: null });
  });

  it('is not the earlier user when another client edits the spec, even back to hers', async () => {
    await apply('alice', pods(50));
    expect(await edit({ spec: pods(60) })).toMatchObject({ revision: 2, appliedBy: null });
    expect(await edit({ spec: pods(50) })).toMatchObject({ revision: 3, appliedBy: null });
  });

  it('is the manager of the changed field, and nobody for a removal', async () => {
    await apply('alice', pods(50));
    const managedFields = [
      { manager: 'kubectl-patch', fieldsV1: MAX_PODS },
      { manager: 'nodetailor', fieldsV1: { 'f:spec': { 'f:nodeSelector': {}, 'f:kubelet': { 'f:config': {} } } } },
    ];
    const patched = await edit({ metadata: { managedFields }, spec: pods(60) });
    expect(patched?.appliedBy).toEqual({ source: 'managedFields', manager: 'kubectl-patch' });
    expect(await edit({ spec: { kubelet: { config: { maxPods: null } } } })).toMatchObject({
      revision: 3,
      appliedBy: null,
    });
  });

  it('is not the user in an annotation that was copied with the object', async () => {
    await submit('alice', pods(50));
    const fieldsV1 = { ...MAX_PODS, 'f:metadata': { 'f:annotations': { [`f:${SUBMISSION_ANNOTATION}`]: {} } } };
    const copied = await edit({ metadata: { managedFields: [{ manager: 'kubectl-create', fieldsV1 }] } });
    expect(copied?.appliedBy).toEqual({ source: 'managedFields', manager: 'kubectl-create' });
  });

  it("is not the profile's last writer when a Secret changes, but is whoever rolls that back", async () => {
    rotate('one');
    await apply('alice', { nodeSelector, files }, 'add the file');
    await apply('bob', { nodeSelector, files }, 'no change');
    rotate('two');
    const rotation = { appliedBy: null, trigger: 'values', changeCause: null, rollback: false };
    expect(await settle()).toMatchObject({ revision: 2, ...rotation });
    expect(await rollBack('carol', 1)).toMatchObject({ revision: 3, appliedBy: by('carol'), rollbackTo: 1 });
    expect(await apply('dave', { nodeSelector, files })).toMatchObject({ revision: 4, appliedBy: by('dave') });
    await rollBack('carol', 1);
    rotate('three');
    expect(await settle()).toMatchObject({ revision: 6, ...rotation });
  });
});

describe('a change-cause', () => {
  it("is that of each apply's own file", async () => {
    for (const [index, cause] of ['one', undefined, 'two', 'two'].entries()) await apply('a', pods(50 + index), cause);
    expect(entries().map(({ changeCause }) => changeCause)).toEqual(['one', null, 'two', 'two']);
  });

  it('does not pass to later edits, even from an apply that made no revision', async () => {
    await apply('alice', pods(50), 'one');
    await edit({ spec: pods(60) });
    await edit({ spec: pods(50) });
    await apply('alice', pods(50), 'two');
    await edit({ spec: pods(70) });
    expect(entries().map(({ changeCause }) => changeCause)).toEqual(['one', null, null, null]);
  });

  it('counts once if it was annotated', async () => {
    await apply('alice', pods(50));
    await edit({ metadata: { annotations: { [CHANGE_CAUSE]: 'by hand' } } });
    await apply('alice', pods(60));
    await apply('alice', pods(70));
    await edit({ spec: pods(80) });
    expect(entries().map(({ changeCause }) => changeCause)).toEqual([null, 'by hand', null, null]);
  });

  it('keeps a commit, and loses a token and a login', async () => {
    const commit = '9fceb02d0ae598e95dc970b74767f19372d61af8';
    const entry = await apply(
      'alice',
      pods(50),
      `${commit} kubectl --token=hunter2 --password hunter4 -f https://u:hunter3@example.com/a`,
    );
    expect(entry?.changeCause).toBe(
      `${commit} kubectl --token=redacted --password redacted -f https://redacted@example.com/a`,
    );
  });
});

describe('a rollback', () => {
  beforeEach(async () => {
    await apply('alice', pods(50), 'first');
    await apply('bob', pods(60), 'more\npods');
    await edit({ metadata: { annotations: { [ABANDONED_ANNOTATION]: '' } }, status: { goodRevisions: [1, 2] } });
  });

  it('is recorded with its own user, and the next revision is none', async () => {
    await rollBack('carol', 1);
    await edit({ spec: pods(70) });
    const text = formatHistory(
      { name: 'p', revision: 4, history: historyEntries(api.at(PROFILE), leader.cache.fleet, [1, 2]) },
      Date.now(),
    );
    expect(text).toMatch(/2 .* bob \(SelfSubjectReview\) +more pods +yes +rolled back from\n/);
    expect(text).toMatch(/3 .* carol \(SelfSubjectReview\) +- +no +rollback to 1\n +4 .* unknown +- +no +current\n/);
  });

  it('is also a return by another client, but not to what was rolled back from', async () => {
    expect(await edit({ spec: pods(50) })).toMatchObject({ rollback: true, rollbackTo: 1 });
    expect(await edit({ spec: pods(60) })).toMatchObject({ rollback: false, rollbackTo: null });
  });

  it('is all that a revision of 0.1.0 tells', async () => {
    await rollBack('carol', 1);
    history()[2].metadata.annotations = { [REPAIR_ANNOTATION]: 'rollback' };
    expect(entries()[2]).toMatchObject({ appliedBy: null, trigger: null, rollback: true, rollbackTo: 1 });
  });
});
