#!/bin/sh
# Written by nodetailor. Allocates huge pages of one size: allocate-huge-pages.sh KILOBYTES [all:COUNT] [NODE:COUNT]...
set -eu

sys=${NODETAILOR_ROOT:-}/sys
size=${1:?}
shift
pool=hugepages/hugepages-${size}kB/nr_hugepages
status=0

# The kernel takes any number and gives what it can. It may find more as it compacts memory.
allocate() {
  file=$1 count=$2 where=$3
  if [ ! -e "$file" ]; then
    echo "This machine has no pages of ${size}kB$where." >&2
    status=1
    return
  fi
  for pause in 0 0 1 2; do
    [ "$(cat "$file")" != "$count" ] || return 0
    sleep "$pause"
    echo "$count" >"$file" || break
  done
  [ "$(cat "$file")" != "$count" ] || return 0
  echo "Asked for $count pages of ${size}kB$where, but the kernel gave $(cat "$file")." >&2
  status=1
}

# Gives each NUMA node that has no count of its own its even share of $1 pages. $2 lists the entries.
share_out() {
  total=$1 named=" $2"
  set -- "$sys"/devices/system/node/node*/"$pool"
  index=0
  for each; do
    node=${each%/"$pool"}
    node=${node##*/node}
    case $named in
    *" $node:"*) ;;
    *) allocate "$each" $((total / $# + (index < total % $#))) " on NUMA node $node" ;;
    esac
    index=$((index + 1))
  done
}

for entry; do
  if [ "${entry%:*}" != all ]; then
    allocate "$sys/devices/system/node/node${entry%:*}/$pool" "${entry#*:}" " on NUMA node ${entry%:*}"
  elif [ $# -eq 1 ]; then
    allocate "$sys/kernel/mm/$pool" "${entry#*:}" ''
  else
    share_out "${entry#*:}" "$*"
  fi
done
exit "$status"
