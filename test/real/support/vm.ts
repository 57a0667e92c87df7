import { copyFileSync, readFileSync } from 'node:fs';
import { output, run, scratch, writeFiles } from '../../support/run.ts';
import { kubeletPath } from './judges.ts';

/** What an image would bring: a route, a kubelet and credentials for an API server that is not there. */
export async function imageWithKubelet(): Promise<string> {
  const kubeconfig = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'c',
    clusters: [{ name: 'c', cluster: { server: 'https://127.0.0.1:6443' } }],
    contexts: [{ name: 'c', context: { cluster: 'c', user: 'c' } }],
    users: [{ name: 'c', user: { token: 'none' } }],
  };
  const job = scratch({
    'root/etc/kubernetes/bootstrap-kubelet.conf': JSON.stringify(kubeconfig),
    'root/etc/kubernetes/pki/.keep': '',
    'root/opt/bin/.keep': '',
    'root/etc/systemd/system/containerd.service.d/route.conf':
      "[Service]\nExecStartPre=-/bin/sh -c 'ip link add lan0 type veth peer name lan1 && ip addr add 192.0.2.5/24 dev lan0 && ip link set lan0 up && ip link set lan1 up && ip route add default dev lan0'\n",
  });
  copyFileSync(kubeletPath('1.34.3'), `${job}/root/opt/bin/kubelet`);
  const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', '/dev/null'];
  await output('openssl', [
    'req',
    '-x509',
    ...key,
    '-subj',
    '/CN=test',
    '-out',
    `${job}/root/etc/kubernetes/pki/ca.crt`,
  ]);
  return job;
}

/** The kubelet writes this checkpoint only after it has accepted its configuration and the kernel's settings. */
export const WAIT_FOR_KUBELET =
  'for _ in $(seq 150); do [ -e /var/lib/kubelet/memory_manager_state ] && break; sleep 1; done; sleep 3; systemctl is-active kubelet';

/** Boots the VM and runs each probe in it, in order. Returns what each printed, and the number of boots. */
export async function bootAndProbe(job: string, probes: Record<string, string>): Promise<Record<string, string>> {
  const script = Object.entries(probes).map(([name, command]) => `echo '### ${name}'\n(${command}) 2>&1\n`);
  writeFiles(job, {
    'check.sh': `${script.join('')}echo '### journal'\njournalctl --no-pager -p warning -n 60\njournalctl --no-pager -u kubelet -n 3\njournalctl --no-pager -u tune-kernel -u verify-boot-tuning -u set-net-queues -u update-rps@\\*\n`,
  });
  const out = scratch();
  const { status, stdout, stderr } = await run('lab/vm.sh', ['boot', job, out], { env: { VM_TIMEOUT: '600' } });
  if (status !== 0) throw new Error(`${stderr}\n${readFileSync(`${out}/console.log`, 'utf8').slice(-4000)}`);

  const sections = stdout
    .split(/^### /m)
    .slice(1)
    .map((section) => /^(.*)\n([^]*)$/.exec(section)!);
  const { journal, ...seen } = Object.fromEntries(sections.map(([, name, text]) => [name!, text!.trim()]));
  if (process.env.VM_JOURNAL) console.log(journal);
  return { ...seen, boots: readFileSync(`${out}/boots`, 'utf8').trim() };
}
