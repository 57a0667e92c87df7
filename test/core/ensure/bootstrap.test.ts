import { readdirSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { parseUnit } from '../../../src/core/formats/unit.ts';
import { codesOf, profile, rendered } from '../../support/documents.ts';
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
        bootstrap: { ...bootstrap, ipFamily: ipFamily || undefined },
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
