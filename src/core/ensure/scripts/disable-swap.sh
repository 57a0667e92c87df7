#!/bin/bash
# Written by nodetailor. Turns swap off, now and for later boots.
set -euo pipefail

fstab=${NODETAILOR_ROOT:-}/etc/fstab
# shellcheck disable=SC2016 # the fields are awk's
is_swap='$1 !~ /^#/ && $3 == "swap"'

if [[ -f $fstab && -n $(awk "$is_swap" "$fstab") ]]; then
  # The first copy is the one worth keeping.
  [[ -e $fstab.orig ]] || cp -p "$fstab" "$fstab.orig"
  cp -p "$fstab" "$fstab.new"
  awk "!($is_swap)" "$fstab" >"$fstab.new"
  mv "$fstab.new" "$fstab"
fi

swapoff -a
