// A provider's private parts reach a real API server, with its default settings, and no other caller.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { beforeAll, beforeEach, expect, it, onTestFinished } from 'vitest';
import { issueCertificate } from '../../src/webhook/issue-certificate.ts';
import { KUBELET_FILE, providerWith, SHOOT, systemConfig } from '../support/gardener.ts';
import { CLI, scratch } from '../support/run.ts';
import { cli, IMAGE, ownPods, showLogsOnFailure, succeeds, useFleetLab } from './support/fleet.ts';
import { describeInFull } from './support/judges.ts';
import { eventually, get, kubectl } from './support/lab.ts';
import { releasedCli } from './support/released.ts';

const MARKER = 'marker-7f3a';
const GROUP = 'extensions.gardener.cloud';
const REGISTRATION = 'mutatingwebhookconfiguration nodetailor-gardener';
const PROVIDER = providerWith({
  machine: { kubeletVersion: '1.34' },
  kubelet: { config: { maxPods: 50 } },
  files: [{ path: '/etc/token', mode: '0600', content: MARKER }],
  registries: [{ host: 'docker.io', mirrors: [{ url: 'https://m.example.com', headers: { Authorization: MARKER } }] }],
});
const DEFINITION = {
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: { name: `operatingsystemconfigs.${GROUP}` },
  spec: {
    group: GROUP,
    scope: 'Namespaced',
    names: { plural: 'operatingsystemconfigs', kind: 'OperatingSystemConfig' },
    versions: [
      {
        name: 'v1alpha1',
        served: true,
        storage: true,
        schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      },
    ],
  },
};

const admit = (object: object = systemConfig()) => kubectl('create --dry-run=server -o json -f -', object);
const markersIn = (text: string) => text.split(MARKER).length - 1;
const registeredPath = async (): Promise<string> => (await get(REGISTRATION)).webhooks[0].clientConfig.service.path;

/** A review that no admission step sent. */
async function askDirectly(path: string): Promise<any> {
  const request = { uid: 'u', operation: 'CREATE', object: systemConfig() };
  const service = '/api/v1/namespaces/nodetailor/services/https:webhook:https/proxy';
  const review = { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request };
  return JSON.parse(await kubectl(`create --raw ${service}${path} -f -`, review)).response;
}

const REFUSED = { uid: 'u', allowed: false, status: { code: 401, message: expect.not.stringContaining(MARKER) } };

describeInFull("a provider's private parts", 'cluster', () => {
  useFleetLab(1, 0);
  beforeEach(showLogsOnFailure);
  beforeAll(async () => {
    await kubectl('create -f -', DEFINITION);
    await kubectl(`create namespace ${SHOOT}`);
    await kubectl(`label namespace ${SHOOT} shoot.gardener.cloud/provider=local`);
    await succeeds(releasedCli(`install --provider - ${IMAGE.join(' ')}`, PROVIDER));
    await succeeds(cli('install'));
    await eventually(async () => (await ownPods('controller')).length === 2);
  });

  it('go to the API server and to no other caller, after an upgrade from the release', async () => {
    expect(markersIn(await admit())).toBe(2);
    for (const path of ['/controlplane', `/controlplane/${'0'.repeat(48)}`]) {
      expect(await askDirectly(path)).toEqual(REFUSED);
    }
    const held = systemConfig({ files: [{ path: KUBELET_FILE, content: { secretRef: { name: 's', dataKey: 'k' } } }] });
    await expect(admit(held)).rejects.toThrow('is held in a Secret');

    await kubectl('create clusterrolebinding viewer --clusterrole view --user viewer');
    await eventually(() => kubectl('get pods -n nodetailor --as viewer'));
    await expect(kubectl(`get ${REGISTRATION} --as viewer`)).rejects.toThrow('Forbidden');
    const logs = await kubectl('logs -n nodetailor -l app.kubernetes.io/component=controller --tail 999');
    expect(logs).not.toMatch(/marker-|controlplane\/[\da-f]{48}/);
  });

  it('get a new token when the pods are replaced, and no request fails', async () => {
    const old = await registeredPath();
    expect((await askDirectly(old)).allowed).toBe(true);
    let isOver = false;
    const answers: unknown[] = [];
    const asking = (async () => {
      while (!isOver) answers.push(await admit().then(markersIn, String));
    })();
    await succeeds(cli('install'));
    await kubectl('rollout restart deployment/controller -n nodetailor');
    await kubectl('rollout status deployment/controller -n nodetailor');
    await eventually(async () => (await ownPods('controller')).length === 2);
    isOver = true;
    await asking;
    expect(answers.length > 20).toEqual(true);
    expect(answers.filter((answer) => answer !== 2)).toEqual([]);
    await eventually(async () => expect(await askDirectly(old)).toEqual(REFUSED), 30);
  });

  it('get a token again when someone resets the path', async () => {
    const patch = [{ op: 'replace', path: '/webhooks/0/clientConfig/service/path', value: '/controlplane' }];
    await kubectl(`patch ${REGISTRATION} --type json -p ${JSON.stringify(patch)}`);
    await eventually(async () => (await registeredPath()) !== '/controlplane' && markersIn(await admit()) === 2, 10);
  });

  it('go to the API server as soon as a provider is installed', async () => {
    await succeeds(cli('install --no-provider'));
    await succeeds(cli('install --provider -', PROVIDER));
    await eventually(async () => markersIn(await admit()) === 2, 3);
  });

  it('come from the webhook command too, by a token in its URL', async () => {
    const [{ rules }] = (await get(REGISTRATION)).webhooks;
    await kubectl(`label namespace ${SHOOT} shoot.gardener.cloud/provider-`);
    const token = 'a1'.repeat(24);
    const pair = await issueCertificate('localhost', new Date(Date.now() - 60_000), new Date(Date.now() + 3_600_000));
    const cwd = scratch({ ...pair, token, provider: JSON.stringify(PROVIDER) });
    const files = `--cert ${cwd}/cert --key ${cwd}/key --provider ${cwd}/provider --token-file ${cwd}/token`;
    const args = ['run', process.execPath, CLI, ...`webhook --host 127.0.0.1 --port 9443 ${files}`.split(' ')];
    const server = spawn('lab/lab.sh', args, { detached: true });
    onTestFinished(() => void process.kill(-server.pid!));
    await once(server.stderr, 'data');

    const register = (path: string) => {
      const clientConfig = {
        url: `https://localhost:9443${path}`,
        caBundle: Buffer.from(pair.cert).toString('base64'),
      };
      const ofSystemConfigs = rules.filter(({ apiGroups }: any) => apiGroups.includes(GROUP));
      const webhook = {
        name: 'own.example.com',
        rules: ofSystemConfigs,
        clientConfig,
        sideEffects: 'None',
        admissionReviewVersions: ['v1'],
      };
      const header = { apiVersion: 'admissionregistration.k8s.io/v1', kind: 'MutatingWebhookConfiguration' };
      return kubectl('apply -f -', { ...header, metadata: { name: 'own' }, webhooks: [webhook] });
    };
    await register('/controlplane');
    await eventually(() => expect(admit()).rejects.toThrow('--token-file'), 10);
    await register(`/controlplane/${token}`);
    await eventually(async () => markersIn(await admit()) === 2, 10);
  });
});
