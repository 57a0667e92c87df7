// No output of a pressure or cri command replaces an input, another output or a result.
import { chmodSync, linkSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { expect, it } from 'vitest';
import { replaceFile } from '../../../src/cli/common/replace-file.ts';
import { writeResult } from '../../../src/cli/pressure/result-files.ts';
import { fakeResult } from '../../support/fake-results.ts';
import { nodetailor, scratch } from '../../support/run.ts';

const RESULT = JSON.stringify(fakeResult());
const USAGE = 'ResourceUsageSummary_load_2026-01-02T03:04:05Z.json';
const FILES = {
  'a.json': RESULT,
  'b.json': RESULT,
  'old.before.json': JSON.stringify(fakeResult(), null, 2),
  'profile.yaml': 'kind: NodeProfile',
  kubeconfig: JSON.stringify({ users: [{ name: 'u', user: { tokenFile: 'token' } }] }),
  token: 'fake',
  'reports/junit.xml': '<testsuite failures="0"/>',
  'reports/nodetailor-result.json': RESULT,
  'reports/generatedConfig.yaml': 'name: test',
  [`reports/${USAGE}`]: '{"99": [{"Name": "a"}]}',
  'reports/earlier-1/junit.xml': '<testsuite failures="1"/>',
};

function workplace(): string {
  const cwd = scratch(FILES);
  symlinkSync('b.json', `${cwd}/soft`);
  symlinkSync('new.json', `${cwd}/dangling`);
  symlinkSync('reports/earlier-1', `${cwd}/deep`);
  linkSync(`${cwd}/profile.yaml`, `${cwd}/hard`);
  linkSync(`${cwd}/reports/junit.xml`, `${cwd}/hard-report`);
  return cwd;
}

const COMPARE = 'pressure compare a.json b.json --html';
const EXPERIMENT = 'pressure run -l a --load cpu --profile profile.yaml';
const COLLECT = 'cri collect --cl2_report_dir reports --result_file';
const OVERRIDE = 'cri override --node_count 1 --node_per_step 1 --max_pods 9 --repeats 1 --cl2_override_file';
const IS_RESULT = 'holds the result of an earlier run';

it.each([
  [`${COMPARE} b.json`, 'the same file as the second result'],
  [`${COMPARE} soft`, 'the same file as the second result'],
  [`${COMPARE} deep/../../a.json`, 'the same file as the first result'],
  [`${COMPARE} old.before.json`, IS_RESULT],
  ['pressure run -l a --same-load-as a.json --out ./a.json', 'the same file as --same-load-as'],
  ['pressure run -l a --load cpu --out a.json', IS_RESULT],
  ['pressure run -l a --load cpu --out kubeconfig', 'the same file as the kubeconfig'],
  [`${EXPERIMENT} --out old.json`, IS_RESULT],
  [`${EXPERIMENT} --out hard`, 'the same file as --profile'],
  [`${EXPERIMENT} --out new.json --html dangling`, 'the same file as --out'],
  [`${EXPERIMENT} --out new.json --html new.before.json`, 'the same file as the baseline'],
  [`${COLLECT} hard-report`, 'the same file as the report junit.xml'],
  [`${COLLECT} missing/../reports/${USAGE}`, 'the same file as the report'],
  [`${COLLECT} reports/generatedConfig.yaml`, 'the same file as the report'],
  [`${COLLECT} deep/junit.xml`, "the name of a test's report"],
  [`${COLLECT} a.json`, IS_RESULT],
  [`${OVERRIDE} token`, 'a credential of the kubeconfig'],
  [`${OVERRIDE} soft`, IS_RESULT],
])('%s is refused', async (args, message) => {
  const cwd = workplace();
  const ran = await nodetailor(args.split(' '), { cwd, env: { KUBECONFIG: `${cwd}/kubeconfig` } });
  expect(ran).toEqual({ status: 2, stdout: '', stderr: expect.stringContaining(message) });
  for (const [name, text] of Object.entries(FILES)) expect(readFileSync(`${cwd}/${name}`, 'utf8')).toBe(text);
});

it.each([`${COMPARE} report.html`, `${COMPARE} /dev/null`, `${COLLECT} reports/result.jsonl`])(
  '%s can be run again',
  async (args) => {
    const options = { cwd: workplace(), env: { KUBECONFIG: '/dev/null' } };
    for (let runs = 0; runs < 2; runs++) {
      expect(await nodetailor(args.split(' '), options)).toMatchObject({ status: 0 });
    }
  },
);

it('puts a result beside one that another run has stored meanwhile', () => {
  const cwd = scratch({ 'a.json': RESULT });
  const written = writeResult(`${cwd}/a.json`, fakeResult({ context: 'second' }));
  expect(readFileSync(`${cwd}/a.json`, 'utf8')).toEqual(RESULT);
  expect(readdirSync(cwd).length).toEqual(2);
  expect(JSON.parse(readFileSync(written, 'utf8')).context).toBe('second');
});

it('keeps the mode of a file that it replaces, and writes through a link to a new one', () => {
  const cwd = workplace();
  chmodSync(`${cwd}/token`, 0o660);
  for (const name of ['token', 'dangling']) replaceFile(`${cwd}/${name}`, 'new');
  expect(statSync(`${cwd}/token`).mode & 0o777).toEqual(0o660);
  expect(readFileSync(`${cwd}/new.json`, 'utf8')).toEqual('new');
});
