import { describe, expect, it } from 'vitest';
import { checkInputs } from '../../../src/core/check/check.ts';
import { check } from '../../../src/index.ts';
import { codesOf, CONFIG_HEADER, profile, profileText, rendered } from '../../support/documents.ts';

const config = (body: string) => CONFIG_HEADER + body;
const only = (...args: Parameters<typeof check>) => {
  const { diagnostics } = check(...args);
  expect(diagnostics).toHaveLength(1);
  return diagnostics[0]!;
};
const folder = (files: Record<string, string>) => ({
  folder: 'conf.d',
  files: Object.entries(files).map(([name, content]) => ({ file: `conf.d/${name}`, content })),
});

describe('mistakes that people have reported', () => {
  it('warns that a partial evictionHard switches the rest off, but not in a drop-in', () => {
    const text = config('evictionHard:\n  memory.available: 400Mi\n');
    const old = only(text, { kubeletVersion: '1.32' });
    expect(old).toMatchObject({ code: 'partial-eviction', severity: 'warning', line: 3 });
    expect(old.message).toMatch(/imagefs.available.*nodefs.available/);
    expect(old.fix).not.toContain('mergeDefaultEvictionSettings');
    expect(only(text, { kubeletVersion: '1.33' }).fix).toContain('mergeDefaultEvictionSettings: true');
    expect(checkInputs([folder({ 'a.conf': text })], {}).diagnostics).toEqual([]);
  });

  it('points at a mis-cased field and says what the kubelet would keep', () => {
    const found = only(config('MaxPods: 60\n'));
    expect(found).toMatchObject({
      severity: 'error',
      effect: 'ignores',
      line: 3,
      column: 1,
      fix: 'Did you mean maxPods?',
    });
    expect(found.message).toMatch(/would start.*110/);
  });

  it('shows the sum that reservedMemory must match, and derives it in a profile', () => {
    const fields = {
      memoryManagerPolicy: 'Static',
      kubeReserved: { memory: '500Mi' },
      systemReserved: { memory: '1Gi' },
    };
    const text = config(
      `${JSON.stringify(fields)
        .slice(1, -1)
        .replace(/,"(?=\w+Reserved)/g, '\n"')
        .replaceAll('":', '": ')}\n`,
    );
    const found = only(`${text}reservedMemory: [{numaNode: 0, limits: {memory: 1524Mi}}]\n`);
    expect(found.message).toMatch(/500Mi.*1024Mi.*100Mi.*= 1624Mi.*1524Mi/);
    expect(rendered(profile({ kubelet: { config: fields } }))['etc/nodetailor/kubelet.conf']).toContain(
      'memory: 1624Mi',
    );
  });

  it('needs a cgroup for an enforced reservation', () => {
    expect(only(config('enforceNodeAllocatable: [pods, system-reserved]\n')).message).toContain(
      'systemReservedCgroup is required',
    );
  });

  it('renders the sysctls of protectKernelDefaults, and refuses a profile that contradicts one', () => {
    const kubelet = { config: { protectKernelDefaults: true } };
    expect(rendered(profile({ kubelet }))['etc/sysctl.d/zz-nodetailor.conf']!.trim().split('\n')).toHaveLength(6);
    expect(only(profile({ kubelet, sysctls: { 'kernel/panic': '30' } }))).toMatchObject({
      code: 'kernel-defaults',
      effect: 'refuses',
    });
    expect(only(config('protectKernelDefaults: true\n'))).toMatchObject({
      code: 'kernel-defaults',
      severity: 'warning',
    });
  });

  it.each([
    ['1.35', '', 'error'],
    ['1.34', '', 'warning'],
    ['1.35', 'failCgroupV1: false\n', undefined],
  ])('judges cgroup v1 on %s with %j', (kubeletVersion, body, severity) => {
    expect(check(config(body), { kubeletVersion, machine: { cgroupVersion: 1 } }).diagnostics[0]?.severity).toBe(
      severity,
    );
  });

  it('adds the eviction threshold to the reservation, and warns before it is too late', () => {
    const machine = { memory: '8Gi' };
    expect(codesOf(config('kubeReserved: {memory: 8175Mi}\n'), { machine })).toEqual(['reservation-exceeds-capacity']);
    expect(codesOf(config('kubeReserved: {memory: 5Gi}\n'), { machine })).toEqual(['large-reservation']);
  });

  it('reads siblings from the topology', () => {
    const machine = { cpus: 16, siblings: ['0-1', '2-3', '4-5', '6-7'] };
    expect(only(config('cpuManagerPolicy: static\nreservedSystemCPUs: "1"\n'), { machine }).fix).toContain('"0-1"');
    expect(codesOf(config('cpuManagerPolicy: static\nreservedSystemCPUs: "9"\n'), { machine })).toEqual([]);
  });

  it.each([
    ['1.34', 'warning'],
    ['1.35', 'error'],
    ['1.40', 'error'],
  ])('judges --pod-infra-container-image on %s', (kubeletVersion, severity) => {
    const file = {
      file: 'flags.env',
      content: '# target\n--node-ip=192.0.2.10 --pod-infra-container-image=pause:3.10\n',
    };
    const found = check(file, { kubeletVersion }).diagnostics.find(
      ({ path }) => path === '--pod-infra-container-image',
    );
    expect(found).toMatchObject({
      severity,
      file: 'flags.env',
      line: 2,
      column: 22,
      fix: expect.stringContaining('sandbox image'),
    });
  });

  it('shows a flag replacing the whole map of a file, which a profile overcomes', () => {
    const options = { kubeletVersion: '1.29', flags: '--eviction-hard=imagefs.available<5%,nodefs.available<5%' };
    const { diagnostics } = check(config('evictionHard: {memory.available: 300Mi, nodefs.available: 12%}\n'), options);
    expect(diagnostics.filter(({ code }) => code === 'hidden-by-flag').map(({ path }) => path)).toEqual([
      'evictionHard.memory.available',
      'evictionHard.nodefs.available',
    ]);
    expect(
      codesOf(profile({ kubelet: { config: { evictionHard: { 'memory.available': '300Mi' } } } }), options),
    ).not.toContain('hidden-by-flag');
  });

  it('reports a drop-in with the wrong suffix', () => {
    const { diagnostics } = checkInputs([folder({ '50-pods.yaml': config('maxPods: 80\n'), README: 'Drop-ins.' })], {});
    expect(diagnostics).toMatchObject([
      { code: 'ignored-drop-in', effect: 'ignores', fix: expect.stringContaining('50-pods.conf') },
    ]);
  });

  it('writes no drop-in for 1.28, and warns about one that it finds', () => {
    const kubeletVersion = '1.28';
    expect(check(profile({ kubelet: { config: { maxPods: 80 } } }), { kubeletVersion }).diagnostics).toContainEqual(
      expect.objectContaining({ code: 'unusable-drop-in', severity: 'error' }),
    );
    expect(checkInputs([folder({ 'a.conf': config('maxPods: 80\n') })], { kubeletVersion }).diagnostics).toContainEqual(
      expect.objectContaining({ code: 'unusable-drop-in', severity: 'warning' }),
    );
  });
});

describe('a KubeletConfiguration', () => {
  it.each([
    ['1.34', 'podPidsLimit: 1\npodPidsLimit: 2', 'duplicate-key'],
    ['1.34', `maxPods: 1\n---\n${CONFIG_HEADER}maxPods: -1`, 'extra-document'],
    ['1.34', 'kubeReserved: {memory: 500m}', 'suspicious-unit'],
    ['1.34', 'kubeReserved: {cpu: "500"}', 'reservation-exceeds-capacity'],
    ['1.34', 'systemReserved: {cpu: 500Mi}', 'reservation-exceeds-capacity'],
    ['1.34', 'kubeReserved: {cpu: "16"}', undefined],
    ['1.34', 'kubeReserved: {cpu: 100000m}', undefined],
    ['1.34', 'maxPods: 0', 'zero-means-default'],
    ['1.34', 'cgroupDriver: system', 'ignored-value'],
    ['1.34', 'clusterDNS: [dns.example]', 'ignored-value'],
    ['1.34', 'logging: {options: {json: {splitStream: true}}}', 'ignored-value'],
    ['1.30', 'tracing: {endpoint: ""}', 'invalid-value'],
    ['1.34', 'tlsCipherSuites: [TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384]', 'missing-setting'],
    ['1.34', 'address: 127.0.0.2\nhealthzPort: 10250', undefined],
    ['1.34', 'maxPods: 1\n---\nmaxpods: 7', 'extra-document'],
    ['1.34', 'address: localhost', 'invalid-value'],
    ['1.34', 'readOnlyPort: 10250', 'conflicting-settings'],
    ['1.34', 'tlsCertFile: /a.crt', 'missing-setting'],
    ['1.34', 'cgroupRoot: /\nsystemCgroups: /', 'invalid-value'],
    ['1.34', 'reservedSystemCPUs: "0-99999999999"', 'invalid-value'],
    [
      '1.34',
      'evictionSoft: {memory.available: 50Mi}\nevictionSoftGracePeriod: {memory.available: 1m}',
      'ineffective-threshold',
    ],
    ['1.34', 'maxPods: $pods', 'unfilled-placeholder'],
    ['1.34', 'maxPods: {{ .Pods }}', 'unfilled-placeholder'],
    ['1.34', 'constructor: 1', 'unknown-field'],
    ['1.34', '__proto__: {maxPods: -1}', 'unknown-field'],
    ['1.34', 'featureGates: {GracefulNodeShutdown: false}', undefined],
    ['1.35', 'featureGates: {ComponentSLIs: true}', 'unknown-gate'],
    ['1.35', 'featureGates: {UserNamespacesSupport: false}', 'gate-dependency'],
    ['1.35', 'featureGates: {ImageMaximumGCAge: false}', 'locked-gate'],
    ['1.35', 'crashLoopBackOff: {maxContainerRestartPeriod: 30s}', undefined],
    ['1.35', 'imageMinimumGCAge: -1s', undefined],
    ['1.36', 'imageMinimumGCAge: -1s', 'invalid-value'],
    ['1.36', 'cpuCFSQuotaPeriod: 5ms', undefined],
    ['1.36', 'memoryReservationPolicy: TieredReservation', 'gate-required'],
    ['1.36', 'tlsCurvePreferences: [29, 29]', 'invalid-value'],
    ['1.37', 'memoryReservationPolicy: TieredReservation', undefined],
    ['1.37', 'defaultPodSysctls: {net.core.somaxconn: "1"}', 'gate-required'],
    ['1.37', 'featureGates: {DefaultPodSysctls: true}\ndefaultPodSysctls: {vm.swappiness: "1"}', 'invalid-value'],
    ['1.37', 'featureGates: {MemoryQoS: false}\nmemoryThrottlingFactor: 0.8', 'gate-required'],
  ])('on %s, %j gives %s', (kubeletVersion, body, code) => {
    expect(codesOf(config(body), { kubeletVersion })).toEqual(code ? [code] : []);
  });

  it('only warns about unknown names outside the known range', () => {
    const { diagnostics } = check(config('newField: 1\nfeatureGates: {NewGate: true}'), {
      kubeletVersion: '1.40',
      flags: '--new-flag=1',
    });
    expect(diagnostics.map(({ severity }) => severity)).toEqual(['warning', 'warning', 'warning', 'warning']);
  });

  it.each([
    ['nodeLabels: {a: b}', 'only as the flag --node-labels'],
    ['max-pods: 5', 'maxPods'],
    ['reservedCPUs: "0"', 'reservedSystemCPUs'],
    ['authentication: {webhok: {}}', 'webhook'],
    ['kubeReserved: {cpu: 1}', 'Quote it: "1"'],
  ])('has a fix for %j', (body, fix) => {
    expect(only(config(body)).fix).toContain(fix);
  });
});

describe('a profile', () => {
  it.each([
    ['nodeSelector: {pool: gpu}', 'unknown-field'],
    ['nodeSelector: {matchExpressions: [{key: a, operator: In}]}', 'invalid-value'],
    ['kubelet: {maxPods: 5}', 'unknown-field'],
    ['kubelet: {config: {maxPods: 5}, flags: {max-pods: 6}}', 'hidden-by-flag'],
    ['kubelet: {config: {maxParallelImagePulls: 5}}', 'conflicting-settings'],
    ['kubelet: {config: {mergeDefaultEvictionSettings: true}}', 'ignored-value'],
    ['kubelet: {config: {maxPods: null}}', 'ignored-value'],
    ['kubelet: {flags: {max-pod: "6"}}', 'unknown-flag'],
    ['kubelet: {flags: {max-pods: many}}', 'invalid-flag'],
    ['kubelet: {flags: {config: /a}}', 'invalid-flag'],
    ['kubelet: {flags: {root-dir: "/a\\nb"}}', 'invalid-value'],
    ['files: [{path: /etc/../root/x, content: ""}]', 'invalid-value'],
    ['files: [{path: etc/x, content: ""}]', 'invalid-value'],
    ['files: [{path: /proc/sys/x, content: ""}]', 'invalid-value'],
    ['files: [{path: /a, mode: 420, content: ""}]', 'wrong-type'],
    ['files: [{path: /a}]', 'missing-setting'],
    ['files: [{path: /a, content: ""}, {path: /a, content: ""}]', 'duplicate-entry'],
    ['files: [{path: /a, content: ""}, {path: /a/b, content: ""}]', 'file-conflict'],
    ['files: [{path: /etc/sysctl.d/zz-nodetailor.conf, content: ""}]\nsysctls: {a.b: "1"}', 'file-conflict'],
    ['units: [{name: ../a.service}]', 'invalid-value'],
    ['units: [{name: a.service, content: "ExecStart=/a"}]', 'invalid-value'],
    ['units: [{name: a.service, enabled: true, content: "[Service]\\nExecStart=/a"}]', 'missing-setting'],
    ['sysctls: {a.b: "1\\nc.d = 2"}', 'invalid-value'],
    ['sysctls: {../a: "1"}', 'invalid-value'],
    ['kernelModules: ["a b"]', 'invalid-value'],
    ['registries: [{host: ../a}]', 'invalid-value'],
    ['registries: [{host: a.io, mirrors: [{url: "https://a\\"b"}]}]', 'invalid-value'],
    ['registries: [{host: a.io, mirrors: [{url: "https://b.io", capabilities: [pull]}]}]', 'mirror-not-resolving'],
    ['dedicatedTo: [cpu]', 'invalid-value'],
    ['bootstrap: {clusterDNS: [10.0.0.1], hostname: "a\\nExecStart=/b"}', 'invalid-value'],
    ['bootstrap: {clusterDNS: [10.0.0.1], hostname: $name}', 'unfilled-placeholder'],
    ['machine: {cpus: 4, siblings: ["0,4"]}', 'not-on-machine'],
    ['kubelet: {config: {resolvConf: "/a\\nadd --b"}}', 'invalid-value'],
    ['kubelet: {flags: {root-dir: /a, root_dir: /b}}', 'duplicate-key'],
    ['bootstrap: {clusterDNS: [10.0.0.1]}\nkubelet: {flags: {cluster-dns: 10.0.0.2}}', 'ignored-value'],
    ['files: [{path: /etc/tmpfiles.d/nodetailor.conf, content: ""}]', 'file-conflict'],
    ['rollout: {stableFor: 3m}', 'conflicting-settings'],
  ])('with %j gives %s', (spec, code) => {
    expect(codesOf(profileText(spec))).toEqual([code]);
  });

  it('reports every fault in one run, each at its own line', () => {
    const spec =
      'priority: high\nkubelet:\n  config:\n    maxPods: -1\n  flags:\n    nope: "1"\nsysctl: {}\nfiles:\n- path: x\n  content: ""';
    const { diagnostics } = check(profileText(spec, 'Bad_Name'));
    expect(diagnostics.map(({ line, path }) => [line, path])).toEqual([
      [3, 'metadata.name'],
      [5, 'spec.priority'],
      [8, 'spec.kubelet.config.maxPods'],
      [10, 'spec.kubelet.flags.nope'],
      [11, 'spec.sysctl'],
      [13, 'spec.files[0].path'],
    ]);
  });

  it("is checked on top of a node's own files with asNode", () => {
    const wanted = profile({ kubelet: { config: { cpuManagerPolicy: 'static' } } });
    expect(codesOf(wanted)).toEqual(['missing-setting']);
    expect(codesOf(['KUBELET_FLAGS=--kube-reserved=cpu=100m', wanted], { asNode: true })).toEqual([]);
  });
});

describe('a hosts.toml', () => {
  it.each([
    ['server = "https://a.io"\n[host."https://b.io"]\n  capabilities = ["pull", "resolve"]', undefined, 0],
    ['[host."https://b.io"]\n  capabilities = ["pull", "reslove"]', 'invalid-hosts-file', 2],
    ['[host."https://b.io"]\n  skip_verify = "true"', 'invalid-hosts-file', 2],
    ['[host."https://b.io"]\n  client = [["a.pem"]]', 'invalid-hosts-file', 2],
    ['[host."https://b.io"]\n  client = [["a.pem", ""]]\n  dial_timeout = ""', undefined, 0],
    ['server = "https://a.io"', 'invalid-hosts-file', 1],
    ['server = "https://a.io"\n[host]', undefined, 0],
    ['[host."https://b.io"]\n  skipverify = true', 'unknown-field', 2],
    ['[host."https://b.io"]\n  capabilities = ["pull"]', 'mirror-not-resolving', 2],
    ['server = "https://a.io"\n[host.https://b.io]', 'syntax', 2],
  ])('%j gives %s', (text, code, line) => {
    expect(check(text).diagnostics[0]).toEqual(code && expect.objectContaining({ code, line }));
  });
});

describe('files and folders', () => {
  it.each([
    ['KUBELET_EXTRA_ARGS=--max-pods=30 # note', ['invalid-flag', 'needs-attention', 'invalid-flag']],
    ['# KUBELET_EXTRA_ARGS=--v=4 \\\nKUBELET_EXTRA_ARGS=--max-pods=30', ['needs-attention']],
    ['# KUBELET_EXTRA_ARGS=--v=4 \\\n#  --v=5\nKUBELET_EXTRA_ARGS=--max-pods=30', []],
    ['export KUBELET_EXTRA_ARGS="--max-pods=30" # note', ['needs-attention']],
    ['KUBELET_ARGS=--max-pods=30\nCURL_OPTS=--silent', []],
    [`---\n# header\n---\n${CONFIG_HEADER}`, ['wrong-kind']],
  ])('%j gives %j', (text, codes) => expect(codesOf(text)).toEqual(codes));

  it.each<[Record<string, string>, string[]]>([
    [{ kubelet: 'KUBELET_EXTRA_ARGS=--bogus', 'config.yaml': config('') }, ['unknown-flag']],
    [{ '10.conf': '{"kubeletconfig": {"maxPods": 5}}' }, ['wrong-kind']],
    [
      {
        'p.yaml': profileText('{}'),
        'k.d/1.conf': config('evictionSoft: {pid.available: 5%}'),
        'k.d/2.conf': config('evictionSoftGracePeriod: {pid.available: 1m}'),
        'k.d/3.yaml': config(''),
      },
      ['ignored-drop-in'],
    ],
  ])('a folder of %j gives %j', (files, codes) => {
    expect(checkInputs([folder(files)], {}).diagnostics.map(({ code }) => code)).toEqual(codes);
  });
});
