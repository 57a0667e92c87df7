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
# A step's output is captured, so what a person must see goes here.
exec 4>&2

log() {
  printf '%s\n' "$1" >&4
  (umask 077 && printf '%s %s\n' "$(date -u +%FT%TZ)" "$1" >>"$home/log") 2>/dev/null || true
}

# The first reason given is the cause.
blame() {
  [ -s "$run/reason" ] || (umask 077 && printf '%s\n' "$1" >"$run/reason")
}

kubelet_property() {
  systemctl show --value -p "$1" kubelet.service
}

kubelet_error() {
  journalctl --sync
  # The kubelet quotes a value that it rejects, with any login in it.
  lines=$(journalctl -q -o cat -n 500 "_SYSTEMD_INVOCATION_ID=$1" |
    sed -E 's#(invalid argument ).*( for [\\"]*--manifest-url)#\1redacted\2#; s#://[^ ]*[@?][^ ]*#://redacted#g')
  printf '%s\n' "$lines" | grep -E 'command failed|Failed to start ContainerManager|^(panic|Error): |^F[0-9]{4} ' | tail -n 1 |
    grep . || printf '%s\n' "$lines" | tail -n 1
}

# ---- Steps. Their words are data: nothing in a list is ever evaluated.

move() {
  [ -e "$1" ] || [ -L "$1" ] || return 0
  if [ "$(stat -c %d:%i "$1")" = "$(stat -c %d:%i "$2" 2>/dev/null)" ]; then rm -f "$1"; else mv -fT "$1" "$2"; fi
}

exists() {
  [ -e "$root$1" ] || [ -L "$root$1" ]
}

# Empty unless it is a file or a link.
digest() {
  if [ -L "$root$1" ]; then
    { printf 'link to ' && readlink "$root$1"; } | sha256sum
  elif [ -f "$root$1" ]; then
    sha256sum <"$root$1"
  fi | cut -c 1-64
}

# save PATH DIGESTS NAME: keeps a copy, unless the content is one of these. The same content is kept once.
save() {
  exists "$1" || return 0
  sum=$(digest "$1")
  case " $2 " in *" ${sum:-unknown} "*) return 0 ;; esac
  copy=/var/lib/nodetailor/copies/$(printf %.16s "$sum")$3
  if ! exists "$copy"; then
    (umask 077 && mkdir -p "$root${copy%/*}") && rm -f "$home/copy" && cp -Pp "$root$1" "$home/copy" &&
      mv -T "$home/copy" "$root$copy" || return 1
    sync "$root$copy" "$root${copy%/*}" 2>/dev/null
  fi
  log "Kept a copy of $3 at $copy."
}

# For a path that is about to be replaced or removed. On a full disk, a rename has to do.
rescue() {
  save "$1" "$2" "$1" && return 0
  aside=${1%/*}/.nodetailor-copy-$(printf %.16s "${sum:-$$}")
  mv -T "$root$1" "$root$aside" && log "Kept a copy of $1 at $aside."
}

# put_back PATH ORIGINAL, where "-" is no original.
put_back() {
  if [ "$2" != - ] && exists "$2"; then
    fresh=$root${1%/*}/.nodetailor-revert
    (umask 022 && mkdir -p "${fresh%/*}") && rm -f "$fresh" && cp -Pp "$root$2" "$fresh" && mv -fT "$fresh" "$root$1"
  else
    rm -f "$root$1"
  fi
}

# give_back PATH DIGEST ORIGINAL: only what we wrote gives way.
give_back() {
  sum=$(digest "$1")
  if ! exists "$1" || [ "$sum" = "$2" ]; then
    put_back "$1" "$3"
  elif [ "$3" = - ] || [ "$sum" != "$(digest "$3")" ]; then
    log "Left $1 as it is, since something else changed it."
  fi
}

# sysctl_back PATH WRITTEN FOUND
sysctl_back() {
  value=$(tr -s '\t ' '  ' <"$root$1") || return 1
  if [ "$2" = - ] || [ "$value" = "$2" ]; then
    printf '%s\n' "$3" >"$root$1"
  elif [ "$value" != "$3" ]; then
    log "Left $1 as it is, since something else changed it."
  fi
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
    format) ;;
    folder) (umask 022 && mkdir -p "$root$2") ;;
    prune) rmdir "$root$2" ;;
    copy) rm -f "$root$3" && cp -Pp "$root$2" "$root$3" ;;
    link) ln "$root$2" "$root$3" ;;
    move) move "$root$2" "$root$3" ;;
    remove) rm -f "$root$2" ;;
    save) save "$2" "$3" "$4" ;;
    rescue) rescue "$2" "$3" ;;
    put-back) put_back "$2" "$3" ;;
    give-back) give_back "$2" "$3" "$4" ;;
    sysctl-back) sysctl_back "$2" "$3" "$4" ;;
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
  while IFS=$tab read -r verb first second third <&3; do
    if output=$(step "${verb#-}" "$first" "$second" "$third" 2>&1 3<&-) || [ "$verb" != "${verb#-}" ]; then continue; fi
    failure="the step \"$verb $first${second:+ $second}\" failed: $output"
    log "$failure"
    blame "$failure"
    [ "$2" = continue ] || return 1
    # The next step would destroy what could not be kept.
    [ "$verb" != rescue ] || return 1
    case $verb in copy | move | remove | put-back | give-back) failures=1 ;; esac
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

# An original that has not gone back to its place is still somebody's content.
save_originals() {
  [ -d "$home/originals" ] || return 0
  find "$home/originals" ! -type d | while IFS= read -r original; do
    path=${original#"$home/originals"}
    save "${original#"$root"}" "$(digest "$path")" "$path" || exit 1
  done
}

leave_nothing() {
  save_originals || exit 1
  if [ -d "$home/copies" ]; then
    find "$home" -mindepth 1 -maxdepth 1 ! -name copies ! -name log -exec rm -rf {} +
  else
    rm -rf "$home"
  fi
  # Files that came with the image, from "nodetailor render", still need theirs.
  [ -f "$root/etc/nodetailor/flags" ] || rm -rf "$run"
}

# The steps of 0.1.0 have no format line, and do not say what was written. So all that they replace is kept.
prepare_revert() {
  IFS=$tab read -r verb format <"$home/revert"
  if [ "$verb" = format ]; then
    [ "$format" = 2 ] && return 0
    log "$home/revert has format $format, which needs a newer nodetailor."
    return 1
  fi
  while IFS=$tab read -r verb first second; do
    case $verb$first in
      remove/var/lib/nodetailor/*) ;;
      remove/*) save "$first" - "$first" || return 1 ;;
      move/*) save "$second" - "$second" || return 1 ;;
    esac
  done <"$home/revert"
}

by_hand() {
  if [ -d "$home/pending" ] || [ -d "$home/restoring" ] || [ -d "$home/committing" ]; then
    blame "someone ran restore.sh"
    systemctl stop nodetailor-change.service 2>/dev/null
    settle
  fi
  if [ -f "$home/revert" ]; then
    prepare_revert && follow "$home/revert" continue || exit 1
  fi
  leave_nothing
  echo "nodetailor's changes to this node are undone. An agent that still runs here may change it again."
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
