#!/bin/bash
# Written by nodetailor. Usage: clear-irqbalance-banned-cpus.sh [IRQBALANCE_CONFIG [CRIO_COPY]]
# CRI-O bans a pod's CPUs in irqbalance's configuration. After a reboot those pods are gone, so this resets the ban.
set -euo pipefail

# The CPUs that stay banned for good.
BANNED_MASK=''

# With an empty mask, irqbalance would ban the isolated CPUs by itself.
mask=${BANNED_MASK:-0}
root=${NODETAILOR_ROOT:-}
configs=("$root/etc/sysconfig/irqbalance" "$root/etc/default/irqbalance")
[[ -z ${1:-} ]] || configs=("$1")
crio_copy=${2:-$root/etc/sysconfig/orig_irq_banned_cpus}

for config in "${configs[@]}"; do
  [[ -f $config ]] || continue
  cp -p "$config" "$config.new"
  awk -v mask="$mask" '
    !/^[ \t]*(export[ \t]+)?IRQBALANCE_BANNED_CPUS[ \t]*=/
    END { print "IRQBALANCE_BANNED_CPUS=" mask }' "$config" >"$config.new"
  mv "$config.new" "$config"

  # CRI-O restores the ban from this copy as it starts.
  [[ ! -f $crio_copy ]] || printf '%s' "$mask" >"$crio_copy"
done
