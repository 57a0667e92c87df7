// Fake hosts that are laid out as real platforms are. Each follows that platform's source or a real mount table.
import { readFileSync, symlinkSync } from 'node:fs';
import { writeFiles } from '../run.ts';
import { FakeHost } from './index.ts';

/** Lines of `PATH OPTIONS TYPE SUPER-OPTIONS`, as /proc/1/mountinfo. */
export function mounts(...lines: string[]): Record<string, string> {
  const table = lines.map((line, index) => {
    const [path, options, type, superOptions = options] = line.split(' ');
    return `${index + 20} 1 8:1 / ${path} ${options},relatime shared:${index} - ${type} source ${superOptions}\n`;
  });
  return { 'proc/1/mountinfo': table.join('') };
}

export const COS = mounts(
  '/ ro ext2',
  '/proc rw proc',
  '/run rw tmpfs',
  '/tmp rw tmpfs',
  '/etc rw overlay rw,lowerdir=/etc,upperdir=/tmp/etc_overlay/etc,workdir=/tmp/etc_overlay/.work',
  '/home rw ext4',
  '/var rw ext4',
  '/var/lib/kubelet/pods/1/volumes/token rw tmpfs',
);

export const MINIKUBE = mounts('/ rw tmpfs', '/proc rw proc', '/mnt/vda1 rw ext4', '/var/lib/kubelet rw ext4');

/** Its root's upper folder is a path of the machine outside. */
export const KIND = {
  ...mounts(
    '/ rw overlay rw,lowerdir=/a,upperdir=/tmp/docker/overlay2/1/diff',
    '/tmp rw tmpfs',
    '/var rw ext4',
    '/etc/hosts rw ext4',
  ),
  'etc/hosts': '',
  'run/systemd/container': 'docker\n',
  'proc/sys/net/core/somaxconn': '4096\n',
};

/** Puts answers of its own in front of the fake systemctl's. `cases` are arms of a shell `case` on the arguments. */
export function answering(fake: FakeHost, cases: string): FakeHost {
  writeFiles(fake.root, {
    'bin/systemctl-otherwise': readFileSync(`${fake.root}/bin/systemctl`, 'utf8'),
    'bin/systemctl': `#!/bin/sh\ncase "$*" in\n${cases}\n*) exec sh "$NODETAILOR_ROOT/bin/systemctl-otherwise" "$@" ;;\nesac\n`,
  });
  return fake;
}

const CHILD = 4_000_000;

/** k3s is the kubelet's process, and hides its own arguments. RKE2 starts `kubelet` from its PATH as a child. */
export function supervised(program: 'k3s' | 'rke2', unit: string, files: Record<string, string> = {}): FakeHost {
  const agent = `/var/lib/rancher/${program}/agent`;
  const fake = FakeHost.create({
    [`${agent.slice(1)}/kubelet.kubeconfig`]: '',
    [`etc/systemd/system/${unit}`]: '',
    [`fake/units/${unit}.active`]: '',
    [`bin/${program}`]: `#!/bin/sh\necho "${program} version v1.33.5+${program}1 (d1092839)"\n`,
    'run/k3s/.keep': '',
    ...files,
  });
  symlinkSync('../containerd', `${fake.root}/run/k3s/containerd`);
  const kubelet = [
    'kubelet',
    `--kubeconfig=${agent}/kubelet.kubeconfig`,
    `--pod-manifest-path=${agent}/pod-manifests`,
    '--container-runtime-endpoint=unix:///run/k3s/containerd/containerd.sock',
  ];
  writeFiles(fake.root, {
    [`proc/${process.pid}/cmdline`]: `/usr/local/bin/${program} agent\0`,
    ...(program === 'rke2' && {
      [`proc/${CHILD}/cmdline`]: `${kubelet.join('\0')}\0`,
      [`proc/${CHILD}/status`]: `Name:\tkubelet\nPPid:\t${process.pid}\n`,
    }),
  });
  const start = `ExecStart={ path=${fake.root}/bin/${program} ; argv[]=${program} agent ; ignore_errors=no }`;
  return answering(
    fake,
    `show\\ --property=MainPID*\\ ${unit}) printf 'MainPID=%s\\n%s\\n' "$FAKE_PID" '${start}' ;;
    show\\ --value*LoadState*kubelet.service) echo not-found ;;
    show\\ --value*kubelet.service) echo 0 ;;
    show\\ --property=MainPID\\ *|show*kubelet.service) printf 'LoadState=not-found\\nMainPID=0\\n' ;;
    *start*kubelet.service|*start*${unit}|*stop*${unit}) echo "$*" >>"$NODETAILOR_ROOT/fake/forbidden"; exit 5 ;;`,
  );
}
