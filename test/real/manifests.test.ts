// kubectl, with no cluster, judges what we read and what `mutate` prints.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { KUBECTL_FORMS } from '../support/kubectl-forms.ts';
import { nodetailor, output } from '../support/run.ts';
import { describeReal, LAB_DIR } from './support/judges.ts';

const MANIFESTS = 'test/data/manifests';
const GPU = '{"effect":"NoSchedule","key":"nvidia.com/gpu","operator":"Exists"}';

/** Each object as a line of JSON, whose numbers have all their digits. */
async function kubectlReads(input: string): Promise<string[]> {
  const args = ['annotate', '--local', '-f', '-', 'none-', '-o', 'jsonpath={@}{"\\n"}'];
  const text = await output(join(LAB_DIR, 'k8s/bin/kubectl'), args, { input, env: { KUBECONFIG: '/dev/null' } });
  return text.trim().split('\n');
}

function withoutOurs(line: string): string {
  return line.replace(`,"tolerations":[${GPU}]`, '').replace(`,${GPU}`, '').replace(',"tolerations":[]', '');
}

describeReal('kubectl', 'tools', () => {
  it.each(KUBECTL_FORMS)('reads %j as the unit tests say', async (text, ...documents) => {
    const named = text.startsWith('{')
      ? text.replace(/\{(?=\s*"a")/g, '{"apiVersion":"v1","kind":"X","metadata":{},')
      : text.replace(/(?=\n---)|\n$/g, '\napiVersion: v1\nkind: X\nmetadata: {}');
    const found = (await kubectlReads(named)).map((line) => JSON.parse(line));
    expect(found.map(({ apiVersion: _v, kind: _k, metadata: _m, ...rest }) => rest)).toEqual(documents);
  });

  const files = readdirSync(MANIFESTS).map((name) => `${MANIFESTS}/${name}`);
  it.each([...files.map((file) => [[file]]), [files]])('sees only a new toleration after mutate %j', async (paths) => {
    const before = await Promise.all(paths.map((path) => kubectlReads(readFileSync(path, 'utf8'))));
    const after = await kubectlReads((await nodetailor(['mutate', ...paths])).stdout);
    expect(after.filter((line) => !line.includes(GPU))).toEqual([]);
    expect(after.map(withoutOurs)).toEqual(before.flat().map(withoutOurs));
  });
});
