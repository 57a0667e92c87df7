// A static pod that a profile writes must fit beside the running pods.
import { symlinkSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { assess } from '../../../src/core/change/assess.ts';
import { inWords } from '../../../src/core/change/describe-change.ts';
import type { Drain } from '../../../src/core/change/pods/pod-safety.ts';
import { discover } from '../../../src/host/discover.ts';
import { CONFIGZ, FakeFleet } from '../../support/fake-fleet.ts';
import { FakeHost, KUBELET_FILE, profileOf } from '../../support/fake-host/index.ts';

const PATH = '/etc/pods/mine.yaml';
const memory = (size: string, kind = 'requests') => ({ resources: { [kind]: { memory: size } } });
const manifest = (container: object, spec: object = {}) =>
  JSON.stringify({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: 'mine' },
    spec: { containers: [container], ...spec },
  });
const specOf = (content: string, path = PATH) => ({ files: [{ path, content }] });
const pod = (name: string, container: object, metadata: object = {}): any => ({
  metadata: { name, namespace: 'default', uid: name, ...metadata },
  spec: { nodeName: 'a', containers: [container] },
});
const WEB = pod('web', { ...memory('6Gi'), ports: [{ hostPort: 80, protocol: 'TCP' }] });
const MIRROR = { annotations: { 'kubernetes.io/config.mirror': 'x', 'kubernetes.io/config.source': 'file' } };

const node = (files: Record<string, string> = {}) =>
  FakeHost.create({
    'var/lib/kubelet/config.yaml': `${KUBELET_FILE}staticPodPath: /etc/pods/\n`,
    'etc/pods/.keep': '',
    ...files,
  });

function assessOn(fake: FakeHost, spec: object | undefined, pods: any[] = [WEB], drain: Drain = 'possible') {
  const { cost, drainReasons, diagnostics, items } = assess(
    spec ? [profileOf(spec)] : [],
    discover(fake.host),
    { ...fake.seen, pods },
    drain,
  );
  return { cost, reasons: drainReasons.join(), codes: diagnostics.map(({ code }) => code), words: items.map(inWords) };
}

describe('a new static pod', () => {
  const fake = node();

  it.each([
    [manifest(memory('1Gi')), ''],
    [manifest(memory('2Gi')), 'would request 8192Mi of memory, and only 8092Mi'],
    [manifest(memory('2Gi', 'limits')), 'of memory'],
    [manifest(memory('1Gi'), { overhead: { memory: '1Gi' } }), 'of memory'],
    [manifest({}, { initContainers: [memory('2Gi')] }), 'of memory'],
    [manifest({}, memory('2Gi', 'limits')), 'of memory'],
    [manifest({ ports: [{ containerPort: 80 }] }), ''],
    [manifest({ ports: [{ hostPort: 80, protocol: 'UDP' }] }), ''],
    [manifest({ ports: [{ hostPort: 80, hostIP: '10.0.0.1' }] }), 'host port 80/TCP, which default/web uses'],
    [manifest({ ports: [{ containerPort: 80 }] }, { hostNetwork: true }), 'host port 80/TCP'],
    [
      '\uFEFFkind: Pod\r\nmetadata: {name: a}\r\nspec:\r\n  initContainers:\r\n  containers:\r\n  - resources: {requests: {memory: 3000000000}}\r\n',
      'of memory',
    ],
  ])('%s', (content, reason) => {
    const { cost, reasons, codes } = assessOn(fake, specOf(content));
    expect(cost).toEqual(reason ? 'drain' : 'none');
    expect(codes).toEqual([]);
    expect(reasons).toContain(reason);
  });

  it.each(['/etc/pods/.hidden', '/etc/pods/sub/a.yaml', '/etc/kubernetes/manifests/a.yaml'])(
    'is none at %s',
    (path) => {
      expect(assessOn(fake, specOf(manifest(memory('9Gi')), path)).cost).toBe('none');
    },
  );

  it('is found through a link', () => {
    symlinkSync('pods', `${fake.root}/etc/linked`);
    expect(assessOn(fake, specOf(manifest(memory('2Gi')), '/etc/linked/a')).cost).toBe('drain');
  });

  it('is refused where no drain can make room', () => {
    const spec = specOf(manifest(memory('2Gi')));
    const daemon = pod('logs', memory('6Gi'), { ownerReferences: [{ kind: 'DaemonSet', controller: true }] });
    expect(assessOn(fake, spec, [WEB], 'impossible').codes).toEqual(['static-pod-does-not-fit']);
    expect(assessOn(fake, spec, [daemon]).codes).toEqual(['static-pod-does-not-fit']);
    expect(assessOn(fake, spec, [], 'done').codes).toEqual([]);
    for (const requests of [{ cpu: 5 }, { 'hugepages-2Mi': '2Mi' }]) {
      const tooLarge = specOf(manifest({ resources: { requests } }));
      expect(assessOn(fake, tooLarge, []).codes).toEqual(['static-pod-does-not-fit']);
    }
  });

  it("counts against maxPods, and beside the same change's reservation", () => {
    const withKubelet = (config: object) => ({ ...specOf(manifest(memory('1Gi'))), kubelet: { config } });
    expect(assessOn(fake, withKubelet({ maxPods: 1 })).reasons).toContain('would run 2 pods');
    expect(assessOn(fake, withKubelet({ kubeReserved: { memory: '1Gi' } })).reasons).toContain('static pod');
  });

  it('is judged by plan too', async () => {
    const cluster = new FakeFleet();
    cluster.pods = [WEB];
    cluster.configz = () => ({ ...CONFIGZ, staticPodPath: '/etc/pods' });
    const spec = specOf(
      manifest(memory('1Gi'), { initContainers: [{ restartPolicy: 'Always', ports: [{ hostPort: 80 }] }] }),
    );
    const planned = await cluster.planOfNode(spec);
    expect(planned).toMatchObject({ cost: 'drain', drainReasons: [expect.stringContaining('host port 80')] });
    expect(planned.otherChanges).toContain('start the static pod default/mine');
  });
});

it('a static pod that is there counts only as far as it grows, and its end is shown', async () => {
  const fake = node();
  const container = { ...memory('1Gi'), ports: [{ hostPort: 81 }] };
  await fake.apply(specOf(manifest(container)));
  const pods = [WEB, pod('mine-a', container, MIRROR)];
  const changed = (size: string) => assessOn(fake, specOf(manifest({ ...container, ...memory(size) })), pods);
  expect(changed('1900Mi')).toMatchObject({
    cost: 'none',
    words: [`write ${PATH}`, 'restart the static pod default/mine'],
  });
  expect(changed('2Gi').cost).toBe('drain');
  expect(assessOn(fake, undefined, pods).words).toContain('stop the static pod default/mine');
});
