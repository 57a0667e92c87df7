#!/bin/sh
# Written by nodetailor. Tries kernel arguments for one boot of GRUB, and keeps them only when told to.
#
#   probe                       print what this machine boots with, and why a trial is refused, if it is
#   prepare ID SECONDS [ARG...] get ready to try ARGs in place of ours; no boot changes
#   arm ID                      the next boot is the trial; exits with 3 if the machine has changed since "prepare"
#   state ID                    kept, on-trial, armed, not-tried, expired, fell-back, prepared or none
#   keep ID                     in the trial, within SECONDS of its start: every later boot has the ARGs
#   disarm                      forget a trial that was not kept
#   remove                      put the arguments and the boot loader's files back as they were found
#   tidy                        the same, but only if no argument would change and no trial is prepared
#   adopt                       give our arguments to the BLS entry of a new kernel
#
# Each boot entry names the variable $nodetailor_args, which is kept in grubenv. So one write changes them all, and a
# new kernel has them too. A trial is an entry of its own, which GRUB offers only once it has erased $nodetailor_try.
# The variables here are for the other parts, which follow in the same file.
# shellcheck disable=SC2015,SC2016,SC2034 # "a && b || c" means "c unless both"; GRUB expands what is in single quotes
set -u
export LC_ALL=C
umask 022

root=${NODETAILOR_ROOT:-}
config=
script=/var/lib/nodetailor/boot.sh
trial=$root/var/lib/nodetailor/boot
confirmed=/run/nodetailor/boot-confirmed
units=$root/etc/systemd/system
deadline_unit=nodetailor-boot-deadline.service
defaults_hook=$root/etc/default/grub.d/zzz-nodetailor-boot.cfg
menu_hook=$root/etc/grub.d/99_nodetailor
kernel_hook=$root/etc/kernel/install.d/zz-nodetailor.install
entries=$root/boot/loader/entries
variable='$nodetailor_args'
newline='
'
# Ends each line that we add to somebody else's file.
mark='# nodetailor'
# The kubelet wants these very values, so nothing has to be put back after a trial.
panics='panic=10 oops=panic'
# Seconds after the deadline. The tidier way of rebooting gets its chance first.
force_after=45
watchdog_after=60
# What the kernel takes on amd64 and arm64, less its own name.
longest_line=1900

die() {
  printf '%s\n' "$1" >&2
  exit "${2:-1}"
}

has() {
  command -v "$1" >/dev/null
}

# Sets "line" to the first line of a file, without starting a process.
load() {
  line=
  [ ! -r "$1" ] || read -r line <"$1" || true
}

# put PATH MODE, from standard input.
put() {
  fresh=${1%/*}/.nodetailor-new
  { [ -d "${1%/*}" ] || mkdir -p "${1%/*}"; } && cat >"$fresh" && chmod "$2" "$fresh" && sync "$fresh" &&
    mv -f "$fresh" "$1" && return 0
  rm -f "$fresh"
  echo "Could not write ${1#"$root"}." >&2
  return 1
}

# rewrite PATH TEXT, with the mode and the time that it has: kernel-install acts on a newer /etc/default/grub.
rewrite() {
  target=$(readlink -f "$1")
  was=$(stat -c '%a @%Y' "$target" 2>/dev/null) || was='644 now'
  printf '%s\n' "$2" | put "$target" "${was% *}" && touch -d "${was#* }" "$target"
}

# without WORDS RUN: sets "rest" to the words, less the last occurrence of that run of words.
without() {
  rest=" $1 "
  case $rest in *" ${2:-no such words} "*) rest="${rest%" $2 "*} ${rest##*" $2 "}" ;; esac
  rest=${rest# }
  rest=${rest% }
}
