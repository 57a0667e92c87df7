// AKS's kubelet and operating system configuration.
import { describe, expect, it } from 'vitest';
import { check } from '../../../src/index.ts';
import { converted, findings, inputsOf } from '../../support/distros.ts';

describe('AKS', () => {
  it.each<[object, string[]]>([
    [{ cpuManagerPolicy: 'static', cpuCfsQuotaPeriod: '200ms', podMaxPids: -1 }, []],
    [{ imageGCHighThreshold: 82 }, ['2 unknown-field?']],
    [{ podMaxPids: 100, maxPods: 30 }, ['3 platform-refuses']],
    [{ containerLogMaxSizeMB: '50Mi' }, ['2 wrong-type']],
    [{ sysctls: { netIpv4TcpTwReuse: true, netIpv4IpLocalPortRange: '20000 60000' } }, []],
    [{ sysctls: { netCoreSomaxconn: 1024 } }, ['3 invalid-value']],
    [{ sysctls: { netIpv4IpLocalPortRange: '2000 3000' } }, ['3 invalid-value']],
    [{ swapFileSizeMB: 1, sysctls: { 'vm.max_map_count': 262_144 } }, ['4 unknown-field']],
    [{ transparentHugePageEnabled: 'off' }, ['2 invalid-value']],
  ])('%j', (value, expected) => {
    expect(findings({ 'pool.json': JSON.stringify(value, null, 1) })).toEqual(expected);
  });

  it.each([
    ['{"swapFileSizeMB": 1,\n// "a": 1,\n"sysctls": {}}', ['2 syntax']],
    ['{"podMaxPids": 100,\n"failSwapOn": false,\n}', ['2 syntax']],
    ['{"podMaxPids": 100,\n}', ['1 syntax?']],
    ['{\npodMaxPids: 100}', ['2 syntax']],
  ])('holds %j to JSON', (text, expected) => {
    expect(findings({ 'pool.json': text })).toEqual(expected);
  });

  it("words a fault with AKS's names", () => {
    const files = { 'a.json': '{"imageGcHighThreshold": 60, "imageGcLowThreshold": 75}' };
    expect(check(inputsOf(files)).diagnostics[0]?.message).toMatch(/imageGcLowThreshold\b.*imageGcHighThreshold\b/);
  });

  it('warns of a swap file that the kubelet file does not allow', () => {
    const files = { 'os.json': '{"swapFileSizeMB": 1500}', 'k.json': '{"podMaxPids": 4096}' };
    expect(findings(files)).toEqual(['1 missing-setting?']);
  });

  it('converts both files into one profile', () => {
    const files = { 'k.json': '{"containerLogMaxSizeMB": 50}', 'os.json': '{"sysctls": {"netIpv4TcpTwReuse": true}}' };
    expect(converted(files)).toMatchObject({
      errors: [],
      spec: { kubelet: { config: { containerLogMaxSize: '50M' } }, sysctls: { 'net.ipv4.tcp_tw_reuse': '1' } },
    });
  });
});
