import { expect, it } from 'vitest';
import { auditNodes, isSuccess } from '../../../src/core/audit/audit.ts';
import { auditedNodeOf } from '../../../src/core/audit/from-facts.ts';
import type { NodeFacts } from '../../../src/core/inspect/inspection.ts';
import { readReport } from '../../../src/core/rollout/report/report.ts';
import { configzFrom, fakeHostWith, fakeNode, FLAG_FILE, reportFrom } from '../../support/survey.ts';

const fake = fakeHostWith(['--anonymous-auth=true', '--hostname-override=a', '--client-ca-file=/ca'], { ca: '' });
const stored = reportFrom(fake);
const config = { ...configzFrom(fake), tlsCertFile: '/pki/kubelet.crt', tlsPrivateKeyFile: '/pki/kubelet.key' };
const reading = (report: object) => ({ source: 'agent' as const, report: readReport(report)! });

function audit(facts: Partial<NodeFacts>) {
  const node = auditedNodeOf({ node: fakeNode('a'), configz: { config }, inside: undefined, ...facts }, new Map());
  const whole = auditNodes([node], 'cis');
  return { whole, of: Object.fromEntries(whole.controls.map(({ id, groups }) => [id, groups[0]])) };
}

it('names the layer where the report agrees with /configz, and sees through a self-signed certificate', () => {
  expect(audit({ inside: reading(stored) }).of).toMatchObject({
    '4.2.1': { result: 'fail', layer: 'flag', file: FLAG_FILE },
    '4.1.7': { result: 'pass' },
    '4.2.9': { result: 'fail' },
  });
});

it('believes /configz where the files say something else', () => {
  const authentication = { anonymous: { enabled: false }, x509: { clientCAFile: '/other' } };
  const configz = { config: { ...config, authentication, readOnlyPort: 10255 } };
  expect(audit({ inside: reading(stored), configz }).of).toMatchObject({
    '4.2.1': { result: 'pass' },
    '4.2.4': { result: 'fail', layer: 'unknown' },
    '4.2.7': { result: 'fail' },
    '4.1.7': { result: 'unknown' },
  });
});

it.each([
  ['no report', undefined, '--probe'],
  ['the report of an older agent', reading({ ...stored, exposure: undefined }), 'too old'],
  ['a probe that failed', { unread: 'its probe failed' }, 'its probe failed'],
])('knows nothing of files and kube-proxy from %s', (_name, inside, reason) => {
  const unknown = { result: 'unknown', reason: expect.stringContaining(reason) };
  expect(audit({ inside }).of).toMatchObject({ '4.1.9': unknown, '4.3.1': unknown, '4.2.1': { result: 'fail' } });
});

it('passes nothing on a node that cannot be read', () => {
  const { whole } = audit({ configz: { unread: 'it is not Ready' } });
  expect(new Set(whole.controls.map(({ result }) => result))).toEqual(new Set(['unknown']));
  expect(isSuccess(whole)).toBe(false);
});
