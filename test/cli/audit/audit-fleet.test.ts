import { expect, it } from 'vitest';
import { readFleet } from '../../../src/cli/audit/audit-fleet.ts';
import { auditNodes, isSuccess } from '../../../src/core/audit/audit.ts';
import { fixingProfile } from '../../../src/core/audit/fixes.ts';
import type { LabelSelector } from '../../../src/core/k8s/selector.ts';
import { ApiError } from '../../../src/kube/client.ts';
import { CONFIGZ, FakeFleet } from '../../support/fake-fleet.ts';
import { fakeNodeObject } from '../../support/survey.ts';

const ROLE = 'node-role.kubernetes.io/control-plane';
const LABELS: Record<string, object> = { boss: { [ROLE]: '' }, win: { 'kubernetes.io/os': 'windows' } };
const OPEN = { readOnlyPort: 10255 };

/** Each node's settings, or the status with which its /configz fails. */
async function read(configs: Record<string, object | number>) {
  const fleet = new FakeFleet();
  fleet.nodes = Object.keys(configs).map((name) => fakeNodeObject(name, { labels: LABELS[name] }));
  fleet.configz = (name) => {
    const config = configs[name]!;
    if (typeof config === 'number') throw new ApiError(config, 'no');
    return { ...CONFIGZ, readOnlyPort: 0, ...config };
  };
  return (await readFleet(fleet, { image: '' })).nodes;
}

async function fixOf(id: string, configs: Parameters<typeof read>[0], selector?: LabelSelector) {
  const { fixed, leftOut } = fixingProfile(await read(configs), 'cis', selector);
  return { isFixed: fixed.some((each) => each.id === id), reason: leftOut.find((each) => each.id === id)?.reason };
}

it.each([
  ['the control plane beside a worker', { a: OPEN, boss: OPEN }, true, `boss. Audit it with -l ${ROLE}`],
  ['the control plane alone', { a: {}, boss: OPEN }, false, 'control plane: boss'],
  ['Windows beside a worker', { a: OPEN, win: OPEN }, true, 'win: they run Windows'],
])('names what the profile does not reach: %s', async (_, configs, isFixed, reason) => {
  expect(await fixOf('4.2.4', configs)).toEqual({ isFixed, reason: expect.stringContaining(reason) });
});

it('fixes the control plane if the selector names its role', async () => {
  const selector = { matchExpressions: [{ key: ROLE, operator: 'Exists' as const }] };
  expect(await fixOf('4.2.4', { boss: OPEN }, selector)).toEqual({ isFixed: true, reason: undefined });
});

it('lets no node that the profile misses hold back a fix', async () => {
  expect(await fixOf('4.2.13', { a: {}, boss: { podPidsLimit: 100 } })).toEqual({ isFixed: true, reason: undefined });
});

it('does not loosen a node that could not be read', async () => {
  expect(await fixOf('4.2.13', { a: {}, b: 503 })).toEqual({ isFixed: false, reason: expect.stringContaining('on b') });
  expect(await fixOf('4.2.4', { a: OPEN, b: 503 })).toMatchObject({ isFixed: true });
});

it.each([403, 404, 503])('is no success if one /configz answers %i', async (status) => {
  const hardened = { ...CONFIGZ, authentication: { anonymous: { enabled: false }, x509: { clientCAFile: '/ca' } } };
  const tls = { tlsMinVersion: 'VersionTLS13', serverTLSBootstrap: true, rotateCertificates: true };
  const a = {
    ...hardened,
    ...tls,
    authorization: { mode: 'Webhook' },
    readOnlyPort: 0,
    podPidsLimit: 99,
    seccompDefault: true,
  };
  expect(isSuccess(auditNodes(await read({ a }), 'cis'))).toBe(true);
  expect(isSuccess(auditNodes(await read({ a, b: status }), 'cis'))).toBe(false);
});

it('prints no credential of /configz', async () => {
  const nodes = await read({ a: { ...OPEN, staticPodURLHeader: { Authorization: ['Bearer s3cret'] } } });
  expect(JSON.stringify([auditNodes(nodes, 'cis'), fixingProfile(nodes, 'cis')])).not.toContain('s3cret');
});
