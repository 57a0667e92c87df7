# A trial's steps, and the command line.
# shellcheck shell=sh disable=SC2015,SC2016,SC2034,SC2154 # the parts share their variables

forget_entry() {
  rm -f "$ours/trial.cfg" "$ours/trial.img" "$units/$deadline_unit" "$units"/*.target.wants/"$deadline_unit" \
    "$ours/.nodetailor-new" "$units/.nodetailor-new"
}

# The default entry, with other arguments. It records nothing, and reboots if it cannot load, where GRUB would wait.
trial_entry() {
  cat <<END
if [ "\$nodetailor_once" = "$1" ]; then
menuentry 'nodetailor: kernel arguments on trial' --unrestricted --id nodetailor-trial {
set nodetailor_args='$2'
$(printf '%s\n' "$entry" | awk '
    $1 == "recordfail" || $1 == "savedefault" { next }
    $1 ~ /^initrd(efi|16)?$/ { $0 = $0 " $prefix/nodetailor/trial.img" }
    { print }')
boot
reboot
}
set default=nodetailor-trial
fi
END
}

prepare() {
  id=$1 seconds=$2
  shift 2
  case $seconds in '' | 0* | *[!0-9]*) die "\"$seconds\" is not a number of seconds." ;; esac
  [ "${#seconds}" -le 5 ] && [ $((seconds + watchdog_after)) -le 65535 ] || die "No watchdog can wait for $seconds seconds."
  for word in "$@"; do
    case $word in '' | -- | nodetailor.* | *[!A-Za-z0-9_.,:=+@/%!^*~-]*) die "\"$word\" cannot be passed through GRUB." ;; esac
  done
  can_try || die "This node cannot try a boot: $reason."
  load "$trial/id"
  [ -z "$booted" ] || [ "$(state "$line")" != on-trial ] || die "This boot is still on trial."
  saved nodetailor_kept
  [ "$id" != "$value" ] && [ "$id" != "$booted" ] || die "The trial $id has been made already."
  line="$base $* $panics nodetailor.trial=$id"
  [ "${#line}" -le "$longest_line" ] || die "The kernel's command line would be longer than $longest_line characters."
  for words in "$kept" "$*"; do
    draft_env set "nodetailor_args=$words" "nodetailor_kept=$id" "nodetailor_try=$id" 2>/dev/null ||
      die "The kernel arguments do not fit into ${grubenv#"$root"}."
  done
  disarm
  hook
  build_initrd $((seconds + watchdog_after)) || die "Could not build the initramfs that starts the watchdog."
  # The id comes last, so a trial that has one is whole.
  mkdir -p "$trial" && echo "$seconds" >"$trial/seconds" && echo "$release" >"$trial/release" &&
    printf '%s\n' "$*" >"$trial/arguments" && sync "$trial"/* && echo "$id" | put "$trial/id" 644
}

arm() {
  case $(state "$1") in
    prepared) ;;
    armed) return 0 ;;
    *) die "The trial $1 is not prepared." ;;
  esac
  can_try || die "This node can no longer try a boot: $reason." 3
  load "$trial/release"
  [ "$line" = "$release" ] && is_hooked "$config" && [ -s "$ours/trial.img" ] ||
    die "The kernel or the boot loader has changed since the trial was prepared." 3
  load "$trial/seconds"
  seconds=$line
  load "$trial/arguments"
  guards="$panics nodetailor.trial=$1"
  # A softdog that is built in takes its timeout from here.
  case $(modprobe --show-depends softdog) in *'builtin softdog'*) guards="$guards softdog.soft_margin=$((seconds + watchdog_after))" ;; esac
  # Where dracut may open no shell it halts or powers off, and no watchdog ends that.
  if has dracut; then guards="$guards rd.emergency=reboot"; fi
  trial_entry "$1" "${line:+$line }$guards" | put "$ours/trial.cfg" 600 || exit 1
  "$tool-script-check" "$ours/trial.cfg" || die "GRUB cannot read the trial's entry."
  write_deadline_unit "$1" "$seconds" && put "$trial/armed" 644 <"$root/proc/sys/kernel/random/boot_id" || exit 1
  sync "$trial"
  flush
  edit_env set "nodetailor_try=$1"
}

state() {
  need_grubenv
  read_boot
  saved nodetailor_kept
  [ -z "$1" ] || [ "$value" != "$1" ] || { echo kept && return; }
  load "$trial/id"
  [ -n "$1" ] && [ "$line" = "$1" ] || { echo none && return; }
  load "$trial/armed"
  armed_in=$line
  load "$root/proc/sys/kernel/random/boot_id"
  saved nodetailor_try
  if [ "$booted" = "$1" ]; then
    echo on-trial
  elif [ "$value" = "$1" ]; then
    if [ "$armed_in" = "$line" ]; then echo armed; else echo not-tried; fi
  elif [ -z "$armed_in" ] || [ "$armed_in" = "$line" ]; then
    echo prepared
  elif [ -e "$trial/expired" ]; then
    echo expired
  else
    echo fell-back
  fi
}

keep() {
  need_grubenv
  read_boot
  case $(state "$1") in
    kept) ;;
    on-trial)
      load "$trial/seconds"
      seconds=$line
      load "$root/proc/uptime"
      [ "${line%%.*}" -lt "$seconds" ] || die "The boot was not confirmed within $seconds s."
      load "$trial/arguments"
      edit_env set "nodetailor_args=$line" "nodetailor_kept=$1"
      ;;
    *) die "This boot is not the trial $1." ;;
  esac
  load "$trial/id"
  [ "$line" = "$1" ] || return 0
  [ "$booted" != "$1" ] || stop_guards
  forget_entry
  rm -rf "$trial"
}

disarm() {
  [ ! -e "$trial/armed" ] || need_grubenv
  locate || return 0
  read_boot
  load "$trial/id"
  last=$line
  saved nodetailor_kept
  if [ -n "$last" ] && [ "$last" = "$value" ]; then
    keep "$last"
    return
  fi
  saved nodetailor_try
  [ -z "$value" ] || edit_env unset nodetailor_try
  # A trial that has failed stays guarded until it has rebooted.
  [ -n "$booted" ] && [ "$booted" = "$last" ] || forget_entry
  rm -rf "$trial"
}

verb=${1:-}
[ $# -eq 0 ] || shift
case $verb in prepare | arm | state | keep)
  case ${1:-} in '' | *[!A-Za-z0-9-]*) die "\"${1:-}\" is not the id of a trial." 2 ;; esac
  [ "${#1}" -le 40 ] || die "The id of a trial has at most 40 characters." 2
  ;;
esac
case $verb:$# in
  prepare:1) die "prepare needs a number of seconds." 2 ;;
  prepare:* | arm:1 | state:1 | keep:1 | probe:0 | disarm:0 | remove:0 | tidy:0 | adopt:0) "$verb" "$@" ;;
  *) die "Usage: boot.sh probe | prepare ID SECONDS [ARG...] | arm ID | state ID | keep ID | disarm | remove | tidy" 2 ;;
esac
