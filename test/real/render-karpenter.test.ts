// What render writes for Karpenter, before upstream's CRD and a real kubelet. Karpenter itself does not run.
import { readFileSync } from 'node:fs';
import { beforeAll, expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { CONFIG_HEADER } from '../../src/core/kubelet/decode.ts';
import { splitMultipart } from '../../src/core/formats/mime.ts';
import { nodeadmLayers } from '../../src/core/platforms/eks/nodeadm.ts';
import { mergeByKey } from '../../src/core/values/json.ts';
import { nodeClass, renderKarpenter } from '../support/karpenter.ts';
import { describeWithUpstream, upstream } from '../support/upstream.ts';
import { askKubelet, describeInFull, OPEN_API } from './support/judges.ts';
import { get, kubectl, useLab } from './support/lab.ts';

const SCHEDULED = {
  maxPods: 80,
  kubeReserved: { memory: '1Gi' },
  evictionHard: { 'memory.available': '500Mi' },
  evictionSoft: { 'nodefs.available': '12.5%' },
  evictionSoftGracePeriod: { 'nodefs.available': '1m30s' },
  evictionMaxPodGracePeriod: 60,
  imageGCHighThresholdPercent: 80,
  imageGCLowThresholdPercent: 70,
  cpuCFSQuota: false,
  clusterDNS: ['10.100.0.10'],
};
const PROFILE = { kubelet: { config: { ...SCHEDULED, containerLogMaxFiles: 3 } }, sysctls: { 'vm.swappiness': '1' } };

function rendered(spec: object, into?: string, allowMissing: string[] = []) {
  const result = renderKarpenter(spec, into, allowMissing);
  expect(result.errors).toEqual([]);
  return result;
}

describeWithUpstream("Karpenter's CRD", () =>
  describeInFull('on an API server', 'cluster', () => {
    useLab(0);
    beforeAll(async () => {
      await kubectl('create -f -', upstream('platforms/karpenter/ec2nodeclass.crd.yaml'));
      await kubectl('wait --for=condition=Established crd/ec2nodeclasses.karpenter.k8s.aws');
    });
    const accept = (text: string) => kubectl('create --dry-run=server --validate=strict -f -', text);
    const patch = (name: string, text: string) =>
      kubectl('apply --server-side --field-manager nodetailor -f -', stringify({ ...parse(text), metadata: { name } }));

    it.each([
      nodeClass('al2023', { userData: '#!/bin/sh\ntrue\n' }),
      nodeClass('bottlerocket'),
      nodeClass('Custom', { userData: '[settings.kubernetes]\ncluster-name = "a"\n' }),
    ])('accepts merged class %#, and not one with any other field', async (into) => {
      const { content } = rendered(PROFILE, into);
      await accept(content);
      await expect(accept(content.replace('maxPods:', 'registryBurst:'))).rejects.toThrow('unknown field');
    });

    it.each(['gpu-workers', 'low-latency'])('accepts the example %s', async (name) => {
      const { spec } = parse(readFileSync(`examples/${name}.yaml`, 'utf8'));
      await accept(rendered(spec, nodeClass('al2023'), ['dedicatedTo']).content);
    });

    it.each(['al2023', 'bottlerocket'])("accepts upstream's example for %s, merged", async (name) => {
      const { content } = rendered(PROFILE, upstream(`platforms/karpenter/example-${name}.yaml`));
      await accept(content.split('\n---\n').at(-1)!);
    });

    it("takes the patch, and keeps the class's other values", async () => {
      await kubectl('create -f -', nodeClass('al2023', { kubelet: { kubeReserved: { cpu: '1' } } }, 'plain'));
      const { content, spec } = rendered(PROFILE);
      await patch('plain', content);
      expect((await get('ec2nodeclass plain')).spec).toMatchObject({
        kubelet: { ...SCHEDULED, kubeReserved: { cpu: '1', memory: '1Gi' } },
        userData: spec.userData,
      });

      const live = await kubectl('get ec2nodeclass plain -o yaml');
      expect(rendered(PROFILE, live).content).toBe(live);
    });

    it.each(['create', 'apply', 'apply --server-side'])(
      'refuses to replace user data from kubectl %s',
      async (verb) => {
        const [name, userData] = [verb.replace(/\W+/g, '-'), '#!/bin/sh\ntrue\n'];
        await kubectl(`${verb} -f -`, nodeClass('al2023', { userData }, name));
        await expect(patch(name, rendered(PROFILE).content)).rejects.toThrow('conflict');
        expect((await get(`ec2nodeclass ${name}`)).spec.userData).toBe(userData);
      },
    );

    it('refuses the patch for another family, and the percentage that render refuses', async () => {
      await kubectl('create -f -', nodeClass('bottlerocket', {}, 'other'));
      await expect(patch('other', rendered(PROFILE).content)).rejects.toThrow('amiFamily');
      const kubelet = { evictionHard: { 'nodefs.available': '7.125%' } };
      await expect(accept(nodeClass('al2023', { kubelet }))).rejects.toThrow('should match');
    });
  }),
);

describeInFull("a kubelet over nodeadm's base", 'tools', () => {
  /** Merges the NodeConfigs as nodeadm would, with spec.kubelet last. */
  function start(config: object) {
    const { kubelet, userData } = rendered({ kubelet: { config } }).spec;
    const { bodyStart, bodyEnd } = splitMultipart(userData).parts[0]!;
    const dropIn = mergeByKey(parse(userData.slice(bodyStart, bodyEnd)).spec.kubelet.config, kubelet);
    const layers = nodeadmLayers({ config: undefined, args: [] }).flatMap((each) =>
      'config' in each ? each.config.value : [],
    );
    // The sandbox has its own runtime, and neither a cluster nor systemd.
    const {
      authentication,
      authorization,
      containerRuntimeEndpoint,
      cgroupDriver,
      cgroupRoot,
      serverTLSBootstrap,
      protectKernelDefaults,
      ...base
    } = Object.assign({}, ...layers);
    const dropIns = { '40-nodeadm.conf': stringify({ ...CONFIG_HEADER, ...dropIn }) };
    return askKubelet(
      { version: '1.34.3', config: stringify({ ...CONFIG_HEADER, ...base }), dropIns, flags: OPEN_API },
      true,
    );
  }

  it("gets both halves, and keeps nodeadm's other thresholds", async () => {
    expect(await start(PROFILE.kubelet.config)).toMatchObject({
      accepted: true,
      configz: { ...PROFILE.kubelet.config, evictionHard: { 'memory.available': '500Mi', 'nodefs.inodesFree': '5%' } },
    });
  });

  it('starts with reservedSystemCPUs beside the reservations for Karpenter', async () => {
    expect(await start({ reservedSystemCPUs: '0' })).toMatchObject({
      accepted: true,
      configz: { reservedSystemCPUs: '0' },
    });
  });
});
