# shellcheck shell=sh disable=SC2154
# Written by nodetailor. The part of restore.sh, which reads this file in, that carries a change across a reboot.
#
#   waiting -> pending     late in a shutdown: the files are swapped, and one boot is armed
#   pending -> committing  in that boot, once boot.sh has kept its arguments. That one write decides the outcome.
#   pending -> restoring   in any other case, and then -> fell-back, which the agent reports and removes

sentinel=$root/run/reboot-required
# The agent's trial ends before the guards of boot.sh strike, so that it can say why.
deadline_margin=10
# A kubelet may exit a few times while its machine starts.
most_exits=5
least_exit_seconds=60
longest_absence=1800

loader() {
  sh "$home/boot.sh" "$@"
}

# read_terms STATE
read_terms() {
  read -r id seconds <"$home/$1/boot"
}

is_trial_boot() {
  case " $(cat "$root/proc/cmdline") " in *" nodetailor.trial=$id "*) return 0 ;; esac
  return 1
}

this_boot() {
  cat "$root/proc/sys/kernel/random/boot_id"
}

# mark NAME: how far the change has got, for a later boot to read.
mark() {
  this_boot >"$home/pending/$1" && sync "$home/pending/$1" "$home/pending"
}

# flush_mounts STATE. Unlike "flush", it also covers what was removed, and the links of enabled units.
flush_mounts() {
  while IFS= read -r folder; do sync -f "$root$folder" 2>/dev/null; done <"$home/$1/mounts"
  return 0
}

# Whether a folder of the change is mounted only after the network or some service, as cloud-init's are.
has_late_mount() {
  points=$(while IFS= read -r folder; do stat -c %m "$root$folder" 2>/dev/null; done <"$home/waiting/mounts" | sort -u)
  for point in $points; do
    for unit in $(property "$point" After); do
      case $unit in
        systemd-fsck*.service | systemd-makefs@*.service | systemd-remount-fs.service) ;;
        *.service | network*.target | remote-fs*.target | cloud-*.target | sysinit.target | basic.target) return 0 ;;
      esac
    done
  done
  return 1
}

# It runs before all that the change may have broken, since the boot that falls back has no guards.
arm_early_unit() {
  # Waiting for such a mount that early would be an ordering cycle, which systemd breaks by dropping any of its units.
  if has_late_mount; then
    arm_boot_unit && { echo '[Unit]' && cat "$home/waiting/needs"; } >>"$boot_unit"
    return
  fi
  mkdir -p "${boot_link%/*}" && ln -sf "${boot_unit#"$root"}" "$boot_link" && cat >"$boot_unit" <<END
[Unit]
Description=Try or undo a change that nodetailor made for this boot
DefaultDependencies=no
After=systemd-remount-fs.service
Before=sysinit.target systemd-sysctl.service systemd-modules-load.service
$(cat "$home/waiting/needs")
[Service]
Type=oneshot
ExecStart=/bin/sh /var/lib/nodetailor/restore.sh boot
TimeoutStartSec=300
END
}

# ---- Before the boot

withdraw() {
  rm -rf "$home/withdrawn"
  if mv -T "$home/waiting" "$home/withdrawn" 2>/dev/null; then
    log "withdrawn: $(cat "$home/withdrawn/about")"
    rm -rf "$home/withdrawn"
  fi
  # A shutdown has claimed it first.
  if is_there "$home/waiting" || is_there "$home/pending/boot"; then return 1; fi
  systemctl stop nodetailor-reboot.service 2>/dev/null
  # Others ask for a reboot through the same file. They rewrite it, or name their packages beside it.
  if grep -qs nodetailor "$sentinel" && [ ! -e "$sentinel.pkgs" ]; then rm -f "$sentinel"; fi
  disarm
  loader disarm
}

swap_at_shutdown() {
  [ "$system" = stopping ] && is_there "$home/waiting" || return 0
  read_terms waiting || exit 1
  IFS='. ' read -r now _ <"$root/proc/uptime"
  IFS='. ' read -r seen _ <"$run/last-look"
  # Nobody would confirm the boot, so the node would fall back later, with its pods on it.
  if [ $((now - ${seen:-0})) -gt "$longest_absence" ]; then
    log "not made, since no agent has looked after the change for $((longest_absence / 60)) minutes"
    return 0
  fi
  arm_early_unit && flush_mounts waiting && mv -T "$home/waiting" "$home/pending" || exit 1
  log "change, for the next boot: $(cat "$home/pending/about")"
  swap_and_arm && return 0
  note_cause step-failed "the change could not be put in place at the shutdown"
  settle_boot
}

swap_and_arm() {
  follow "$home/pending/prepare" stop && mv "$home/pending/do" "$home/pending/doing" && flush_mounts pending &&
    follow "$home/pending/doing" stop && flush_mounts pending && mark arming || return 1
  complaint=$(loader arm "$id" 2>&1) && return 0
  if [ "$?" = 3 ]; then note_cause outdated "$complaint"; fi
  note_cause step-failed "the trial boot could not be armed: $complaint"
  return 1
}

# ---- The trial boot

# Fails unless this is the change's own boot, and its first.
begin_trial() {
  is_there "$home/pending/arming" && read_terms pending && is_trial_boot || return 1
  if is_there "$home/pending/booted"; then
    [ "$(cat "$home/pending/booted")" = "$(this_boot)" ]
    return
  fi
  mark booted && systemd-run --quiet --no-block --collect --unit=nodetailor-change.service \
    '--property=ExecStopPost=/bin/sh /var/lib/nodetailor/restore.sh settle' --property=TimeoutStopSec=300 \
    --property=OOMScoreAdjust=-999 /bin/sh /var/lib/nodetailor/restore.sh watch-boot && log "on trial in this boot" && return 0
  note_cause step-failed "the trial could not be started in the new boot"
  return 1
}

# Ends at the deadline, or when the kubelet keeps exiting. The kubelet is the last in the list.
watch_boot() {
  read_terms pending || exit 1
  runtime=
  while IFS=$tab read -r role unit; do
    if [ "$role" = runtime ]; then runtime=$unit; else kubelet=$unit; fi
  done <"$home/pending/watch"
  pid=0 exits=0 invocation='' ended='' first_exit=''
  while IFS='. ' read -r now _ <"$root/proc/uptime" && [ "$now" -lt $((seconds - deadline_margin)) ]; do
    if [ "$pid" = 0 ] || ! kill -0 "$pid" 2>/dev/null; then look_at_kubelet; fi
    sleep "${NODETAILOR_PAUSE:-2}"
  done
  note_cause deadline "the new boot was not confirmed within $seconds s$(what_was_missing)"
  exit 1
}

look_at_kubelet() {
  latest=$(property "$kubelet" InvocationID)
  was=$pid
  pid=$(property "$kubelet" MainPID)
  pid=${pid:-0}
  if [ "$pid" = 0 ]; then rm -f "$run/on-trial"; else echo "$pid" >"$run/on-trial"; fi
  if [ "$pid" = 0 ] && [ "$(property "$kubelet" SubState)" = auto-restart ]; then
    count_exit "$latest"
  elif [ "$was" != 0 ]; then
    count_exit "$invocation"
  fi
  invocation=$latest
}

# count_exit INVOCATION. No kubelet runs without its runtime.
count_exit() {
  [ "$1" != "$ended" ] || return 0
  ended=$1
  [ -z "$runtime" ] || [ "$(systemctl is-active -- "$runtime")" = active ] || return 0
  exits=$((exits + 1))
  first_exit=${first_exit:-$now}
  [ "$exits" -ge "$most_exits" ] && [ $((now - first_exit)) -ge "$least_exit_seconds" ] || return 0
  note_cause kubelet-exited "the kubelet kept exiting in the new boot: $(last_words "$ended")"
  exit 1
}

what_was_missing() {
  if [ -n "$runtime" ] && [ "$(systemctl is-active -- "$runtime")" != active ]; then
    echo ": the container runtime ($runtime) did not start"
  elif [ -n "$ended" ] && [ ! -e "$run/resumed" ]; then
    echo ": the kubelet exited: $(last_words "$ended")"
  elif [ "$pid" = 0 ]; then
    echo ": the kubelet did not start"
  elif [ ! -e "$run/resumed" ]; then
    echo ": the kubelet ran, but the agent did not come back, so the node may not have reached the API server"
  fi
}

# ---- The outcome

settle_boot() {
  if is_there "$home/pending"; then decide; fi
  rm -f "$run/on-trial"
  if is_there "$home/restoring"; then fall_back_from_boot; else finish_boot; fi
}

# Only this function keeps a boot, so no restore can run beside it.
decide() {
  read_terms pending || exit 1
  if [ "$(cat "$run/confirmed" 2>/dev/null)" = "$id" ] && [ ! -s "$run/reason" ] && mark keeping; then
    complaint=$(loader keep "$id" 2>&1) || refusal="the new arguments could not be kept: $complaint"
  fi
  if ! verdict=$(loader state "$id") && is_there "$home/pending/keeping"; then
    log "NOT settled, since the boot loader's record cannot be read. The next boot tries again."
    exit 1
  fi
  if [ "$verdict" = kept ]; then
    # A loss of power may have come before its tidying up.
    loader keep "$id"
    mv -T "$home/pending" "$home/committing" || exit 1
    return 0
  fi
  [ -z "${refusal:-}" ] || note_cause step-failed "$refusal"
  note_cause interrupted "$(why_not_kept)"
  # /run does not outlive the reboot. A cause from an earlier boot is nearer to the fault.
  [ -s "$home/pending/failure" ] || cat "$run/cause" "$run/reason" >"$home/pending/failure"
  sync "$home/pending/failure"
  if ! mv -T "$home/pending" "$home/restoring"; then
    log "NOT restored, since $home/pending cannot be renamed. The next boot tries again."
    exit 1
  fi
}

why_not_kept() {
  causes="a kernel panic, a hang that the watchdog ended, or a loss of power"
  if ! is_there "$home/pending/arming"; then
    echo "the node lost power or was reset while the change was being put in place"
  elif [ "$verdict" = expired ]; then
    echo "the new boot was not confirmed within $seconds s"
  elif is_trial_boot && [ "$system" = booting ]; then
    echo "the boot loader started the trial boot a second time"
  elif is_trial_boot; then
    echo "the new boot was shut down or its trial was stopped, before it was confirmed"
  elif is_there "$home/pending/booted"; then
    echo "the new boot ended before it was confirmed, by $causes"
  elif [ "$verdict" = fell-back ]; then
    echo "the new boot ended before its services started, by $causes"
  else
    echo "the boot loader did not start the trial boot"
  fi
}

finish_boot() {
  finish committing committed
  # Taking the boot loader's hooks out is too slow for a boot, so then the agent does it.
  [ "$system" != running ] || is_there "$home/state.json" || leave_nothing
}

fall_back_from_boot() {
  read_terms restoring || exit 1
  sync "$home"
  loader disarm || log "The boot loader may start the trial once more, and its guards then end it."
  if is_there "$home/restoring/doing" && ! follow "$home/restoring/undo" continue; then
    log "NOT restored. The next boot tries again, and so does: sh /var/lib/nodetailor/restore.sh"
    exit 1
  fi
  flush_mounts restoring
  follow "$home/restoring/tidy" continue
  next=stay
  if needs_another_boot; then
    next=reboot
    this_boot >"$home/restoring/left-boot"
  fi
  # No later boot finds anything to undo, so none of them reboots.
  rm -rf "$home/fell-back"
  mv -T "$home/restoring" "$home/fell-back" && sync -f "$home" || exit 1
  log "restored, because $(sed 1d "$home/fell-back/failure")"
  disarm
  if [ -e "$run/by-hand" ]; then
    systemctl daemon-reload && start_kubelet
  elif [ "$next" = reboot ] && [ "$system" != stopping ]; then
    log "rebooting into the old configuration"
    systemctl --no-block reboot || systemctl --force reboot
  elif [ "$system" = booting ]; then
    systemctl daemon-reload
  fi
}

# remove_at_shutdown CHECKPOINT CHECKPOINT. After an undo by hand, they describe a machine that the next boot will not be.
remove_at_shutdown() {
  systemd-run --quiet --collect --unit=nodetailor-checkpoints.service --property=Type=oneshot --property=RemainAfterExit=yes \
    '--property=Before=kubelet.service k3s.service k3s-agent.service rke2-server.service rke2-agent.service' \
    "--property=RequiresMountsFor=${1%/*}" "--property=ExecStop=/bin/rm -f $1 $2" /bin/true
}

# Whether this boot has used anything of the change. It goes on running after a fallback by hand.
needs_another_boot() {
  [ ! -e "$run/by-hand" ] || return 1
  is_trial_boot && return 0
  is_there "$home/restoring/doing" || return 1
  [ "$system" != booting ] || is_there "$home/restoring/early"
}
