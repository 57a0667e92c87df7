#!/bin/bash
# Start a real containerd on one configuration, and print "serves" or "refuses": does its CRI plugin load?
# Its log goes to standard error. It runs in mount, network and PID namespaces of its own, where /etc, /opt, /run and
# /var/lib are empty and temporary, so the default root, state and socket are not the machine's.
#
# Usage: containerd-verdict.sh FOLDER-OF-BINARIES CONFIG
set -euo pipefail
if [[ ${1:-} != --inside ]]; then
  exec unshare --mount --net --pid --fork --kill-child --mount-proc "$0" --inside "$@"
fi
bin=$2 config=$3
ip link set lo up
for folder in /opt /run /var/lib /etc; do mount -n -t tmpfs tmpfs "$folder"; done

"$bin/containerd" --config "$config" >&2 &
daemon=$!
for _ in {1..1000}; do
  if ! kill -0 "$daemon" 2>/dev/null; then
    echo refuses
    exit
  fi
  if [[ -S /run/containerd/containerd.sock ]] && plugins=$("$bin/ctr" --connect-timeout 1s plugins ls); then
    if grep -Eq '^io.containerd.grpc.v1 +cri .* ok' <<<"$plugins"; then echo serves; else echo refuses; fi
    exit
  fi
  sleep 0.02
done
echo "containerd neither started nor ended" >&2
exit 1
