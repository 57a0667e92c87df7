#!/bin/bash
# Written by nodetailor. On cgroup v1, CRI-O can switch load balancing off for a pod's CPUs only if no other
# cpuset balances across them. So this confines everything but pods to the CPUs that PID 1 has.
set -euo pipefail

cpusets=${NODETAILOR_ROOT:-}/sys/fs/cgroup/cpuset

if [[ ! -e $cpusets/cpuset.sched_load_balance ]]; then
  echo "There is no cgroup v1 cpuset hierarchy, so there is nothing to do."
  exit 0
fi

put() {
  echo "$2" >"$1"
  if [[ $(<"$1") != "$2" ]]; then
    echo "Wrote $2 to $1, but the kernel has $(<"$1")." >&2
    exit 1
  fi
}

cpus=$(awk '$1 == "Cpus_allowed_list:" { print $2 }' "${NODETAILOR_ROOT:-}/proc/1/status")
memory_nodes=$(<"$cpusets/cpuset.mems")

put "$cpusets/cpuset.sched_load_balance" 0
mkdir -p "$cpusets/system" "$cpusets/machine.slice"
put "$cpusets/system/cpuset.mems" "$memory_nodes"
put "$cpusets/system/cpuset.cpus" "$cpus"

# Kernel threads that belong to one CPU refuse to move, and a process may end meanwhile.
mapfile -t processes <"$cpusets/cgroup.procs"
for process in "${processes[@]}"; do
  echo "$process" 2>/dev/null >>"$cpusets/system/cgroup.procs" || true
done

# A parent cannot give up a CPU that a child still has, so the deepest go first.
put "$cpusets/machine.slice/cpuset.mems" "$memory_nodes"
while IFS= read -r -d '' cpuset; do
  put "$cpuset/cpuset.cpus" "$cpus"
done < <(find "$cpusets/machine.slice" -depth -type d -print0)
