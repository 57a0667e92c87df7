// The installed webhook, as a real API server calls it. Each test goes on from the one before.
import { existsSync } from 'node:fs';
import { beforeEach, expect, it } from 'vitest';
import { parse } from 'yaml';
import { SERVICE_HOST } from '../../src/webhook/names.ts';
import { issueCertificate } from '../../src/webhook/issue-certificate.ts';
import {
  cluster,
  comparable,
  inline,
  KUBELET_FILE,
  KUBELET_TEXT,
  providerWith,
  SHOOT,
  systemConfig,
  textOf,
} from '../support/gardener.ts';
import { CONFORMANCE, upstream } from '../support/upstream.ts';
import {
  container,
  DEVICE,
  DEVICE_SPEC,
  dryRun,
  pod,
  seededPods,
  toleratesDevice,
  tolerationsOf,
} from './support/device-pods.ts';
import { apply, cli, IMAGE, ownPods, profile, showLogsOnFailure, succeeds, useFleetLab } from './support/fleet.ts';
import { describeReal, FULL } from './support/judges.ts';
import { eventually, get, kubectl, lab } from './support/lab.ts';

async function webhookCalls(): Promise<number> {
  const lines =
    (await kubectl('get --raw /metrics')).match(/^apiserver_admission_webhook_request_total.*tolerations.*/gm) ?? [];
  return lines.reduce((total, line) => total + Number(line.split(' ').at(-1)), 0);
}

describeReal('the admission webhook', 'cluster', () => {
  useFleetLab(2, 1);
  beforeEach(showLogsOnFailure);

  it('lets a pod that asks for a device onto its dedicated node, and no other pod', async () => {
    await kubectl(`patch node node1 --subresource status --type merge -p {"status":{"capacity":{"${DEVICE}":"2"}}}`);
    await apply(profile({ dedicatedTo: [DEVICE] }));
    await kubectl('create -f -', pod('device', DEVICE_SPEC));
    await kubectl('create -f -', pod('plain', { containers: [container({})], nodeSelector: { pool: 'a' } }));
    await kubectl('wait --for=condition=Ready pod/device --timeout=60s');
    expect((await get('pod device')).spec.nodeName).toBe('node1');
    expect((await get('pod plain')).status.conditions).toMatchObject([
      { reason: 'Unschedulable', message: expect.stringContaining('untolerated taint') },
    ]);
  });

  it('is not called for a plain pod, nor in kube-system', async () => {
    const before = await webhookCalls();
    await dryRun(pod('probe', { containers: [container({ requests: { cpu: '1m' } })] }));
    expect(await toleratesDevice(' -n kube-system')).toEqual(false);
    expect(await webhookCalls()).toEqual(before);
    expect(await toleratesDevice()).toEqual(true);
    expect((await webhookCalls()) > before).toEqual(true);
  });

  it.runIf(FULL)('fails no request while its certificate is renewed and its pods are replaced', async () => {
    let [isOver, asked, missed] = [false, 0, 0];
    const asking = (async () => {
      for (; !isOver; asked++) if (!(await toleratesDevice())) missed++;
    })();
    const served = async () =>
      (await kubectl('logs -n nodetailor -l app.kubernetes.io/component=controller --tail 999')).split(
        'serving a certificate',
      ).length - 1;
    const before = await served();
    const { cert, key } = await issueCertificate(
      SERVICE_HOST,
      new Date(Date.now() - 3_600_000),
      new Date(Date.now() + 86_400_000),
    );
    const metadata = { name: 'webhook-tls', namespace: 'nodetailor' };
    await kubectl('replace -f -', {
      apiVersion: 'v1',
      kind: 'Secret',
      type: 'kubernetes.io/tls',
      metadata,
      stringData: { 'tls.crt': cert, 'tls.key': key },
    });
    await eventually(async () => (await served()) >= before + 2);
    expect(Buffer.from((await get('secret webhook-tls -n nodetailor')).data['tls.crt'], 'base64').toString()).not.toBe(
      cert,
    );

    await kubectl('rollout restart deployment/controller -n nodetailor');
    await kubectl('rollout status deployment/controller -n nodetailor');
    await eventually(async () => (await ownPods('controller')).length === 2);
    isOver = true;
    await asking;
    expect(asked > 20).toEqual(true);
    expect(missed).toEqual(0);
  });

  it('puts its CA bundle back when someone removes it', async () => {
    await kubectl(
      'patch mutatingwebhookconfiguration zz-nodetailor-tolerations --type json -p [{"op":"remove","path":"/webhooks/0/clientConfig/caBundle"}]',
    );
    await eventually(() => toleratesDevice(), 10);
  });

  it.runIf(existsSync(CONFORMANCE))("ensures objects under Gardener's own CRDs", async () => {
    for (const name of ['cluster', 'operatingsystemconfig', 'verticalpodautoscaler']) {
      await kubectl('create -f -', upstream(`crds/seed/${name}.yaml`));
    }
    await kubectl(`create namespace ${SHOOT}`);
    await kubectl(`label namespace ${SHOOT} shoot.gardener.cloud/provider=local`);
    await succeeds(cli('install --provider examples/gardener-local.yaml'));

    for (const name of [
      'reconcile-kubelet-b64',
      'vpa-policy-added',
      'sidecar-added',
      'apiserver-label',
      'provision-agent-off',
    ]) {
      const [before, after] = ['before', 'after'].map((part) =>
        parse(upstream(`ensurer/derived/${name}/${part}.yaml`)),
      );
      const stored = JSON.parse(await kubectl('create -o json -f -', before));
      expect(comparable(stored).spec, name).toMatchObject(comparable(after).spec);
      const again = JSON.parse(await kubectl('label -o json -f - seen=twice', before));
      expect(again.spec).toEqual(stored.spec);
      expect(again.metadata.generation).toEqual(1);
    }
    await kubectl(`delete deployments --all -n ${SHOOT}`);
    const held = systemConfig({ files: [{ path: KUBELET_FILE, content: { secretRef: { name: 's', dataKey: 'k' } } }] });
    await expect(dryRun(held)).rejects.toThrow(/cannot be applied: .*is held in a Secret/);
  });

  it.runIf(FULL && existsSync(CONFORMANCE))(
    "checks a provider's profile against each shoot's version, and keeps the provider in an upgrade",
    async () => {
      const provider = providerWith({
        machine: { kubeletVersion: '1.34' },
        kubelet: { config: { failCgroupV1: false } },
        sysctls: { 'vm.swappiness': '1' },
      });
      await succeeds(cli('install --provider -', provider));
      await succeeds(cli('install'));
      const config = systemConfig({ files: [inline(KUBELET_FILE, KUBELET_TEXT)] });
      const stored = await eventually(async () => {
        const answer = await dryRun(config, ' --validate=strict');
        expect(textOf(answer, KUBELET_FILE)).toContain('failCgroupV1: false');
        return answer;
      }, 15);
      expect(stored.spec.units).toMatchObject([
        { name: 'systemd-sysctl.service', filePaths: ['/etc/sysctl.d/zz-nodetailor.conf'] },
      ]);
      await kubectl('create -f -', cluster('1.30.2'));
      await expect(dryRun(config)).rejects.toThrow(/cannot be applied: .*failCgroupV1/);
    },
  );

  it.runIf(FULL)(
    "gives seeded pods the same tolerations as the API server's own plugin, and lets pods through while it is down",
    async () => {
      const pods = seededPods(1000);
      const ours = await tolerationsOf(pods);

      await kubectl('scale deployment/controller -n nodetailor --replicas 0');
      await eventually(async () => (await ownPods('controller')).length === 0);
      await kubectl('create -f -', pod('while-down', DEVICE_SPEC));
      if (existsSync(CONFORMANCE)) await expect(dryRun(systemConfig())).rejects.toThrow('failed calling webhook');

      await succeeds(cli(`install --no-webhook ${IMAGE.join(' ')}`));
      expect(await kubectl('get mutatingwebhookconfigurations,services,secrets -n nodetailor -o name')).toBe('');
      const without = await tolerationsOf(pods);
      await lab(['restart-api'], { env: { LAB_PLUGINS: 'ExtendedResourceToleration' } });
      expect(ours).toEqual(await eventually(() => tolerationsOf(pods), 30));
      const changed = ours.filter((tolerations, index) => tolerations.length > without[index]!.length);
      expect(changed.length / pods.length).toBeGreaterThan(0.6);
    },
  );
});
