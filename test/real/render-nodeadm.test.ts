// nodeadm's user data before its real judges. nodeadm itself is not among them: it needs an EC2 instance.
import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { CONFIG_HEADER, profile, rendered, SANDBOX } from '../support/documents.ts';
import { EVERYTHING } from '../support/everything.ts';
import { describeWithUpstream, upstream } from '../support/upstream.ts';
import { filesWrittenBy, nodeConfigsIn } from '../support/user-data.ts';
import { askKubelet, describeInFull, OPEN_API } from './support/judges.ts';
import { kubectl, useLab } from './support/lab.ts';
import { cloudInitReads, cloudInitSchema } from './support/validators.ts';

const example = (name: string) => parse(readFileSync(`examples/${name}.yaml`, 'utf8')).spec;
const userData = (spec: object, options: object = {}) =>
  Object.values(rendered(profile(spec), { to: 'nodeadm', allowMissing: ['kubelet.flags'], ...options }))[0]!;
const CONTAINERD = { config: 'version = 2\n[plugins."io.containerd.grpc.v1.cri"]\nmax_concurrent_downloads = 8\n' };
const SPECS: [string, any][] = [
  ['gpu-workers', example('gpu-workers')],
  ['low-latency', example('low-latency')],
  ['every plain part', EVERYTHING],
];

describeInFull('cloud-init on MIME user data', 'tools', () => {
  it.each(SPECS.flatMap(([name, spec]) => ['nodeadm', 'cloud-init'].map((to) => [name, to, spec])))(
    'unpacks and accepts %s as %s',
    async (_name, to, spec) => {
      const text = userData(spec, { to });
      expect(await cloudInitSchema(text)).toMatchObject({ status: 0, stderr: '' });
      const { files } = await cloudInitReads(text);
      expect(files).toEqual(filesWrittenBy(text));
      expect(Object.keys(files)).toContain('/etc/sysctl.d/zz-nodetailor.conf');
    },
  );

  it("keeps the user's script, files and commands", async () => {
    const into = (content: string) => cloudInitReads(userData(EVERYTHING, { into: { file: 'user-data', content } }));
    expect((await into('#!/bin/sh\necho é\n')).scripts).toEqual(['#!/bin/sh\necho é\n']);
    const { config, files } = await into('#cloud-config\nwrite_files: [{path: /a, content: ü}]\nruncmd: [theirs]\n');
    expect(files).toMatchObject({ '/a': 'ü', [EVERYTHING.files[1]!.path]: EVERYTHING.files[1]!.content });
    expect(parse(config).runcmd).toEqual([
      'theirs',
      ...parse((await cloudInitReads(userData(EVERYTHING))).config).runcmd,
    ]);
  });
});

describeWithUpstream('nodeadm', () => {
  describeInFull("a real kubelet over nodeadm's own file", 'tools', () => {
    const ask = (version: string, { config = {}, flags = [] }: any) => {
      const base = JSON.parse(upstream('platforms/nodeadm/expected-base-kubelet-config.json'));
      // These need the instance: its certificate, its containerd, its systemd and its kernel settings.
      for (const field of ['authentication', 'containerRuntimeEndpoint', 'cgroupDriver', 'protectKernelDefaults']) {
        delete base[field];
      }
      if (version < '1.34') base.featureGates = { RotateKubeletServerCertificate: true };
      const dropIns = { '40-nodeadm.conf': JSON.stringify({ ...parse(CONFIG_HEADER), ...config }) };
      const all = [...OPEN_API, '--authentication-token-webhook=false', '--rotate-server-certificates=false', ...flags];
      return askKubelet({ version, config: JSON.stringify(base), dropIns, flags: all }, true);
    };
    const kubeletOf = (spec: object) => nodeConfigsIn(userData({ ...spec, machine: SANDBOX }))[0].spec.kubelet;

    it.each(['1.30.3', '1.34.3'])("%s keeps nodeadm's other thresholds and reservations", async (version) => {
      const { configz, message } = await ask(version, kubeletOf({ ...example('gpu-workers'), labels: { a: 'b' } }));
      expect(configz, message).toMatchObject({
        maxPods: 150,
        evictionHard: { 'memory.available': '500Mi', 'nodefs.available': '10%', 'nodefs.inodesFree': '5%' },
        kubeReserved: { cpu: '200m', memory: '2Gi', 'ephemeral-storage': '1Gi' },
        registerWithTaints: [{ key: 'nvidia.com/gpu', effect: 'NoSchedule' }],
      });
    });

    it('runs a tuning, but not without what the target adds to it', async () => {
      const tuning = { cpu: { reserved: '0-1', isolated: '2-7' }, numa: { topologyPolicy: 'single-numa-node' } };
      const { config } = kubeletOf({ tuning });
      const { configz, message } = await ask('1.34.3', { config });
      expect(configz, message).toMatchObject({ reservedSystemCPUs: '0-1', memoryManagerPolicy: 'Static' });
      for (const added of ['kubeReservedCgroup', 'kubeReserved']) {
        expect(await ask('1.34.3', { config: { ...config, [added]: undefined } })).toMatchObject({ accepted: false });
      }
    });
  });

  describeInFull("nodeadm's CRD", 'cluster', () => {
    useLab(0);

    it('accepts each NodeConfig with strict validation, and refuses a misspelt one', async () => {
      const crd = parse(upstream('platforms/nodeadm/nodeconfig.crd.yaml'));
      // Upstream's schema wants an object for every value in here, and so refuses its own examples.
      const { kubelet } = crd.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties;
      kubelet.properties.config = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
      await kubectl('create -f -', crd);
      await kubectl(`wait --for=condition=Established crd/${crd.metadata.name}`);

      const create = (document: object) =>
        kubectl('create --dry-run=server --validate=strict -f -', { ...document, metadata: { name: 'a' } });
      const documents = SPECS.flatMap(([, spec]) => nodeConfigsIn(userData({ ...spec, containerd: CONTAINERD })));
      expect(documents).toHaveLength(SPECS.length);
      for (const document of documents) expect(await create(document)).toContain('created');
      await expect(create({ ...documents[0], spec: { kubelet: { flag: [] } } })).rejects.toThrow(/unknown field/);
    });
  });
});
