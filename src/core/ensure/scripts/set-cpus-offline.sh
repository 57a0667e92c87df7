#!/bin/bash
# Written by nodetailor. Switches off the CPUs in OFFLINE_CPUS, such as "2,3": all of them, or none.
set -euo pipefail

folder=${NODETAILOR_ROOT:-}/sys/devices/system/cpu
IFS=, read -ra cpus <<<"${OFFLINE_CPUS:?}"

for cpu in "${cpus[@]}"; do
  if [[ ! -e $folder/cpu$cpu/online ]]; then
    echo "CPU $cpu does not exist or cannot be switched off, so none was." >&2
    exit 1
  fi
done

for cpu in "${cpus[@]}"; do
  echo 0 >"$folder/cpu$cpu/online" || true
  if [[ $(<"$folder/cpu$cpu/online") != 0 ]]; then
    echo "The kernel kept CPU $cpu online." >&2
    exit 1
  fi
done
