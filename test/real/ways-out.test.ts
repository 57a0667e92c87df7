// What keeps a fleet from being stuck, on an installation from the printed manifests. Each test goes on from the one before.
import { beforeAll, beforeEach, expect, it } from 'vitest';
import { awaitCondition, awaitPhase, cli, IMAGE, nodeStatus, ownPods, profile } from './support/fleet.ts';
import { showLogsOnFailure, succeeds, useFleetLab } from './support/fleet.ts';
import { describeInFull } from './support/judges.ts';
import { configz, eventually, get, isReady, kubectl, onNode } from './support/lab.ts';
import { releasedCli } from './support/released.ts';

const KARPENTER = 'karpenter.sh/do-not-disrupt';
const AUTOSCALER = 'cluster-autoscaler.kubernetes.io/scale-down-disabled';
const TAINT = 'example.com/starting';
const RESCUE = 'sh /var/lib/nodetailor/restore.sh';

const revision = (content: string, rollout: object = {}, rest: object = {}) =>
  profile({
    kubelet: { config: { maxPods: 50 } },
    files: [{ path: '/etc/example.conf', content }],
    rollout: { startupTaint: TAINT, ...rollout },
    ...rest,
  });
const annotationsOf = async (node: string) => (await get(`node ${node}`)).metadata.annotations;
const fileOn = (node: string) => onNode(node, 'cat /etc/example.conf');

async function toleratesDevice() {
  const containers = [
    { name: 'main', image: 'lab.local/busybox:1', resources: { limits: { 'example.com/device': 1 } } },
  ];
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'probe' }, spec: { containers } };
  const { spec } = JSON.parse(await kubectl('create --dry-run=server -o json -f -', pod));
  return JSON.stringify(spec.tolerations).includes('example.com/device');
}

const KEEP_TAINT = {
  apiVersion: 'v1',
  kind: 'List',
  items: [
    {
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'ValidatingAdmissionPolicy',
      metadata: { name: 'pool-taints' },
      spec: {
        matchConstraints: {
          resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['nodes'] }],
        },
        validations: [
          { expression: "!request.userInfo.username.contains('nodetailor')", message: 'pool taints cannot be removed' },
        ],
      },
    },
    {
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'ValidatingAdmissionPolicyBinding',
      metadata: { name: 'pool-taints' },
      spec: { policyName: 'pool-taints', validationActions: ['Deny'] },
    },
  ],
};

describeInFull('the ways out', 'cluster', () => {
  useFleetLab(2, 2);
  beforeEach(showLogsOnFailure);
  let manifests: string;

  async function install() {
    await kubectl('apply -f -', manifests);
    await kubectl('wait crd/nodeprofiles.nodetailor.dev --for=condition=Established');
  }

  beforeAll(async () => {
    manifests = (await succeeds(cli(`install --dry-run ${IMAGE.join(' ')}`))).stdout;
  });

  it("replaces the release's installation, and every request to the webhook is served while its port changes", async () => {
    await succeeds(releasedCli(`install ${IMAGE.join(' ')}`));
    await eventually(toleratesDevice);
    const answers: unknown[] = [];
    let isOver = false;
    const asking = (async () => {
      while (!isOver) answers.push(await toleratesDevice().catch(String));
    })();
    const isUpgraded = async () => {
      const ports = (await ownPods('controller')).map(
        ({ spec }) => spec.containers[0].ports.find(({ name }) => name === 'webhook').containerPort,
      );
      return ports.join() === '10250,10250';
    };
    await install()
      .then(() => eventually(isUpgraded))
      .finally(() => (isOver = true));
    await asking;
    expect(answers.length).toBeGreaterThan(10);
    expect(answers.filter((answer) => answer !== true)).toEqual([]);
  });

  it('keeps the canary from both autoscalers through its soak, and removes only its own annotations', async () => {
    await kubectl(`annotate node node1 ${AUTOSCALER}=true`);
    await kubectl('apply -f -', revision('one', { soak: '10m' }));
    await eventually(async () => expect((await nodeStatus('node2')).message).toMatch(/soaks/), 150);
    expect(await annotationsOf('node1')).toMatchObject({ [KARPENTER]: 'true', [AUTOSCALER]: 'true' });
    expect(await annotationsOf('node2')).not.toHaveProperty([KARPENTER]);

    await kubectl('apply -f -', revision('one'));
    await awaitCondition('workers', 'Ready');
    const after = await annotationsOf('node1');
    expect(after[AUTOSCALER]).toBe('true');
    expect(Object.keys(after).filter((key) => /karpenter|nodetailor/.test(key))).toEqual([]);
  });

  it('repairs drift to the last good revision while a newer one is refused', async () => {
    await kubectl('apply -f -', revision('two', {}, { sysctls: { 'net.core.no_such_key': '1' } }));
    await awaitPhase('node1', 'Refused');
    await onNode('node1', 'printf edited >/etc/example.conf');
    await eventually(async () => expect(await fileOn('node1')).toBe('one'), 60);
    await eventually(async () => expect(await nodeStatus('node1')).toMatchObject({ phase: 'Refused', drift: [] }), 30);
    await succeeds(cli('rollback workers --timeout 1m'));
  });

  it('shows why the API server denies the removal of a startup taint', async () => {
    await kubectl('apply -f -', KEEP_TAINT);
    const asController = '--as system:serviceaccount:nodetailor:controller --dry-run=server';
    await eventually(
      () => expect(kubectl(`patch node node2 -p {"spec":{}} ${asController}`)).rejects.toThrow(/pool/),
      20,
    );
    await kubectl(`taint node node2 ${TAINT}:NoSchedule`);
    expect((await awaitCondition('workers', 'Degraded', 'NodePatchDenied')).message).toMatch(
      /node2.*cannot be removed/,
    );
    expect(await kubectl('get events --field-selector involvedObject.name=node2')).toContain('NodePatchDenied');
    await kubectl('delete -f -', KEEP_TAINT);
    await awaitCondition('workers', 'Ready');
  });

  it('is removed by kubectl in the middle of a rollout, and the nodes keep what they have', async () => {
    await kubectl('apply -f -', revision('three', { soak: '10m' }));
    await eventually(async () => expect((await nodeStatus('node2')).message).toMatch(/soaks/));
    await kubectl('delete --timeout 100s -f -', manifests);

    expect(await fileOn('node1')).toEqual('three');
    expect(await fileOn('node2')).toEqual('one');
    expect((await configz('node1')).maxPods).toBe(50);
    const nodes = (await get('nodes')).items.map(({ metadata, spec }: any) => [metadata, spec]);
    expect(JSON.stringify(nodes)).not.toMatch(/nodetailor|karpenter/);
    const kinds = 'crds,namespaces,clusterroles,clusterrolebindings,mutatingwebhookconfigurations';
    await eventually(async () => expect(await kubectl(`get ${kinds} -o name`)).not.toContain('nodetailor'), 30);
  });

  it('is not Ready while a changed node is down, and finishes a deletion once that node is rescued', async () => {
    if ((await kubectl('get crds -o name')) === '') await install();
    await kubectl('apply -f -', revision('four'));
    await awaitCondition('workers', 'Ready');
    const agent = (
      await get('pods -n nodetailor -l app.kubernetes.io/component=agent --field-selector spec.nodeName=node2')
    ).items[0];
    const id = agent.status.containerStatuses[0].containerID.replace('containerd://', '');
    await onNode('node2', `systemctl stop kubelet && ctr -n k8s.io tasks kill -s KILL ${id}`);
    await eventually(async () => !(await isReady('node2')));
    expect(await cli('status workers')).toMatchObject({ status: 1, stdout: expect.stringContaining(RESCUE) });

    const stopped = await cli('delete workers --yes --timeout 20s');
    expect(stopped).toMatchObject({ status: 1, stderr: expect.stringMatching(`node2.*${RESCUE}`) });
    await onNode('node2', RESCUE);
    await kubectl('wait --for=delete nodeprofile/workers --timeout=100s');
    expect((await configz('node2')).maxPods).toBe(110);
  });

  it('lets uninstall finish a removal by kubectl during which no controller ran', async () => {
    if ((await kubectl('get crds -o name')) === '') await install();
    await kubectl('apply -f -', revision('five', { paused: true }));
    await eventually(async () => (await get('nodeprofile workers')).metadata.finalizers !== undefined);
    await kubectl('scale deployment/controller -n nodetailor --replicas 0');
    await eventually(async () => (await ownPods('controller')).length === 0);
    await expect(kubectl('delete --timeout 15s -f -', manifests)).rejects.toThrow('timed out');

    await succeeds(cli('uninstall'));
    expect(await kubectl('get crds,namespaces,clusterroles,clusterrolebindings -o name')).not.toContain('nodetailor');
    expect(JSON.stringify((await get('nodes')).items.map(({ metadata }: any) => metadata))).not.toContain('nodetailor');
  });
});
