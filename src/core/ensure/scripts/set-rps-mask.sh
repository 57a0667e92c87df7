#!/bin/bash
# Written by nodetailor. Usage: set-rps-mask.sh DEVICE MASK
# Gives every receive queue of a network device this RPS mask.
set -euo pipefail
shopt -s nullglob

if [[ -z ${1:-} || -z ${2:-} ]]; then
  echo "usage: $0 DEVICE MASK" >&2
  exit 1
fi
device=$1 mask=$2
devices=${NODETAILOR_ROOT:-}/sys/class/net

# udev may have renamed the device since it asked for this. systemd's unit for it keeps the old name at the end
# of its own, and has the new one in its path.
new_name() {
  local unit path
  while read -r unit _; do
    [[ $unit == *"-net-${device//-/\\x2d}.device" ]] || continue
    path=$(systemctl show --value --property SysFSPath -- "$unit")
    [[ -z $path || ! -d $devices/${path##*/} ]] || echo "${path##*/}"
  done < <(systemctl list-units --type device --all --plain --full --no-legend)
}

if [[ ! -d $devices/$device ]]; then
  renamed=$(new_name)
  if [[ -z $renamed ]]; then
    sleep 5
    renamed=$(new_name)
  fi
  if [[ -z $renamed ]]; then
    echo "$device has gone."
    exit 0
  fi
  device=${renamed%%$'\n'*}
fi

# The kernel pads a mask to the number of its CPUs.
digits_of() {
  local digits=${1//,/}
  echo "${digits#"${digits%%[!0]*}"}"
}

for queue in "$devices/$device"/queues/rx-*/rps_cpus; do
  echo "$mask" >"$queue" || true
  [[ -e $queue ]] || continue
  if [[ $(digits_of "$(<"$queue")") != "$(digits_of "${mask,,}")" ]]; then
    echo "Asked for the mask $mask in $queue, but the kernel has $(<"$queue")." >&2
    exit 1
  fi
done
