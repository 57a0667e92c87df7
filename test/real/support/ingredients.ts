// The harmless and harmful files, units and sysctls that generated profiles are made of. They are model-labelled.
// Lab nodes share this machine's kernel, so every sysctl here belongs to the node's own network namespace.

export interface Ingredient {
  name: string;
  files?: { path: string; content: string; mode?: string }[];
  units?: { name: string; enabled?: boolean; content?: string; dropIns?: { name: string; content: string }[] }[];
  sysctls?: Record<string, string>;
}

const AT_BOOT = '[Install]\nWantedBy=multi-user.target\n';
const SLEEPS = '[Service]\nExecStart=/bin/sleep infinity\n';
const RUNS_ONCE = '[Service]\nType=oneshot\nExecStart=/bin/true\n';
const FAILING_SCRIPT = '#!/bin/sh\nexit 1\n';

function file(name: string, path: string, content: string, mode?: string): Ingredient {
  return { name, files: [{ path, content, ...(mode && { mode }) }] };
}

function service(name: string, content: string): Ingredient {
  const unit = `${name.replaceAll(/\W+/g, '-')}.service`;
  return { name, units: [{ name: unit, enabled: true, content: content + AT_BOOT }] };
}

function dropIn(name: string, unit: string, content: string): Ingredient {
  return { name, units: [{ name: unit, dropIns: [{ name: '30-example.conf', content }] }] };
}

function sysctl(key: string, value: string): Ingredient {
  return { name: `${key}=${value}`, sysctls: { [key]: value } };
}

/** The lab's own configuration, with more lines or with one text replaced. */
function containerd(name: string, { top = '', cri = '', from = '', to = '' }): Ingredient {
  const content = `version = 2
${top}
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "lab.local/pause:1"
  restrict_oom_score_adj = true
  disable_apparmor = true
  ${cri}
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "/usr/lib/cni"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
  options = { SystemdCgroup = true }
`;
  return file(name, '/etc/containerd/config.toml', content.replace(from, to));
}

/** The runtime uses the first list by name, and the lab's own is 10-lab. */
function network(name: string, order: string, plugin: object): Ingredient {
  const list = { cniVersion: '1.0.0', name: 'example', plugins: [plugin] };
  return file(name, `/etc/cni/net.d/${order}-example.conflist`, JSON.stringify(list));
}

const bridge = (subnet: string) => ({ type: 'bridge', bridge: 'cni9', ipam: { type: 'host-local', subnet } });

function staticPod(name: string, memory: string): Ingredient {
  const container = { name: 'main', image: 'lab.local/busybox:1', command: ['sleep', '99999'] };
  const spec = {
    terminationGracePeriodSeconds: 0,
    containers: [{ ...container, resources: { requests: { memory } } }],
  };
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'example', namespace: 'kube-system' }, spec };
  return file(name, '/etc/kubernetes/manifests/example.yaml', JSON.stringify(pod));
}

export const HARMLESS: Ingredient[] = [
  file('an empty file', '/etc/example/empty', ''),
  file('text that looks like code', '/etc/example/notes $(id).txt', '[unclosed "%n ${HOME} é\r\n'),
  file('JSON', '/etc/example/agent.json', '{"level": "info", "tags": []}\n'),
  file('TOML with CRLF', '/etc/example/agent.toml', '[log]\r\nlevel = "info"\r\n'),
  file('YAML with two documents', '/etc/example/agent.yaml', 'a: &one 1\nb: *one\n---\nc: 2\n'),
  file('a script', '/usr/local/bin/example', FAILING_SCRIPT, '0755'),
  file("crictl's settings", '/etc/crictl.yaml', 'runtime-endpoint: unix:///run/containerd/containerd.sock\n'),
  file("journald's settings", '/etc/systemd/journald.conf.d/50-example.conf', '[Journal]\nMaxRetentionSec=1day\n'),
  file('a sysctl file', '/etc/sysctl.d/70-example.conf', '; retries\n-net/ipv4/tcp_syn_retries = 5\n'),
  file('a broken CNI list that nothing reads', '/etc/cni/net.d/00-old.conflist.bak', '{"plugins": ['),
  network('a CNI list that comes last', '99', bridge('10.250.0.0/24')),
  containerd('more downloads for containerd', { cri: 'max_concurrent_downloads = 8' }),
  staticPod('a small static pod', '16Mi'),

  service('a daemon', SLEEPS),
  service('a job that ends', RUNS_ONCE),
  service('a job before the kubelet', `[Unit]\nBefore=kubelet.service\n${RUNS_ONCE}RemainAfterExit=yes\n`),
  service('a job that may fail', '[Service]\nType=oneshot\nExecStart=-/bin/false\n'),
  service('a daemon for absent hardware', `[Unit]\nConditionPathExists=/dev/no-such-device\n${SLEEPS}`),
  service('a daemon with a custom key', `[Unit]\nX-Owner=platform\n${SLEEPS}Environment=A=1 \\\n  B=2\n`),
  { name: 'a disabled unit', units: [{ name: 'spare.service', enabled: false, content: SLEEPS + AT_BOOT }] },
  { name: 'a template', units: [{ name: 'each@.service', content: '[Service]\nExecStart=/bin/echo %i\n' }] },
  {
    name: 'a timer',
    units: [
      { name: 'nightly.service', content: RUNS_ONCE },
      {
        name: 'nightly.timer',
        enabled: true,
        content: '[Timer]\nOnCalendar=daily\n[Install]\nWantedBy=timers.target\n',
      },
    ],
  },
  dropIn('a limit for containerd', 'containerd.service', '[Service]\nTasksMax=infinity\n'),
  dropIn('a variable for the kubelet', 'kubelet.service', '[Service]\nEnvironment=GOGC=80\n'),

  sysctl('net.core.somaxconn', '8192'),
  sysctl('net.ipv4.ip_forward', '1'),
  sysctl('net.ipv4.ip_local_port_range', '10300 65000'),
  sysctl('net.ipv4.ip_local_reserved_ports', '30000-32767'),
  sysctl('net.ipv4.tcp_keepalive_time', '600'),
  sysctl('net.ipv4.tcp_rmem', '4096\t131072\t8388608'),
  sysctl('net.ipv4.conf.all.rp_filter', '2'),
];

export const HARMFUL: Record<string, Ingredient[]> = {
  network: [
    network('a pod network with no route', '05', bridge('10.250.0.0/24')),
    network('a pod network with a bad subnet', '05', bridge('10.250.0.0/33')),
    file('an empty CNI list', '/etc/cni/net.d/10-lab.conflist', ''),
    file('a CNI plugin that fails', '/usr/lib/cni/loopback', FAILING_SCRIPT, '0755'),
  ],
  runtime: [
    containerd('a missing runc', { from: 'SystemdCgroup = true', to: 'BinaryName = "/opt/bin/runc"' }),
    containerd('an unknown snapshotter', { cri: 'containerd.snapshotter = "overlay2"' }),
    containerd('a wrong folder of CNI plugins', { from: '/usr/lib/cni', to: '/opt/cni/bin' }),
    containerd('a missing import', { top: 'imports = ["/etc/containerd/absent.toml"]' }),
    file('a runc that fails, first on the path', '/usr/local/sbin/runc', FAILING_SCRIPT, '0755'),
  ],
  kubelet: [
    file('a bad CA for the kubelet', '/etc/kubernetes/pki/ca.crt', 'not a certificate\n'),
    file('an empty kubeconfig', '/etc/kubernetes/kubelet.conf', 'apiVersion: v1\nkind: Config\n'),
    file("a bad flag in kubeadm's file", '/var/lib/kubelet/kubeadm-flags.env', 'KUBELET_KUBEADM_ARGS=--no-such-flag\n'),
    dropIn('a missing dependency of the kubelet', 'kubelet.service', '[Unit]\nRequires=absent.service\n'),
    staticPod('a static pod larger than the node', '8Gi'),
  ],
  units: [
    service('an ordering cycle', `[Unit]\nAfter=kubelet.service\nBefore=containerd.service\n${RUNS_ONCE}`),
    service('a conflict with containerd', `[Unit]\nConflicts=containerd.service\n${SLEEPS}`),
    service('a daemon that keeps dying', '[Service]\nExecStart=/bin/false\nRestart=always\n'),
    file('a masked containerd', '/etc/systemd/system/containerd.service', ''),
    file('a bad user for every service', '/etc/systemd/system/service.d/10-user.conf', '[Service]\nUser=absent\n'),
  ],
  sysctls: [
    file('no ARP, from the next boot', '/etc/sysctl.d/99-example.conf', 'net.ipv4.conf.all.arp_ignore = 8\n'),
    sysctl('net.ipv4.conf.all.arp_ignore', '8'),
    sysctl('net.ipv4.conf.eth0.forwarding', '0'),
    sysctl('net.ipv4.ip_local_port_range', '60000 1024'),
    sysctl('net.ipv4.tcp_tw_recycle', '1'),
  ],
};
