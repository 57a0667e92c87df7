// Flux judges health with the library kstatus. So does `helm --wait` from Helm 4 on, which runs it here on real objects.
import { beforeAll, expect, it } from 'vitest';
import { definitions } from '../../src/cluster/install/manifests/crds.ts';
import { SITUATIONS, type Situation } from '../support/rollout-situations.ts';
import { run, scratch } from '../support/run.ts';
import { condaProgram } from './support/programs.ts';
import { describeInFull } from './support/judges.ts';
import { kubectl, useLab } from './support/lab.ts';

describeInFull('kstatus', 'cluster', () => {
  let [helm, chart] = ['', ''];
  useLab(0, { LAB_API_ONLY: '1' });
  beforeAll(async () => {
    helm = await condaProgram('helm4', 'kubernetes-helm=4', 'helm');
    chart = scratch({
      'Chart.yaml': '{apiVersion: v2, name: profile, version: 1.0.0}',
      'templates/p.yaml': 'apiVersion: nodetailor.dev/v1alpha1\nkind: NodeProfile\nmetadata: {name: p}\nspec: {}\n',
    });
    await kubectl('create -f -', { apiVersion: 'v1', kind: 'List', items: definitions() });
    await kubectl('wait crd --all --for=condition=Established');
  }, 600_000);

  async function verdict(): Promise<string> {
    const args = ['run', helm, 'upgrade', '--install', 'profile', chart, '--wait=watcher', '--timeout', '3s'];
    const { status, stderr } = await run('lab/lab.sh', args);
    return status === 0 ? 'Current' : (/status: (\w+)/.exec(stderr)?.[1] ?? stderr);
  }

  it('waits for a profile that no controller has seen', async () => {
    expect(await verdict()).toBe('InProgress');
  });

  it.each<[Situation, string]>([
    ['complete', 'Current'],
    ['changed, and not yet seen', 'InProgress'],
    ['rolling out', 'InProgress'],
    ['outside its window', 'InProgress'],
    ['halted', 'Failed'],
    ['invalid', 'Failed'],
  ])('takes a profile that is %s for %s', async (situation, expected) => {
    const { metadata, status } = SITUATIONS[situation]().profiles.get('p');
    // The stored profile stays at generation 1.
    const observedGeneration = 1 - (metadata.generation - status.observedGeneration);
    const patch = [{ op: 'replace', path: '/status', value: { ...status, observedGeneration } }];
    const file = `${scratch({ patch: JSON.stringify(patch) })}/patch`;
    await kubectl(`patch nodeprofile p --subresource=status --type=json --patch-file=${file}`);
    expect(await verdict()).toBe(expected);
  });
});
