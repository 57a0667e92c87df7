// Bottlerocket's TOML.
import { expect, it } from 'vitest';
import { convert } from '../../../src/core/check/convert.ts';
import { findings, report, type Case } from '../../support/aws-cases.ts';

const table = (name: string, ...lines: string[]): string => `[settings.${name}]\n${lines.join('\n')}\n`;
/** One line, and the finding that stands at it. */
const faulty = (name: string, line: string, finding: string): Case => [
  line,
  table(name, line),
  [`${finding} | ${line}`],
];

it.each<Case>([
  [
    'thresholds in both forms',
    table('kubernetes', 'image-gc-high-threshold-percent = "75"', 'image-gc-low-threshold-percent = 60'),
    [],
  ],
  [
    'static CPUs',
    table('kubernetes', 'cpu-manager-policy = "static"', 'cpu-manager-policy-options = ["full-pcpus-only"]'),
    [],
  ],
  ['reserved CPUs', table('kubernetes', 'reserved-cpus = "0-1"'), []],
  ['taints in both forms', table('kubernetes.node-taints', 'a = "b:NoSchedule"', 'c = [":NoExecute"]'), []],
  [
    'a template',
    table('kubernetes', 'max-pods = ${pods}', '%{ if a ~}', 'cluster-dns-ip = ${dns}', '%{ endif ~}', '${more}'),
    [],
  ],
  [
    'mirrors',
    `[${table('container-registry.mirrors').trim()}]\nregistry = "*"\nendpoint = ["https://m.example.com"]\n`,
    [],
  ],
  ['mirrors in the older form', table('container-registry.mirrors', '"docker.io" = ["m.example.com"]'), []],
  faulty('kubernetes', 'max-pod = 5', 'error platform-refuses'),
  faulty('kubernetes', 'maxPods = 5', 'error platform-refuses'),
  faulty('kubernetes', 'something-new = 5', 'warning unknown-field'),
  faulty('kubernetes', 'max-pods = "5"', 'error wrong-type'),
  faulty('kubernetes', 'image-gc-high-threshold-percent = "101"', 'error invalid-value'),
  faulty('kubernetes', 'memory-manager-policy = "Static"', 'error ignored-value'),
  faulty('kubernetes.eviction-hard', 'memory.available = "5%"', 'error wrong-type'),
  faulty('kubernetes.eviction-soft', '"memory.available" = "15%"', 'error missing-setting'),
  faulty('kubernetes.node-labels', '"node-role.kubernetes.io/a" = "b"', 'error invalid-value'),
  faulty('kubernetes.node-taints', 'a = ["b:Never"]', 'error invalid-flag'),
  faulty('kernel.sysctl', '"vm.max_map_count" = 262144', 'error wrong-type'),
  faulty('kernel.sysctl', 'vm.max_map_count = "262144"', 'error wrong-type'),
  faulty('container-runtime', 'max-concurrent-downloads = "4"', 'error wrong-type'),
])('%s', (_name, text, expected) => {
  expect(findings(text)).toEqual(expected);
});

it('converts every taint, and not the token', () => {
  const content = table(
    'kubernetes',
    'bootstrap-token = "abcdef.0123456789abcdef"',
    'node-taints = {a = ["b:NoSchedule"], c = ":NoExecute"}',
  );
  const { spec } = convert([{ file: 'input', content }], { absolutePath: (path) => path, readNamed: () => undefined });
  expect(spec?.kubelet?.config).toEqual({});
  expect(spec?.taints).toEqual([
    { key: 'a', value: 'b', effect: 'NoSchedule' },
    { key: 'c', effect: 'NoExecute' },
  ]);
  expect(JSON.stringify(spec)).not.toContain('abcdef');
});

it('names a setting as Bottlerocket does', () => {
  const [fault] = report(table('kubernetes', 'registry-qps = -1')).diagnostics;
  expect(fault?.message).toContain('registry-qps');
});

it("leaves another program's settings table alone", () => {
  expect(report('[settings]\nexperimental = true\n').checked).toEqual([]);
});
