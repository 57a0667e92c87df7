import { describe, expect, it } from 'vitest';
import { machineFor, evaluate } from '../../../src/core/check/check-profile.ts';
import { convert } from '../../../src/core/check/convert.ts';
import { defaultSetup } from '../../../src/core/check/setup.ts';
import type { Gap } from '../../../src/core/ensure/node-config.ts';
import { locatedAt, locateInCluster } from '../../../src/core/formats/located.ts';
import { profileSchema } from '../../../src/core/profile/schema.ts';
import { claimedPart } from '../../../src/core/render/claims.ts';
import { readBack } from '../../../src/core/render/read-back.ts';
import { TARGET_NAMES, type TargetName } from '../../../src/core/render/target-names.ts';
import { TARGETS } from '../../../src/core/render/targets.ts';
import { errorsIn, startOf } from '../../../src/core/values/diagnostic.ts';
import { render } from '../../../src/index.ts';
import { profile } from '../../support/documents.ts';
import { EVERYTHING } from '../../support/everything.ts';

const located = (spec: any) => ({ name: 'test', spec: locateInCluster('test', spec, ['spec']) });

describe('what a target does not claim', () => {
  const split = (spec: object, claims: string[]) => {
    const gaps: Gap[] = [];
    const { value } = claimedPart(located(spec), { ...TARGETS.files, claims }, gaps).spec;
    return { value, gaps: gaps.map(({ name, origin }) => `${name} at ${origin.path}`) };
  };

  it('is taken out and named, at any depth', () => {
    const registries = [{ host: 'a.io', mirrors: [{ url: 'https://m' }, { url: 'https://n', skipVerify: true }] }];
    expect(
      split({ registries, priority: 1, units: [], bootstrap: {} }, ['registries.host', 'registries.mirrors.url']),
    ).toEqual({
      value: { registries: [{ host: 'a.io', mirrors: [{ url: 'https://m' }, { url: 'https://n' }] }], priority: 1 },
      gaps: [
        'registries.mirrors.skipVerify at spec.registries[0].mirrors[1].skipVerify',
        'bootstrap at spec.bootstrap',
      ],
    });
  });

  it.each(TARGET_NAMES)('includes a field that is added later, for %s', (to) => {
    expect(split({ later: { a: 1 } }, [...TARGETS[to].claims]).gaps).toEqual(['later at spec.later']);
  });

  it('is nothing for a tree of files', () => {
    const fields = Object.keys(profileSchema.shape.spec.unwrap().shape);
    expect(split(Object.fromEntries(fields.map((field) => [field, 1])), [...TARGETS.files.claims]).gaps).toEqual([]);
  });
});

describe('reading back', () => {
  const SPEC = {
    kubelet: { config: { maxPods: 77 }, flags: { 'root-dir': '/var/kubelet' } },
    labels: { team: 'red' },
    taints: [{ key: 'spot', effect: 'NoSchedule' }],
    sysctls: { 'vm.max_map_count': '262144' },
    kernelModules: ['dummy'],
    kernelArguments: ['nosmt'],
    hugepages: [{ size: '2M', count: 64 }],
    registries: [{ host: 'docker.io', mirrors: [{ url: 'https://mirror.example.com' }] }],
    files: [{ path: '/etc/motd', content: 'Hello\n' }],
  };

  /** As if the target had written `wrong` in place of `right`. */
  function faultsWith(to: TargetName, spec: object, right: string, wrong: string) {
    const target = TARGETS[to];
    const assumptions = locatedAt({}, startOf(''));
    const machine = machineFor([], assumptions, [], target.traits);
    const outcome = evaluate([located(spec)], machine, defaultSetup(startOf('')));
    const request = { ...outcome, into: undefined, image: { config: undefined, release: undefined } };
    const files = target
      .write(request)
      .files.map((file) => ('content' in file ? { ...file, content: file.content.replaceAll(right, wrong) } : file));
    return readBack({ target, request, assumptions, files, gaps: [] }).map(
      ({ message }) => message.split(' is missing')[0],
    );
  }

  it.each([
    ['maxPods: 77', 'maxPods: 78', "The kubelet's maxPods"],
    ['=/var/kubelet', '=/var/other', "The kubelet's --root-dir"],
    ['team=red', 'team=blue', 'The label team'],
    ['key: spot', 'key: other', 'The taint spot:NoSchedule'],
    ['262144', '1', 'The sysctl vm.max_map_count'],
    ['dummy', 'other', 'The kernel module dummy'],
    ['nosmt', 'quiet', 'The kernel argument nosmt'],
    ['all:64', 'all:6', 'The count of huge pages of 2M'],
    ['mirror.example', 'other.example', 'The mirror https://mirror.example.com of docker.io'],
    ['Hello', 'Bye', 'The file /etc/motd'],
  ])('notices that %s became %s', (right, wrong, lost) => {
    expect(faultsWith('files', SPEC, right, wrong)).toEqual([lost]);
  });

  it.each([{ nodeStatusReportFrequency: '0s' }, { cgroupDriver: '' }, { logging: { flushFrequency: '0s' } }])(
    "takes the kubelet's default for %j",
    (config) => {
      expect(faultsWith('files', { kubelet: { config } }, '', '')).toEqual([]);
    },
  );

  it("notices a containerd key, and a fault in the platform's own document", () => {
    const containerd = {
      config: 'version = 2\n[plugins."io.containerd.grpc.v1.cri"]\nmax_concurrent_downloads = 17\n',
    };
    expect(faultsWith('nodeadm', { containerd }, '17', '18')).toEqual([
      expect.stringContaining('max_concurrent_downloads'),
    ]);
    expect(
      faultsWith('gke', { kubelet: { config: { podPidsLimit: 4096 } } }, '4096', '4096\n  cpuManagerPolicy: odd'),
    ).toEqual([expect.stringContaining('The output would fail check')]);
  });
});

describe.each(['ignition', 'cloud-init'] as const)('init --from the output of %s', (to) => {
  it('gives back a profile that renders the same files', () => {
    const spec = {
      ...EVERYTHING,
      kubelet: { config: { maxPods: 77 }, removeFlags: ['pod-infra-container-image'], removeFeatureGates: ['Old'] },
      registries: [{ host: 'docker.io', ifExists: 'Keep', mirrors: [{ url: 'https://mirror.example.com' }] }],
      files: [{ path: '/etc/example/a "b" 100%', mode: '0640', content: 'ours\n', ifExists: 'Keep' }],
      kernelArguments: ['nosmt', 'audit=1'],
      hugepages: [{ size: '2M', count: 64, node: 0 }],
    };
    const filesOf = (given: object, target: TargetName) => {
      const { outputs, diagnostics } = render(profile(given), { to: target });
      expect(errorsIn(diagnostics).map(({ message }) => message)).toEqual([]);
      return outputs[0]!.files as any[];
    };
    const [{ path, content }] = filesOf(spec, to);
    const back = convert([{ file: path, content }], { absolutePath: (file) => file, readNamed: () => undefined });
    expect(errorsIn(back.diagnostics)).toEqual([]);
    expect(filesOf(back.spec, 'files')).toEqual(filesOf(spec, 'files'));
  });
});

it('names a field that a platform would have set only along with one that it lacks', () => {
  const config = { serializeImagePulls: false, maxParallelImagePulls: 4 };
  const { diagnostics } = render(profile({ kubelet: { config } }), {
    to: 'aks',
    allowMissing: ['kubelet.config.maxParallelImagePulls'],
  });
  expect(errorsIn(diagnostics)).toMatchObject([
    { code: 'cannot-express', path: 'spec.kubelet.config.serializeImagePulls' },
  ]);
});

describe('into', () => {
  const errors = (inputs: any, to: TargetName, into: string) =>
    errorsIn(render(inputs, { to, into }).diagnostics).map(({ file, message }) => `${file}: ${message}`);
  const one = profile({ kubelet: { config: { maxPods: 77 } } });

  it('is refused for a target that has none, an empty file and several profiles', () => {
    expect(errors(one, 'ignition', 'a: b')).toEqual(['into: The target ignition cannot merge into a file.']);
    expect(errors(one, 'karpenter', '\n')).toEqual([expect.stringMatching(/^into: The file is empty/)]);
    const two = [one, { ...one, metadata: { name: 'other' } }];
    expect(errors(two, 'nodeadm', '#!/bin/sh\ntrue\n')).toEqual([
      'into: test and other cannot each be merged into this one file.',
    ]);
  });
});
