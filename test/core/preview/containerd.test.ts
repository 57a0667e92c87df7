// A plan that is made from a node's report has to say what that node's agent will. The host is plain data.
import { describe, expect, it } from 'vitest';
import { formatPlan } from '../../../src/cli/plan/print-plan.ts';
import { assess } from '../../../src/core/change/assess.ts';
import { errorsIn } from '../../../src/core/values/diagnostic.ts';
import { FakeFleet } from '../../support/fake-fleet.ts';
import { cri, handler, keys, MAIN, MIRROR, PlainNode, type Start } from '../../support/plain-node.ts';
import { profileOf } from '../../support/fake-host/index.ts';
import { fakeNodeObject } from '../../support/survey.ts';
import { sweepRows } from '../../support/sweep.ts';

const OURS = '/etc/containerd/certs.d';
const IMPORT = '/etc/containerd/conf.d/99-nvidia.toml';
const path = (folders: string) => cri('.registry', `config_path = "${folders}"`);
const downloads = (count: number) => cri('', `max_concurrent_downloads = ${count}`);
const LOGIN = cri('.registry.configs."a.example".auth', 'username = "me"\npassword = "MARKER"');
const RUNC = `${handler('runc')}options.SystemdCgroup = true\n`;
const POD = {
  metadata: { name: 'a', namespace: 'shop', uid: 'a', ownerReferences: [{ kind: 'Job', name: 'a', controller: true }] },
  spec: { nodeName: 'a', runtimeClassName: 'kata', containers: [] },
};

const NODES: Record<string, Start> = {
  'an empty file': {},
  'config_path in effect': { text: RUNC + path(OURS) + downloads(8) },
  'containerd 2.1': { version: '2.1.9', text: RUNC + path(`${OURS}:/etc/docker/certs.d`) },
  'a login and a handler': {
    text: RUNC + handler('kata', 'io.containerd.kata.v2') + LOGIN.replace('a.example', 'b.example'),
  },
  'inline mirrors': { text: cri('.registry.mirrors."quay.io"', 'endpoint = ["https://MARKER"]') },
  'an import': {
    text: `imports = ["/etc/containerd/conf.d/*.toml"]\n${path(OURS)}`,
    files: { [IMPORT]: `version = 2\n${RUNC}` },
  },
  "another folder's mirrors": { text: path('/etc/certs'), folders: ['/etc/certs/docker.io'] },
  'an unread config_path': { text: path(OURS), changedSinceStart: [MAIN], reported: { registry: { configPath: '' } } },
  'an edit since a recorded start': {
    text: path(OURS),
    changedSinceStart: [MAIN],
    startedWith: { [MAIN]: 'version = 2' },
  },
  'a unit that kills containers': { text: path(OURS), killsContainers: 'its KillMode is control-group' },
};
const SPECS: Record<string, object> = {
  mirror: MIRROR,
  downloads: keys(downloads(8)),
  'login and downloads': keys(LOGIN + downloads(8)),
  handler: keys(handler('kata', 'io.containerd.kata-qemu.v2')),
  snapshotter: keys(cri('.containerd', 'snapshotter = "native"')),
  root: keys('root = "/data"'),
};

function fleetOf(node: PlainNode, applied?: object): FakeFleet {
  const fleet = new FakeFleet();
  fleet.pods = [POD];
  return fleet.addAgent(applied ? [fleet.store('batch', applied)] : [], node.report());
}

async function expectAgreement(node: PlainNode, applied: object | undefined, wanted: object | undefined) {
  const seen = { labels: {}, allocatable: {}, isReady: true, pressures: [], pods: [POD] };
  const own = assess(wanted ? [profileOf(wanted)] : [], node.facts(), seen, 'possible');
  const plan = await fleetOf(node, applied).plan(wanted);
  const { result, cost = 'none', containerd, drainReasons } = plan.nodes[0]!;
  const step = JSON.stringify({ applied, wanted });
  expect(JSON.stringify(plan) + JSON.stringify(node.report()), step).not.toContain('MARKER');
  expect(result === 'refused', step).toBe(errorsIn(own.diagnostics).length > 0);
  if (result === 'refused') return false;
  const names = own.items.filter(({ kind }) => kind === 'containerd').map(({ name }) => name);
  expect([cost, containerd.map(({ name }) => name), drainReasons], step).toEqual([own.cost, names, own.drainReasons]);
  node.commit(own.transaction);
  return true;
}

describe.each(sweepRows(Object.entries(NODES)))('on a node with %s', (_name, start) => {
  it.each(Object.entries(SPECS))('plan and agent agree on %s, on adding to it and on its removal', async (_, spec) => {
    const node = new PlainNode(start);
    if (!(await expectAgreement(node, undefined, spec))) return;
    const more = { ...spec, registries: [{ host: 'quay.io', mirrors: [{ url: 'https://other.example.com' }] }] };
    const applied = (await expectAgreement(node, spec, more)) ? more : spec;
    await expectAgreement(node, applied, undefined);
  });
});

describe('a plan', () => {
  it("shows the daemon's value, and the config_path that a mirror needs", async () => {
    const node = new PlainNode({ reported: { maxConcurrentDownloads: 3, registry: { configPath: '' } } });
    const text = formatPlan(await fleetOf(node).plan({ ...MIRROR, ...keys(downloads(8)) }));
    expect(text).toMatch(/containerd max_concurrent_downloads +3 +8\n/);
    expect(text).toMatch(/containerd registry.config_path +"" +\/etc\/containerd\/certs.d\n/);
    expect(text).toContain('Cost: 1 restart');
  });

  it('needs no restart where config_path is in effect', async () => {
    const planned = await fleetOf(new PlainNode({ text: path(OURS) })).planOfNode(MIRROR);
    expect(planned).toMatchObject({ cost: 'none', containerd: [], warnings: [] });
  });

  it('counts the restart that repairs a key which another program took out', async () => {
    const [node, spec] = [new PlainNode({}), keys(downloads(8))];
    await expectAgreement(node, undefined, spec);
    node.rewrite('version = 2\n');
    const planned = await fleetOf(node, spec).planOfNode({ ...spec, files: [{ path: '/etc/a', content: 'a' }] });
    expect(planned).toMatchObject({ cost: 'restart', containerd: [{ after: 8 }] });
  });

  it.each(['1.6.20', '2.1.9', '2.3.4'])(
    'from /configz takes containerd %s to need a restart, and says so',
    async (version) => {
      const fleet = new FakeFleet();
      fleet.nodes = [fakeNodeObject('a', { nodeInfo: { containerRuntimeVersion: `containerd://${version}` } })];
      expect(await fleet.planOfNode(MIRROR)).toMatchObject({
        cost: 'restart',
        containerd: [{ beforeUnknown: true, after: OURS }],
        warnings: [expect.stringContaining("/configz does not show containerd's configuration")],
      });
      expect(await fleet.planOfNode(keys('root = "/data"'))).toMatchObject({ result: 'unknown' });
    },
  );
});

it.each([MIRROR, keys(downloads(8))])('k3s refuses %j, however little is known of its containerd', async (spec) => {
  const fleet = new FakeFleet();
  fleet.nodes = [fakeNodeObject('a', { nodeInfo: { kubeletVersion: 'v1.34.3+k3s1' } })];
  expect(await fleet.planOfNode(spec)).toMatchObject({
    result: 'refused',
    reason: expect.stringContaining('This is k3s'),
  });
});

describe('a profile with a login', () => {
  const mirrors = [{ url: 'https://mirror.example.com', auth: { secretRef: { name: 'login' } } }];
  const spec = { registries: [{ host: 'docker.io', mirrors }] };
  const secret = (data: Record<string, string>) => ({
    metadata: { name: 'login' },
    type: 'kubernetes.io/basic-auth',
    data: Object.fromEntries(Object.entries(data).map(([key, value]) => [key, btoa(value)])),
  });
  const fleetWith = (secrets: object[] | undefined) =>
    Object.assign(fleetOf(new PlainNode({ text: path(OURS) })), { secrets });

  it('is planned without showing it', async () => {
    const plan = await fleetWith([secret({ username: 'me', password: 'MARKER' })]).plan(spec);
    expect(plan.nodes[0]).toMatchObject({ cost: 'none', warnings: [] });
    expect(plan.nodes[0]!.otherChanges).toContain(`write ${OURS}/docker.io/hosts.toml`);
    expect(JSON.stringify(plan)).not.toMatch(new RegExp(`MARKER|${btoa('me:MARKER')}`));
  });

  it('fails without its Secret', async () => {
    await expect(fleetWith([]).plan(spec)).rejects.toThrow('1 error');
  });

  it('is planned with a warning by someone who may not read Secrets', async () => {
    const warnings = [expect.stringContaining('Secrets and ConfigMaps were not checked')];
    expect(await fleetWith(undefined).planOfNode(spec)).toMatchObject({ cost: 'none', warnings });
  });
});
