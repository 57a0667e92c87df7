import { describe, expect, it } from 'vitest';
import { convert } from '../../../src/core/check/convert.ts';
import { check } from '../../../src/index.ts';

const [UNIT, DROP_IN] = ['etc/kubelet.service', 'etc/kubelet.service.d/20-site.conf'];
const service = (...lines: string[]): string => ['[Service]', ...lines, ''].join('\n');
const inputs = (files: Record<string, string>) => Object.entries(files).map(([file, content]) => ({ file, content }));

function faults(files: Record<string, string>): string[] {
  const { diagnostics } = check(inputs(files), { kubeletVersion: '1.34' });
  return diagnostics.map(({ severity, code, line, column }) => `${severity} ${code} ${line}:${column}`);
}

const KUBEADM = service(
  'Environment="KUBELET_KUBECONFIG_ARGS=--bootstrap-kubeconfig=/etc/k/bootstrap.conf --kubeconfig=/etc/k/kubelet.conf"',
  'Environment="KUBELET_CONFIG_ARGS=--config=/var/lib/kubelet/config.yaml"',
  'EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env',
  'ExecStart=',
  'ExecStart=/usr/bin/kubelet $KUBELET_KUBECONFIG_ARGS $KUBELET_CONFIG_ARGS $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS',
);

describe("the kubelet's unit", () => {
  it.each<[string[], string[]]>([
    [['ExecStart=/bin/kubelet \\', '# why', '  --max-pods=1 \\', '  --nope'], ['error unknown-flag 5:3']],
    [['Environment="A=--v=2 --nope" B=1', 'ExecStart=/bin/kubelet $A'], ['error unknown-flag 2:22']],
    [['Environment=A=--nope', 'Environment=A=--v=1', 'ExecStart=/bin/kubelet $A'], []],
    [['Environment=A=--nope', 'Environment=', 'ExecStart=/bin/kubelet $A --v=2'], []],
    [['Environment=N=x', 'ExecStart=/bin/kubelet --max-pods=${N}'], ['error invalid-flag 3:24']],
    [['ExecStart=/bin/kubelet --max-pods=${N} --node-ip $IP --fail-swap-on $MORE ${REST} --v=2'], []],
    [['Environment="A=--v=2 --max-pods=9"', 'ExecStart=/bin/kubelet ${A}'], ['error invalid-flag 3:24']],
    [['Environment=KUBELET_ARGS=--v=2', 'ExecStart=/bin/kubelet'], ['warning needs-attention 2:13']],
    [['ExecStartPre=/bin/a', 'ExecStartPost=/bin/a', 'ExecStop=/bin/a', 'ExecStart=/bin/kubelet'], []],
    [['ExecStart=/bin/kubelet', '  --max-pods=9'], ['error ignored-value 3:3']],
    [['ExecStart=/bin/kubelet', 'ExecStart=/bin/kubelet --v=2'], ['error invalid-unit 3:1']],
    [['ExecStart=-/usr/bin/nsenter -t 1 -m /bin/kubelet --nope'], ['error unknown-flag 2:50']],
    [['ExecStart=/usr/bin/docker run --rm --name kubelet image --nope'], ['error nothing-checked 1:1']],
    [['ExecStart=/bin/kubelet --v {{ level }} \\', '{% if x %}'], ['error nothing-checked 1:1']],
    [['ExecStart=/bin/kubelet --cpu-manager-policy=static'], ['error missing-setting 2:24']],
    [['ExecStart=/bin/kubelet --cpu-manager-policy=static --config=/c'], ['warning missing-setting 2:24']],
  ])('%j', (lines, expected) => {
    expect(faults({ [UNIT]: service(...lines) })).toEqual(expected);
  });

  it.each<[string[], string[]]>([
    [['Environment="KUBELET_EXTRA_ARGS=--nope"'], ['error unknown-flag 2:33']],
    [['Environment=KUBELET_EXTRA_ARGS=--v=2 --max-pods=9'], ['error ignored-value 2:38']],
    [['Environment="KUBELET_EXTRA_ARGS=--v=2'], ['error ignored-value 2:13']],
    [['ExecStart=', 'ExecStart=/bin/kubelet --node-labels="a=b'], ['error invalid-unit 3:24']],
    [['Enviroment=KUBELET_EXTRA_ARGS=--v=2'], ['error ignored-value 2:1']],
    [['Environment=NODE_OPTIONS=--max-old-space-size=1', 'LimitNOFILE=9'], []],
    [['ExecStart=/bin/kubelet'], ['error invalid-unit 2:1']],
    [['ExecStart=', 'ExecStart=/bin/kubelet'], []],
  ])('has the drop-in %j', (lines, expected) => {
    expect(faults({ [DROP_IN]: service(...lines) })).toEqual(expected);
  });

  it("passes kubeadm's drop-in, and names the variables that it cannot see", () => {
    const { diagnostics, checked, skipped } = check({ file: '10-kubeadm.conf', content: KUBEADM });
    expect(diagnostics).toEqual([]);
    expect(checked).toHaveLength(1);
    expect(skipped[0]?.reason).toContain('$KUBELET_KUBEADM_ARGS and $KUBELET_EXTRA_ARGS');
  });

  it('forms one command line with its own drop-ins, and with no others', () => {
    const [unit, variable] = [service('ExecStart=/bin/kubelet $MINE'), service('Environment=MINE=--nope')];
    expect(faults({ [DROP_IN]: variable, [UNIT]: unit })).toEqual(['error unknown-flag 2:18']);
    expect(faults({ [`other/${DROP_IN}`]: variable, [UNIT]: unit })).toEqual([]);
    const reset = service('ExecStart=', 'ExecStart=/bin/kubelet');
    expect(faults({ [UNIT]: service('ExecStart=/bin/kubelet --nope'), [DROP_IN]: reset })).toEqual([]);
  });

  it.each([
    ['web.service', 'ExecStart=/usr/bin/node --nope'],
    ['kubelet-healthcheck.service', 'ExecStart=/opt/bin/monitor.sh kubelet'],
    ['containerd.service.d/a.conf', 'Environment=KUBELET_ARGS=--nope'],
  ])('is not %s', (file, line) => {
    expect(faults({ [file]: service(line) })).toEqual(['error unrecognised-input 1:1']);
  });

  it('is converted, and other settings fail by name', () => {
    const files = {
      [UNIT]: service('ExecStart=/bin/kubelet --max-pods=1', 'Restart=always'),
      [DROP_IN]: service('Environment=N=50', 'ExecStart=', 'ExecStart=/bin/kubelet --max-pods=${N}', 'LimitNOFILE=9'),
    };
    expect(convert(inputs(files), { absolutePath: String }).diagnostics).toMatchObject([
      { code: 'cannot-express', line: 5 },
    ]);
    const { spec, diagnostics } = convert(inputs(files), { absolutePath: String, allowMissing: ['unit-settings'] });
    expect(diagnostics.map(({ severity }) => severity)).toEqual(['warning']);
    expect(spec.kubelet?.config).toEqual({ maxPods: 50 });
  });
});

describe('a file of variables', () => {
  it.each<[string, string, string[]]>([
    ['.env', 'NODE_OPTIONS=--max-old-space-size=4096', ['error unrecognised-input 1:1']],
    ['.env', 'export JAVA_OPTS="--add-opens x', ['error unrecognised-input 1:1']],
    ['.env', 'KUBELET_VERSION=1.34', ['error unrecognised-input 1:1']],
    ['default/nginx', 'DAEMON_ARGS=--nope', ['error unrecognised-input 1:1']],
    ['proxy.env', 'KUBE_PROXY_ARGS=--kubeconfig=/a --nope', ['error unrecognised-input 1:1']],
    ['default/kubelet', 'NODE_OPTIONS=--a\nNODE_OPTIONS=--b\nKUBELET_EXTRA_ARGS=', []],
    ['default/kubelet', 'DAEMON_ARGS=--nope', ['error unknown-flag 1:13']],
    ['a.env', 'KUBELET_ADDRESS=--nope', ['error unknown-flag 1:17']],
    ['a.env', 'MINE=--nope --max-pods=9', ['error unknown-flag 1:6']],
  ])('%s with %j', (file, text, expected) => {
    expect(faults({ [file]: `${text}\n` })).toEqual(expected);
  });
});
