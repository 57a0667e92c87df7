// A login or token for the source of static pods shows nowhere.
import { expect, it } from 'vitest';
import { fieldsToConfirm } from '../../../src/core/change/kubelet/kubelet-changes.ts';
import { withoutLogin } from '../../../src/core/change/kubelet/secrets.ts';
import { check } from '../../../src/index.ts';
import { CONFIG_HEADER, profile } from '../../support/documents.ts';
import { FakeHost } from '../../support/fake-host/index.ts';

it.each([
  ['https://a.test/pods', 'https://a.test/pods'],
  ['https://me:MARK@a.test/pods', 'https://redacted@a.test/pods'],
  ['https://MARK@a.test?sig=MARK#MARK', 'https://redacted@a.test?redacted'],
  ['https://me:MA/RK@MARK@a.test', 'https://redacted@a.test'],
  ['https://me:MARK?MARK@a.test', 'https://redacted'],
  ['me:MARK@a.test', 'redacted@a.test'],
])('shows %s as %s', (url, shown) => {
  expect(withoutLogin(url)).toEqual(shown);
  expect(withoutLogin(shown)).toEqual(shown);
});

it.each([
  { staticPodURL: 'https://me:MARK@a.test' },
  { staticPodURL: 'https://a.test?sig=MARK' },
  { staticPodURL: 'https://a.test', staticPodURLHeader: { Authorization: ['MARK'] } },
])('a live change to %j leaves it in no log, and in no file that others can read', async (config) => {
  const fake = FakeHost.create();
  const asked: string[] = [];
  const outcome = await fake.apply(
    { kubelet: { config } },
    { mayChange: ({ assessment }) => asked.push(...fieldsToConfirm(assessment.changes)) > 0 },
  );
  expect(outcome.result).toBe('committed');
  expect(asked).toEqual(['reservedSystemCPUs']);
  expect(`${fake.reported.join('\n')}${fake.read('var/lib/nodetailor/log')}`).not.toContain('MARK');
  await fake.shell('find etc run var -type f -perm -o=r -exec grep -l MARK {} + >readable');
  expect(fake.read('readable')).toEqual('');
  expect(fake.read('etc/nodetailor/kubelet.conf')!.includes('MARK')).toEqual(true);
});

it.each([
  profile({ kubelet: { config: { staticPodURL: ['https://me:MARK@a.test'], staticPodURLHeader: { A: 'MARK' } } } }),
  profile({ kubelet: { flags: { 'manifest-url-header': 'MARK' } } }),
  profile({
    kubelet: { config: { staticPodURL: 'https://MARK@a.test' }, flags: { 'manifest-url': 'https://MARK@b.test' } },
  }),
  `${CONFIG_HEADER}staticPodURLHeader: MARK\n`,
])('no diagnostic quotes it: %j', (input) => {
  const { diagnostics } = check(input);
  expect(diagnostics).not.toEqual([]);
  expect(JSON.stringify(diagnostics)).not.toContain('MARK');
});

it('a node refuses a new login over http://, but one that it already sends blocks no other change', async () => {
  const staticPodURL = 'http://me:MARK@a.test/pods';
  const refused = await FakeHost.create().apply({ kubelet: { config: { staticPodURL } } });
  expect(refused.result).toBe('refused');
  expect(JSON.stringify(refused)).toContain('over http://');

  const sending = FakeHost.create({}, ['--config=/var/lib/kubelet/config.yaml', `--manifest-url=${staticPodURL}`]);
  expect((await sending.apply({ kubelet: { config: { maxPods: 50 } } })).result).toBe('committed');
});
