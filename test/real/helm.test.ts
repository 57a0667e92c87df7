// The real Helm, 3 and 4, renders, installs, upgrades and uninstalls the chart.
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { brotliCompressSync, brotliDecompressSync, constants } from 'node:zlib';
import { beforeAll, expect, it } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { nodetailor, output, run, scratch } from '../support/run.ts';
import { condaProgram } from './support/programs.ts';
import { apply, cli, kubeletConfig, ownPods, showLogsOnFailure, succeeds, useFleetLab } from './support/fleet.ts';
import { describeInFull } from './support/judges.ts';
import { configz, eventually, get, kubectl, lab, onNode, useLab } from './support/lab.ts';

const helmOf = (major: number) => condaProgram(`helm${major}`, `kubernetes-helm=${major}`, 'helm');

async function writeChart(folder = scratch()): Promise<string> {
  expect(await nodetailor(['chart', '--out', folder])).toMatchObject({ status: 0, stderr: '' });
  return folder;
}

/** By kind and name, without what the chart has to do otherwise: its code's bundle, and its marks for Helm. */
function comparable(yaml: string) {
  const objects = parseAllDocuments(yaml, { version: '1.1' }).map((each) => each.toJS());
  const entries = objects
    .filter((object) => object && !object.metadata.labels['nodetailor.dev/code'])
    .map(({ metadata: { name, namespace, labels }, ...object }) => {
      const pod = object.spec?.template?.spec;
      if (pod) {
        pod.volumes = pod.volumes.filter((volume) => volume.name !== 'code');
        const [{ env, command }] = pod.containers;
        env.find((variable) => variable.name === 'CODE_SHA256').value = '';
        command.push(command.pop().replace(/^process\.env\.NODETAILOR_PROGRAM = .*\n/, ''));
      }
      return [
        `${object.kind} ${namespace}/${name}`,
        { ...object, labels: { ...labels, 'app.kubernetes.io/managed-by': '' } },
      ];
    });
  return Object.fromEntries(entries);
}

for (const major of [3, 4]) {
  describeInFull(`Helm ${major} with no cluster`, 'tools', () => {
    let [helm, chart] = ['', ''];
    beforeAll(async () => {
      [helm, chart] = [await helmOf(major), await writeChart()];
    }, 600_000);

    const template = (values: object, ...options: string[]) =>
      run(helm, ['template', 'nodetailor', chart, '-f', '-', ...options], { input: JSON.stringify(values) });

    it('finds no fault in the chart, and packs it', async () => {
      await output(helm, ['lint', '--strict', '--with-subcharts', chart]);
      await output(helm, ['package', chart, '--destination', scratch()]);
    });

    const image = 'a"b\'c{{.Release.Name}}#:\\n<&>';
    it.each([
      [{}, []],
      [{ webhook: false }, ['--no-webhook']],
      [{ admission: 'none' }, ['--admission', 'none']],
      [{ webhookPort: 8443 }, ['--webhook-port', '8443']],
      [{ webhookPort: 65535, image }, ['--webhook-port', '65535', '--image', image]],
      [
        { tolerate: ['example.com/a', 'true', '1e3'], image: '0x10' },
        ['--tolerate', 'example.com/a,true,1e3', '--image', '0x10'],
      ],
    ])('renders with %j what install does', async (values, options) => {
      const rendered = await template(values);
      expect(rendered.stderr).toBe('');
      const printed = await nodetailor(['install', '--dry-run', ...options]);
      expect(comparable(rendered.stdout)).toEqual(comparable(printed.stdout));
    });

    it.each([
      ['policy', ['v1beta1']],
      ['policy', ['v1', 'v1beta1']],
      ['both', ['v1']],
    ])('renders admission: %s in the best of the versions %j', async (admission, served) => {
      const apis = served.map(
        (version) => `--api-versions=admissionregistration.k8s.io/${version}/MutatingAdmissionPolicy`,
      );
      const rendered = await template({ admission }, ...apis);
      expect(rendered.stderr).toBe('');
      const printed = await nodetailor([
        'install',
        '--dry-run',
        '--admission',
        admission,
        '--policy-version',
        served[0]!,
      ]);
      expect(comparable(rendered.stdout)).toEqual(comparable(printed.stdout));
    });

    it('refuses the policy where none is served', async () => {
      const { status, stderr } = await template({ admission: 'policy' });
      expect([status, stderr]).toEqual([1, expect.stringContaining('serves no MutatingAdmissionPolicies')]);
    });

    it.each([
      { admission: 'Policy' },
      { webhook: 'false' },
      { webhookPort: 8080 },
      { webhookPort: 443 },
      { image: '' },
      { image: 'a\nb: c' },
      { tolerate: 'example.com/a' },
      { tolerate: [''] },
      { tolerate: ['a=b:NoSchedule'] },
      { tolerations: [] },
    ])('rejects %j', async (values) => {
      const { status, stderr } = await template(values);
      expect([status, stderr]).toEqual([1, expect.stringContaining(Object.keys(values)[0]!)]);
    });
  });
}

/** A stand-in for an earlier release's chart: its code has another hash, and its CRD lacks `drainTimeout`. */
async function writeEarlierChart(): Promise<string> {
  const [dist, folder] = [scratch(), scratch()];
  cpSync('dist', dist, { recursive: true });
  const code = `${brotliDecompressSync(readFileSync('dist/chart.br')).toString()}\n// earlier`;
  writeFileSync(join(dist, 'chart.br'), brotliCompressSync(code, { params: { [constants.BROTLI_PARAM_QUALITY]: 5 } }));
  await output(process.execPath, [join(dist, 'nodetailor.cjs'), 'chart', '--out', folder]);
  const crd = join(folder, 'templates/customresourcedefinition-nodeprofiles.nodetailor.dev.yaml');
  writeFileSync(crd, readFileSync(crd, 'utf8').replace('drainTimeout:', 'earlierField:'));
  return folder;
}

describeInFull('Helm in a cluster', 'cluster', () => {
  useFleetLab(1, 1);

  it.each([
    [4, 'kube-system'],
    [3, 'nodetailor'],
  ])(
    'Helm %i installs, upgrades and uninstalls a release in %s, and loses nothing',
    async (major, namespace) => {
      showLogsOnFailure();
      const program = await helmOf(major);
      const helm = (args: string) => lab(['run', program, '-n', namespace, ...args.split(' ')]);
      const options = '--set image=lab.local/node:1 --wait --timeout 3m';
      const kubeletPid = () => onNode('node1', 'systemctl show kubelet -p MainPID');
      const codeOf = ({ spec }) => spec.containers[0].env.find(({ name }) => name === 'CODE_SHA256').value;
      const crdText = () => kubectl('get crd nodeprofiles.nodetailor.dev -o jsonpath={.spec}');

      await helm(`install nodetailor ${await writeEarlierChart()} --create-namespace ${options}`);
      await kubectl('create secret generic mine -n nodetailor --from-literal=token=abc');
      await apply(kubeletConfig({ maxPods: 50 + major }));
      expect((await configz('node1')).maxPods).toBe(50 + major);
      expect(await crdText()).not.toContain('drainTimeout');
      const [pid, earlierCode] = [await kubeletPid(), codeOf((await ownPods('agent'))[0])];

      for (const command of ['install', 'uninstall --keep-changes', 'apply - --yes --image other']) {
        const { status, stderr } = await cli(command, kubeletConfig({ maxPods: 70 }));
        expect([status, stderr]).toEqual([1, expect.stringContaining(`the Helm release ${namespace}/nodetailor`)]);
      }

      await helm(`upgrade nodetailor ${await writeChart()} ${options} --set tolerate={example.com/a}`);
      expect(await crdText()).toContain('drainTimeout');
      await eventually(async () => {
        const [agent] = await ownPods('agent');
        return codeOf(agent) !== earlierCode && agent.status.phase === 'Running';
      });
      expect(await kubectl('get configmaps -n nodetailor -o name')).not.toContain(earlierCode.slice(0, 12));
      const { webhooks } = await get('mutatingwebhookconfiguration zz-nodetailor-tolerations');
      expect(webhooks[0].clientConfig.caBundle).toBeTruthy();
      const release = await get(`secret -n ${namespace} sh.helm.release.v1.nodetailor.v2`);
      const releaseBytes = Buffer.from(release.data.release, 'base64').length;
      if (process.env.SHOW) process.stderr.write(`The release takes ${releaseBytes} bytes.\n`);
      expect(releaseBytes).toBeLessThan(0.95 * 2 ** 20);
      await succeeds(cli('status workers --wait --timeout 2m'));

      await helm('uninstall nodetailor --wait');
      expect(await kubectl('get deployments,daemonsets -n nodetailor -o name')).toBe('');
      expect((await get('secret mine -n nodetailor')).data).toEqual({ token: 'YWJj' });
      expect((await get('nodeprofile workers')).metadata.deletionTimestamp).toBeUndefined();
      expect(await kubeletPid()).toBe(pid);

      // A new release carries on with what the last one left.
      await helm(`install nodetailor ${await writeChart()} ${options} --set webhook=false`);
      await succeeds(cli('delete workers --yes --timeout 3m'));
      expect((await configz('node1')).maxPods).toBe(110);

      await kubectl('delete secret mine -n nodetailor');
      await helm('uninstall nodetailor --wait');
      await succeeds(cli('uninstall'));
      expect(await kubectl('get crds,namespaces,clusterroles -o name')).not.toContain('nodetailor');
    },
    900_000,
  );
});

describeInFull('Helm and an installation from install', 'cluster', () => {
  useLab(0, { LAB_API_ONLY: '1' });

  it('takes over only when told to, and not with a GardenerProvider', async () => {
    const [helm, chart] = [await helmOf(4), await writeChart()];
    const install = (...options: string[]) =>
      run('lab/lab.sh', ['run', helm, 'install', 'nodetailor', chart, '-n', 'kube-system', ...options]);
    const takeOver = () => install('--take-ownership', '--force-conflicts');
    await kubectl(
      'apply --server-side --field-manager=nodetailor -f -',
      (await nodetailor(['install', '--dry-run'])).stdout,
    );
    await eventually(() => kubectl('create -f -', kubeletConfig({ maxPods: 50 })));
    expect((await install()).stderr).toContain('cannot be imported');

    await kubectl('create secret generic gardener-provider -n nodetailor');
    expect((await takeOver()).stderr).toContain('serves a GardenerProvider');
    await kubectl('delete secret gardener-provider -n nodetailor');

    expect(await takeOver()).toMatchObject({ status: 0 });
    expect((await cli('install')).stderr).toContain('the Helm release kube-system/nodetailor');
    expect((await get('deployment controller -n nodetailor')).spec.template.spec.containers[0].command.at(-1)).toMatch(
      /^process\.env\.NODETAILOR_PROGRAM/,
    );
    expect((await get('nodeprofile workers')).spec.kubelet.config.maxPods).toBe(50);
  });
});
