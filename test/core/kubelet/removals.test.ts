import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { readYaml } from '../../../src/core/formats/yaml-read.ts';
import { layerConfig } from '../../../src/core/kubelet/layers.ts';
import { releaseOf } from '../../../src/core/kubelet/release.ts';
import { withSpec } from '../../../src/core/kubelet/remedies.ts';
import { mutate, render } from '../../../src/index.ts';
import { codesOf, CONFIG_HEADER, profile, rendered } from '../../support/documents.ts';
import { inline, KUBELET_FILE, providerWith, systemConfig, textOf } from '../../support/gardener.ts';
import { effectiveOf, setupOf, wrapperFor } from '../../support/wrapper.ts';

const GATES = ['ElasticIndexedJob', 'SidecarContainers'];
const parsed = (text: string): any => readYaml({ file: 'copy', text })[0].content!.value;

describe('removeFlags', () => {
  it.each([
    [['--cloud-config=/a', '--max-pods=5'], ['--max-pods=5']],
    [
      ['--cloud-config', '/a', '--max-pods', '5'],
      ['--max-pods', '5'],
    ],
    [['--cloud_config=/a', '-v2', '--cloud-config', ''], ['-v2']],
    [['--register-schedulable', '--max-pods=5', '--register-schedulable'], ['--max-pods=5']],
    [
      ['--register-schedulable', '-v', '2'],
      ['-v', '2'],
    ],
    [['--oom-score-adj', '-999', '--cloud-provider=external'], ['--cloud-provider=external']],
  ])('leaves of %j only %j', (flags, left) => {
    const kubelet = { removeFlags: ['--cloud_config', 'register-schedulable', 'oom-score-adj'] };
    expect(wrapperFor({ kubelet }, { flags }).start().flags).toEqual(left);
  });

  it("keeps a profile's own value, and lets it replace a map", () => {
    const kubelet = { removeFlags: ['kube-reserved'], config: { kubeReserved: { memory: '1Gi' } } };
    const image = { flags: ['--kube-reserved=cpu=1,memory=2Gi'] };
    expect(effectiveOf(wrapperFor({ kubelet }, image).start()).kubeReserved).toEqual({ memory: '1Gi' });
  });

  it.each([
    [{ removeFlags: ['cloud-config', 'network-plugin'], removeFeatureGates: GATES }, []],
    [{ removeFlags: ['pod-infra-container-imag'] }, ['unknown-flag']],
    [{ removeFeatureGates: ['SidecarContainer'] }, ['unknown-gate']],
    [{ removeFlags: ['config'] }, ['invalid-flag']],
    [{ removeFlags: ['--kubeconfig'] }, ['invalid-flag']],
  ])('check says of %j: %j', (kubelet, codes) => {
    expect(codesOf(profile({ kubelet }))).toEqual(codes);
  });

  it('leaves a flag out of the unit that bootstrap writes', () => {
    const { spec } = parsed(readFileSync('examples/new-machine.yaml', 'utf8'));
    const unitOf = (kubelet: object) => rendered(profile({ ...spec, kubelet }))['etc/systemd/system/kubelet.service'];
    expect(unitOf({})).toContain('--node-ip');
    expect(unitOf({ removeFlags: ['node-ip'] })).not.toContain('--node-ip');
  });

  it('is a named gap on OpenShift', () => {
    const { diagnostics } = render(
      profile({
        nodeSelector: { matchLabels: { 'node-role.kubernetes.io/worker': '' } },
        kubelet: { removeFlags: ['cloud-config'] },
      }),
      { to: 'openshift' },
    );
    expect(diagnostics.map(({ message }) => message).join()).toContain('cannot take --cloud-config away');
  });
});

it("both are taken out of Gardener's own unit and file", () => {
  const command = '/opt/bin/kubelet --cloud-config /a --feature-gates=ElasticIndexedJob=true,MemoryQoS=true --v=2';
  const object = systemConfig({
    files: [inline(KUBELET_FILE, `${CONFIG_HEADER}featureGates:\n  ElasticIndexedJob: true\n  NodeSwap: true\n`)],
    units: [{ name: 'kubelet.service', content: `[Service]\nExecStart=${command}\n` }],
  });
  const provider: any = providerWith({ kubelet: { removeFlags: ['cloud-config'], removeFeatureGates: GATES } });
  const result: any = mutate(object, { provider }).result;
  expect(parsed(textOf(result, KUBELET_FILE)).featureGates).toEqual({ NodeSwap: true });
  expect(result.spec.units[0].content.match(/--\S+|\/a\b/g)).toEqual(['--v=2', '--feature-gates=MemoryQoS=true']);
  expect(mutate(result, { provider }).result).toEqual(result);
});

describe('removeFeatureGates', () => {
  const kubelet = { removeFeatureGates: GATES };
  const json = (gates: object, indent?: number) =>
    JSON.stringify({ ...parsed(CONFIG_HEADER), featureGates: gates, maxPods: 5 }, null, indent);
  const yaml = (text: string) => `${CONFIG_HEADER}${text}`;
  const FILES = [
    yaml('featureGates:\n  ElasticIndexedJob: true\n  MemoryQoS: true\n  SidecarContainers: false\nmaxPods: 5\n'),
    yaml('featureGates: # ours\n  # why\n  "ElasticIndexedJob": true # old\nmaxPods: 5\n'),
    yaml('maxPods: 5\nfeatureGates:\n    SidecarContainers: false'),
    yaml('featureGates:\n  SidecarContainers: false\n  MemoryQoS: true\n').replaceAll('\n', '\r\n'),
    yaml("featureGates: {ElasticIndexedJob: true, MemoryQoS: true, 'SidecarContainers': false}\n"),
    yaml('featureGates:\n  LegacySidecarContainers: false\n  ElasticIndexedJob: true\nresolvConf: ""\n'),
    json({ ElasticIndexedJob: true, SidecarContainers: false }),
    json({ MemoryQoS: true, ElasticIndexedJob: true, SidecarContainers: false }, 2),
    json({ ElasticIndexedJob: true, MemoryQoS: true }, 4),
  ];

  it.each(FILES)('takes them, and nothing else, out of %j', (text) => {
    const machine = wrapperFor({ kubelet }, { config: text, dropIns: { '10.conf': text }, flags: [] });
    const started = machine.start();
    const expected = parsed(text);
    for (const gate of GATES) delete expected.featureGates[gate];
    for (const copy of [started.config!, started.dropIns!['image/10.conf']]) {
      expect(text.startsWith('{') ? JSON.parse(copy) : parsed(copy)).toEqual(expected);
    }
    expect([machine.read('config.yaml'), machine.read('theirs/10.conf')]).toEqual([text, text]);
  });

  it.each([
    { flags: ['--feature-gates=ElasticIndexedJob=true,MemoryQoS=true'] },
    { flags: ['--feature_gates', 'MemoryQoS=true, SidecarContainers=false', '--feature-gates=ElasticIndexedJob=true'] },
    { flags: [], config: `${FILES[0]}staticPodPath: manifests\n` },
    { flags: [], config: `${FILES[0]}staticPodPath: /manifests\ntlsCertFile: null\n` },
  ])('does on the node what is predicted for %j', (image) => {
    const predicted = withSpec(setupOf(image), kubelet, releaseOf(34));
    const started = effectiveOf(wrapperFor({ kubelet }, image).start());
    expect(started).toEqual(layerConfig(predicted, releaseOf(34)).config);
    expect(started.featureGates.MemoryQoS).toBe(true);
  });
});

it.each(['anonymous-auth', '--authorization-mode', 'read-only-port', 'address'])(
  "refuses to remove %s, whose default could open the kubelet's API",
  (flag) => {
    expect(codesOf(profile({ kubelet: { removeFlags: [flag] } }))).toEqual(['invalid-flag']);
  },
);
