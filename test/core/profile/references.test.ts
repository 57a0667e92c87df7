import { describe, expect, it } from 'vitest';
import { checkInputs } from '../../../src/core/check/check.ts';
import { ensureAll } from '../../../src/core/ensure/ensure.ts';
import { resolveReferences, withStandIns } from '../../../src/core/profile/resolve-references.ts';
import { readSources } from '../../../src/core/profile/source-manifests.ts';
import { profileOf } from '../../../src/core/rollout/revisions/revisions.ts';
import type { Diagnostic } from '../../../src/core/values/diagnostic.ts';
import { PROVIDER, SECRET_NAME } from '../../../src/webhook/names.ts';

const HUSH = 'hushhush';
const PEM = '-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n';
const BASIC = 'kubernetes.io/basic-auth';
const base64 = (text: string | Buffer) => Buffer.from(text).toString('base64');
const machine = { kubeletVersion: 34, runtime: 'containerd' } as const;

const secretKeyRef = { name: 's', key: 'k' };
const fromSecret = { path: '/etc/example', contentFrom: { secretKeyRef } };
const auth = { secretRef: { name: 's' } };
const mirrored = (mirror: object) => ({
  registries: [{ host: 'docker.io', mirrors: [{ url: 'https://mirror.example.com', ...mirror }] }],
});
const object = (kind: string, fields: object) => ({ apiVersion: 'v1', kind, metadata: { name: 's' }, ...fields });
const secret = (stringData: object, type?: string) => object('Secret', { type, stringData });
const docker = (auths: object) =>
  secret({ '.dockerconfigjson': JSON.stringify({ auths }) }, 'kubernetes.io/dockerconfigjson');

function resolve(spec: object, manifest: object | string | Uint8Array) {
  const diagnostics: Diagnostic[] = [];
  const content = typeof manifest === 'string' || manifest instanceof Uint8Array ? manifest : JSON.stringify(manifest);
  const sources = readSources([{ file: 'secrets.yaml', content }], diagnostics);
  const profile = resolveReferences(profileOf({ name: 'p' }, spec), sources, diagnostics);
  return { spec: profile.spec.value as any, config: ensureAll(profile, machine), diagnostics };
}

function report(spec: object) {
  const document = { apiVersion: 'nodetailor.dev/v1alpha1', kind: 'NodeProfile', metadata: { name: 'p' }, spec };
  return checkInputs([{ file: 'p.json', content: JSON.stringify(document) }], {});
}

const check = (spec: object) => report(spec).diagnostics;

describe('the rules of a reference', () => {
  const named = (name: string) => ({ files: [{ path: '/a', contentFrom: { secretKeyRef: { name, key: 'k' } } }] });

  it.each<[string, object, string]>([
    ['no content at all', { files: [{ path: '/a' }] }, 'missing-setting'],
    ['two contents', { files: [{ ...fromSecret, content: '' }] }, 'conflicting-settings'],
    ['no source', { files: [{ path: '/a', contentFrom: {} }] }, 'missing-setting'],
    ['two sources', mirrored({ caFrom: { secretKeyRef, configMapKeyRef: secretKeyRef } }), 'conflicting-settings'],
    ['two authorities', mirrored({ ca: PEM, caFrom: { secretKeyRef } }), 'conflicting-settings'],
    ['two logins', mirrored({ auth, headers: { authorization: 'x' } }), 'conflicting-settings'],
    ['a login over http://', mirrored({ auth, url: 'http://mirror.example.com' }), 'cleartext-credential'],
    ["the webhook's key", named(SECRET_NAME), 'invalid-value'],
    ['the provider', named(PROVIDER.name), 'invalid-value'],
    ["a revision's values", named('nodetailor-values-a-1'), 'invalid-value'],
  ])('refuse %s', (_name, spec, code) => {
    expect(check(spec).filter(({ severity }) => severity === 'error')).toMatchObject([{ code }]);
  });

  it('let check name what it could not see, with no error', () => {
    expect(report({ files: [fromSecret], ...mirrored({ auth, url: 'http://localhost:5000' }) })).toMatchObject({
      diagnostics: [],
      skipped: [
        { reason: expect.stringContaining('the login in the Secret s') },
        { reason: expect.stringContaining('the key k of the Secret s') },
      ],
    });
  });
});

it('refuses a test image that the first mirror may not serve', () => {
  const [registry] = mirrored({ capabilities: ['resolve'] }).registries;
  expect(check({ registries: [{ ...registry, testImage: 'library/busybox:1.36' }] })).toContainEqual(
    expect.objectContaining({ code: 'conflicting-settings', path: 'spec.registries[0].testImage' }),
  );
});

describe('a file', () => {
  it.each(['', 'a\r\nb\n', '\uFEFFé\u{1F600}', 'a\0b'])('gets the exact content %j', (text) => {
    const { config } = resolve({ files: [fromSecret] }, object('Secret', { data: { k: base64(text) } }));
    expect(config).toMatchObject({ gaps: [], files: [{ content: text, mode: 0o600, isSecret: true }] });
  });

  it('keeps a mode that is given, and has the usual one from a ConfigMap', () => {
    expect(resolve({ files: [{ ...fromSecret, mode: '0640' }] }, secret({ k: 'v' })).config.files[0].mode).toBe(0o640);
    const files = [{ path: '/a', contentFrom: { configMapKeyRef: secretKeyRef } }];
    for (const fields of [{ data: { k: 'v' } }, { binaryData: { k: base64('v') } }]) {
      const [file] = resolve({ files }, object('ConfigMap', fields)).config.files;
      expect([file.content, file.mode, file.isSecret]).toEqual(['v', 0o644, undefined]);
    }
  });

  it.each<[object, string]>([
    [{ ...secret({ k: HUSH }), metadata: { name: 'other' } }, 'The Secret s was not found'],
    [object('ConfigMap', { data: { k: HUSH } }), 'The Secret s was not found'],
    [secret({ other: HUSH }), 'has no key k'],
    [object('Secret', { data: { k: base64(Buffer.from([0xff, 0xfe, 0x41])) } }), 'not UTF-8'],
    [secret({ k: HUSH }, 'kubernetes.io/service-account-token'), "service account's token"],
  ])('is never written without its value (%#)', (manifest, message) => {
    const { config, diagnostics } = resolve({ files: [fromSecret] }, manifest);
    expect(diagnostics).toMatchObject([
      { path: 'spec.files[0].contentFrom', message: expect.stringContaining(message) },
    ]);
    expect(config).toMatchObject({ files: [], gaps: [{ name: 'secrets' }] });
  });

  it('has a stand-in for a prediction', () => {
    const profile = profileOf({ name: 'p' }, { files: [fromSecret], ...mirrored({ auth, caFrom: { secretKeyRef } }) });
    expect(ensureAll(withStandIns(profile), machine).gaps.map(({ name }) => name)).not.toContain('secrets');
  });
});

describe('a mirror', () => {
  const [right, wrong] = [
    { username: 'u', password: 'p:é' },
    { username: 'x', password: HUSH },
  ];

  it.each<[string, object, string?]>([
    ['basic-auth', secret(right, BASIC)],
    ['line ends', secret({ username: 'u\r\n', password: 'p:é\n' }, BASIC)],
    ['its own host', docker({ 'example.com': wrong, 'mirror.example.com:5000': wrong, 'mirror.example.com': right })],
    ['a URL', docker({ 'https://Mirror.example.com:443/v1/': right })],
    ['auth', docker({ 'mirror.example.com': { ...wrong, auth: base64('u:p:é') } })],
    ['a wildcard', docker({ '*.com': wrong, '*.example.com': right })],
    ['a name before a wildcard', docker({ '*.example.com': wrong, 'mirror.example.com': right })],
    ['a port', docker({ m: wrong, 'm:5000': right }), 'https://m:5000'],
    ['a path', docker({ m: wrong, 'm/hub': right, 'm/hubs': wrong }), 'https://m/v2/hub'],
    ['Docker Hub', docker({ 'https://index.docker.io/v1/': right }), 'https://registry-1.docker.io'],
  ])('takes its login by %s', (_name, manifest, url = 'https://mirror.example.com') => {
    const { spec, diagnostics } = resolve(mirrored({ auth, url, headers: { A: 'b' } }), manifest);
    expect(diagnostics).toEqual([]);
    expect(spec.registries[0].mirrors[0].headers).toEqual({ A: 'b', Authorization: `Basic ${base64('u:p:é')}` });
  });

  it.each<[object, object, string]>([
    [{ auth }, secret(wrong), 'is not of the type'],
    [{ auth }, secret({ password: HUSH }, BASIC), 'has no username'],
    [{ auth }, secret({ username: HUSH, password: '' }, BASIC), 'empty password'],
    [{ auth }, secret({ username: 'u', password: `${HUSH}\n${HUSH}` }, BASIC), 'control character'],
    [{ auth }, secret({ ...wrong, username: 'a:b' }, BASIC), 'colon'],
    [{ auth }, docker({ 'mirror.example.com.evil.invalid': wrong }), 'no login for mirror.example.com'],
    [{ auth }, docker({ 'mirror.example.com': { identitytoken: HUSH } }), 'has no username'],
    [{ auth }, docker({ 'mirror.example.com': { auth: HUSH } }), 'not base64 of user:password'],
    [{ auth }, secret({ '.dockerconfigjson': `{${HUSH}` }, 'kubernetes.io/dockerconfigjson'), 'no JSON'],
    [{ caFrom: { secretKeyRef } }, secret({ k: HUSH }), 'no PEM certificate'],
    [{ caFrom: { secretKeyRef } }, secret({ k: `${PEM}-----BEGIN PRIVATE KEY-----\n${HUSH}` }), 'a private key'],
  ])('refuses an unusable value by name, and quotes none of it (%#)', (mirror, manifest, message) => {
    const { diagnostics } = resolve(mirrored(mirror), manifest);
    expect(diagnostics).toMatchObject([{ severity: 'error', message: expect.stringContaining(message) }]);
    expect(JSON.stringify(diagnostics)).not.toContain(HUSH);
  });

  it('takes its authority', () => {
    const { spec } = resolve(mirrored({ caFrom: { secretKeyRef } }), secret({ k: PEM }));
    expect(spec.registries[0].mirrors[0].ca).toBe(PEM);
  });
});

describe('manifests', () => {
  const head = 'apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n';
  const plain = `${head}stringData:\n  k: v\n`;

  it.each<[string, object | string | Uint8Array]>([
    ['stringData over data', `${plain}data:\n  k: ${base64('old')}\n`],
    ['wrapped base64', `${head}data:\n  k: |\n    dg\n    ==\n`],
    ['other kinds', `kind: Namespace\n---\n${plain}---\n`],
    ['CRLF and a byte-order mark', `\uFEFF${plain.replaceAll('\n', '\r\n')}`],
    ['UTF-16', Buffer.from(`\uFEFF${plain}`, 'utf16le')],
    ['a List', { kind: 'List', items: [secret({ k: 'v' })] }],
    ['a SecretList', { kind: 'SecretList', items: [{ ...secret({ k: 'v' }), kind: undefined }] }],
  ])('are read with %s', (_name, manifest) => {
    const { spec, diagnostics } = resolve({ files: [fromSecret] }, manifest);
    expect([diagnostics, spec.files[0].content]).toEqual([[], 'v']);
  });

  it.each([
    [`${head}stringData:\n  k: "${HUSH}\n`, 'syntax'],
    [`${head}stringData:\n  k: *${HUSH}\n`, 'syntax'],
    [`${head}stringData:\n  k: ${HUSH}: ${HUSH}\n`, 'syntax'],
    [`${head}stringData: {k:${HUSH}}\n`, 'wrong-type'],
    [`${head}stringData:\n  k:${HUSH}\n`, 'wrong-type'],
    [`${head}stringData:\n  ${HUSH}: a\n  ${HUSH}: b\n`, 'duplicate-key'],
    [`${head}data:\n  k: ${HUSH}!\n`, 'invalid-value'],
    [plain.replace('Secret', 'secret'), 'wrong-kind'],
    [`${plain}sops: {}\n`, 'invalid-value'],
    [`${plain}---\n${plain}`, 'duplicate-entry'],
    [plain.replace('name: s', 'name: s, namespace: default'), 'left-out'],
    [`${HUSH}\n`, 'unrecognised-input'],
  ])('name the fault in %j, and quote nothing', (manifest, code) => {
    const { diagnostics } = resolve({}, manifest);
    expect(diagnostics).toMatchObject([{ code, file: 'secrets.yaml' }]);
    expect(JSON.stringify(diagnostics)).not.toContain(HUSH);
  });
});
