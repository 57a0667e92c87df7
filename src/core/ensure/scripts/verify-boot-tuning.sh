#!/bin/bash
# Written by nodetailor. Fails if the kernel did not get, or did not grant, what it was to be booted with.
set -uf

ARGUMENTS=''
# Each entry is kB:count.
PAGES=''
NEEDS_RPS='false'

root=${NODETAILOR_ROOT:-}
status=0

fail() {
  echo "$1" >&2
  status=1
}

# Others may stand between ours, but ours must be in order: a huge page count belongs to the size before it.
rest=" $(<"$root/proc/cmdline") "
for argument in $ARGUMENTS; do
  if [[ $rest != *" $argument "* ]]; then
    fail "The kernel's command line lacks $argument, or has it out of order. Expected: $ARGUMENTS"
    break
  fi
  rest=" ${rest#*" $argument "}"
done

for entry in $PAGES; do
  granted=$(cat "$root/sys/kernel/mm/hugepages/hugepages-${entry%:*}kB/nr_hugepages" 2>/dev/null) || granted=0
  ((granted >= ${entry#*:})) || fail "Asked for ${entry#*:} pages of ${entry%:*}kB, but the kernel gave $granted."
done

if $NEEDS_RPS && [[ ! -e $root/proc/sys/net/core/rps_default_mask ]]; then
  fail "This kernel has no net.core.rps_default_mask, which came in Linux 6.3, so interfaces get no RPS mask."
fi
exit "$status"
