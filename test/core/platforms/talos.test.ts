// Talos's configurations, patches and separate documents.
import { describe, expect, it } from 'vitest';
import { check } from '../../../src/index.ts';
import { converted, findings, inputsOf } from '../../support/distros.ts';

const KUBELET = 'machine:\n  kubelet:\n    ';
const file = (path: string, content = 'a'): string =>
  `machine:\n  files:\n  - path: ${path}\n    op: create\n    permissions: 0o644\n    content: |\n      ${content}\n`;

describe('Talos', () => {
  it.each<[string, string[]]>([
    ['machine:\n  sysctls: {vm.nr_hugepages: 1024}\n  kubelet:\n    extraArgs: {rotate-server-certificates: true}', []],
    [`${KUBELET}extraConfig: {cpuManagerPolicy: static, maxParallelImagePulls: 4}`, []],
    [`${KUBELET}extraConfig:\n      maxPods: {$patch: delete}`, []],
    [`${KUBELET}extraConfig:\n      maxPods: \${PODS}`, []],
    [`${KUBELET}extraConfig: {cpuManagerPolicy: static, systemReserved: {memory: 1Gi}}`, ['3 missing-setting']],
    [`${KUBELET}extraConfig:\n      maxpods: 1`, ['4 unknown-field']],
    [`${KUBELET}extraConfig:\n      port: 1`, ['4 platform-refuses']],
    [`${KUBELET}extraConfig:\n      shutdownGracePeriod: 5s`, ['4 conflicting-settings']],
    [`${KUBELET}extraArgs:\n      cert-dir: /a`, ['4 platform-refuses']],
    [`${KUBELET}extraconfig: {}`, ['3 platform-refuses']],
    [`${KUBELET}image: kubelet:v1.35.2\n    extraArgs: {pod-infra-container-image: a}`, ['4 unknown-flag']],
    [
      `${KUBELET}maxPods: 250\n    max-pods: 250\n    new: 1`,
      ['3 platform-refuses', '4 platform-refuses', '5 unknown-field?'],
    ],
    ['machine:\n  kublet: {extraConfig: {}}', ['2 platform-refuses']],
    [
      'machine:\n  nodeLabels: {a: "", b: 1, c: "${C}"}\n  nodeTaints: {a: NoSchedule, b: ":NoExecute", c: "1:NoSchedule"}',
      [],
    ],
    ['machine:\n  nodeLabels:\n    a b: c\n    d: e f', ['3 invalid-value', '4 invalid-value']],
    ['machine:\n  nodeTaints:\n    gpu: "true:NoSchedul"', ['3 invalid-value']],
    ['- {op: Add, path: /machine/sysctls, value: {}}', ['1 invalid-value']],
    [file('/var/a'), []],
    [file('/etc/a'), ['3 platform-refuses']],
    [file('/etc/cri/conf.d/20-customization.part', '[plugins."io.containerd.cri.v1.images"]'), []],
    [file('/etc/cri/conf.d/20-customization.part', '[plugins'), ['7 syntax']],
    [
      '- {op: add, path: /cluster/a, value: 1}\n- op: add\n  path: /machine/kubelet/extraConfig/maxPods\n  value: x',
      ['4 wrong-type'],
    ],
    ['- {op: add, path: /machine/kernel/modules/-, value: {name: a}}\n- {op: remove, path: /machine/sysctls}', []],
    ['apiVersion: v1alpha1\nkind: RegistryMirrorConfig\nname: a.io\nendpoints:\n- url: m.example', ['5 invalid-value']],
    ['apiVersion: v1alpha1\nkind: KubeletConfig\nconfig:\n  resolvConf: /a', ['4 platform-refuses']],
  ])('%s', (text, expected) => {
    expect(findings({ 'patch.yaml': text })).toEqual(expected);
  });

  it('checks a patch for the kubelet of the configuration beside it', () => {
    const files = { 't/worker.yaml': `${KUBELET}image: kubelet:v1.31.2`, 't/p.yaml': `${KUBELET}extraArgs: {v: 2}` };
    expect(check(inputsOf(files)).checked.map(({ kubeletVersion }) => kubeletVersion)).toEqual(['1.31', '1.31']);
  });

  it('does not count a patch of other parts as checked', () => {
    const { checked, skipped } = check({ file: 'p.yaml', content: 'machine:\n  install: {disk: /dev/sda}' });
    expect([checked.length, skipped.length]).toEqual([0, 1]);
  });

  it.each([`${KUBELET}registerWithFQDN: true`, `${KUBELET}extraArgs: {v: 2}\n  env: {no_proxy: a}`])(
    'does not convert %s in silence',
    (text) => {
      expect(converted({ 'patch.yaml': text }).errors).toEqual(['cannot-express']);
    },
  );

  it('leaves out a skipFallback or a sysfs entry that a profile cannot hold', () => {
    const mirrors = 'mirrors: {a.io: {endpoints: ["https://m.io"], skipFallback: true}}';
    const convertedWith = (rest: string) => converted({ 'a.yaml': `machine:\n  registries: {${mirrors}${rest}}` });
    expect(convertedWith('')).toMatchObject({ errors: [], spec: { registries: [{ server: 'https://m.io' }] } });
    expect(convertedWith(', config: {m.io: {tls: {insecureSkipVerify: true}}}').errors).toEqual(['cannot-express']);
    const sysfs = 'machine:\n  sysfs: {kernel.mm.hugepages.hugepages-2048kB.nr_overcommit_hugepages: "4"}';
    expect(converted({ 'a.yaml': sysfs }).errors).toEqual(['cannot-express']);
  });

  it('converts a configuration and its documents, without its keys', () => {
    const text = `version: v1alpha1\n${KUBELET}extraConfig: {maxPods: 180}\n  type: worker\n  token: hunter2
  sysctls: {vm.max_map_count: 262144}\n  kernel: {modules: [{name: nbd}]}
---\napiVersion: v1alpha1\nkind: RegistryMirrorConfig\nname: "*"\nendpoints: [{url: "https://m.example"}]`;
    expect(JSON.stringify(converted({ 'worker.yaml': text }))).not.toContain('hunter2');
    expect(converted({ 'worker.yaml': text })).toMatchObject({
      errors: [],
      spec: {
        kubelet: { config: { maxPods: 180 } },
        sysctls: { 'vm.max_map_count': '262144' },
        kernelModules: ['nbd'],
        registries: [{ host: '_default', mirrors: [{ url: 'https://m.example' }] }],
      },
    });
  });
});
