// The ensurer under today's CRDs, as a real API server calls it, from 0.1.0 on. Each test goes on from the one before.
import { existsSync } from 'node:fs';
import { beforeEach, describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { cluster, IN_PLACE, machineManager, poolConfig, providerWith, SHOOT } from '../support/gardener.ts';
import { CONFORMANCE, upstream } from '../support/upstream.ts';
import { cli, IMAGE, showLogsOnFailure, succeeds, useFleetLab } from './support/fleet.ts';
import { describeInFull } from './support/judges.ts';
import { eventually, kubectl } from './support/lab.ts';
import { releasedCli } from './support/released.ts';

const url = 'https://mirror.example/v2/a';
const provider = (memory: string) =>
  providerWith(
    {
      machine: { kubeletVersion: '1.34' },
      kubelet: { config: { kubeReserved: { memory } } },
      registries: [{ host: 'a.example', mirrors: [{ url, overridePath: true }] }],
    },
    { sidecar: { image: 'example.com/provider:1' } },
  );

const create = async (object: object, options = '') =>
  JSON.parse(await kubectl(`create --validate=strict -o json -f -${options}`, object));
const sidecarOf = (deployment: any) => deployment.spec.template.spec.containers[1];

/** Like Gardener, with a merge patch that puts back what it renders from the Shoot. */
async function reconcile({ kind, metadata, spec }: any) {
  const patch = { metadata, spec };
  const target = `${kind} ${metadata.name} -n ${metadata.namespace}`;
  return JSON.parse(await kubectl(`patch ${target} --type merge -o json -p ${JSON.stringify(patch)}`));
}

function pool(name: string, kubelet: object = {}) {
  const config = poolConfig(kubelet, IN_PLACE, []);
  return { ...config, metadata: { ...config.metadata, name } };
}

describe.runIf(existsSync(CONFORMANCE))("under Gardener's CRDs", () => {
  describeInFull('the ensurer', 'cluster', () => {
    useFleetLab(1, 0);
    beforeEach(showLogsOnFailure);

    it('changes nothing on the nodes of a pool that 0.1.0 set up', async () => {
      for (const name of ['seed/cluster', 'newest/operatingsystemconfig', 'newest/verticalpodautoscaler']) {
        await kubectl('create -f -', upstream(`crds/${name}.yaml`));
      }
      await kubectl(`create namespace ${SHOOT}`);
      await kubectl(`label namespace ${SHOOT} kube-system shoot.gardener.cloud/provider=local`);
      await succeeds(releasedCli(`install --provider - ${IMAGE.join(' ')}`, provider('2Gi')));
      const before = await eventually(() => create(pool('old')), 30);
      expect(before.spec.files).toHaveLength(2);
      await create(machineManager());

      await succeeds(cli(`install ${IMAGE.join(' ')}`));
      const after = await eventually(async () => {
        const stored = await reconcile(pool('old'));
        expect(stored.metadata.annotations).toHaveProperty(['nodetailor.dev/kubelet-overrides']);
        return stored;
      }, 30);
      expect(after.spec).toEqual(before.spec);
      expect(after.metadata.generation).toBe(1);
      expect(sidecarOf(await reconcile(machineManager())).command[0]).toBe('./machine-controller');
    });

    it("gives a new pool its registries in criConfig, and the autoscaler the sidecar's policy", async () => {
      const { spec } = await create(pool('new'));
      expect(spec.files).toHaveLength(1);
      expect(spec.criConfig.containerd.registries).toEqual([
        {
          upstream: 'a.example',
          server: 'https://a.example',
          hosts: [{ url, capabilities: ['pull', 'resolve'], overridePath: true }],
        },
      ]);
      expect((await reconcile(pool('new'))).metadata.generation).toBe(1);
      const autoscaler = await create(parse(upstream('ensurer/derived/vpa-policy-added/before.yaml')));
      expect(autoscaler.spec.resourcePolicy.containerPolicies.at(-1)).toEqual({
        containerName: 'machine-controller-manager-local',
        controlledValues: 'RequestsOnly',
      });
    });

    it('gives a self-hosted shoot a Deployment that the API server takes', async () => {
      const deployment = machineManager('kube-system', 'unread');
      await expect(create(deployment)).rejects.toThrow(/volumeMounts.*Not found: "kubeconfig"/);
      await create({ ...cluster('1.34.1', [{ name: 'a', controlPlane: {} }]), metadata: { name: 'kube-system' } });
      expect(sidecarOf(await create(deployment)).args).toContain('--target-kubeconfig=');
      expect((await reconcile(deployment)).metadata.generation).toBe(1);
    });

    it('refuses a new reservation for a pool in use, until the Shoot has it too', async () => {
      await succeeds(cli('install --provider -', provider('3Gi')));
      await eventually(async () => {
        await expect(reconcile(pool('new'))).rejects.toThrow(/kubeReserved.memory cannot change from .*2Gi.* to .*3Gi/);
      }, 30);
      await reconcile(pool('new', { kubeReserved: { cpu: '80m', memory: '3Gi' } }));
    });
  });
});
