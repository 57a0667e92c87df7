#!/bin/bash
# Written by nodetailor. Allocates HUGEPAGES_COUNT pages of HUGEPAGES_SIZE kB on NUMA_NODE.
set -euo pipefail

pages=${NODETAILOR_ROOT:-}/sys/devices/system/node/node${NUMA_NODE:?}/hugepages/hugepages-${HUGEPAGES_SIZE:?}kB/nr_hugepages

if [[ ! -e $pages ]]; then
  echo "This machine has no NUMA node $NUMA_NODE with ${HUGEPAGES_SIZE}kB pages." >&2
  exit 1
fi

# The kernel takes any number and gives what it can. It may find more as it compacts memory.
for _ in {1..60}; do
  echo "${HUGEPAGES_COUNT:?}" >"$pages"
  [[ $(<"$pages") != "$HUGEPAGES_COUNT" ]] || exit 0
  sleep 1
done
echo "Asked for $HUGEPAGES_COUNT pages of ${HUGEPAGES_SIZE}kB on NUMA node $NUMA_NODE, but the kernel gave $(<"$pages")." >&2
exit 1
