// Credential provider configurations, for a unit test and for the real kubelets.
const PROVIDER = {
  name: 'true',
  apiVersion: 'credentialprovider.kubelet.k8s.io/v1',
  matchImages: ['*.example.com'],
  defaultCacheDuration: '5m',
};
const TOKEN = { serviceAccountTokenAudience: 'a', requireServiceAccount: true, cacheType: 'Token' };

function config(changes: object, top: object = {}): string {
  const header = { apiVersion: 'kubelet.config.k8s.io/v1', kind: 'CredentialProviderConfig' };
  return JSON.stringify({ ...header, providers: [{ ...PROVIDER, ...changes }], ...top });
}

const token = (changes: object, top?: object): string => config({ tokenAttributes: { ...TOKEN, ...changes } }, top);
const image = (pattern: string): string => config({ matchImages: [pattern] });

/** The name, the kubelet, the text, and the code of the fault on which the kubelet exits. */
export const PROVIDER_CASES: [string, string, string, string?][] = [
  ['a whole provider', '1.29.4', config({ args: ['a'], env: [{ name: 'A', value: 'b' }] })],
  ['the oldest API', '1.34.3', config({}, { apiVersion: 'kubelet.config.k8s.io/v1alpha1' })],
  ['an unknown API', '1.34.3', config({}, { apiVersion: 'kubelet.config.k8s.io/v2' }), 'wrong-kind'],
  ["the file's API for a provider", '1.30.3', config({ apiVersion: 'kubelet.config.k8s.io/v1' }), 'wrong-kind'],
  ['no provider', '1.34.3', config({}, { providers: [] }), 'missing-setting'],
  ['a name twice', '1.33.4', config({}, { providers: [PROVIDER, PROVIDER] }), 'duplicate-entry'],
  ['a path as a name', '1.34.3', config({ name: './true' }), 'invalid-value'],
  ['no images', '1.34.3', config({ matchImages: [] }), 'missing-setting'],
  ['no duration', '1.34.3', config({ defaultCacheDuration: undefined }), 'missing-setting'],
  ['a duration of zero', '1.34.3', config({ defaultCacheDuration: '0' })],
  ['days', '1.34.3', config({ defaultCacheDuration: '1d' }), 'invalid-value'],
  ['a negative duration', '1.34.3', config({ defaultCacheDuration: '-1m' }), 'invalid-value'],
  ['a number in env', '1.34.3', config({ env: [{ name: 'A', value: 1 }] }), 'wrong-type'],
  ['a port and a path', '1.34.3', image('*.*.io:5000/team')],
  ['a scheme', '1.34.3', image('https://a.io')],
  ['IPv6', '1.34.3', image('[::1]:5000')],
  ['a glob as a port', '1.34.3', image('a.io:*'), 'invalid-value'],
  ['a space in a host', '1.34.3', image('a.io b.io'), 'invalid-value'],
  ['an unknown field', '1.31.4', config({ nope: 1 })],
  ['an unknown field', '1.32.3', config({ nope: 1 }), 'unknown-field'],
  ['a token', '1.32.3', token({}), 'unknown-field'],
  ['a token', '1.33.4', token({}), 'unknown-field'],
  ['a token', '1.34.3', token({})],
  ['a token with no cacheType', '1.34.3', token({ cacheType: undefined }), 'missing-setting'],
  [
    'a token in an old API',
    '1.34.3',
    token({}, { apiVersion: 'kubelet.config.k8s.io/v1beta1' }),
    'conflicting-settings',
  ],
  ['a bad annotation', '1.34.3', token({ optionalServiceAccountAnnotationKeys: ['-'] }), 'invalid-value'],
  [
    'annotations of an optional account',
    '1.34.3',
    token({ requireServiceAccount: false, requiredServiceAccountAnnotationKeys: ['a'] }),
    'conflicting-settings',
  ],
];
