#!/bin/bash
# Written by nodetailor. Finds the node's address and name before each start of the kubelet.
set -euo pipefail

# The IP versions to find an address for, the primary one first.
FAMILIES='4'

etc=${NODETAILOR_ROOT:-}/etc

# Asks the routing table which address it would send from. No packet leaves the machine.
source_address() {
  local outside=1.0.0.0
  [[ $1 == 4 ]] || outside=1::
  ip -o "-$1" route get "$outside" | sed -n 's/.* src \([0-9a-fA-F.:]*\).*/\1/p'
}

addresses=''
for family in $FAMILIES; do
  address=$(source_address "$family") || address=''
  if [[ -z $address ]]; then
    echo "nodetailor: this machine has no IPv$family address with a default route" >&2
    exit 1
  fi
  addresses+=${addresses:+,}$address
done

name=$(hostname -f 2>/dev/null) || name=$(uname -n)

mkdir -p "$etc/kubernetes/manifests"
settings=$(printf 'KUBELET_NODE_IP=%s\nKUBELET_HOSTNAME=%s' "$addresses" "$name")
# Writing only on a change lets the kubelet start on a full disk.
if [[ $settings != "$(cat "$etc/kubernetes/nodeip.conf" 2>/dev/null)" ]]; then
  echo "$settings" >"$etc/kubernetes/nodeip.conf.new"
  mv "$etc/kubernetes/nodeip.conf.new" "$etc/kubernetes/nodeip.conf"
fi

# Pods cannot reach systemd-resolved's stub on the node's loopback, so give them its upstream servers.
resolvers=/run/systemd/resolve/resolv.conf
[[ -e $resolvers ]] || resolvers=/etc/resolv.conf
if [[ $(readlink "$etc/kubernetes/resolv.conf") != "$resolvers" ]]; then
  ln -sfn "$resolvers" "$etc/kubernetes/resolv.conf"
fi
