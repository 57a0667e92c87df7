#!/bin/bash
# Written by nodetailor. Applies the low-latency settings that have no place on the kernel's command line or in a
# sysctl file. It goes on after a failure, and then exits with 1.
set -uo pipefail
shopt -s nullglob

HOUSEKEEPING_MASK='00000001'
FULL_POWER='true'
# Each entry is CPU:kHz.
MAX_FREQUENCIES=''
MOVE_INTERRUPTS='false'
REAL_TIME='true'

sys=${NODETAILOR_ROOT:-}/sys
proc=${NODETAILOR_ROOT:-}/proc
cpus=$sys/devices/system/cpu
status=0

# The kernel pads masks, and marks the choice in a list with brackets.
meaning_of() {
  local value=${1#*[}
  value=${value%%]*}
  value=${value//,/}
  echo "${value#"${value%%[!0]*}"}"
}

put() {
  local found
  # The kernel applies a frequency limit a moment later.
  for _ in 1 2 3; do
    echo "$2" 2>/dev/null >"$1"
    found=$(cat "$1" 2>&1)
    [[ $(meaning_of "$found") != "$(meaning_of "$2")" ]] || return 0
    sleep 0.2
  done
  echo "Asked for $2 in $1, but the kernel has $found." >&2
  status=1
}

put_if_present() {
  [[ ! -e $1 ]] || put "$@"
}

is_online() {
  [[ ! -e $1/online || $(<"$1/online") == 1 ]]
}

full_power() {
  local cpu state
  [[ -e $cpus/cpu0/cpufreq ]] || echo "This machine has no CPU frequency control, as is usual in a VM."
  for cpu in "$cpus"/cpu[0-9]*; do
    is_online "$cpu" || continue
    put_if_present "$cpu/cpufreq/scaling_governor" performance
    put_if_present "$cpu/power/energy_perf_bias" 0
    # States 0 and 1 wake within microseconds.
    for state in "$cpu"/cpuidle/state[2-9]/disable; do put "$state" 1; done
  done
  if [[ $(cat "$cpus/intel_pstate/status" 2>/dev/null) == active ]]; then put "$cpus/intel_pstate/min_perf_pct" 100; fi
}

limit_frequencies() {
  local entry file
  for entry in $MAX_FREQUENCIES; do
    file=$cpus/cpu${entry%:*}/cpufreq/scaling_max_freq
    if [[ -e $file ]]; then
      put "$file" "${entry#*:}"
    else
      echo "CPU ${entry%:*} has no frequency control, so its limit is not set." >&2
      status=1
    fi
  done
}

move_interrupts() {
  local affinity
  put "$proc/irq/default_smp_affinity" "$HOUSEKEEPING_MASK"
  # Timers and the interrupts that the kernel manages refuse; isolcpus=managed_irq covers the latter.
  for affinity in "$proc"/irq/*/smp_affinity; do echo "$HOUSEKEEPING_MASK" 2>/dev/null >"$affinity"; done
}

# A pod that spins at real-time priority must not starve these kernel threads.
raise_kernel_threads() {
  local thread name
  for thread in "$proc"/[0-9]*; do
    read -r name 2>/dev/null <"$thread/comm" || continue
    [[ $name =~ ^(ksoftirqd|rcuc|ktimers)/[0-9]+$ ]] || continue
    chrt --fifo --pid 11 "${thread##*/}" || status=1
  done
}

put_if_present "$sys/kernel/mm/transparent_hugepage/enabled" never
put_if_present "$sys/devices/virtual/workqueue/cpumask" "$HOUSEKEEPING_MASK"
put_if_present "$sys/bus/workqueue/devices/writeback/cpumask" "$HOUSEKEEPING_MASK"
put_if_present "$sys/fs/selinux/avc/cache_threshold" 8192
if $FULL_POWER; then full_power; fi
limit_frequencies
if $MOVE_INTERRUPTS; then move_interrupts; fi
raise_kernel_threads
if $REAL_TIME && systemctl cat stalld.service >/dev/null 2>&1; then
  systemctl start --no-block stalld.service || status=1
fi
exit "$status"
