// Health gates on real nodes, with Debian's Prometheus. Each test goes on from the one before.
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, beforeEach, expect, it } from 'vitest';
import { QUERIES } from '../support/queries.ts';
import { apply, cli, profile, showLogsOnFailure, succeeds, tryApply, useFleetLab } from './support/fleet.ts';
import { describeInFull } from './support/judges.ts';
import { eventually, get, kubectl, lab, onNode } from './support/lab.ts';
import { ask, CRITICAL_ALERTS, GUARDED_URL, PROMETHEUS_URL } from './support/prometheus.ts';
import { setAlert, startPrometheus, TOKEN } from './support/prometheus.ts';

const VERSION_FILE = '/etc/shop-version';
const GUARDED = {
  url: GUARDED_URL,
  query: CRITICAL_ALERTS,
  tokenFrom: { secretKeyRef: { name: 'prometheus', key: 'token' } },
  caFrom: { secretKeyRef: { name: 'prometheus', key: 'ca.crt' } },
};
const PODS = { namespace: 'default', selector: { matchLabels: { app: 'shop' } } };
const ALL_GATES = [
  { nodeCondition: { type: 'DiskPressure', status: 'False' } },
  { podsReady: PODS },
  { prometheus: GUARDED },
];

const shop = (version: string, gates: object[] = ALL_GATES) =>
  profile({
    files: [{ path: VERSION_FILE, content: version }],
    rollout: { gates, gateTimeout: '10s', stableFor: '5s', testPod: 'Skip' },
  });
const versions = () => Promise.all(['node1', 'node2'].map((node) => onNode(node, `cat ${VERSION_FILE} || true`)));
const setGates = (gates: object[]) =>
  lab([
    'kubectl',
    'patch',
    'nodeprofile/workers',
    '--type=merge',
    '-p',
    JSON.stringify({ spec: { rollout: { gates } } }),
  ]);

function awaitReady(reason: string, message: RegExp): Promise<void> {
  return eventually(async () => {
    const { metadata, status } = await get('nodeprofile workers');
    expect(status.conditions.find(({ type }: any) => type === 'Ready')).toMatchObject({
      reason,
      message: expect.stringMatching(message),
      observedGeneration: metadata.generation,
    });
  }, 45);
}

/** Its pod is Ready unless the node's file says "broken", which the kubelet does not mind. */
async function deployShop(): Promise<void> {
  const { matchLabels } = PODS.selector;
  const container = {
    name: 'shop',
    image: 'lab.local/busybox:1',
    command: ['sleep', '9999'],
    volumeMounts: [{ name: 'etc', mountPath: '/host/etc', readOnly: true }],
    readinessProbe: {
      exec: { command: ['sh', '-c', `! grep -q broken /host${VERSION_FILE}`] },
      periodSeconds: 1,
      failureThreshold: 1,
      timeoutSeconds: 10,
    },
  };
  const pod = { containers: [container], volumes: [{ name: 'etc', hostPath: { path: '/etc' } }] };
  await kubectl('apply -f -', {
    apiVersion: 'apps/v1',
    kind: 'DaemonSet',
    metadata: { name: 'shop' },
    spec: { selector: { matchLabels }, template: { metadata: { labels: matchLabels }, spec: pod } },
  });
}

describeInFull('health gates', 'cluster', () => {
  useFleetLab(2, 2);
  beforeEach(showLogsOnFailure);
  beforeAll(async () => {
    const [{ ca }] = await Promise.all([startPrometheus(), deployShop(), kubectl('create namespace nodetailor')]);
    const stringData = { token: `${TOKEN}\n`, wrong: `${TOKEN}-old`, 'ca.crt': ca };
    const metadata = { name: 'prometheus', namespace: 'nodetailor' };
    await kubectl('create -f -', { apiVersion: 'v1', kind: 'Secret', metadata, stringData });
  });

  it('finds a slip in just those queries that the server rejects', async () => {
    for (const [query, slip] of QUERIES) expect((await ask(query)).status, query).toBe(slip ? 'error' : 'success');
  });

  it("quotes the server's error for a bad query, and changes no node", async () => {
    const { status, stderr } = await tryApply(
      shop('1', [{ prometheus: { url: PROMETHEUS_URL, query: 'rat(up[1m])' } }]),
    );
    expect(stderr).toMatch(/\(Invalid\): gate 1 \(prometheus rat\(up\[1m\]\)\) is invalid: .*unknown function/);
    expect(status).toBe(1);
    expect(await versions()).toEqual(['', '']);
  });

  it('starts no node while a gate fails or cannot be read, and says what it saw', async () => {
    await setAlert(true);
    const wrongToken = { secretKeyRef: { name: 'prometheus', key: 'wrong' } };
    const cases: [object, string, RegExp][] = [
      [{ prometheus: { ...GUARDED, query: 'scalar(up)' } }, 'Invalid', /returns a scalar/],
      [{ prometheus: { ...GUARDED, url: PROMETHEUS_URL, caFrom: undefined } }, 'Invalid', /token would go .* http:/],
      [{ prometheus: { ...GUARDED, tokenFrom: wrongToken } }, 'GateFailing', /cannot be read: HTTP 401/],
      [{ prometheus: { ...GUARDED, caFrom: undefined } }, 'GateFailing', /cannot be read: .*self.signed/],
      [
        { prometheus: { url: `${PROMETHEUS_URL}/graph`, query: 'up == 0' } },
        'GateFailing',
        /cannot be read: HTTP [34]0\d/,
      ],
      [{ podsReady: { ...PODS, namespace: 'shoop' } }, 'GateFailing', /no node has such a pod/],
      [{ nodeCondition: { type: 'KernelDeadlock', status: 'False' } }, 'GateFailing', /no condition KernelDeadlock/],
      [{ prometheus: GUARDED }, 'GateFailing', /fails: it returns 1 series: ALERTS\{alertname="ShopErrors"/],
    ];
    for (const [gate, reason, message] of cases) {
      await setGates([gate]);
      await awaitReady(reason, message);
    }
    expect((await cli('status workers')).stdout).toContain('ShopErrors');
    expect(await versions()).toEqual(['', '']);
  });

  it('goes on by itself once they pass, and then writes nothing', async () => {
    await setGates(ALL_GATES);
    await setAlert(false);
    await succeeds(cli('status workers --wait'));
    expect(await versions()).toEqual(['1', '1']);
    const written = async () =>
      (await get('nodeprofiles,nodestates')).items.map(({ metadata, kind }: any) =>
        kind === 'NodeState' ? metadata.generation : metadata.resourceVersion,
      );
    await sleep(3000);
    const before = await written();
    await sleep(9000);
    expect(await written()).toEqual(before);
  });

  it("halts when the canary's pod suffers, and lets a correction through to that node", async () => {
    const { status, stderr } = await tryApply(shop('broken'));
    expect(stderr).toMatch(
      /\(Halted\): node1: .* within 10s: gate 2 \(podsReady app=shop in default\) fails: default\/shop-/,
    );
    expect(status).toBe(1);
    expect(await versions()).toEqual(['broken', '1']);
    expect((await get('nodeprofile workers')).status.goodRevisions).toEqual([1]);

    await apply(shop('3'));
    expect(await versions()).toEqual(['3', '3']);
  });

  it('shows the token nowhere', async () => {
    const logs = await kubectl('logs -n nodetailor -l app.kubernetes.io/name=nodetailor --tail 5000');
    const objects = await kubectl('get nodeprofiles,nodestates,nodeprofilerevisions,events -A -o json');
    expect(logs).toContain('GateFailing');
    expect(logs + objects).not.toContain(TOKEN);
  });

  it('rolls back and deletes while an alert fires', async () => {
    await setAlert(true);
    await succeeds(cli('rollback workers'));
    expect(await versions()).toEqual(['1', '1']);
    await succeeds(cli('delete workers --yes'));
    expect(await versions()).toEqual(['', '']);
  });
});
