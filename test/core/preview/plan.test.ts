import { describe, expect, it } from 'vitest';
import { configurationOf } from '../../../src/core/rollout/revisions/revisions.ts';
import { formatPlan } from '../../../src/cli/plan/print-plan.ts';
import { hasPendingChanges } from '../../../src/core/preview/plan-profile.ts';
import { ApiError } from '../../../src/kube/client.ts';
import { profileText } from '../../support/documents.ts';
import { CONFIGZ, FakeFleet } from '../../support/fake-fleet.ts';
import { nodetailor } from '../../support/run.ts';
import { fakeHostWith, fakeNodeObject, FLAG_FILE, reportFrom } from '../../support/survey.ts';

const config = (fields: object) => ({ kubelet: { config: fields } });

function pod(name: string, nodeName: string, container: object = {}, ownerKind?: string) {
  const ownerReferences = ownerKind ? [{ kind: ownerKind, name, controller: true }] : [];
  return {
    metadata: { name, namespace: 'shop', labels: { app: name }, ownerReferences },
    spec: { nodeName, containers: [container] },
    status: { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] },
  };
}

describe('with nothing installed', () => {
  it('prints values, cost, obstacles and order', async () => {
    const cluster = new FakeFleet();
    cluster.nodes = [
      ...['a', 'b', 'c', 'd'].map((name) => fakeNodeObject(name)),
      fakeNodeObject('e', { labels: { pool: 'web' } }),
    ];
    cluster.pods = [
      pod('db', 'a', { resources: { requests: { memory: '7Gi' } } }, 'StatefulSet'),
      pod('shell', 'a'),
      pod('logs', 'a', {}, 'DaemonSet'),
      pod('api', 'b', { readinessProbe: {} }, 'ReplicaSet'),
    ];
    cluster.budgets = [
      { metadata: { name: 'db', namespace: 'shop' }, spec: { selector: { matchLabels: { app: 'db' } } } },
    ];
    cluster.configz = (node) => {
      if (node === 'd') throw new ApiError(502, 'no route');
      return CONFIGZ;
    };
    const plan = await cluster.plan({
      ...config({ kubeReserved: { memory: '2Gi' } }),
      rollout: { maxUnavailable: '50%' },
    });
    expect(formatPlan(plan)).toMatchInlineSnapshot(`
      "Context test   Profile batch   new, revision 1
      Selects 4 of 5 nodes: 3 change, 0 refused, 1 unknown   (facts from /configz)

      3 nodes: kubelet 1.34, 4 CPUs, 8.0Gi   (a, b, c)
        SETTING              NOW    AFTER
        kubeReserved.memory  574Mi  2Gi
        allocatable memory   7.9Gi  6.5Gi

      Cost: 2 restart, 1 drain
        drain    a  its pods request 7168Mi of memory, and only 6618Mi would be allocatable
        blocked  a  a drain would delete pods with no controller (shop/shell): remove those pods, or set rollout.evictUnmanagedPods: true in batch
        blocked  a  budget shop/db allows 0 disruptions (db)
        warning  b  Before 1.35 a restart briefly marks probed pods unready: shop/api. Give their services a replica on another node.
      A test pod runs on 3 nodes, before and after the change.

      Not planned:
        unknown  d  /configz failed: no route

      Order: b, soak 1m, then 2 at a time.   Undo: nodetailor delete batch

      Time: about 3m, plus any wait for blocked drains.

      /configz shows no flags or files: plan --probe reads them, and names the layer that sets each value.
      "
    `);
  });

  it.each([
    [
      {},
      ['evictUnmanagedPods', 'deleteEmptyDirData'],
      /blocked .*shop\/shell.*\n.*blocked .*shop\/cache.*deleteEmptyDirData/,
    ],
    [
      { evictUnmanagedPods: true, deleteEmptyDirData: true },
      [],
      /lost .*shop\/shell.*\n.*lost .*emptyDir.*shop\/cache/,
    ],
  ])('names the pods that a drain would destroy, under %j', async (rollout, needs, text) => {
    const cluster = new FakeFleet();
    const cache: any = pod('cache', 'a', {}, 'Job');
    cache.spec.volumes = [
      { name: 'a', configMap: {} },
      { name: 'b', emptyDir: {} },
    ];
    cluster.pods = [pod('shell', 'a'), cache, pod('api', 'a', {}, 'ReplicaSet')];
    const plan = await cluster.plan({ ...config({ topologyManagerPolicy: 'restricted' }), rollout });
    expect(plan.nodes).toMatchObject([{ evictions: 3, lostPods: ['shop/shell'], lostData: ['shop/cache'], needs }]);
    expect(formatPlan(plan)).toMatch(text);
  });

  it.each([
    ['a value that is in effect', config({ maxPods: 29 }), { result: 'change', cost: 'none', settings: [] }],
    ['nothing', {}, { result: 'unchanged' }],
    ['a restart under drain: Always', { ...config({ maxPods: 20 }), rollout: { drain: 'Always' } }, { cost: 'drain' }],
    [
      'a drain under drain: Never',
      { ...config({ topologyManagerPolicy: 'restricted' }), rollout: { drain: 'Never' } },
      /Never/,
    ],
    ['more than the node has', config({ kubeReserved: { memory: '9Gi' } }), /8192Mi|8Gi/],
    ['what needs a new node', config({ cgroupDriver: 'systemd' }), /cannot be done on a running node/],
    ['tuning', { tuning: { cpu: { reserved: '0', isolated: '1-3' } } }, { result: 'unknown' }],
    [
      'a flag that may be there already',
      { kubelet: { flags: { 'cloud-provider': 'external' } } },
      { result: 'unknown' },
    ],
    [
      'what only real facts allow',
      config({ cpuManagerPolicy: 'static', kubeReserved: { cpu: '1' } }),
      { cost: 'drain' },
    ],
    ['more pods than EKS reserved for', config({ maxPods: 110 }), { warnings: [expect.stringContaining('1465Mi')] }],
  ])('judges %s', async (_name, spec, expected) => {
    const refusal = { result: 'refused', reason: expect.stringMatching(expected instanceof RegExp ? expected : '') };
    expect(await new FakeFleet().planOfNode(spec)).toMatchObject(expected instanceof RegExp ? refusal : expected);
  });

  it('lists other changes, and shows no header', async () => {
    const plan = await new FakeFleet().plan({
      ...config({ staticPodURLHeader: { Token: ['secret'] } }),
      registries: [{ host: 'quay.io', mirrors: [{ url: 'https://mirror.example', headers: { Token: 'secret' } }] }],
      files: [{ path: '/etc/example.conf', content: 'secret' }],
      sysctls: { 'vm.swappiness': '1' },
      units: [{ name: 'apt.timer', enabled: false }],
      dedicatedTo: ['example.com/gpu'],
    });
    expect(plan.nodes[0]!.otherChanges).toEqual([
      'mirrors of quay.io: https://mirror.example',
      'write /etc/containerd/certs.d/quay.io/hosts.toml',
      'write /etc/example.conf',
      'edit /etc/containerd/config.toml',
      'sysctl vm.swappiness: as found -> 1',
      'disable and stop the unit apt.timer',
      'restart the container runtime (containerd), and then the kubelet',
      'add the taint example.com/gpu:NoSchedule',
    ]);
    expect(JSON.stringify(plan)).not.toContain('secret');
  });

  it('refuses a platform where edits cannot last', async () => {
    const cluster = new FakeFleet();
    cluster.nodes = [fakeNodeObject('a', { nodeInfo: { kubeletVersion: 'v1.34.1+k3s1' } })];
    expect(await cluster.planOfNode(config({ maxPods: 20 }))).toMatchObject({ result: 'refused' });
  });

  it('plans 5,000 nodes with one list of pods, and tells them apart by their pods', async () => {
    const cluster = new FakeFleet();
    cluster.nodes = Array.from({ length: 5000 }, (_, index) => fakeNodeObject(`n${index}`));
    cluster.pods = [pod('one', 'n7'), pod('two', 'n7')];
    cluster.configz = (node) => ({ ...CONFIGZ, providerID: node });
    const plan = await cluster.plan(config({ maxPods: 2 }));
    expect(plan.nodes.filter(({ cost }) => cost !== 'restart').map(({ name }) => name)).toEqual(['n7']);
    expect(cluster.requests.filter((path) => path === '/api/v1/pods')).toHaveLength(1);
    expect(formatPlan(plan).split('\n').length).toBeLessThan(20);
  }, 60_000);
});

describe('a refusal', () => {
  it.each([
    config({ resolvConf: '/run/systemd/resolve/resolv.conf' }),
    config({ resolvConf: '' }),
    { kubelet: { flags: { 'resolv-conf': '/etc/other.conf' } } },
    { kubelet: { flags: { 'max-pods': '20' } } },
    { kubelet: { flags: { v: '4' } } },
  ])('does not come from a value in /configz that %j overrules', async (spec) => {
    expect(await new FakeFleet().planOfNode(spec)).toMatchObject({ result: 'change', cost: 'restart' });
  });

  it.each([
    ['nodetailor', 'DaemonSet', 'restart'],
    ['shop', 'DaemonSet', 'restart'],
    ['shop', 'ReplicaSet', 'drain'],
  ])('does not come from a pod in %s, of a %s, that no longer selects its node', async (namespace, owner, cost) => {
    const cluster = new FakeFleet();
    const stray: any = pod('stray', 'a', {}, owner);
    stray.metadata.namespace = namespace;
    stray.spec.nodeSelector = { 'nodetailor.dev/agent': 'true' };
    cluster.pods = [stray];
    expect(await cluster.planOfNode(config({ maxPods: 20 }))).toMatchObject({ result: 'change', cost });
  });

  it("of one of the kubelet's own files is foreseen with the node's facts, and warned of without", async () => {
    const spec = { files: [{ path: FLAG_FILE, content: 'KUBELET_EXTRA_ARGS=--v=2\n' }] };
    expect(await new FakeFleet().addAgent().planOfNode(spec)).toMatchObject({
      result: 'refused',
      reason: expect.stringContaining("distribution's kubelet files"),
    });
    expect((await new FakeFleet().planOfNode(spec)).warnings).toContainEqual(expect.stringContaining(FLAG_FILE));
  });
});

it.each([
  [config({ maxPods: 20 }), true, /A test pod runs on 1 node/],
  [{ ...config({ maxPods: 20 }), rollout: { testPod: 'Skip' } }, false, /nothing verifies that pods still start/],
  [{ dedicatedTo: ['example.com/gpu'] }, undefined, /^(?!.*test ?pod)/is],
])('says whether a test pod runs for %j', async (spec, testPod, text) => {
  const plan = await new FakeFleet().plan(spec);
  expect(plan.nodes[0]!.testPod).toBe(testPod);
  expect(formatPlan(plan)).toMatch(text);
});

describe('with agents', () => {
  const FIRST = { ...config({ maxPods: 20, kubeReserved: { cpu: '100m' } }), sysctls: { 'vm.swappiness': '1' } };

  /** The node has really been changed, so its report has the wrapper's layers. */
  let changed: Promise<any> | undefined;
  async function withFirstApplied(rollout?: object, plan?: object) {
    const fake = (changed ??= (async () => {
      const copy = fakeHostWith(['--max-pods=29', '--kube-reserved=memory=574Mi']);
      await copy.apply(FIRST);
      return reportFrom(copy);
    })());
    const cluster = new FakeFleet();
    return cluster.addAgent([cluster.store('batch', { ...FIRST, rollout })], await fake, plan);
  }

  it('finds nothing to do the second time, and reads no kubelet', async () => {
    const cluster = await withFirstApplied();
    const plan = await cluster.plan(FIRST);
    expect(plan.nodes).toMatchObject([{ result: 'unchanged', facts: 'agent' }]);
    expect(hasPendingChanges(plan)).toBe(false);
    expect(cluster.requests.filter((path) => /configz|v1\/pods/.test(path))).toEqual([]);
    expect(hasPendingChanges(await cluster.plan({ ...FIRST, rollout: { paused: true } }))).toBe(true);
  });

  it('names the layer of each value, and what a dropped setting goes back to', async () => {
    const plan = await (await withFirstApplied()).plan(config({ kubeReserved: { cpu: '100m', memory: '1Gi' } }));
    expect(plan.profiles).toMatchObject([{ revision: { from: 1, to: 2 }, undo: 'nodetailor rollback batch' }]);
    expect(plan.nodes[0]).toMatchObject({
      settings: [
        { name: 'kubeReserved.memory', before: '574Mi', after: '1Gi', setBy: { layer: 'flag', file: FLAG_FILE } },
        { name: 'maxPods', before: 20, after: 29, setBy: { layer: 'nodetailor' } },
      ],
      otherChanges: ['sysctl vm.swappiness: 1 -> as found'],
    });
  });

  it.each([
    ['is deleted', undefined],
    ['no longer selects it', { ...FIRST, nodeSelector: { matchLabels: { pool: 'other' } } }],
  ])('restores a node whose profile %s', async (_name, spec) => {
    const plan = await (await withFirstApplied()).plan(spec);
    expect(plan.nodes).toMatchObject([{ result: 'change', cost: 'restart', profiles: [], leaves: ['batch'] }]);
    expect(formatPlan(plan)).toContain('restored to how it was found');
  });

  it('leaves a node alone under deletionPolicy: Keep', async () => {
    const cluster = await withFirstApplied({ deletionPolicy: 'Keep' });
    expect(await cluster.planOfNode(undefined)).toMatchObject({ result: 'unchanged' });
  });

  it.each([
    [
      { hasWork: true, summary: ['write /etc/a'] },
      { result: 'change', cost: 'none', otherChanges: ['write /etc/a'] },
    ],
    [{ refusal: 'No room.' }, { result: 'refused', reason: 'No room.' }],
  ])("takes the agent's word %j", async (own, expected) => {
    expect(await (await withFirstApplied(undefined, own)).planOfNode(FIRST)).toMatchObject(expected);
  });

  describe("when the agent's list of changes is cut short", () => {
    const NEXT = {
      ...FIRST,
      ...config({ maxPods: 25, kubeReserved: { cpu: '100m' } }),
      dedicatedTo: ['example.com/a'],
    };
    async function planWith(own: object) {
      const { hash } = configurationOf([new FakeFleet().store('batch', NEXT)]);
      return (await withFirstApplied(undefined, { hash, hasWork: true, cost: 'restart', ...own })).planOfNode(NEXT);
    }

    it('still shows each predicted setting and taint, and counts only the rest', async () => {
      const plan = await planWith({ summary: ['write /etc/a'], omitted: 5 });
      expect(plan.settings).toMatchObject([{ name: 'maxPods', before: 20, after: 25 }]);
      expect(plan.otherChanges).toEqual([
        'write /etc/a',
        'add the taint example.com/a:NoSchedule',
        'and 3 more changes',
      ]);
    });

    it('shows a change once, however the agent words a setting', async () => {
      const plan = await planWith({
        summary: ['more pods', 'add the taint example.com/a:NoSchedule'],
        subjects: [
          { kind: 'setting', name: 'maxPods' },
          { kind: 'taint', name: 'example.com/a' },
        ],
      });
      expect(plan.settings).toHaveLength(1);
      expect(plan.otherChanges).toEqual(['add the taint example.com/a:NoSchedule']);
    });
  });

  it('does not call a node that has drifted unchanged', async () => {
    const cluster = await withFirstApplied(undefined, { hasWork: true, summary: ['sysctl vm.swappiness: 60 -> 1'] });
    const otherChanges = ['has drifted: sysctl vm.swappiness: 60 -> 1'];
    expect(await cluster.planOfNode({ ...FIRST, priority: 5 })).toMatchObject({ result: 'change', otherChanges });
  });

  it('does not trust a report from before a reboot', async () => {
    const cluster = await withFirstApplied();
    cluster.nodes = [fakeNodeObject('a', { nodeInfo: { bootID: 'later' } })];
    expect(await cluster.planOfNode(FIRST)).toMatchObject({ result: 'unknown' });
  });

  it.each([
    [0, { result: 'refused', reason: expect.stringContaining('disagree on kubelet.config.maxPods') }],
    [1, { result: 'change', profiles: ['batch', 'other'], settings: [{ name: 'maxPods', after: 21 }] }],
  ])('merges with a stored profile, at priority %i', async (priority, expected) => {
    const cluster = new FakeFleet().addAgent();
    cluster.store('other', config({ maxPods: 20 }));
    expect(await cluster.planOfNode({ ...config({ maxPods: 21 }), priority })).toMatchObject(expected);
  });

  it('refuses tuning that the node has not booted with', async () => {
    const planned = await new FakeFleet()
      .addAgent()
      .planOfNode({ tuning: { cpu: { reserved: '0', isolated: '1-3' } } });
    expect(planned).toMatchObject({ result: 'refused', reason: expect.stringContaining('reboot') });
  });
});

describe('the files', () => {
  const SELECTOR = 'nodeSelector: {matchLabels: {pool: batch}}';
  it.each([
    ['no selector', profileText('kubelet: {config: {maxPods: 20}}'), /needs a nodeSelector/],
    [
      'a mistyped field',
      profileText(`${SELECTOR}\nkubelet: {config: {maxPod: 20}}`),
      /<stdin>:6:.*Did you mean maxPods/s,
    ],
    ['one name twice', `${profileText(SELECTOR)}---\n${profileText(SELECTOR)}`, /Two profiles are named test/],
    ['a kubelet file', 'apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n', /init NAME --from/],
    ['nothing', '', /error/],
  ])('are refused before any cluster is asked, for %s', async (_name, input, message) => {
    const { status, stdout, stderr } = await nodetailor(['plan', '-', '--kubeconfig', '/absent'], { input });
    expect(stderr).toMatch(message);
    expect(status).toEqual(1);
    expect(stdout).toEqual('');
  });
});
