import { symlinkSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { PATHS } from '../../../src/core/rollout/names.ts';
import { Host } from '../../../src/host/host.ts';
import { ApiError, Client } from '../../../src/kube/client.ts';
import { ExecPlugin } from '../../../src/kube/config/exec-plugin.ts';
import { kubeletClient } from '../../../src/cluster/node/kubelet-account.ts';
import { isMigrated, migrate } from '../../../src/cluster/shared/migration.ts';
import { PLACEHOLDER_NAMES, reachesKubelet } from '../../../src/cluster/node/reachability.ts';
import { RevisionCache } from '../../../src/cluster/shared/revision-cache.ts';
import {
  PROVIDER_CONFIG_MAP_PATH,
  providerSecret,
  storedProvider,
} from '../../../src/cluster/shared/stored-provider.ts';
import * as fake from '../../support/fake-cluster.ts';
import { scratch } from '../../support/run.ts';

const NOW = Date.parse('2030-01-01T00:00:00Z');
const PODS = '/api/v1/namespaces/nodetailor/pods';

/** A fake API server that keeps objects by their paths. It knows no selectors. */
class FakeStore extends Client {
  readonly objects = new Map<string, any>();
  readonly collections = new Set<string>([PATHS.profiles, PATHS.revisions, PATHS.controllerRevisions, PODS]);
  writesLeft = Infinity;
  private made = 0;

  constructor() {
    super({ server: new URL('https://fake.invalid'), authorize: async () => ({}) });
  }

  override async text(method: string, url: string, object?: any): Promise<string> {
    const path = url.split('?')[0]!;
    if (method !== 'GET' && this.writesLeft-- <= 0) throw new Error('cut off');
    if (method === 'POST') {
      const place = `${path}/${object.metadata.name}`;
      if (this.objects.has(place)) throw new ApiError(409, 'exists');
      const stamps = { uid: `uid-${++this.made}`, resourceVersion: '1', creationTimestamp: '2030-01-01T00:00:00Z' };
      this.objects.set(place, { ...object, metadata: { ...object.metadata, ...stamps } });
      return JSON.stringify(this.objects.get(place));
    }
    if (this.collections.has(path)) {
      const items = [...this.objects].filter(([place]) => place.startsWith(`${path}/`)).map(([, each]) => each);
      return JSON.stringify({ items, metadata: { resourceVersion: '1' } });
    }
    const found = this.objects.get(path);
    if (!found) throw new ApiError(404, 'not found');
    if (method === 'DELETE') this.objects.delete(path);
    return JSON.stringify(found);
  }
}

describe('what 0.1.0 stored', () => {
  const provider = { metadata: { name: 'local' } };
  const revisions = [1, 2].map((revision) => ({
    metadata: {
      name: `workers-${revision}`,
      creationTimestamp: `202${revision}-01-01T00:00:00Z`,
      annotations: { 'nodetailor.dev/repairs': 'rollback' },
    },
    revision,
    data: { spec: { kubelet: { config: { maxPods: revision, evictionSoft: null } } } },
  }));

  function released(): FakeStore {
    const store = new FakeStore();
    for (const each of revisions) store.objects.set(`${PATHS.controllerRevisions}/${each.metadata.name}`, each);
    store.objects.set(PROVIDER_CONFIG_MAP_PATH, { data: { 'provider.json': JSON.stringify(provider) } });
    return store;
  }

  async function loaded(store: FakeStore) {
    const cache = new RevisionCache(store);
    await cache.load();
    return [...cache.items.values()];
  }

  it.each([0, 1, 2, 3, 4, 5])(
    'is moved whole, and never shown in part, when cut off after %i writes',
    async (writes) => {
      const store = Object.assign(released(), { writesLeft: writes });
      await expect(migrate(store, NOW)).rejects.toThrow('cut off');
      expect(await isMigrated(store)).toEqual(false);
      expect(await storedProvider(store)).toEqual(provider);
      if (writes < 4) await expect(loaded(store)).rejects.toThrow('nodetailor install');

      store.writesLeft = Infinity;
      expect(await migrate(store, NOW)).toEqual([]);
      expect(await isMigrated(store)).toEqual(true);
      expect(await storedProvider(store)).toEqual(provider);
      expect(await loaded(store)).toMatchObject(revisions);
    },
  );

  it.each([
    ['runs', {}, 'Running', true],
    ['has yet to start', {}, 'Pending', true],
    ['was deleted a moment ago', { deletionTimestamp: '2029-12-31T23:59:30Z' }, 'Running', true],
    ['was deleted long ago, on a node that is down', { deletionTimestamp: '2029-12-31T23:50:00Z' }, 'Running', false],
    ['was evicted', {}, 'Failed', false],
  ])('stays only while it is needed, with an old controller that %s', async (_, metadata, phase, waits) => {
    const store = released();
    store.objects.set(`${PODS}/old`, { metadata: { name: 'old', ...metadata }, status: { phase } });
    expect(await migrate(store, NOW)).toEqual(waits ? ['old'] : []);
    expect(await isMigrated(store)).toEqual(!waits);
  });

  it('does not replace a provider that came with the upgrade', async () => {
    const store = released();
    await store.create(PATHS.secrets, providerSecret('{"newer":true}'));
    await migrate(store, NOW);
    expect(await storedProvider(store)).toEqual({ newer: true });
  });

  it('is told apart from no installation', async () => {
    const store = new FakeStore();
    store.collections.delete(PATHS.revisions);
    await expect(loaded(store)).rejects.toThrow('Upgrade it first, with: nodetailor install');
    store.collections.delete(PATHS.profiles);
    await expect(loaded(store)).rejects.toMatchObject({ status: 404 });
  });
});

describe("the kubelet's credentials", () => {
  const pair = (holder: 'alice' | 'bob') => fake.pki()[holder].cert + fake.pki()[holder].key;
  const CURRENT = '/pki/current.pem';
  const PLUGIN = `#!/bin/sh\nprintf '${fake.execCredential({ token: '%s' })}' "$1-$REGION"\n`;

  it.each([
    [
      'a certificate behind an absolute link',
      { 'client-certificate': CURRENT, 'client-key': CURRENT },
      undefined,
      { certificate: 'alice' },
    ],
    ['relative paths', { 'client-certificate': 'bob.pem', 'client-key': 'bob.pem' }, undefined, { certificate: 'bob' }],
    ['a rotated certificate, over an expired one', fake.certificateUser('expired'), CURRENT, { certificate: 'alice' }],
    [
      'its own certificate, before any rotation',
      fake.certificateUser('bob'),
      '/pki/absent.pem',
      { certificate: 'bob' },
    ],
    ['a token file', { tokenFile: '/etc/token' }, undefined, { authorization: 'Bearer filed' }],
    ['a plugin, run on the host', fake.pluginUser(), undefined, { authorization: 'Bearer /etc/plugin-north' }],
  ])('may be %s', async (_, user, rotatedPair, presented) => {
    const server = await fake.fakeApiServer();
    const authority = { 'certificate-authority-data': undefined, 'certificate-authority': '/pki/ca.crt' };
    const root = scratch({
      'etc/kubelet.conf': fake.kubeconfig(server.url, user, authority),
      'etc/bob.pem': pair('bob'),
      'etc/token': 'filed\n',
      'pki/ca.crt': fake.pki().ca.cert,
      'pki/dated.pem': pair('alice'),
      'fake-chroot': PLUGIN,
    });
    symlinkSync('/pki/dated.pem', root + CURRENT);
    const login = { kubeconfig: '/etc/kubelet.conf', rotatedPair, env: { REGION: 'north' } };
    await kubeletClient(new Host(root), login, [`${root}/fake-chroot`]).get('/api');
    expect(server.seen).toMatchObject([presented]);
  });

  it('are not waited for when their plugin hangs', async () => {
    const exec = { ...fake.pluginUser({ command: 'sleep' }).exec, args: ['60'], env: [] } as any;
    const plugin = new ExecPlugin('kubelet', exec, {}, process.env, { enter: [], timeoutMs: 20 });
    await expect(plugin.get()).rejects.toThrow('the credential plugin sleep was ended by SIGKILL');
  });
});

describe('the way from the API server to the kubelet', () => {
  async function ask(onLog: (store: FakeStore, pod: string) => number, taken: string[] = []) {
    const store = new FakeStore();
    store.objects.set(`${PATHS.nodes}/a`, { metadata: { name: 'a', uid: 'node' } });
    for (const name of ['own', ...taken]) {
      store.objects.set(`${PODS}/${name}`, { spec: { containers: [{ image: 'node' }] } });
    }
    const before = [...store.objects.keys()];
    const ours = new FakeStore();
    ours.text = (_, url) => Promise.reject(new ApiError(onLog(store, url.replace(/\/log.*/, '')), 'no log'));
    const isReached = await reachesKubelet(ours, store, 'a', { namespace: 'nodetailor', name: 'own' });
    expect([...store.objects.keys()]).toEqual(before);
    return isReached;
  }

  it.each([
    [404, true],
    [405, true],
    [401, false],
    [403, false],
    [500, false],
  ])('with the answer %i is open: %s', async (status, isOpen) => {
    expect(await ask(() => status)).toBe(isOpen);
  });

  it('is not proven by a 404 for a placeholder that has gone', async () => {
    expect(await ask((store, pod) => (store.objects.delete(pod) ? 404 : 500))).toBe(false);
  });

  it("is found past other nodes' placeholders", async () => {
    expect(await ask(() => 404, PLACEHOLDER_NAMES.slice(0, 7))).toBe(true);
  });
});
