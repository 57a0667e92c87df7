// The tuning of plain Linux, against the operator of August 2026.
import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { parse as parseToml } from 'smol-toml';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { codesOf, profile, rendered } from '../../support/documents.ts';
import { describeWithUpstream, upstream } from '../../support/upstream.ts';

const cpu = { reserved: '0-1', isolated: '2-7' };
const CRIO_FILE = 'etc/crio/crio.conf.d/99-runtimes.conf';
const allowMissing = ['real-time-kernel', 'kernel-page-size'];
const filesOf = (tuning: object, machine = {}) =>
  rendered(profile({ machine: { runtime: 'cri-o', ...machine }, tuning: { cpu, ...tuning } }), { allowMissing });
const argumentsOf = (files: Record<string, string>) =>
  /^ARGUMENTS='(.*)'/m.exec(files['opt/bin/verify-boot-tuning.sh']!)![1]!.split(' ');

describe('the default generation', () => {
  it.each<[object, string, string, RegExp]>([
    [{}, 'amd64', 'tsc=reliable intel_pstate=active amd_pstate=guided iommu=pt', /nowatchdog|disable/],
    [{ workloadHints: { realTime: false } }, 'amd64', 'nohz_full=2-7 skew_tick=1', /tsc|nosoftlockup|mce/],
    [{ workloadHints: { perPodPowerManagement: true } }, 'amd64', 'intel_pstate=passive amd_pstate=passive', /active/],
    [{ hardwareTuning: { isolatedCpuFreq: 1, reservedCpuFreq: 2 } }, 'amd64', 'amd_pstate=active', /guided/],
    [{ workloadHints: { highPowerConsumption: true } }, 'arm64', 'nosoftlockup', /iommu|pstate|cstate|idle|tsc|nmi/],
    [{ additionalKernelArgs: ['iommu=pt'] }, 'arm64', 'iommu=pt', /intel/],
  ])('gives %j on %s the arguments %s', (tuning, arch, present, absent) => {
    const words = argumentsOf(filesOf(tuning, { arch }));
    expect(words).toEqual(expect.arrayContaining(present.split(' ')));
    expect(words.join(' ')).not.toMatch(absent);
  });

  it("lets the profile's own arguments have the last word", () => {
    expect(argumentsOf(filesOf({ additionalKernelArgs: ['tsc=nowatchdog'] })).at(-1)).toBe('tsc=nowatchdog');
  });

  it.each([
    [{}, false],
    [{ rps: 'Virtual' }, true],
    [{ generation: '2023-06' }, true],
  ])('with %j has RPS: %s', (tuning, hasRps) => {
    expect('etc/sysctl.d/99-default-rps-mask.conf' in filesOf(tuning)).toBe(hasRps);
  });

  it.each([true, false])('leaves out what a real-time kernel lacks: %s', (enabled) => {
    const sysctls = filesOf({ realTimeKernel: { enabled } })['etc/sysctl.d/zz-nodetailor.conf']!;
    expect(sysctls.match(/numa_balancing|busy_read|busy_poll/g) ?? []).toHaveLength(enabled ? 0 : 3);
  });

  it.each([
    ['1.34', undefined, { inherit_default_runtime: true }],
    ['1.31', undefined, { inherit_default_runtime: true }],
    ['1.30', undefined, { runtime_path: '/bin/runc', runtime_type: 'oci', runtime_root: '/run/runc' }],
    ['1.34', '/opt/crun', { runtime_path: '/opt/crun', runtime_type: 'oci', runtime_root: '/run/crun' }],
  ])('gives CRI-O %s with the path %s one handler', (kubeletVersion, runtimePath, handler) => {
    const { crio } = parseToml(filesOf({ runtimePath }, { kubeletVersion })[CRIO_FILE]!) as any;
    expect(crio.runtime.runtimes).toEqual({
      'high-performance': { ...handler, allowed_annotations: expect.arrayContaining(['cpu-quota.crio.io']) },
    });
  });

  it.each(['crun', '/usr/bin/', '/a/..', '/a"b', '/a\nb'])('refuses the runtimePath %j', (runtimePath) => {
    expect(codesOf(profile({ tuning: { cpu, runtimePath } }))).toEqual(['invalid-value']);
  });
});

describeWithUpstream("today's node tuning operator", () => {
  const ENTRY_OF_CPUS = /\$\{(isolated_cores|not_isolated_cpumask|not_isolated_cores_expanded)\}/g;
  /** In both cases CPU 0 is reserved, CPU 1 is isolated, and the others are off. */
  const CPUS: any = { isolated_cores: '1', not_isolated_cpumask: '00000001', not_isolated_cores_expanded: '0' };
  /** What Go writes for a field that is not set. */
  const UNSET = /(flushFrequency|verbosity|infoBufferSize)=0$|=(0s)?$/;
  const MACHINES = [
    ['default', 'amd64', ['intel-x86', 'amd-x86']],
    // Its 64k kernel says that it is arm64. Naming that would refuse its pages of 32M, which no such kernel has.
    ['arm', undefined, ['arm-aarch64']],
  ] as const;

  const leaves = (value: any, path = ''): string[] =>
    typeof value === 'object' && value !== null
      ? Object.entries(value).flatMap(([key, child]) => leaves(child, path ? `${path}.${key}` : key))
      : [`${path}=${value}`];
  const linesOf = (text: string) => text.split('\n').filter((line) => /^[^#[\s]/.test(line));
  const section = (text: string, name: string) => linesOf(text.split(`\n[${name}]\n`)[1]?.split(/^\[/m)[0] ?? '');
  const crioKeys = (text: string) =>
    leaves((parseToml(text) as any).crio.runtime).map((leaf) => leaf.replace('runtimes.high-performance.', ''));
  const unitLines = (name: string, text: string) =>
    linesOf(text).map((line) => `${name} ${line.replace('/usr/local/bin', '/opt/bin')}`);

  function theirs(name: string, vendors: readonly string[]): Record<string, string[]> {
    const specOf = (kind: string) => parse(upstream(`openshift-current/${name}/expected/manual_${kind}.yaml`)).spec;
    const dataOf = (part: string): string =>
      specOf('tuned').profile.find((each: any) => each.name === `openshift-node-performance-${part}manual`).data;
    const base = dataOf('');
    const { storage, systemd } = specOf('machineconfig').config;
    const crio = storage.files.find(({ path }: any) => path === `/${CRIO_FILE}`).contents.source.split(',')[1];
    return {
      argument: [base, ...vendors.map((vendor) => dataOf(`${vendor}-`))]
        .flatMap((text) => section(text, 'bootloader'))
        .filter((line) => line.startsWith('cmdline_'))
        .flatMap((line) => line.replace(/^\w+=\+?/, '').split(' '))
        .filter((word) => word !== '')
        .map((word) => word.replace(ENTRY_OF_CPUS, (_, variable) => CPUS[variable])),
      sysctl: section(base, 'sysctl'),
      kubelet: leaves(specOf('kubeletconfig').kubeletConfig).filter((leaf) => !UNSET.test(leaf)),
      unit: [
        ...systemd.units.flatMap((unit: any) => unitLines(unit.name, unit.contents)),
        ...section(base, 'service').map((line) => line.replace(/^service\./, '')),
      ],
      file: storage.files.map(({ path }: any) => path.replace('/usr/local/bin', '/opt/bin')),
      'CRI-O': crioKeys(Buffer.from(crio, 'base64').toString()),
    };
  }

  function ours(name: string, arch: string | undefined): Record<string, string[]> {
    const files = rendered(upstream(`openshift-current/${name}/input/performance_profile.yaml`), {
      allowMissing,
      machine: { runtime: 'cri-o', arch },
    } as any);
    const units = Object.keys(files).filter((path) => /^etc\/systemd\/system\/[^/]+$/.test(path));
    const stopped = Object.keys(files).filter((path) => files[path]!.includes('ConditionPathExists=!/\n'));
    return {
      argument: argumentsOf(files),
      sysctl: linesOf(files['etc/sysctl.d/zz-nodetailor.conf']!).map((line) => line.replace(/^-| /g, '')),
      kubelet: leaves(parse(files['etc/nodetailor/kubelet.conf']!)).filter((leaf) => !UNSET.test(leaf)),
      unit: [
        ...units.flatMap((path) => unitLines(basename(path), files[path]!)),
        ...stopped.map((path) => `${path.split('/').at(-2)!.replace(/\.d$/, '')}=stop,disable`),
      ],
      file: Object.keys(files).map((path) => `/${path}`),
      'CRI-O': crioKeys(files[CRIO_FILE]!),
    };
  }

  /** A unit that only one side has is listed once, by its name. Any other unit's lines are compared. */
  function onlyIn(items: string[], others: string[], kind: string): string[] {
    const nameOf = (item: string) => item.split(' ')[0]!;
    const isWhole = (item: string) => kind === 'unit' && !others.some((other) => nameOf(other) === nameOf(item));
    return items.filter((item) => !others.includes(item)).map((item) => (isWhole(item) ? nameOf(item) : item));
  }

  it('differs in what the manual lists with a reason, and in nothing else', () => {
    const found = MACHINES.flatMap(([name, arch, vendors]) => {
      const [operator, we] = [theirs(name, vendors), ours(name, arch)];
      return Object.keys(operator).flatMap((kind) => {
        expect(operator[kind]!.length, kind).toBeGreaterThan(5);
        const added = kind === 'file' ? [] : onlyIn(we[kind]!, operator[kind]!, kind);
        return [
          ...onlyIn(operator[kind]!, we[kind]!, kind).map((item) => `operator ${kind} ${item}`),
          ...added.map((item) => `nodetailor ${kind} ${item}`),
        ];
      });
    });
    const table = readFileSync('docs/differences.md', 'utf8').split("### Today's operator")[1]!.split(/^#/m)[0]!;
    const rows = [...table.matchAll(/^\| (operator|nodetailor) \| (\S+) \| (.+?) \| \S.+ \|$/gm)];
    const listed = rows.flatMap(([, side, kind, items]) =>
      [...items!.matchAll(/`(.+?)`/g)].map(([, item]) => `${side} ${kind} ${item}`),
    );
    expect(listed.sort()).toEqual([...new Set(found)].sort());
  });
});
