#!/bin/sh
# Written by nodetailor. To put this node back as nodetailor found it, run as root:
#
#   sh /var/lib/nodetailor/restore.sh
#
# It needs no agent and no network. What nodetailor did here is in the file "log" beside this one.
#
# The agent runs a change through it too, in a unit: "run" makes the change and watches the kubelet, and "settle"
# follows however that ends. A change is a folder of step lists, and the folder's name is its state:
# staged -> pending -> committing or restoring. Commit and restore each claim it by one rename, so only one wins.
set -uf

root=${NODETAILOR_ROOT:-}
home=$root/var/lib/nodetailor
run=$root/run/nodetailor
wrapper=$root/run/systemd/system/kubelet.service.d/zz-nodetailor-exec.conf
boot_unit=$root/etc/systemd/system/nodetailor-restore.service
boot_link=$root/etc/systemd/system/multi-user.target.wants/nodetailor-restore.service
tab=$(printf '\t')
system=running

log() {
  echo "$1" >&2
  { printf '%s %s\n' "$(date -u +%FT%TZ)" "$1" >>"$home/log"; } 2>/dev/null || true
}

# The first reason given is the cause.
blame() {
  [ -s "$run/reason" ] || printf '%s\n' "$1" >"$run/reason"
}

kubelet_property() {
  systemctl show --value -p "$1" kubelet.service
}

kubelet_error() {
  journalctl --sync
  lines=$(journalctl -q -o cat -n 500 "_SYSTEMD_INVOCATION_ID=$1")
  printf '%s\n' "$lines" | grep -E 'command failed|Failed to start ContainerManager|^(panic|Error): |^F[0-9]{4} ' | tail -n 1 |
    grep . || printf '%s\n' "$lines" | tail -n 1
}

# ---- Steps. Their words are data: nothing in a list is ever evaluated.

move() {
  [ -e "$1" ] || [ -L "$1" ] || return 0
  if [ "$(stat -c %d:%i "$1")" = "$(stat -c %d:%i "$2" 2>/dev/null)" ]; then rm -f "$1"; else mv -fT "$1" "$2"; fi
}

# At boot, waiting for a unit that is ordered after this one would never end.
start_unit() {
  case $system in
    running)
      systemctl reset-failed -- "$2" 2>/dev/null
      systemctl "$1" -- "$2"
      ;;
    booting) [ "$1" = reload ] || systemctl --no-block "$1" -- "$2" ;;
  esac
}

start_kubelet() {
  if [ ! -f "$root/etc/nodetailor/flags" ] && [ -e "$wrapper" ]; then
    rm -f "$wrapper"
    rmdir "${wrapper%/*}" 2>/dev/null
    systemctl daemon-reload
  fi
  [ "$system" = running ] || return 0
  # stopped.sh may still be judging the last exit.
  while [ "$(kubelet_property SubState)" = stop-post ]; do sleep 0.1; done
  rm -f "$run/set-aside"
  start_unit restart kubelet.service
}

step() {
  case $1 in
    folder) (umask 022 && mkdir -p "$root$2") ;;
    prune) rmdir "$root$2" ;;
    copy) rm -f "$root$3" && cp -Pp "$root$2" "$root$3" ;;
    link) ln "$root$2" "$root$3" ;;
    move) move "$root$2" "$root$3" ;;
    remove) rm -f "$root$2" ;;
    reload) systemctl daemon-reload ;;
    modprobe) modprobe -- "$2" ;;
    sysctl) printf '%s\n' "$3" >"$root$2" ;;
    systemctl) systemctl "$2" -- "$3" ;;
    start) start_unit "$2" "$3" ;;
    # Units that require the kubelet would stop with it, and not come back.
    stop-kubelet) [ "$system" = booting ] || systemctl --job-mode=ignore-dependencies stop kubelet.service ;;
    start-kubelet) start_kubelet ;;
    *) return 1 ;;
  esac
}

# follow LIST stop|continue: what to do after a step that fails. Only a failed step on files fails "continue".
follow() {
  failures=0
  while IFS=$tab read -r verb first second <&3; do
    if output=$(step "${verb#-}" "$first" "$second" 2>&1 3<&-) || [ "$verb" != "${verb#-}" ]; then continue; fi
    failure="the step \"$verb $first${second:+ $second}\" failed: $output"
    log "$failure"
    blame "$failure"
    [ "$2" = continue ] || return 1
    case $verb in copy | move | remove) failures=1 ;; esac
  done 3<"$1" || return 1
  return "$failures"
}

# ---- A change

# For a machine that loses power: everything else ends the unit, and so runs "settle".
arm_boot_unit() {
  mkdir -p "${boot_link%/*}" && ln -sf "${boot_unit#"$root"}" "$boot_link" && cat >"$boot_unit" <<END
[Unit]
Description=Settle a change that nodetailor had not finished
Before=kubelet.service containerd.service crio.service
RequiresMountsFor=/var/lib/nodetailor
[Service]
Type=oneshot
ExecStart=/bin/sh /var/lib/nodetailor/restore.sh boot
TimeoutStartSec=120
END
}

run_change() {
  mv -T "$home/staged" "$home/pending" || { blame "cannot rename $home/staged" && exit 1; }
  log "change: $(cat "$home/pending/about")"
  arm_boot_unit || { blame "cannot write $boot_unit" && exit 1; }
  follow "$home/pending/prepare" stop || exit 1
  # The list's new name tells "settle" that there is something to undo.
  mv "$home/pending/do" "$home/pending/doing" && flush || exit 1
  follow "$home/pending/doing" stop || exit 1

  kubelet_property InvocationID >"$run/invocation"
  pid=$(kubelet_property MainPID)
  echo "$pid" >"$run/on-trial"
  while [ "$pid" != 0 ] && kill -0 "$pid" 2>/dev/null; do sleep 0.2; done
  blame "the kubelet exited: $(kubelet_error "$(cat "$run/invocation")")"
  exit 1
}

# Only our own files: a plain sync can take minutes on a busy node.
flush() {
  for list in "$home/pending/prepare" "$home/restoring/undo" "$home/committing/doing"; do
    [ -f "$list" ] || continue
    while IFS=$tab read -r verb _ target; do
      case $verb in copy | link | move) sync "$root$target" "$root${target%/*}/" 2>/dev/null ;; esac
    done <"$list"
    sync "${list%/*}" "${list%/*}/undo" "${list%/*}/tidy" 2>/dev/null
  done
  sync "$home" "$home/restore.sh" "$boot_unit" "${boot_unit%/*}" "${boot_link%/*}" 2>/dev/null || true
}

settle() {
  mv -T "$home/pending" "$home/restoring" 2>/dev/null
  rm -f "$run/on-trial"
  if [ -d "$home/restoring" ]; then
    case ${SERVICE_RESULT:-}/$system in
      timeout/*) blame "nobody confirmed the change before its deadline" ;;
      */running) blame "the change was interrupted" ;;
      *) blame "the node restarted" ;;
    esac
    flush
    if [ -f "$home/restoring/doing" ] && ! follow "$home/restoring/undo" continue; then
      log "NOT restored. The next boot tries again, and so does: sh /var/lib/nodetailor/restore.sh"
      exit 1
    fi
    finish restoring "restored, because $(cat "$run/reason")"
  elif [ -d "$home/committing" ]; then
    finish committing committed
    [ -e "$home/state.json" ] || leave_nothing
  else
    disarm
  fi
}

finish() {
  flush
  follow "$home/$1/tidy" continue
  # Renamed first, so that half-removed lists are never followed.
  rm -rf "$home/settled"
  mv -T "$home/$1" "$home/settled" || exit 1
  log "$2"
  disarm
}

disarm() {
  rm -rf "$home/settled" "$home/staged"
  rm -f "$boot_link" "$boot_unit"
}

leave_nothing() {
  rm -rf "$home"
  # Files that came with the image, from "nodetailor render", still need theirs.
  [ -f "$root/etc/nodetailor/flags" ] || rm -rf "$run"
}

by_hand() {
  if [ -d "$home/pending" ] || [ -d "$home/restoring" ] || [ -d "$home/committing" ]; then
    blame "someone ran restore.sh"
    systemctl stop nodetailor-change.service 2>/dev/null
    settle
  fi
  if [ -f "$home/revert" ]; then
    follow "$home/revert" continue || exit 1
  fi
  leave_nothing
  echo "This node is as nodetailor found it. An agent that still runs here may change it again."
}

mkdir -p "$run" || exit 1
[ "$(systemctl is-system-running)" != stopping ] || system=stopping
case ${1:-} in
  run) run_change ;;
  settle) settle ;;
  boot) system=booting && settle ;;
  '') by_hand ;;
  *) echo "usage: $0" >&2 && exit 2 ;;
esac
