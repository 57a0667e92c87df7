#!/bin/bash
# Written by nodetailor. Puts our kernel arguments into the boot loader, for the next boot.
set -euo pipefail

ARGUMENTS=''

root=${NODETAILOR_ROOT:-}

if command -v grubby >/dev/null; then
  [[ $(grubby --info=DEFAULT) == *"$ARGUMENTS"* ]] || grubby --update-kernel=ALL --args="$ARGUMENTS"
  entry=$(grubby --info=DEFAULT)
elif command -v update-grub >/dev/null; then
  # It reads them from /etc/default/grub.d/zz-nodetailor.cfg, now and at every kernel update.
  update-grub
  entry=$(<"$root/boot/grub/grub.cfg")
else
  echo "This machine has neither grubby nor update-grub. Add these kernel arguments yourself: $ARGUMENTS" >&2
  exit 1
fi

if [[ $entry != *"$ARGUMENTS"* ]]; then
  echo "The boot loader did not keep these kernel arguments whole and in order: $ARGUMENTS" >&2
  exit 1
fi
mkdir -p "$root/run/nodetailor"
touch "$root/run/nodetailor/reboot-needed"
