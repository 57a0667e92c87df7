import { readdirSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { parseUnit } from '../../../src/core/formats/unit.ts';
import { render } from '../../../src/index.ts';
import { codesOf, profile, rendered } from '../../support/documents.ts';
import { nodetailor } from '../../support/run.ts';
import { CONFORMANCE, describeWithUpstream, upstream } from '../../support/upstream.ts';

const UNIT = 'etc/systemd/system/kubelet.service';
const clusterDNS = ['10.0.0.10'];

function wordsOf(unit: string): string[] {
  return parseUnit(unit)
    .find(({ key }) => key === 'ExecStart')!
    .value.replace('--node-ip ', '--node-ip=')
    .split(/\s+/);
}

describe('the flags of a new kubelet', () => {
  const optional = /^--(cloud|hostname|node-ip|pod-infra)/;
  const IP = '--node-ip=${KUBELET_NODE_IP}';
  it.each<[string, object, string[]]>([
    ['1.34', {}, [IP]],
    ['1.34', { hostname: 'a' }, ['--hostname-override=a', IP]],
    ['1.34', { ipFamily: 'IPv6+IPv4' }, [IP]],
    ['1.34', { ipFamily: 'IPv4+IPv6', external: true }, ['--cloud-provider=external']],
    [
      '1.34',
      { cloudProvider: 'aws', external: true },
      ['--cloud-provider=external', '--hostname-override=${KUBELET_HOSTNAME}', IP],
    ],
    [
      '1.34',
      { cloudProvider: 'aws', external: true, hostname: 'a' },
      ['--cloud-provider=external', '--hostname-override=a', IP],
    ],
    ['1.29', { cloudProvider: 'azure' }, [IP]],
    [
      '1.28',
      { cloudProvider: 'azure', ipFamily: 'IPv4+IPv6' },
      ['--cloud-config=/etc/kubernetes/cloud-config', '--cloud-provider=azure'],
    ],
    ['1.34', { pauseImage: 'pause:3' }, ['--pod-infra-container-image=pause:3', IP]],
    ['1.35', { pauseImage: 'pause:3' }, [IP]],
  ])('on %s with %j', (kubeletVersion, bootstrap, flags) => {
    const files = rendered(profile({ bootstrap: { clusterDNS, ...bootstrap } }), {
      kubeletVersion,
      allowMissing: ['cloud-provider', 'pause-image'],
    });
    expect(wordsOf(files[UNIT]!).filter((word) => optional.test(word))).toEqual(flags);
  });

  it('refuses to leave one out unasked', () => {
    expect(
      codesOf(profile({ bootstrap: { clusterDNS, cloudProvider: 'gce', pauseImage: 'p' } }), {
        kubeletVersion: '1.35',
      }),
    ).toEqual(['cannot-express', 'cannot-express']);
  });
});

describe('the rest of the service', () => {
  it('merges overrides by key into the hardened configuration', () => {
    const kubelet = { config: { kubeReserved: { cpu: '1' } }, flags: { 'eviction-hard': 'memory.available<1Gi' } };
    expect(
      parse(rendered(profile({ bootstrap: { clusterDNS }, kubelet }))['etc/kubernetes/kubelet.conf']!),
    ).toMatchObject({
      kubeReserved: { cpu: '1', memory: '200Mi', 'ephemeral-storage': '1Gi' },
      evictionHard: { 'memory.available': '1Gi', 'nodefs.available': '10%', 'imagefs.inodesFree': '5%' },
    });
  });

  it.each([{ bootstrap: { disableSwap: false } }, { bootstrap: {}, kubelet: { config: { failSwapOn: false } } }])(
    'keeps swap with %j',
    (spec) => {
      expect(JSON.stringify(rendered(profile(spec)))).not.toContain('disable-swap');
    },
  );

  it('never watches a health port that is closed or elsewhere', () => {
    const withPort = (healthzPort: number) =>
      rendered(profile({ bootstrap: {}, kubelet: { config: { healthzPort } } }));
    expect(withPort(0)).not.toHaveProperty(['etc/systemd/system/kubelet-healthcheck.service']);
    expect(withPort(9000)['opt/bin/health-monitor.sh']).toContain("HEALTHZ_PORT='9000'");
  });
});

describe("today's Kubermatic", () => {
  it.each([
    [undefined, 'Wants'],
    ['Requires', 'Requires'],
  ])('with runtimeDependency %s has %s= on the runtime', (runtimeDependency, key) => {
    const unit = parseUnit(rendered(profile({ bootstrap: { clusterDNS, runtimeDependency } }))[UNIT]!);
    expect(unit.filter(({ value }) => value === 'containerd.service').map((each) => each.key)).toEqual([key, 'After']);
  });

  const BOTH = ['net.ipv6.conf.all.accept_ra = 2', 'net.ipv6.conf.all.forwarding = 1'];
  it.each([
    [undefined, {}, []],
    ['IPv4', {}, []],
    ['IPv6', {}, BOTH],
    ['IPv4+IPv6', {}, BOTH],
    ['IPv6+IPv4', {}, BOTH],
    ['IPv6', { 'net/ipv6/conf/all/accept_ra': '0' }, ['net.ipv6.conf.all.accept_ra = 0', BOTH[1]]],
  ])('sets the IPv6 sysctls of %s under %j', (ipFamily, sysctls, lines) => {
    const file = rendered(profile({ bootstrap: { clusterDNS, ipFamily }, sysctls }))['etc/sysctl.d/k8s.conf']!;
    expect(file.split('\n').filter((line) => line.includes('ipv6'))).toEqual(lines);
  });

  const convert = (options: object) => {
    const prefix = 'v1.kubelet-config.machine-controller.kubermatic.io/';
    const annotations = Object.fromEntries(Object.entries(options).map(([name, text]) => [prefix + name, text]));
    const machine = { apiVersion: 'cluster.k8s.io/v1alpha1', kind: 'Machine', metadata: { name: 'm', annotations } };
    return nodetailor(['init', '--from', '-'], { input: JSON.stringify(machine) });
  };

  it('converts the annotations for image collection', async () => {
    const { stdout } = await convert({
      ImageGCHighThresholdPercent: '70',
      ImageGCLowThresholdPercent: '60',
      ImageMinimumGCAge: '5m',
      ImageMaximumGCAge: '1h30m',
    });
    expect(parse(stdout).spec.kubelet.config).toEqual({
      imageGCHighThresholdPercent: 70,
      imageGCLowThresholdPercent: 60,
      imageMinimumGCAge: '5m',
      imageMaximumGCAge: '1h30m',
    });
  });

  it.each([{ ImageMaximumGCAge: '7d' }, { ImageGCHighThresholdPercent: '70%' }])('refuses %j', async (options) => {
    expect(await convert(options)).toMatchObject({ status: 1, stderr: expect.stringContaining('not a valid value') });
  });
});

describe('the modes that CIS asks for', () => {
  const filesOf = (to: string, spec: object): any[] => render(profile(spec), { to } as any).outputs[0]!.files;
  const MODES: Record<string, (files: any[]) => [string, number][]> = {
    files: (files) => files.map(({ path, mode }) => [`/${path}`, mode]),
    ignition: ([{ content }]) => JSON.parse(content).storage.files.map(({ path, mode }: any) => [path, mode]),
    'cloud-init': ([{ content }]) =>
      parse(content).write_files.map(({ path, permissions }: any) => [path, parseInt(permissions, 8)]),
  };

  it.each(Object.keys(MODES))('are in %s, also if the profile amends the unit', (to) => {
    const units = [{ name: 'kubelet.service', dropIns: [{ name: 'a.conf', content: '[Service]\nNice=1\n' }] }];
    expect(Object.fromEntries(MODES[to]!(filesOf(to, { bootstrap: { clusterDNS }, units })))).toMatchObject({
      [`/${UNIT}`]: 0o600,
      '/etc/kubernetes/kubelet.conf': 0o600,
    });
  });

  it.each(Object.keys(MODES))("are in %s for the files that override an image's kubelet", (to) => {
    const files = filesOf(to, { kubelet: { config: { maxPods: 50 } } });
    expect(Object.fromEntries(MODES[to]!(files))).toMatchObject({
      [`/${UNIT}.d/zz-nodetailor.conf`]: 0o600,
      '/etc/nodetailor/kubelet.conf': 0o600,
    });
    if (to !== 'files') expect(files[0].mode).toBe(0o644);
  });

  it.each(['ignition', 'cloud-init'])('make a document for %s private only if it holds a secret', (to) => {
    const kubelet = { config: { staticPodURL: 'https://example.com/pods?token=x' } };
    expect(filesOf(to, { bootstrap: { clusterDNS } })[0].mode).toBe(0o644);
    expect(filesOf(to, { bootstrap: { clusterDNS }, kubelet })[0].mode).toBe(0o600);
  });
});

describeWithUpstream("machine-controller's expected files", () => {
  const cases = ['unit', 'node'].flatMap((kind) =>
    readdirSync(`${CONFORMANCE}/kubelet/${kind}`).map((name) => `kubelet/${kind}/${name}`),
  );

  function renderCase(folder: string) {
    const {
      containerRuntime,
      kubeletVersion,
      extraFlags,
      featureGates,
      kubeletConfigs: _none,
      ipFamily,
      ...bootstrap
    } = JSON.parse(upstream(`${folder}/input.json`));
    const flags = Object.fromEntries(extraFlags.map((flag: string) => flag.slice(2).split('=')));
    const machine = { runtime: containerRuntime, kubeletVersion };
    return rendered(
      profile({
        machine,
        bootstrap: { ...bootstrap, ipFamily: ipFamily || undefined, runtimeDependency: 'Requires' },
        kubelet: { flags, config: { featureGates } },
      }),
    );
  }

  /** Upstream's serialiser prints unset members, which the kubelet reads as absent. */
  function withoutZeroes(value: any): any {
    if (typeof value !== 'object' || Array.isArray(value)) {
      return ['0s', '', 0, '0'].includes(value) ? undefined : value;
    }
    const entries = Object.entries(value)
      .map(([key, child]) => [key, withoutZeroes(child)])
      .filter(([, child]) => child !== undefined);
    return entries.length > 0 ? Object.fromEntries(entries) : undefined;
  }

  it.each(cases)('%s', (folder) => {
    const files = renderCase(folder);
    const theirs = upstream(`${folder}/kubelet.service`);
    const { registerWithTaints, containerRuntimeEndpoint, ...config } = parse(files['etc/kubernetes/kubelet.conf']!);
    const directives = (unit: string) =>
      parseUnit(unit)
        .filter(({ key }) => key !== 'ExecStart')
        .map((directive) => JSON.stringify(directive))
        .sort();
    expect(directives(files[UNIT]!)).toEqual(directives(theirs));

    const becameFields = [
      ...(registerWithTaints
        ? [`--register-with-taints=${registerWithTaints.map((t: any) => `${t.key}=${t.value}:${t.effect}`).join(',')}`]
        : []),
      ...(containerRuntimeEndpoint ? [`--container-runtime-endpoint=${containerRuntimeEndpoint}`] : []),
    ];
    expect([...wordsOf(files[UNIT]!), ...becameFields].sort()).toEqual(
      wordsOf(theirs.replace('/tmp/kubelet.lock', '/run/kubelet.lock')).sort(),
    );
    if (folder.includes('/unit/')) return;

    expect(config).toEqual(withoutZeroes(parse(upstream(`${folder}/kubelet.conf`))));
    expect(parseUnit(files['etc/systemd/system/kubelet-healthcheck.service']!)).toEqual(
      parseUnit(upstream(`${folder}/kubelet-healthcheck.service`)),
    );
    expect(files['etc/sysctl.d/k8s.conf']!.split('\n')).toEqual(
      expect.arrayContaining(upstream(`${folder}/k8s.conf`).trim().split('\n')),
    );
  });
});
