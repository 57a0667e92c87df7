import { existsSync } from 'node:fs';
import { expect, it } from 'vitest';
import { converted } from '../support/distros.ts';
import { renderPool, TUNED, UNTUNED } from '../support/performance-profile.ts';
import { CONFORMANCE } from '../support/upstream.ts';
import { describeInFull } from './support/judges.ts';
import { eventually, kubectl, useLab } from './support/lab.ts';
import { ignitionValidate } from './support/validators.ts';

const CRDS = ['openshift-current/performance-profile.crd', 'crds/newest/machineconfig', 'crds/newest/kubeletconfig'];
const STRICT = 'apply --validate=strict -f -';

describeInFull("an API server with today's CRDs of OpenShift", 'cluster', () => {
  if (!existsSync(CONFORMANCE)) {
    it.skip(`needs those CRDs in ${CONFORMANCE}`, () => {});
    return;
  }
  useLab(0);

  it('takes the CRDs', async () => {
    for (const crd of CRDS) await kubectl(`apply --server-side -f ${CONFORMANCE}/${crd}.yaml`);
    await kubectl('wait --for condition=Established crd --all');
    const misspelt = renderPool(TUNED).content.replace('ovsDpdk', 'ovsDpdc');
    await eventually(() => expect(kubectl(STRICT, misspelt)).rejects.toThrow(/unknown field/), 20);
  });

  it.each([
    ['tuned', TUNED],
    ['untuned', { ...UNTUNED, nodeSelector: undefined, openshift: { role: 'worker' } }],
  ])('stores a %s pool under strict validation, and what it stored gives the profile back', async (_, spec) => {
    const { content, objects } = renderPool(spec);
    expect((await kubectl(STRICT, content)).trim().split('\n')).toHaveLength(2);
    expect(await ignitionValidate(JSON.stringify(objects[1].spec.config))).toMatchObject({ status: 0, stderr: '' });
    const stored = await kubectl('get -o yaml -f -', content);
    expect(converted({ 'stored.yaml': stored })).toMatchObject({ errors: [], spec: JSON.parse(JSON.stringify(spec)) });
  });
});
