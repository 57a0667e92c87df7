#!/bin/bash
# Ask a real kubelet whether it accepts a configuration.
#
#   kubelet-verdict.sh KUBELET CONFIG [kubelet flags...]
#
# Prints one JSON line: {accepted, message, warnings[], effective}. Exit status: 0 accepted,
# 1 rejected, 2 no verdict (the sandbox is at fault). DROPINS=dir is shown at /case/conf.d;
# LOG=file keeps the kubelet's whole log (at --v=2 it lists every flag). CONFIG may be "none".
# OBSERVE=1 keeps an accepted kubelet up and adds its "configz" and "metrics" to the answer;
# the configuration must then let anonymous requests in on port 10250. SWAP=1 gives the machine swap.
#
# The kubelet has no dry run, so it is really started: as the unprivileged user 65534, in
# new user, mount, network, PID, IPC, UTS and cgroup namespaces, in a tmpfs root, with a mock
# CRI and an invented machine (8 CPUs, 2 NUMA nodes, 16 GiB). It cannot change the host.
# "Accepted" means that it passed every check up to setting kernel tunables; creating
# cgroups, which comes next, is not judged. Flag-only paths must exist in the sandbox.
# Needs root, util-linux, iproute2 and node.
set -euo pipefail

if [ "${1:-}" != --inside ]; then
  [ $# -ge 2 ] || { echo "usage: $0 KUBELET CONFIG [flags...]" >&2; exit 2; }
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  trap 'exit 2' ERR
  mkdir "$work/root" "$work/conf.d"
  ln "$(realpath "$1")" "$work/kubelet" 2>/dev/null || cp "$1" "$work/kubelet"
  [ "$2" = none ] || install -m 644 "$2" "$work/config.yaml"
  install -m 644 "$(dirname "$0")/kubelet-judge.cjs" "$work/judge.cjs"
  install -m 755 "$0" "$work/self"
  [ -z "${DROPINS:-}" ] || cp -r --no-preserve=mode "$DROPINS/." "$work/conf.d"
  chmod 755 "$work"
  shift 2
  trap - ERR
  status=0
  setpriv --reuid 65534 --regid 65534 --clear-groups \
    unshare --user --map-root-user --mount --net --pid --ipc --uts --cgroup --fork --kill-child \
    "$work/self" --inside "$work" "$(realpath "$(command -v node)")" "$@" \
    2>"${LOG:-$work/log}" >"$work/verdict" || status=$?
  [ -s "$work/verdict" ] || { tail "${LOG:-$work/log}" >&2; exit 2; }
  cat "$work/verdict"
  exit "$status"
fi

work=$2 node=$3
shift 3
export PATH=/usr/sbin:/usr/bin
mount -t tmpfs tmpfs "$work/root"
cd "$work/root"
mkdir -p usr proc dev etc tmp case fake old run/containerd var/lib/kubelet var/log \
  sys/fs/cgroup sys/block sys/class/net
ln -s usr/bin usr/sbin usr/lib usr/lib64 .
ln -s ../run var/run
touch dev/{null,urandom,kmsg} etc/resolv.conf fake/{cpuinfo,meminfo,swaps} node
echo 0123456789abcdef0123456789abcdef >etc/machine-id
mount --rbind /usr usr
mount --bind "$node" node
mount --bind "$work" case
mount --bind /dev/null dev/null
mount --bind /dev/urandom dev/urandom
mount -t proc proc proc
for file in cpuinfo meminfo swaps; do mount --bind "fake/$file" "proc/$file"; done
mount -t cgroup2 -o ro cgroup2 sys/fs/cgroup
mount -o bind,ro proc/sys proc/sys
echo 0 >fake/panic # the kubelet wants 10 and cannot write it: that failure means "accepted"
mount -o bind,ro fake/panic proc/sys/kernel/panic
ip link set lo up
hostname node
pivot_root . old
umount -l /old
# As systemd leaves it. Otherwise the kubelet mounts over its own folder while it renames a socket there, and may exit.
mount --make-shared /
exec /node /case/judge.cjs "$@"
