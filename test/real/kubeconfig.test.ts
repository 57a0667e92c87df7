// kubectl is the judge of how a kubeconfig is read. It and our client call the same fake server.
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { ACCEPTED, REFUSED, stage } from '../support/kubeconfig-cases.ts';
import { run } from '../support/run.ts';
import { describeReal, LAB_DIR } from './support/judges.ts';

function kubectl({ env, flags }: Awaited<ReturnType<typeof stage>>, args = ['get', '--raw', '/probe']) {
  const variables = Object.entries(env).map(([name, value]) => `${name}=${value}`);
  const options = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
  return run('env', ['-i', ...variables, join(LAB_DIR, 'k8s/bin/kubectl'), ...options, ...args]);
}

describeReal('kubeconfigs, as kubectl reads them', 'tools', () => {
  it.each(ACCEPTED)('both present $name', async (example) => {
    const staged = await stage(example);
    expect(await kubectl(staged)).toMatchObject({ status: 0 });
    const judged = staged.observe();
    expect(judged.requests).toHaveLength(1);
    await staged.request();
    expect(staged.observe()).toEqual(judged);
  });

  it.each(REFUSED)('both refuse $name', async (example) => {
    const staged = await stage(example);
    expect(await kubectl(staged)).toMatchObject({ status: 1 });
    await expect(staged.request()).rejects.toThrow();
    expect(staged.observe().requests).toEqual([]);
  });
});
