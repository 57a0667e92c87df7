import { existsSync } from 'node:fs';
import { expect, it } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { EVERYTHING, FULL_TUNING } from '../support/everything.ts';
import { output, scratch } from '../support/run.ts';
import { CONFORMANCE } from '../support/upstream.ts';
import { DEBIAN, describeReal, PYTHON_ENV } from './support/judges.ts';
import { eventually, kubectl, useLab } from './support/lab.ts';
import { renderText, renderTree } from './support/render.ts';
import { cloudInitSchema, ignitionValidate, systemdVerify } from './support/validators.ts';

const SPEC = {
  ...EVERYTHING,
  registries: [],
  kubelet: { config: { maxPods: 77 } },
  openshift: { role: 'worker-cnf' },
  tuning: { ...FULL_TUNING, workloadPartitioning: true },
};
const objectsOf = (text: string) => parseAllDocuments(text).map((document) => document.toJS());

describeReal('tuning and real validators', 'tools', () => {
  it("TuneD's loader reads the profile and works out the command line", async () => {
    const { spec } = objectsOf(await renderText(SPEC, 'openshift')).find(({ kind }) => kind === 'Tuned');
    // The real parents run commands and look at this machine's CPUs, so these stand in with the variables that they define.
    const folder = scratch({
      'test/tuned.conf': spec.profile[0].data,
      'openshift-node/tuned.conf': '[main]\n',
      'cpu-partitioning/tuned.conf': '[variables]\nisolated_cores_expanded=1\nnot_isolated_cpumask=00000001\n',
    });
    const loaded = await output('lab/tuned-parse.py', ['test', `${DEBIAN}/usr/lib/tuned`, folder], { env: PYTHON_ENV });
    expect(loaded).toContain("'cmdline_isolation': '+isolcpus=domain,managed_irq,2-5'");
    expect(loaded).toContain(
      "'cmdline_hugepages': '+ default_hugepagesz=1G hugepagesz=1G hugepages=2 hugepagesz=2M hugepages=0'",
    );
    expect(loaded).toMatch(/^net_1 .*INTERFACE=\(\?!eno\.\*\)/m);
    expect(loaded).toMatch(/^sysfs .*policy5\/scaling_max_freq': '2500000'/m);
  });

  it("Ignition passes each MachineConfig's config", async () => {
    const configs = objectsOf(await renderText(SPEC, 'openshift')).filter(({ kind }) => kind === 'MachineConfig');
    expect(configs).toHaveLength(2);
    for (const { spec } of configs) {
      expect(await ignitionValidate(JSON.stringify(spec.config))).toEqual({ status: 0, stdout: '', stderr: '' });
    }
  });

  it('the other targets pass theirs', async () => {
    const spec = { machine: { runtime: 'cri-o' }, tuning: { ...FULL_TUNING, rps: 'Virtual' } };
    expect(await ignitionValidate(await renderText(spec, 'ignition'))).toEqual({ status: 0, stdout: '', stderr: '' });
    expect(await cloudInitSchema(await renderText(spec, 'cloud-init'))).toMatchObject({ status: 0, stderr: '' });
    expect(await systemdVerify(await renderTree(spec))).toEqual({ status: 0, stdout: '', stderr: '' });
  });
});

describeReal("an API server with OpenShift's CRDs", 'cluster', () => {
  if (!existsSync(CONFORMANCE)) {
    it.skip(`needs those CRDs in ${CONFORMANCE}`, () => {});
    return;
  }
  useLab(0);

  it('accepts every object under strict validation', async () => {
    for (const crd of ['seed/tuned', 'newest/machineconfig', 'newest/kubeletconfig']) {
      await kubectl(`apply -f ${CONFORMANCE}/crds/${crd}.yaml`);
    }
    await kubectl('create namespace openshift-cluster-node-tuning-operator');
    const text = await renderText(SPEC, 'openshift');
    const applied = await eventually(() => kubectl('apply --validate=strict -f -', text), 20);
    expect(applied.trim().split('\n')).toHaveLength(5);
    await expect(kubectl('apply --validate=strict -f -', text.replace('kernelType', 'kernelTyp'))).rejects.toThrow(
      /unknown field/,
    );
  });
});
