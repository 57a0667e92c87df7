// GKE's node system configuration.
import { describe, expect, it } from 'vitest';
import { check } from '../../../src/index.ts';
import { converted, findings, inputsOf } from '../../support/distros.ts';

describe('GKE', () => {
  it.each<[string, string[]]>([
    ['kubeletConfig: {cpuManagerPolicy: static, cpuCFSQuotaPeriod: 50ms, maxParallelImagePulls: 3}', []],
    ['kubeletConfig: {memoryManager: {policy: Static}, insecureKubeletReadonlyPortEnabled: false}', []],
    ['kubeletConfig: {evictionSoft: {nodefsAvailable: 12%}, evictionSoftGracePeriod: {nodefsAvailable: 1m}}', []],
    [
      'kubeletConfig:\n  evictionSoft: {memoryAvailable: 5%}\n  evictionSoftGracePeriod: {memoryAvailable: 6m}',
      ['2 invalid-value', '3 invalid-value'],
    ],
    ['kubeletConfig:\n  cpuManagerPolicy: Static', ['2 invalid-value']],
    ['kubeletConfig:\n  podPidsLimit: 1', ['2 invalid-value']],
    ['kubeletConfig:\n  containerLogMaxSize: 1Gi', ['2 invalid-value']],
    ['kubeletConfig:\n  maxPods: 10\n  cpuCfsQuota: true', ['2 platform-refuses', '3 platform-refuses']],
    ['linuxNodeConfig:\n  sysctls: {}', ['1 platform-refuses']],
    ['kubeletConfig:\n  somethingNew: 1', ['2 unknown-field?']],
    ['linuxConfig:\n  sysctl:\n    net.core.somaxconn: 2048', ['3 wrong-type']],
    [
      'linuxConfig:\n  sysctl:\n    net.core.somaxconn: "1"\n    kernel.pid_max: "9"',
      ['3 invalid-value', '4 platform-refuses'],
    ],
    ['linuxConfig:\n  hugepageConfig: {hugepage_size2m: "1024"}', ['2 wrong-type']],
  ])('%s', (text, expected) => {
    expect(findings({ 'system-config.yaml': text })).toEqual(expected);
  });

  it("words a fault with GKE's names", () => {
    const files = { 'a.yaml': 'kubeletConfig: {imageGcHighThresholdPercent: 60}' };
    expect(check(inputsOf(files)).diagnostics[0]?.message).toContain('imageGcLowThresholdPercent');
  });

  it('converts to the names of the kubelet', () => {
    const text = 'kubeletConfig: {shutdownGracePeriodSeconds: 30}\nlinuxConfig: {sysctl: {vm.swappiness: "1"}}';
    expect(converted({ 'gke.yaml': text })).toMatchObject({
      errors: [],
      spec: { kubelet: { config: { shutdownGracePeriod: '30s' } }, sysctls: { 'vm.swappiness': '1' } },
    });
  });
});
