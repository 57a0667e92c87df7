// What a mirror's verification decides before it asks anybody. test/real/mirror-daemons.test.ts has the rest.
import { describe, expect, it } from 'vitest';
import { authorityPath, hostsPath, hostsText } from '../../src/core/ensure/registries.ts';
import type { MirrorSpec, RegistrySpec } from '../../src/core/profile/schema.ts';
import { Host } from '../../src/host/host.ts';
import { addAlias, namesFromAliases } from '../../src/host/mirror-alias.ts';
import { mirrorChecks } from '../../src/host/mirror-checks.ts';
import { removeMirrorTests, verifyMirrors } from '../../src/host/mirror.ts';
import { scratch } from '../support/run.ts';

const A: MirrorSpec = { url: 'https://a.invalid', ca: 'one', headers: { Authorization: 'Basic one' } };
const B: MirrorSpec = { url: 'https://b.invalid' };

function registry(mirrors: MirrorSpec[], testImage?: string): RegistrySpec {
  return { host: 'docker.io', mirrors, testImage };
}

describe('the mirrors to verify', () => {
  it.each<[string, RegistrySpec, RegistrySpec, string]>([
    ['nothing changes', registry([A, B], 'a'), registry([A, B], 'a'), ''],
    ['one is added', registry([A]), registry([A, B]), 'b'],
    ['one is removed', registry([A, B]), registry([B]), ''],
    ['a login changes', registry([A, B]), registry([{ ...A, headers: { Authorization: 'Basic two' } }, B]), 'a'],
    ['a login is removed', registry([A]), registry([{ ...A, headers: {} }]), 'a'],
    ['a CA changes', registry([A, B]), registry([{ ...A, ca: 'two' }, B]), 'a'],
    ['an exemption ends', registry([A, { ...B, verify: false }]), registry([A, B]), 'b'],
    ['a test image is added', registry([A, B]), registry([A, B], 'a'), 'a'],
    ['another mirror comes first for the test image', registry([A, B], 'a'), registry([B], 'a'), 'b'],
  ])('when %s', (_name, before, after, due) => {
    const files = { [hostsPath(before.host)]: hostsText(before), [authorityPath(before.host, 0)]: A.ca };
    const checks = mirrorChecks([after], (path) => files[path]);
    expect(checks.map(({ mirror }) => new URL(mirror.url).host[0]).join('')).toBe(due);
  });

  it('leave out, and name, one with verify: false', async () => {
    const checks = mirrorChecks([registry([{ ...A, verify: false }], 'a')], () => undefined);
    expect(await verifyMirrors(new Host(scratch()), { config: {} }, checks, { deadline: 0 })).toEqual({
      unchecked: ['Not verified: that the mirror https://a.invalid answers, since it has verify: false.'],
    });
  });

  it('leave out, and name, a server with no mirrors and no test image', async () => {
    const checks = mirrorChecks([{ host: 'docker.io', server: B.url }, { host: 'quay.io' }], () => undefined);
    expect(await verifyMirrors(new Host(scratch()), { config: {} }, checks, { deadline: 0 })).toEqual({
      unchecked: ['Not verified: that the server https://b.invalid answers, since it has no testImage.'],
    });
  });

  it('fail if the runtime does not answer', async () => {
    const checks = mirrorChecks([registry([A])], () => undefined);
    const { fault } = await verifyMirrors(new Host(scratch()), { config: {} }, checks, { deadline: 0 });
    expect(fault).toMatch(/could not be verified/);
  });
});

describe('an alias', () => {
  it('is for root alone, and a later agent removes it', () => {
    const host = new Host(scratch({ 'etc/containerd/certs.d/docker.io/hosts.toml': '' }));
    const alias = addAlias(host, mirrorChecks([registry([A])], () => undefined)[0]!, 1);
    expect(host.stat(hostsPath(alias))!.mode & 0o777).toBe(0o600);
    removeMirrorTests(host);
    expect([host.list('/etc/containerd/certs.d'), host.list('/run/nodetailor')]).toEqual([['docker.io'], []]);
  });

  const pulled = { name: 'nodetailor-test-1.invalid/a:1', target: 'm', createdMs: 5 };
  const id = (createdMs: number, target = 'm') => ({ name: 'sha256:1', target, createdMs });
  it.each([
    ['an image that it brought', [id(6)], ['sha256:1', pulled.name]],
    ['no image that the node had, even with no name', [id(4)], [pulled.name]],
    ['no image that a pod has pulled meanwhile', [id(6), { ...pulled, name: 'docker.io/a:1' }], [pulled.name]],
    ['no other image', [id(6, 'n')], [pulled.name]],
  ])('takes away %s', (_name, others, removed) => {
    expect(namesFromAliases([pulled, ...others])).toEqual(removed);
  });
});
