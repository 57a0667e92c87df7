// A marker in every field that can hold a secret, under the last release and after an upgrade. Then a search for it.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, beforeEach, expect, it } from 'vitest';
import { output, scratch } from '../support/run.ts';
import {
  apply,
  awaitCondition,
  cli,
  IMAGE,
  ownPods,
  profile,
  showLogsOnFailure,
  succeeds,
  tryApply,
  useFleetLab,
} from './support/fleet.ts';
import { describeInFull, describeReal } from './support/judges.ts';
import { eventually, get, kubectl, onNode } from './support/lab.ts';
import { addViewer, leaksIn, leaksOnNode, leaksToViewer, marker, watchHashesOf } from './support/leaks.ts';
import { releasedCli } from './support/released.ts';
import { agentOn, kubeletPid, rolledOut } from './support/updater.ts';

const STATIC_PODS_PORT = 18080;
const PUBLIC_FILE = '/etc/example/public';
const PUBLIC_UNIT = '/etc/systemd/system/example.service';

const url = (field: string) => `http://user:${marker(field)}@127.0.0.1:${STATIC_PODS_PORT}/pods`;
const header = (field: string) => `Authorization:${marker(field)}`;

/** A kubelet whose staticPodURL never answers does not clean up after pods. A login over http:// must stay on the node. */
async function serveNoStaticPods(node: string): Promise<void> {
  const files = {
    '/opt/no-pods.sh': `sed -n '/^.$/q'\nprintf 'HTTP/1.0 200 OK\\r\\nContent-Length: 0\\r\\n\\r\\n'\n`,
    '/etc/systemd/system/no-pods.socket': `[Socket]\nListenStream=127.0.0.1:${STATIC_PODS_PORT}\nAccept=yes\n`,
    '/etc/systemd/system/no-pods@.service': '[Service]\nStandardInput=socket\nExecStart=/bin/sh /opt/no-pods.sh\n',
  };
  for (const [path, content] of Object.entries(files)) await onNode(node, `mkdir -p /opt; cat >${path}`, content);
  await onNode(node, 'systemctl daemon-reload; systemctl start no-pods.socket');
}

function readHostsFiles(node: string): Promise<string> {
  const mirrors = '[plugins."io.containerd.grpc.v1.cri".registry]\nconfig_path = "/etc/containerd/certs.d"\n';
  return onNode(node, 'cat >>/etc/containerd/config.toml; systemctl restart containerd', mirrors);
}

function parts(stage: string) {
  const mirror = { url: 'https://mirror.invalid', headers: { Authorization: `Bearer ${marker(`${stage}Mirror`)}` } };
  // Nothing answers there. The release has no such field, and verifies nothing.
  const unverified = ['old', 'provider'].includes(stage) ? {} : { verify: false };
  return {
    registries: [{ host: 'registry.invalid', mirrors: [{ ...mirror, ...unverified }] }],
    files: [
      { path: '/etc/example/private', mode: '0600', content: marker(`${stage}File`) },
      { path: PUBLIC_FILE, mode: '0644', content: marker(`${stage}Public`) },
    ],
    units: [
      {
        name: 'example.service',
        content: `# ${marker(`${stage}Unit`)}\n[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n`,
      },
    ],
  };
}

function withFields(stage: string, config: object = {}) {
  const staticPodURLHeader = { Authorization: [marker(`${stage}Header`)] };
  const kubelet = { config: { staticPodURL: url(`${stage}Url`), staticPodURLHeader, ...config } };
  return profile({ ...parts(stage), kubelet });
}

function withFlags(stage: string, flags: object = {}) {
  const own = { 'manifest-url': url(`${stage}UrlFlag`), 'manifest-url-header': header(`${stage}HeaderFlag`) };
  return profile({ ...parts(stage), kubelet: { flags: { ...own, ...flags } } });
}

function providerFile(): string {
  const { registries, files } = parts('provider');
  const spec = { profile: { machine: { kubeletVersion: '1.33' }, registries, files } };
  const file = join(scratch({}), 'provider.json');
  const provider = { apiVersion: 'nodetailor.dev/v1alpha1', kind: 'GardenerProvider', metadata: { name: 'a' }, spec };
  writeFileSync(file, JSON.stringify(provider));
  return file;
}

/** On node2. The flags are parted by a line break, since the command is split at blanks. */
async function modifyKubelet(command: typeof cli, stage: string, ...more: string[]): Promise<string> {
  // With a header, 0.1.0 already made the file private.
  const headerFlag = stage === 'oldCri' ? [] : [`--manifest-url-header=${header(`${stage}Header`)}`];
  const flags = [`--manifest-url=${url(`${stage}Url`)}`, ...headerFlag, ...more];
  const options = `${IMAGE.join(' ')} --stable-for 2s --verify-timeout 25s --node-selector pool=b`;
  const printed = await succeeds(command(`cri modify-kubelet --custom_kubelet_config=${flags.join('\n')} ${options}`));
  await kubectl('apply -f -', printed.stdout);
  return printed.stderr;
}

async function leaksEverywhere(): Promise<string[]> {
  const found = await Promise.all([
    leaksToViewer(),
    ...['node1', 'node2'].map((node) => leaksOnNode(node, [PUBLIC_FILE, PUBLIC_UNIT])),
    kubectl('get nodestates,leases -A -o json').then((text) => leaksIn('a NodeState or a Lease', text)),
    get('nodeprofile workers').then(({ status }) => leaksIn("the profile's status", JSON.stringify(status))),
  ]);
  return found.flat();
}

describeReal('secrets', 'cluster', () => {
  useFleetLab(2, 1);
  beforeEach(showLogsOnFailure);
  beforeAll(async () => {
    await addViewer();
    await kubectl('label node node2 pool=b');
    await readHostsFiles('node1');
    await Promise.all(['node1', 'node2'].map(serveNoStaticPods));
  });

  it('are found under the release, which shows that the search works', async () => {
    await succeeds(releasedCli(`install --provider ${providerFile()} ${IMAGE.join(' ')}`));
    await modifyKubelet(releasedCli, 'oldCri');
    await succeeds(releasedCli(`apply - --yes --timeout 2m`, withFields('old')));
    await rolledOut();
    const leaks = (await leaksEverywhere()).join('\n');
    if (process.env.SHOW) process.stderr.write(`${leaks}\n`);
    for (const place of [/^ControllerRevision .*oldMirror/m, /^ConfigMap .*providerFile/m, /^DaemonSet .*oldCriUrl/m]) {
      expect(leaks).toMatch(place);
    }
    expect(leaks).toMatch(/^the log of agent.*oldUrl/m);
    expect(leaks).toMatch(/^\/.*oldCriUrl/m);
  });

  it('are not found after an upgrade by kubectl apply, which restarts no kubelet', async () => {
    expect(await cli('status')).toMatchObject({ status: 1, stderr: expect.stringContaining('nodetailor install') });
    const pids = () => Promise.all(['node1', 'node2'].map(kubeletPid));
    const ofProfiles = 'controllerrevisions -n nodetailor -l nodetailor.dev/profile-revision';
    const [before, [revision], { spec }] = [await pids(), (await get(ofProfiles)).items, await get('nodestate node1')];

    const manifests = await succeeds(cli(`install --dry-run --provider ${providerFile()} ${IMAGE.join(' ')}`));
    await kubectl('apply -f -', manifests.stdout);
    await modifyKubelet(cli, 'oldCri');
    await Promise.all([rolledOut(), kubectl('rollout status ds/agent -n nodetailor --timeout=60s')]);
    await eventually(() => succeeds(cli('status workers --wait --timeout 30s')), 45);

    expect((await get(`nodeprofilerevision -n nodetailor ${revision.metadata.name}`)).data).toEqual(revision.data);
    const { profiles } = JSON.parse((await cli('status workers --history -o json')).stdout);
    expect(profiles[0].history).toMatchObject([{ revision: 1, createdAt: revision.metadata.creationTimestamp }]);
    // The replaced pods and their templates take a moment to go.
    await eventually(async () => (await leaksToViewer()).length === 0, 20).catch(() => undefined);
    expect.soft(await leaksEverywhere()).toEqual([]);
    expect(await pids()).toEqual(before);
    expect((await get('nodestate node1')).spec).toMatchObject({ desired: spec.desired, turn: spec.turn });
  });

  it("leave a node's accounts no way to other nodes' pods, or to a log", async () => {
    const logs = [
      `/api/v1/namespaces/nodetailor/pods/${(await ownPods('controller'))[0].metadata.name}/log`,
      `/api/v1/namespaces/nodetailor/pods/${(await ownPods('agent'))[0].metadata.name}/log`,
      `/api/v1/namespaces/kube-system/pods/${(await agentOn('node2')).metadata.name}/log`,
    ];
    const lists = ['/api/v1/pods', '/api/v1/namespaces/nodetailor/pods', '/api/v1/namespaces/kube-system/pods'];
    for (const account of ['nodetailor:agent', 'kube-system:kubelet-config-updater']) {
      for (const path of [...logs, ...lists, '/api/v1/nodes/node1', '/api/v1/nodes/node1/proxy/pods']) {
        await expect(kubectl(`get --raw ${path} --as system:serviceaccount:${account}`), path).rejects.toThrow(
          'Forbidden',
        );
      }
    }
  });

  it('are not found after a change that stays and one that fails, nor in what the commands print', async () => {
    const printed = [(await succeeds(cli('plan -', withFlags('new')))).all, await modifyKubelet(cli, 'newCri')];
    printed.push((await succeeds(tryApply(withFlags('new')))).all);
    await rolledOut();
    const leaks = await leaksEverywhere();

    // This kubelet starts, and only the API server can tell that it is shut out.
    const wrongAuthority = '/var/lib/kubelet/pki/kubelet.crt';
    printed.push(await modifyKubelet(cli, 'badCri', `--client-ca-file=${wrongAuthority}`));
    const failed = await tryApply(withFields('bad', { authentication: { x509: { clientCAFile: '/etc/absent.crt' } } }));
    expect(failed).toMatchObject({ status: 1, all: expect.stringContaining('/etc/absent.crt') });
    await eventually(async () =>
      expect(await kubectl('get events -n kube-system')).toContain('could no longer reach the kubelet'),
    );
    const commands = ['status', 'status -o json', 'status --node node1 -o json', 'inspect', 'inspect -o json'];
    const answers = await Promise.all([
      ...commands.map((each) => cli(each)),
      cli('plan - -o json', withFields('next')),
    ]);
    printed.push(failed.all, ...answers.map(({ all }) => all));

    leaks.push(...printed.flatMap((text) => leaksIn(text.split('\n')[0]!, text)), ...(await leaksEverywhere()));
    expect(leaks).toEqual([]);
    expect(await onNode('node1', 'cat /etc/example/private')).toBe(marker('newFile'));
    expect(await kubectl('get pods -A')).not.toContain('placeholder');
  });
});

describeInFull('values from Secrets', 'cluster', () => {
  const [NODES, TOKEN, HOSTS] = [
    ['node1', 'node2'],
    '/etc/example/token',
    '/etc/containerd/certs.d/docker.io/hosts.toml',
  ];
  const AS_AGENT = '--as system:serviceaccount:nodetailor:agent';
  const printed: string[] = [];
  const noted = async (running: ReturnType<typeof cli>) => {
    const ran = await running;
    printed.push(ran.all);
    return ran;
  };
  const tokens = () => Promise.all(NODES.map((node) => onNode(node, `cat ${TOKEN}`)));
  const revision = async () => (await get('nodeprofile workers')).status.revision;

  function put(kind: string, name: string, fields: object): Promise<string> {
    const object = { apiVersion: 'v1', kind, metadata: { name, namespace: 'nodetailor' }, ...fields };
    return kubectl('apply --server-side --force-conflicts -f -', object);
  }

  function putToken(field: string, key = 'token'): Promise<string> {
    watchHashesOf(marker(field));
    return put('Secret', 'example', { data: { [key]: btoa(marker(field)), other: btoa(marker('unreferenced')) } });
  }

  function putLogin(field: string): Promise<string> {
    const [password, pair] = [marker(field), `puller:${marker(field)}`];
    watchHashesOf(password, pair, `Basic ${btoa(pair)}`);
    const data = { username: btoa('puller'), password: btoa(`${password}\n`) };
    return put('Secret', 'login', { type: 'kubernetes.io/basic-auth', data });
  }

  function referring(rollout: object = {}) {
    const caFrom = { configMapKeyRef: { name: 'authority', key: 'ca.crt' } };
    const mirrors = [{ url: 'https://10.77.0.1:5000', auth: { secretRef: { name: 'login' } }, caFrom }];
    const files = [{ path: TOKEN, contentFrom: { secretKeyRef: { name: 'example', key: 'token' } } }];
    return profile({ registries: [{ host: 'docker.io', mirrors }], files, rollout });
  }

  useFleetLab(2, 2);
  beforeEach(showLogsOnFailure);
  beforeAll(async () => {
    await addViewer();
    const folder = (await output('lab/registry.sh', ['up'])).trim();
    await output('lab/registry.sh', ['logins', `puller:${marker('login')}`]);
    await kubectl('create namespace nodetailor');
    await put('ConfigMap', 'authority', { data: { 'ca.crt': readFileSync(join(folder, 'ca.crt'), 'utf8') } });
    await putLogin('login');
    await Promise.all(NODES.map(readHostsFiles));
    // The file that is replaced is somebody else's, and public.
    await onNode('node1', `mkdir -p /etc/example; echo found >${TOKEN}; chown 4711 ${TOKEN}`);
  });

  it('reach no node while one is missing, and then only root', async () => {
    const missing = 'The Secret example was not found';
    expect.soft(await tryApply(referring())).toMatchObject({ status: 1, all: expect.stringContaining(missing) });
    await putToken('first', 'misspelt');
    await succeeds(cli(`install ${IMAGE.join(' ')}`));
    await kubectl('apply -f -', referring());
    await eventually(async () => {
      expect((await awaitCondition('workers', 'Degraded', 'Invalid')).message).toContain('example has no key token');
    }, 20);
    expect((await get('nodestates,nodeprofilerevisions -A')).items).toEqual([]);

    await putToken('first');
    await succeeds(noted(cli('status workers --wait --timeout 3m')));
    expect(await tokens()).toEqual([marker('first'), marker('first')]);
    expect.soft(await onNode('node1', `stat -c '%a %u' ${TOKEN} ${HOSTS}`)).toMatch(/^600 0\n600 0\s*$/);
    watchHashesOf(await onNode('node1', `cat ${HOSTS}`));
    expect(await cli('plan - -o json', referring())).toMatchObject({
      status: 0,
      stdout: expect.not.stringContaining('"result": "change"'),
    });
  });

  it('are all that an agent can read, also after another install', async () => {
    await succeeds(cli(`install ${IMAGE.join(' ')}`));
    const [{ data }] = (await get('nodeprofilerevisions -n nodetailor')).items;
    const copy = await get(`secret -n nodetailor ${data.values.secret} ${AS_AGENT}`);
    expect(atob(copy.data['values.json'])).toContain(marker('first'));
    expect(atob(copy.data['values.json'])).not.toContain(marker('unreferenced'));
    for (const what of ['secret webhook-tls', 'secret example', 'secret login', 'secrets', 'configmaps']) {
      await expect(get(`${what} -n nodetailor ${AS_AGENT}`), what).rejects.toThrow('Forbidden');
    }
  });

  it('change on the canary first, and come back with a rollback', async () => {
    await kubectl('apply -f -', referring({ soak: '10m' }));
    await kubectl('label secret -n nodetailor example team=a');
    await putToken('second');
    await eventually(async () => (await get('nodeprofile workers')).status.updated === 1, 60);
    expect([await revision(), await tokens()]).toEqual([2, [marker('second'), marker('first')]]);
    await kubectl('apply -f -', referring());
    await succeeds(noted(cli('status workers --wait --timeout 1m')));
    expect(await tokens()).toEqual([marker('second'), marker('second')]);

    await succeeds(noted(cli('rollback workers --timeout 1m')));
    expect(await tokens()).toEqual([marker('first'), marker('first')]);
    expect((await noted(cli('status workers'))).all).toContain('a rollback holds earlier values');
  });

  it('are waited for by an apply that may not read Secrets', async () => {
    const rules = [
      { apiGroups: ['nodetailor.dev'], resources: ['*'], verbs: ['*'] },
      {
        apiGroups: ['', 'apiextensions.k8s.io'],
        resources: ['nodes', 'nodes/proxy', 'customresourcedefinitions'],
        verbs: ['get', 'list', 'watch'],
      },
    ];
    await kubectl('apply -f -', {
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'ClusterRole',
      metadata: { name: 'applier' },
      rules,
    });
    for (const role of ['view', 'applier']) {
      await kubectl(`create clusterrolebinding applier-${role} --clusterrole ${role} --user applier`);
    }
    const config = JSON.parse(await kubectl('config view --raw --flatten --minify -o json'));
    config.users[0].user.as = 'applier';
    const kubeconfig = `--kubeconfig ${join(scratch({ config: JSON.stringify(config) }), 'config')}`;

    await putToken('third');
    await noted(apply(referring(), kubeconfig));
    expect(await tokens()).toEqual([marker('third'), marker('third')]);
    expect((await succeeds(cli(`status ${kubeconfig}`))).stderr).toContain('you may not list the Secrets');
  });

  it('halt at the canary when the login is wrong, and are found nowhere', async () => {
    const before = await Promise.all(NODES.map((node) => onNode(node, `cat ${HOSTS}`)));
    await putLogin('wrongLogin');
    const failed = await noted(cli('status workers --wait --timeout 2m'));
    expect.soft(failed).toMatchObject({ status: 1, all: expect.stringContaining('Halted') });
    expect.soft(await Promise.all(NODES.map((node) => onNode(node, `cat ${HOSTS}`)))).toEqual(before);

    const commands = ['status -o json', 'status workers --history', 'status --node node1 -o json', 'inspect -o json'];
    for (const command of commands) await noted(cli(command));
    await noted(cli('plan - -o json', referring()));
    await noted(cli('plan -', referring()));
    const objects = await kubectl('get nodeprofiles,nodeprofilerevisions,nodestates,events,roles -A -o json');
    const journals = await Promise.all(NODES.map((node) => onNode(node, 'journalctl --no-pager')));
    expect([
      ...printed.flatMap((text) => leaksIn(text.split('\n')[0]!, text)),
      ...leaksIn('an object', objects),
      ...leaksIn('a journal', journals.join()),
      ...(await leaksToViewer()),
      ...(await Promise.all(NODES.map((node) => leaksOnNode(node, [])))).flat(),
    ]).toEqual([]);
    expect(leaksIn('the control', await onNode('node1', `cat ${HOSTS}; sha256sum ${TOKEN}`))).toHaveLength(2);
  });

  it("go with a profile whose Secret is gone, and uninstall keeps the user's own", async () => {
    await kubectl('delete secret -n nodetailor example');
    await succeeds(cli('delete workers --yes --timeout 2m'));
    expect(await onNode('node1', `cat ${TOKEN}; stat -c '%a %u' ${TOKEN}`)).toMatch(/^found\n644 4711/);
    await eventually(async () => !(await kubectl('get secrets -n nodetailor')).includes('nodetailor-values'), 20);

    expect((await succeeds(cli('uninstall'))).stderr).toContain('Secret/login');
    const kinds = 'all,secrets,configmaps,roles,rolebindings,serviceaccounts,leases,resourcequotas,pdb';
    const left = (await kubectl(`get ${kinds} -n nodetailor -o name`)).trim().split('\n');
    expect(left.filter((name) => !/\/(default|kube-root-ca.crt)$/.test(name))).toEqual([
      'secret/login',
      'configmap/authority',
    ]);
  });
});
