#!/bin/bash
# A fake transient unit: runs the command until it ends, is stopped or meets its deadline, and then ExecStopPost.
root=$NODETAILOR_ROOT
limit=60000
# Its work is done by its stop action, which the fake's shutdown runs.
[[ $* != *--unit=nodetailor-reboot.service* ]] || exec touch "$root/fake/units/nodetailor-reboot.service.active"
[[ $* != *--unit=nodetailor-checkpoints.service* ]] || exec echo "$*" >"$root/fake/at-shutdown"
# The test itself plays the unit.
[[ ! -e $root/fake/no-units ]] || exit 0
while [[ $1 == --* ]]; do
  [[ $1 != *RuntimeMaxSec=* ]] || limit=${1//[^0-9]/}
  shift
done
now() { echo $((${EPOCHREALTIME/./} / 1000)); }

: >"$root/fake/unit-running"
(
  end=$(($(now) + limit)) result=success
  setsid "${@/#\/var/$root/var}" &
  while kill -0 $! && [[ ! -e $root/fake/unit-stop && $result == success ]]; do
    sleep 0.02
    (($(now) < end)) || result=timeout
  done
  # A stop can come before the command has its own process group.
  kill $!
  kill -- -$!
  wait
  SERVICE_RESULT=$result sh "$root/var/lib/nodetailor/restore.sh" settle
  rm -f "$root/fake/unit-stop" "$root/fake/unit-running"
) </dev/null >/dev/null 2>&1 &
