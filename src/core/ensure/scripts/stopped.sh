#!/bin/sh
# Written by nodetailor. Runs each time the kubelet has stopped.
# If it refused its configuration, as it may after an upgrade, its next start is without our settings.
set -uf

root=${NODETAILOR_ROOT:-}
marker=$root/run/nodetailor/set-aside
home=$root/var/lib/nodetailor

[ "${SERVICE_RESULT:-success}" = exit-code ] || exit 0
# A change on trial has its own restore.
[ ! -d "$home/pending" ] || exit 0

say() {
  echo "nodetailor: $1" >&2
  if [ -d "$home" ]; then printf '%s %s\n' "$(date -u +%FT%TZ)" "$1" >>"$home/log"; fi
}

# Only faults of configuration count. A runtime that is down must not cost the node its settings.
faults='failed to (parse kubelet flag|load kubelet config|merge kubelet config|validate kubelet|set feature gates|precedence)'
faults="$faults|^panic: .*(feature|gate)|invalid (kubelet |Node Allocatable )?configuration|unknown flag|from checkpoint"
journalctl --sync
error=$(journalctl -q -o cat -n 50 "_SYSTEMD_INVOCATION_ID=${INVOCATION_ID:-}" | grep -E "$faults" | tail -n 1)
[ -n "$error" ] || exit 0

# The checkpoint of a CPU or memory manager stops a kubelet that has another policy. The error names the file.
checkpoint=$(printf '%s\n' "$error" | grep -oE '/[^" \\]*/(cpu|memory)_manager_state' | tail -n 1)

if [ -n "$checkpoint" ]; then
  # The second case is the way back: our settings are in effect again, and the checkpoint was made without them.
  if [ -e "$marker" ] || [ -e "$root$checkpoint.set-aside" ]; then
    mv -f "$root$checkpoint" "$root$checkpoint.set-aside"
    say "moved $checkpoint aside, since it was made under other settings"
  fi
elif [ -e "$marker" ]; then
  rm -f "$marker"
  say "the kubelet fails without our settings too, so they are back: $error"
else
  printf '%s\n' "$error" >"$marker"
  say "the kubelet refused to start, so our settings are set aside until the next boot or change: $error"
fi
