// The namespaces of probes and pressure tests, against a fake client that injects faults.
import { expect, it, vi } from 'vitest';
import { probeNodes } from '../../../src/cluster/client/probe-nodes.ts';
import { hasExpired } from '../../../src/cluster/client/temporary-namespace.ts';
import { ApiError } from '../../../src/kube/client.ts';
import { Unreachable } from '../../../src/kube/http.ts';
import { removeLeftovers } from '../../../src/pressure/leftovers.ts';

const expiring = (name: string, at: string) => ({ name, annotations: { 'nodetailor.dev/expires-at': at } });
const FOUND = [
  expiring('expired', '2020-01-01T00:00:00Z'),
  expiring('in-use', '2999-01-01T00:00:00Z'),
  expiring('unreadable', 'soon'),
  { ...expiring('terminating', '2020-01-01T00:00:00Z'), deletionTimestamp: '2020-01-02T00:00:00Z' },
  { name: 'no-expiry' },
];
const { signal } = new AbortController();

function fakeClient() {
  const deleted: string[] = [];
  const client: any = {
    list: vi.fn(async (path) => (path === '/api/v1/namespaces' ? FOUND.map((metadata) => ({ metadata })) : [])),
    pages: () => [],
    create: vi.fn(async () => ({})),
    find: async (path: string) => (path.includes('nodestates') || deleted.includes(path) ? undefined : {}),
    get: async () => ({ status: { phase: 'Succeeded' } }),
    text: async () => '{"failure":"no kubelet"}',
    delete: async (path: string) => void deleted.push(path),
  };
  const namespaces = () => deleted.filter((path) => !path.includes('/pods')).map((path) => path.split('/').at(-1));
  const program = { loader: '', packed: Buffer.from('code') };
  const probe = () => probeNodes(client, ['a'], { image: 'node', program, signal, onDone() {}, onLeftover() {} });
  return { client, deletedNamespaces: namespaces, probe };
}

const OWN = expect.stringMatching(/^nodetailor-probe-/);

it('a probe deletes expired namespaces of probes and its own, which has an expiry', async () => {
  const { client, deletedNamespaces, probe } = fakeClient();
  await probe();
  expect(deletedNamespaces()).toEqual(['expired', OWN]);
  expect(client.list.mock.calls[0][1].labelSelector).toContain('app.kubernetes.io/component=probe');
  const { metadata } = client.create.mock.calls[0][1];
  expect(metadata.labels['pod-security.kubernetes.io/enforce']).toBe('privileged');
  expect(metadata.annotations).toHaveProperty(['nodetailor.dev/expires-at']);
  expect(hasExpired(metadata)).toBe(false);
});

it('a probe needs no permission to list namespaces', async () => {
  const { client, probe } = fakeClient();
  client.list.mockRejectedValue(new ApiError(403, 'forbidden'));
  expect(await probe()).toMatchObject([{ unread: 'no kubelet' }]);
});

it.each([
  [new Unreachable('the answer was lost', 'ECONNRESET'), ['expired', OWN]],
  [new ApiError(504, 'timeout'), ['expired', OWN]],
  [new ApiError(409, 'it belongs to somebody else'), ['expired']],
])('if creating the namespace fails with %s, it is deleted only if it may be ours', async (error, expected) => {
  const { client, deletedNamespaces, probe } = fakeClient();
  client.create.mockRejectedValue(error);
  await expect(probe()).rejects.toBe(error);
  expect(deletedNamespaces()).toEqual(expected);
});

it("a pressure test's cleanup deletes only expired namespaces, which it finds by the labels of 0.1.0", async () => {
  const { client, deletedNamespaces } = fakeClient();
  expect(await removeLeftovers({ client, signal, report() {} })).toBe(1);
  expect(deletedNamespaces()).toEqual(['expired']);
  expect(client.list.mock.calls[0][1].labelSelector.split(',').sort()).toEqual([
    'app.kubernetes.io/component=pressure',
    'app.kubernetes.io/name=nodetailor',
  ]);
});
