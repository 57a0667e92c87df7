import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { describeInFull, describeReal, FULL, kubeletPath } from './support/judges.ts';
import { configz, eventually, isReady, kubectl, onNode } from './support/lab.ts';
import {
  agentOn,
  awaitKubelet,
  failureOf,
  kubeletPid,
  logOn,
  modify,
  rolledOut,
  submit,
  traces,
  turns,
  useUpdaterLab,
} from './support/updater.ts';

const NODES = ['node1', 'node2'];
const onBoth = <T>(work: (node: string) => Promise<T>) => Promise.all(NODES.map((node) => work(node)));

const THRESHOLDS = 'memory.available<100Mi,nodefs.available<7%,nodefs.inodesFree<4%';
const JOINED = '--kubeconfig=/etc/kubernetes/kubelet.conf';
const WITH_FILE = `${JOINED} --config=/var/lib/kubelet/config.yaml`;
const LAYOUT = '/etc/systemd/system/kubelet.service.d/20-layout.conf';
const unit = (lines: string) => `cat >${LAYOUT} <<'END'\n[Service]\nExecStart=\n${lines}\nEND`;

/** Each script gives a kubeadm node the shape of another distribution. */
const LAYOUTS: Record<string, { script: string; nodefs: string }> = {
  kubeadm: { script: '', nodefs: '10%' },
  'flags only, as on AKS': {
    nodefs: '7%',
    script: `echo 'KUBELET_FLAGS=--cgroup-driver=systemd --client-ca-file=/etc/kubernetes/pki/ca.crt --max-pods=30 --eviction-hard=${THRESHOLDS}' >/etc/default/kubelet
${unit(`ExecStart=/usr/bin/kubelet ${JOINED} $KUBELET_FLAGS`)}`,
  },
  'a --config-dir of its own, as on EKS': {
    nodefs: '8%',
    script: `mkdir -p /etc/kubernetes/config.json.d
echo '{"apiVersion":"kubelet.config.k8s.io/v1beta1","kind":"KubeletConfiguration","maxPods":29,"evictionHard":{"nodefs.available":"8%"}}' >/etc/kubernetes/config.json.d/40-nodeadm.conf
${unit(`Environment=KUBELET_CONFIG_DROPIN_DIR_ALPHA=on\nExecStart=/usr/bin/kubelet ${WITH_FILE} --config-dir=/etc/kubernetes/config.json.d`)}`,
  },
  'flags in the unit, as on Kubermatic': {
    nodefs: '7%',
    script: unit(
      `ExecStart=/usr/bin/kubelet ${WITH_FILE} \\\n  --max_pods 40 \\\n  "--eviction-hard=${THRESHOLDS.replaceAll('%', '%%')}"`,
    ),
  },
};

async function reshape(node: string, script: string): Promise<void> {
  await onNode(
    node,
    `rm -f ${LAYOUT} /etc/default/kubelet\n${script}\nsystemctl daemon-reload; systemctl restart kubelet`,
  );
  await awaitKubelet(node);
}

const THEIR_FILES = `find /etc /var/lib/kubelet/config.yaml /var/lib/kubelet/kubeadm-flags.env -type f ! -path '*nodetailor*' | sort | xargs sha256sum`;

describeReal('cri modify-kubelet on kubelets 1.34 and 1.29', 'cluster', () => {
  useUpdaterLab(2, { LAB_KUBELET_node2: kubeletPath('1.29.4') });

  it.each(Object.entries(LAYOUTS).slice(0, FULL ? undefined : 1))(
    'changes and reverts: %s',
    async (_name, { script, nodefs }) => {
      await onBoth((node) => reshape(node, script));
      const [found, files] = [await onBoth(configz), await onBoth((node) => onNode(node, THEIR_FILES))];

      await modify('--eviction-hard=memory.available<150Mi --max-pods=60', '--max-unavailable', '2');
      for (const [index, config] of (await onBoth(configz)).entries()) {
        const evictionHard = { ...found[index].evictionHard, 'memory.available': '150Mi' };
        expect(config).toEqual({ ...found[index], maxPods: 60, evictionHard });
        expect(config.evictionHard['nodefs.available']).toBe(nodefs);
      }
      expect(await onBoth((node) => onNode(node, THEIR_FILES))).toEqual(files);
      // 1.29 has no nodes/configz, but a kubelet with no file lets anyone in.
      const caveats = (await onBoth(logOn)).map((log) => log.includes('/configz was not read'));
      expect(caveats).toEqual([false, found[1].authorization.mode === 'Webhook']);

      await modify(undefined, '--max-unavailable', '2');
      expect(await onBoth(configz)).toEqual(found);
      expect(await onBoth(traces)).toEqual(['', '']);
      expect(await onBoth((node) => onNode(node, THEIR_FILES))).toEqual(files);
    },
  );

  it.runIf(FULL)(
    'changes one node at a time, is Ready only after the commit, and changes nothing when it restarts',
    async () => {
      await onBoth((node) => reshape(node, ''));
      await submit('--max-pods=61');
      const states = new Set<string>();
      await eventually(async () => {
        const ready = await onBoth(async (node) => {
          const pod = await agentOn(node);
          const isReady61 =
            JSON.stringify(pod.metadata.annotations).includes('61') &&
            pod.status.conditions.some(({ type, status }: any) => type === 'Ready' && status === 'True');
          const log = await onNode(node, 'cat /var/lib/nodetailor/log 2>/dev/null || true');
          if (isReady61 && !log.includes('committed')) states.add('ready too soon');
          return isReady61;
        });
        states.add(`${(await turns()).length} changing`);
        return ready.every(Boolean);
      });
      expect([...states].sort()).toEqual(['0 changing', '1 changing']);
      expect(await logOn('node1')).toMatch(/maxPods: 110 -> 61\nNot verified: that a new pod starts.*\nCommitted\.\n$/);

      const pids = await onBoth(kubeletPid);
      await kubectl('delete pods -n kube-system -l app=kubelet-config-updater');
      // The lab does not let a pod lower its OOM score.
      const didNothing = expect.stringMatching(/^(Cannot lower the OOM score.*\n)?This node is already as asked\.\n$/);
      await eventually(async () => expect(await onBoth(logOn)).toEqual([didNothing, didNothing]));
      await rolledOut();
      expect(await onBoth(kubeletPid)).toEqual(pids);
    },
  );

  it('undoes a change that kills the kubelet, quotes its error, and stops at the first node', async () => {
    const [pids, before] = [await onBoth(kubeletPid), await onBoth(configz)];

    const { node, failure } = await failureOf('--max-pods=62 --client-ca-file=/etc/absent.crt');
    expect(failure).toMatch(/^The change was undone, because the kubelet exited: .*\/etc\/absent\.crt: no such file/);
    await awaitKubelet(node);
    const other = NODES.find((name) => name !== node)!;
    await eventually(async () => (await logOn(other)).includes(`Halted, since ${node} failed`));
    expect(await kubeletPid(other)).toBe(pids[NODES.indexOf(other)]);
    expect(await onBoth(configz)).toEqual(before);
    await eventually(() => isReady(node), 15);
    expect(await kubectl('get events -n kube-system --field-selector reason=ChangeFailed')).toContain('absent.crt');
    await expect(rolledOut(2)).rejects.toThrow('did not finish');

    await modify('--max-pods=62');
    expect((await onBoth(configz)).map(({ maxPods }) => maxPods)).toEqual([62, 62]);
  });
});

describeInFull('a hardened kubelet with flags only', 'cluster', () => {
  useUpdaterLab(1, { LAB_KUBELET_node1: kubeletPath('1.29.4') });
  const HARDENED = {
    authentication: { anonymous: { enabled: false } },
    authorization: { mode: 'Webhook' },
    maxPods: 60,
  };
  const expectHardened = async () => {
    const config = await eventually(() => configz('node1'));
    expect(config).toMatchObject(HARDENED);
    expect(config.readOnlyPort ?? 0).toBe(0);
    return config;
  };

  it('loses only the gate that an upgrade has removed', async () => {
    await reshape('node1', LAYOUTS['flags only, as on AKS']!.script);
    const hardening =
      '--anonymous-auth=false --authentication-token-webhook --authorization-mode=Webhook --read-only-port=0';
    const gates = '--feature-gates=ExpandedDNSConfig=true,MemoryQoS=false';
    const source = '--manifest-url=http://me:MARKER@127.0.0.1:9/pods?token=MARKER';
    await modify(`${hardening} ${gates} ${source} --max-pods=60`, '--kubelet-version', '1.29');
    expect(await logOn('node1')).toContain('staticPodURL: unset -> "http://redacted@127.0.0.1:9/pods?redacted"');

    await onNode(
      'node1',
      'cat >/usr/bin/kubelet.new; chmod +x /usr/bin/kubelet.new; mv /usr/bin/kubelet.new /usr/bin/kubelet; systemctl restart kubelet',
      readFileSync(kubeletPath('1.34.3')),
    );
    await awaitKubelet('node1');
    expect((await expectHardened()).featureGates).toEqual({ MemoryQoS: false });
    expect(await onNode('node1', 'cat /run/nodetailor/set-aside')).toContain(
      '(set aside: featureGates.ExpandedDNSConfig)',
    );
    const readable =
      "find /etc /run/nodetailor /run/systemd/system /var/lib/nodetailor -type f -perm -o=r -exec grep -l 'me:MARKER' {} +";
    expect(await onNode('node1', `${readable} || true`)).toBe('');
  });

  it.each(['-/usr/bin/kubelet WORDS', "/bin/sh -c 'exec /usr/bin/kubelet WORDS'"])(
    'stays so with ExecStart=%s',
    async (line) => {
      const words = `${JOINED} --cgroup-driver=systemd --client-ca-file=/etc/kubernetes/pki/ca.crt --event-qps=7`;
      await reshape('node1', unit(`ExecStart=${line.replace('WORDS', words)}`));
      expect((await expectHardened()).eventRecordQPS).toBe(7);
    },
  );

  it('stays down when a start script hides it, and is back without that', async () => {
    const script = `printf '#!/bin/sh\\ntouch /run/started\\n' >/usr/bin/start; chmod +x /usr/bin/start`;
    await onNode(
      'node1',
      `${script}\n${unit('ExecStart=/usr/bin/start')}\nsystemctl daemon-reload; systemctl restart kubelet || true`,
    );
    await eventually(async () => (await onNode('node1', 'journalctl -u kubelet -n 30')).includes('stays down'));
    expect(await onNode('node1', 'sleep 2; ls /run')).not.toContain('started');
    await reshape('node1', LAYOUTS['flags only, as on AKS']!.script);
    await expectHardened();
  });
});
