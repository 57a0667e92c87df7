import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import {
  apiRoot,
  blobsOf,
  contentUrl,
  headersAfterRedirect,
  headersReachTokenService,
  imageIn,
  isUpstream,
  manifestFor,
  tokenUrl,
} from '../../../src/core/containerd/registry-api.ts';
import { quotable, secretsIn, wordsOf } from '../../../src/core/containerd/registry-words.ts';

const digest = (digit: number) => `sha256:${String(digit).repeat(64)}`;

describe("containerd's requests", () => {
  it.each([
    ['https://m.test', false, 'https://m.test/v2'],
    ['https://m.test/', false, 'https://m.test/v2'],
    ['https://m.test/v2/', false, 'https://m.test/v2'],
    ['https://m.test//a', false, 'https://m.test/a/v2'],
    ['https://m.test/v2/a', false, 'https://m.test/v2/a/v2'],
    ['https://m.test/v2/a/', true, 'https://m.test/v2/a'],
    ['http://[::1]:5000', true, 'http://[::1]:5000'],
  ])('to %s, with overridePath %s, start with %s', (url, overridePath, root) => {
    expect(apiRoot({ url, overridePath })).toBe(root);
  });

  it.each([
    ['docker.io', 'busybox', 'library/busybox/manifests/latest?ns=docker.io'],
    ['quay.io', 'busybox:1', 'busybox/manifests/1?ns=quay.io'],
    ['r.test:5000', `a/b:1@${digest(1)}`, `a/b/manifests/${digest(1)}?ns=r.test%3A5000`],
    ['m.test', 'a:1', 'a/manifests/1'],
  ])('for %s/%s go on with %s', (registry, name, rest) => {
    const url = contentUrl('https://m.test/v2', registry, 'manifests', imageIn(registry, name));
    expect(url.href).toBe(`https://m.test/v2/${rest}`);
  });

  it.each([
    ['Bearer realm="https://t.test/t",service="s"', 'https://t.test/t?service=s&scope=repository:a:pull'],
    ['Basic realm="x", bearer Realm=https://t.test/t', 'https://t.test/t?scope=repository:a:pull'],
    [
      'Bearer realm="https://t.test",scope="x:b:pull,push"',
      'https://t.test/?scope=x:b:pull,push&scope=repository:a:pull',
    ],
    ['Basic realm="https://t.test/t"', ''],
    ['Bearer realm="file:///t"', ''],
    ['Bearer', ''],
  ])('answer the challenge %s', (challenge, url) => {
    expect(decodeURIComponent(tokenUrl(challenge, 'a')?.href ?? '')).toBe(url);
  });

  it.each([
    ['1.6.20~ds1', false],
    ['v2.0.11', false],
    ['v2.1.0-k3s1', true],
    ['3.0.0', true],
  ])('of %s carry the login to a token service: %s', (version, does) => {
    expect(headersReachTokenService(version)).toBe(does);
  });

  it.each([
    ['https://m.test:8443', ['authorization', 'x-a']],
    ['https://cdn.m.test', ['authorization', 'x-a']],
    ['https://otherm.test', ['x-a']],
  ])('keep, after a redirect to %s, %j', (next, names) => {
    const kept = headersAfterRedirect({ authorization: 'a', 'x-a': 'b' }, new URL('https://m.test'), new URL(next));
    expect(Object.keys(kept)).toEqual(names);
  });

  it.each([
    ['auth.docker.io', 'docker.io', 'm.test', true],
    ['quay.io', 'quay.io', 'm.test', true],
    ['login.m.test', 'docker.io', 'm.test', false],
    ['corp.test', 'corp.test:5000', 'mirror.corp.test', false],
  ])('to %s, for %s through %s, go upstream: %s', (service, registry, mirror, does) => {
    expect(isUpstream(new URL(`https://${service}`), registry, new URL(`https://${mirror}`))).toBe(does);
  });

  it("are for the machine's own manifest, and the layers that a mirror has", () => {
    const manifests = ['unknown', 'arm64', 'amd64'].map((architecture, index) => ({
      digest: digest(index),
      platform: { os: 'linux', architecture },
    }));
    expect(['amd64', 's390x'].map((name) => manifestFor({ manifests }, name))).toEqual([digest(2), undefined]);
    const layers = [{ digest: digest(2) }, { digest: digest(3), urls: ['https://far.test'] }, { digest: '../x' }];
    expect(blobsOf({ config: { digest: digest(1) }, layers })).toEqual([digest(1), digest(2)]);
    expect(blobsOf({ layers })).toEqual([]);
  });
});

describe("a registry's words", () => {
  it.each([
    ['{"errors":[{"code":"DENIED","message":"no"},{"message":"never"}]}', 'DENIED: no; never'],
    ['{"details":"incorrect password"}', 'incorrect password'],
    ['<!doctype html><title>Sign in</title>', 'Sign in'],
    ['<Error><Message>Access Denied</Message></Error>', 'Access Denied'],
    ['404 page not found\n', '404 page not found'],
    ['{"errors":7}', '{"errors":7}'],
  ])('are taken from %s', (body, words) => {
    expect(quotable(wordsOf({ status: 400, contentType: '', body }), [])).toBe(words);
  });

  it('are one short line, with the login in none of its forms', () => {
    const noise = fc.string({ unit: 'binary', maxLength: 300 });
    const property = fc.property(noise, fc.string({ unit: 'grapheme' }), (around, rest) => {
      const password = `MARK${rest}`;
      const encoded = Buffer.from(`puller:${password}`).toString('base64');
      const forms = [encoded, password, encodeURIComponent(password), JSON.stringify(password), 'the-key'];
      const secrets = secretsIn({ Authorization: `Basic ${encoded}`, 'X-Key': 'the-key' });
      const quoted = quotable(around + forms.join(around), secrets);
      expect(quoted).not.toMatch(/MARK|cHVsbGVy|the-key|\p{Cc}/u);
      expect(quoted.length).toBeLessThanOrEqual(400);
    });
    fc.assert(property, { seed: 1 });
  });
});
