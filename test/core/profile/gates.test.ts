import { expect, it } from 'vitest';
import { slipIn } from '../../../src/core/profile/query-syntax.ts';
import { check } from '../../../src/index.ts';
import { profileText } from '../../support/documents.ts';
import { QUERIES } from '../../support/queries.ts';

const TOKEN = 'tokenFrom: {secretKeyRef: {name: prometheus, key: token}}';
const diagnosticsOf = (gate: string) =>
  check([{ file: 'p.yaml', content: profileText(`rollout:\n  gates:\n    - ${gate}`) }]).diagnostics;

it.each(QUERIES)('finds the slip in %j', (query, slip) => expect(slipIn(query)).toBe(slip));

it.each([
  'nodeCondition: {type: KernelDeadlock, status: False}',
  'nodeCondition: {type: example.com/Healthy, status: true}',
  'podsReady: {namespace: kube-system, selector: {}}',
  `prometheus: {url: "https://thanos.example.com/prefix/", query: up == 0, ${TOKEN}}`,
])('accepts %s', (gate) => expect(diagnosticsOf(gate)).toEqual([]));

it.each([
  ['{}', 'missing-setting', 'checks nothing'],
  ['nodeCondition: {type: Ready}', 'missing-setting', 'status is required'],
  ['nodeCondition: {type: Ready, status: no}', 'invalid-value', 'status of a condition'],
  [
    '{nodeCondition: {type: A, status: True}, podsReady: {namespace: a, selector: {}}}',
    'conflicting-settings',
    'one kind',
  ],
  ['podsReady: {namespace: a, selector: {app: web}}', 'unknown-field', 'label selector'],
  ['podsReady: {namespace: a/../b, selector: {}}', 'invalid-value', 'name of a namespace'],
  [
    'podsReady: {namespace: a, selector: {matchExpressions: [{key: a, operator: In}]}}',
    'invalid-value',
    'needs values',
  ],
  ['prometheus: {url: "prometheus:9090", query: up}', 'invalid-value', 'URL of a server'],
  ['prometheus: {url: "https://me:hunter2@p", query: up}', 'invalid-value', 'URL of a server'],
  ['prometheus: {url: "https://p?token=hunter2", query: up}', 'invalid-value', 'URL of a server'],
  ['prometheus: {url: "http://p/api/v1/query", query: up}', 'invalid-value', 'adds itself'],
  ['prometheus: {url: "http://p", query: "sum(up"}', 'invalid-value', 'never closed'],
  [`prometheus: {url: "http://p", query: up, ${TOKEN}}`, 'cleartext-credential', 'over http://'],
  ['prometheus: {url: "https://p", query: up, tokenFrom: hunter2}', 'wrong-type', 'must be a map'],
  ['prometheus: {url: "https://p", query: up, token: hunter2}', 'unknown-field', 'no field token'],
  ['prometheus: {url: "https://p", query: up, caFrom: {}}', 'missing-setting', 'names no source'],
  [
    'prometheus: {url: "https://p", query: up, tokenFrom: {secretKeyRef: {name: webhook-tls, key: k}}}',
    'invalid-value',
    'own',
  ],
])('rejects %s', (gate, code, message) => {
  const diagnostics = diagnosticsOf(gate);
  expect(diagnostics).toMatchObject([{ code, severity: 'error', line: 7, message: expect.stringContaining(message) }]);
  expect(JSON.stringify(diagnostics)).not.toContain('hunter2');
});
