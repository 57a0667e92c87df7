#!/bin/bash
# Written by nodetailor. Gives network cards as many queues as there are reserved CPUs.
set -uo pipefail
shopt -s nullglob

QUEUES='1'
# Each entry is VENDOR/DEVICE/NAME, where * matches anything and a ! in front of the name negates it.
DEVICES='*/*/*'

status=0

# shellcheck disable=SC2053 # the right-hand sides are patterns
is_chosen() {
  local ids filters filter name
  ids=$(cat "$1/device/vendor" 2>/dev/null)/$(cat "$1/device/device" 2>/dev/null)
  read -ra filters <<<"$DEVICES"
  for filter in "${filters[@]}"; do
    name=${filter##*/}
    [[ $ids == ${filter%/*} ]] || continue
    if [[ $name == !* && ${1##*/} != ${name#!} ]] || [[ $name != !* && ${1##*/} == $name ]]; then return 0; fi
  done
  return 1
}

# ethtool prints the card's maximum first, and then the current number.
combined_queues() {
  ethtool --show-channels "$1" 2>/dev/null | awk '$1 == "Combined:" { count = $2 } END { print count }'
}

if ! command -v ethtool >/dev/null; then
  echo "ethtool is not installed, so network queues are left as they are." >&2
  exit 1
fi

for card in "${NODETAILOR_ROOT:-}"/sys/class/net/*; do
  interface=${card##*/}
  if [[ ! -e $card/device ]] || ! is_chosen "$card"; then continue; fi
  current=$(combined_queues "$interface")
  if [[ ! $current =~ ^[1-9] ]]; then
    echo "$interface has no combined queues to set."
  elif [[ $current != "$QUEUES" ]]; then
    ethtool --set-channels "$interface" combined "$QUEUES"
    if [[ $(combined_queues "$interface") != "$QUEUES" ]]; then
      echo "Asked for $QUEUES queues on $interface, but it has $(combined_queues "$interface")." >&2
      status=1
    fi
  fi
done
exit "$status"
