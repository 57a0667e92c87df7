#!/bin/sh
# Written by nodetailor. To put this node back as nodetailor found it, run as root:
#
#   sh /var/lib/nodetailor/restore.sh
#
# It needs no agent and no network. What nodetailor did here is in the file "log" beside this one.
#
# The agent runs a change through it too, in a unit: "run" makes the change and watches the runtime and the kubelet, and
# "settle" follows however that ends. A change is a folder of step lists, and the folder's name is its state:
# staged -> pending -> committing or restoring. Commit and restore each claim it by one rename, so only one wins.
# What a change needs beyond this to cross a reboot is in reboot.sh.
set -uf

root=${NODETAILOR_ROOT:-}
home=$root/var/lib/nodetailor
run=$root/run/nodetailor
wrapper=$root/run/systemd/system/kubelet.service.d/zz-nodetailor-exec.conf
boot_unit=$root/etc/systemd/system/nodetailor-restore.service
boot_link=$root/etc/systemd/system/multi-user.target.wants/nodetailor-restore.service
tab=$(printf '\t')
system=running
remarks=$home/remarks
# A step's output is captured, so what a person must see goes here.
exec 4>&2

log() {
  printf '%s\n' "$1" >&4
  (umask 077 && printf '%s %s\n' "$(date -u +%FT%TZ)" "$1" >>"$home/log") 2>/dev/null || true
}

# For the agent to pass on.
remark() {
  log "$1"
  (umask 077 && printf '%s\n' "$1" >>"$remarks") 2>/dev/null || true
}

# note_cause CODE REASON. The first one given is the cause.
note_cause() {
  [ -s "$run/reason" ] || (umask 077 && echo "$1" >"$run/cause" && printf '%s\n' "$2" >"$run/reason")
}

# property UNIT NAME
property() {
  systemctl show --value -p "$2" -- "$1"
}

# last_words INVOCATION: the error that a program ended with. One that was killed has none, and then systemd knows more.
last_words() {
  journalctl --sync
  # The kubelet quotes a value that it rejects, with any login in it.
  lines=$(journalctl -q -o cat -n 500 "_SYSTEMD_INVOCATION_ID=$1" |
    sed -E 's#(invalid argument ).*( for [\\"]*--manifest-url)#\1redacted\2#; s#://[^ ]*[@?][^ ]*#://redacted#g')
  fatal='command failed|Failed to start ContainerManager|^(panic|Error|containerd): |^F[0-9]{4} |level=fatal'
  printf '%s\n' "$lines" | grep -E "$fatal" | tail -n 1 | grep . && return
  ending=$(journalctl -q -o cat -n 50 "INVOCATION_ID=$1" | grep -E 'OOM killer|Main process exited|Failed at step' | head -n 1)
  case $ending in
    *code=exited*) printf '%s\n' "$lines" | tail -n 1 | grep . || printf '%s\n' "$ending" ;;
    '') echo "something stopped it, and it logged no error" ;;
    *) printf '%s\n' "$ending" ;;
  esac
}

# ---- Steps. Their words are data: nothing in a list is ever evaluated.

# After any error but "not there" the file may well exist. Then this ends the step, or else the script.
is_there() {
  if [ -e "$1" ] || [ -L "$1" ]; then return 0; fi
  error=$(LC_ALL=C stat "$1" 2>&1) && return 0
  case $error in *': No such file or directory' | *': Not a directory' | *' name too long') return 1 ;; esac
  printf '%s\n' "$error" >&2
  exit 1
}

exists() {
  is_there "$root$1"
}

move() {
  is_there "$1" || return 0
  inode=$(stat -c %d:%i "$1") || return 1
  if [ "$inode" = "$(stat -c %d:%i "$2" 2>/dev/null)" ]; then rm -f "$1"; else mv -fT "$1" "$2"; fi
}

# Empty unless it is a file or a link. Fails if it cannot be read.
digest() {
  hash=
  if [ -L "$root$1" ]; then
    readlink "$root$1" >/dev/null && hash=$({ printf 'link to ' && readlink "$root$1"; } | sha256sum) || return 1
  elif exists "$1" && [ -f "$root$1" ]; then
    hash=$(sha256sum <"$root$1") || return 1
  fi
  printf %.64s "$hash"
}

# save PATH DIGESTS NAME: keeps a copy, unless the content is one of these. The same content is kept once.
save() {
  exists "$1" || return 0
  sum=$(digest "$1") || return 1
  case " $2 " in *" ${sum:-unknown} "*) return 0 ;; esac
  # A copy's name leaves the node, and a digest in it would let the content be guessed.
  number=1
  copy=/var/lib/nodetailor/copies/1$3
  while exists "$copy" && [ "$(digest "$copy")" != "$sum" ]; do
    number=$((number + 1))
    copy=/var/lib/nodetailor/copies/$number$3
  done
  if ! exists "$copy"; then
    (umask 077 && mkdir -p "$root${copy%/*}") && rm -f "$home/copy" && cp -Pp "$root$1" "$home/copy" &&
      mv -T "$home/copy" "$root$copy" || return 1
    sync "$root$copy" "$root${copy%/*}" 2>/dev/null
  fi
  remark "Kept a copy of $3 at $copy."
}

# For a path that is about to be replaced or removed. On a full disk, a rename has to do.
rescue() {
  save "$1" "$2" "$1" && return 0
  aside=${1%/*}/.nodetailor-copy-$(stat -c %i "$root$1")
  mv -T "$root$1" "$root$aside" && remark "Kept a copy of $1 at $aside."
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
  sum=$(digest "$1") || return 1
  if ! exists "$1" || [ "$sum" = "$2" ]; then
    put_back "$1" "$3"
  elif [ "$3" = - ] || [ "$sum" != "$(digest "$3")" ]; then
    remark "Left $1 as it is, since something else changed it."
  fi
}

# fall_back PATH ORIGINAL UNIT: somebody's edit stays only if the runtime starts with it.
fall_back() {
  [ "$system" = running ] && [ "$(systemctl is-active -- "$3")" != active ] || return 0
  rescue "$1" "$(digest "$2")" && put_back "$1" "$2" && start_runtime "$3"
}

sysctl_at() {
  tr -s '\t ' '  ' <"$root$1"
}

# try_sysctl PATH VALUE: sets it until "end-tries". What a unit of the change has set already is meant to stay.
try_sysctl() {
  found=$(sysctl_at "$1") || return 1
  [ "$found" != "$2" ] || return 0
  printf '%s\t%s\t-\t%s\n' -sysctl-back "$1" "$found" >>"$run/tried" && printf '%s\n' "$2" >"$root$1"
}

# sysctl_back PATH WRITTEN FOUND
sysctl_back() {
  value=$(sysctl_at "$1") || return 1
  if [ "$2" = - ] || [ "$value" = "$2" ]; then
    printf '%s\n' "$3" >"$root$1"
  elif [ "$value" != "$3" ]; then
    remark "Left $1 as it is, since something else changed it."
  fi
}

# At boot, waiting for a unit that is ordered after this one would never end.
start_unit() {
  case $system in
    running)
      systemctl reset-failed -- "$2" 2>/dev/null
      # If the deadline ends this script now, the name is still there.
      echo "$2" >"$run/starting"
      systemctl "$1" -- "$2"
      status=$?
      : >"$run/starting"
      return "$status"
      ;;
    booting) [ "$1" = reload ] || systemctl --no-block "$1" -- "$2" ;;
  esac
}

start_runtime() {
  : >"$run/new-runtime"
  start_unit restart "$1" && return 0
  note_cause runtime-failed "the container runtime ($1) did not start: $(last_words "$(property "$1" InvocationID)")"
  return 1
}

# revive ROLE UNIT: a change can take down what it did not restart. Only a new kubelet shows that a new runtime serves it.
revive() {
  [ "$system" = running ] || return 0
  if [ "$(systemctl is-active -- "$2")" = active ]; then
    case $1 in
      runtime) [ "$(cat "$run/cause" 2>/dev/null)" = runtime-failed ] || return 0 ;;
      kubelet) [ -e "$run/new-runtime" ] || return 0 ;;
    esac
  fi
  if [ "$1" = runtime ]; then start_runtime "$2"; else start_unit restart "$2"; fi
}

running_services() {
  systemctl list-units --type=service --state=running --plain --no-legend --full | cut -d ' ' -f 1
}

# systemd stops what conflicts with a unit or requires it, and does not start that again.
start_stopped() {
  [ "$system" = running ] && [ -s "$run/services" ] || return 0
  running_services | grep -vxFf - "$run/services" | while IFS= read -r unit; do
    [ "$(systemctl is-enabled -- "$unit")" != enabled ] || systemctl --no-block start -- "$unit"
  done
}

# k3s and RKE2 have no such unit.
has_kubelet_unit() {
  [ "$(property kubelet.service LoadState)" != not-found ]
}

start_kubelet() {
  has_kubelet_unit || return 0
  if ! is_there "$root/etc/nodetailor/flags" && [ -e "$wrapper" ]; then
    rm -f "$wrapper"
    rmdir "${wrapper%/*}" 2>/dev/null
    systemctl daemon-reload
  fi
  [ "$system" = running ] || return 0
  # stopped.sh may still be judging the last exit.
  while [ "$(property kubelet.service SubState)" = stop-post ]; do sleep 0.1; done
  rm -f "$run/set-aside"
  start_unit restart kubelet.service
}

# set_pages POOL COUNT. The kernel takes any number and gives what it can. It may find more as it compacts memory.
set_pages() {
  for _ in 1 2 3; do
    printf '%s\n' "$2" >"$root$1" && given=$(cat "$root$1") || return 1
    [ "$given" -lt "$2" ] || return 0
  done
  # The agent reads this, and then leaves these pages to a boot.
  printf '%s\t%s\n' "$1" "$given" >>"$root/run/nodetailor-pages-short"
  echo "the kernel gave only $given of $2 huge pages"
  return 1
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
    remove-at-shutdown) remove_at_shutdown "$2" "$3" ;;
    save) save "$2" "$3" "$4" ;;
    rescue) rescue "$2" "$3" ;;
    put-back) put_back "$2" "$3" ;;
    give-back) give_back "$2" "$3" "$4" ;;
    fall-back) fall_back "$2" "$3" "$4" ;;
    sysctl-back) sysctl_back "$2" "$3" "$4" ;;
    pages) set_pages "$2" "$3" ;;
    pages-back) set_pages "$2" "$3" || remark "The huge pages in $2 could not be set back to $3. A reboot does that." ;;
    reload) systemctl daemon-reload ;;
    modprobe) modprobe -- "$2" ;;
    sysctl) printf '%s\n' "$3" >"$root$2" ;;
    try-sysctl) try_sysctl "$2" "$3" ;;
    end-tries) ! is_there "$run/tried" || { follow "$run/tried" continue && rm "$run/tried"; } ;;
    keep-enabled) [ "$(systemctl is-enabled -- "$2")" = enabled ] || systemctl enable -- "$2" ;;
    start-stopped) start_stopped ;;
    revive) revive "$2" "$3" ;;
    start-runtime) start_runtime "$2" ;;
    systemctl) systemctl "$2" -- "$3" ;;
    install) systemctl --no-reload "$2" -- "$3" ;;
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
  # "read" would take an I/O error for the end of the list.
  cat "$1" >/dev/null || return 1
  while IFS=$tab read -r verb first second third <&3; do
    if output=$(step "${verb#-}" "$first" "$second" "$third" 2>&1 3<&-) || [ "$verb" != "${verb#-}" ]; then continue; fi
    case $verb in save | rescue | give-back) second= ;; esac
    failure="the step \"$verb $first${second:+ $second}\" failed: $output"
    log "$failure"
    if [ "$verb $first" = "start restart" ]; then
      note_cause unit-failed "the unit $second did not start (see on the node: journalctl -u $second)"
    fi
    note_cause step-failed "$failure"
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
Before=kubelet.service containerd.service crio.service docker.service cri-docker.service
Before=k3s.service k3s-agent.service rke2-server.service rke2-agent.service
RequiresMountsFor=/var/lib/nodetailor
[Service]
Type=oneshot
ExecStart=/bin/sh /var/lib/nodetailor/restore.sh boot
TimeoutStartSec=120
END
}

run_change() {
  mv -T "$home/staged" "$home/pending" || { note_cause step-failed "cannot rename $home/staged" && exit 1; }
  rm -f "$run/starting" "$run/new-runtime" "$run/tried"
  running_services >"$run/services"
  log "change: $(cat "$home/pending/about")"
  arm_boot_unit || { note_cause step-failed "cannot write $boot_unit" && exit 1; }
  follow "$home/pending/prepare" stop || exit 1
  # The list's new name tells "settle" that there is something to undo.
  mv "$home/pending/do" "$home/pending/doing" && flush || exit 1
  follow "$home/pending/doing" stop || exit 1
  watch_units
}

# Ends when the runtime or the kubelet does. The kubelet is the last in the list.
watch_units() {
  set --
  while IFS=$tab read -r role unit; do
    invocation=$(property "$unit" InvocationID)
    pid=$(property "$unit" MainPID)
    set -- "$@" "$role $unit ${pid:-0} $invocation"
  done <"$home/pending/watch"
  echo "$pid" >"$run/on-trial"
  while :; do
    for watched; do
      # shellcheck disable=SC2086 # the words are meant to split
      check_unit $watched
    done
    sleep 0.2
  done
}

# check_unit ROLE UNIT PID INVOCATION
check_unit() {
  if [ "$3" != 0 ] && kill -0 "$3" 2>/dev/null; then return 0; fi
  if [ "$3" = 0 ] && [ "$(property "$2" ConditionResult)" = no ]; then
    ending="did not start, since a condition in its unit does not hold"
  else
    ending="exited: $(last_words "${4:-}")"
  fi
  case $1 in
    runtime) note_cause runtime-failed "the container runtime ($2) $ending" ;;
    *) note_cause kubelet-exited "the kubelet $ending" ;;
  esac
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

crosses_boot() {
  is_there "$home/pending/boot" || is_there "$home/restoring/boot" || is_there "$home/committing/boot"
}

settle() {
  if crosses_boot; then
    { [ "$system" = booting ] && begin_trial; } || settle_boot
    return
  fi
  mv -T "$home/pending" "$home/restoring" 2>/dev/null
  if is_there "$home/pending"; then
    log "NOT restored, since $home/pending cannot be renamed. The next boot tries again."
    exit 1
  fi
  rm -f "$run/on-trial"
  if is_there "$home/restoring"; then
    if [ "${SERVICE_RESULT:-}" = timeout ] && [ -s "$run/starting" ]; then
      note_cause unit-failed "the unit $(cat "$run/starting") was still starting at the deadline"
    fi
    case ${SERVICE_RESULT:-}/$system in
      timeout/*) note_cause deadline "nobody confirmed the change before its deadline" ;;
      */running) note_cause interrupted "the change was interrupted" ;;
      *) note_cause interrupted "the node restarted" ;;
    esac
    flush
    if is_there "$home/restoring/doing" && ! follow "$home/restoring/undo" continue; then
      log "NOT restored. The next boot tries again, and so does: sh /var/lib/nodetailor/restore.sh"
      exit 1
    fi
    finish restoring "restored, because $(cat "$run/reason")"
  elif is_there "$home/committing"; then
    finish committing committed
    is_there "$home/state.json" || leave_nothing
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
  # A reload during the change has loaded the boot unit, and systemd keeps it until the next one.
  if [ "$system" = running ] && [ "$(property nodetailor-restore.service LoadState)" = loaded ]; then
    systemctl daemon-reload || true
  fi
}

# An original that has not gone back to its place is still somebody's content.
save_originals() {
  is_there "$home/originals" || return 0
  originals=$(find "$home/originals" ! -type d) || return 1
  [ -z "$originals" ] || printf '%s\n' "$originals" | while IFS= read -r original; do
    path=${original#"$home/originals"}
    save "${original#"$root"}" "$(digest "$path")" "$path" || exit 1
  done
}

leave_nothing() {
  save_originals || exit 1
  if is_there "$home/boot.sh"; then sh "$home/boot.sh" remove || exit 1; fi
  if is_there "$home/copies"; then
    find "$home" -mindepth 1 -maxdepth 1 ! -name copies ! -name log ! -name remarks -exec rm -rf {} +
  else
    rm -rf "$home"
  fi
  # Files that came with the image, from "nodetailor render", still need theirs.
  if exists /etc/nodetailor/flags; then return 0; fi
  if [ -e "$run/not-applied" ]; then systemctl reset-failed nodetailor-not-applied.service 2>/dev/null; fi
  rm -rf "$run"
}

# The steps of 0.1.0 have no format line, and do not say what was written. So all that they replace is kept.
prepare_revert() {
  cat "$home/revert" >/dev/null || return 1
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
  remarks=/dev/null
  : >"$run/by-hand"
  trap 'rm -f "$run/by-hand"' EXIT
  if is_there "$home/waiting"; then withdraw || exit 1; fi
  if crosses_boot || grep -qs '"boot": {' "$home/state.json"; then
    advice=" Reboot it to get its old kernel arguments back."
  fi
  if is_there "$home/pending" || is_there "$home/restoring" || is_there "$home/committing"; then
    note_cause interrupted "someone ran restore.sh"
    systemctl stop nodetailor-change.service 2>/dev/null
    settle
  fi
  if is_there "$home/revert"; then
    prepare_revert && follow "$home/revert" continue || exit 1
  fi
  leave_nothing
  echo "nodetailor's changes to this node are undone. An agent that still runs here may change it again.${advice:-}"
}

mkdir -p "$run" || exit 1
[ "$(systemctl is-system-running)" != stopping ] || system=stopping
# shellcheck source=/dev/null
[ ! -f "$home/reboot.sh" ] || . "$home/reboot.sh"
case ${1:-} in
  run) run_change ;;
  shutdown) swap_at_shutdown ;;
  watch-boot) watch_boot ;;
  withdraw) withdraw ;;
  settle) settle ;;
  boot) system=booting && settle ;;
  '') by_hand ;;
  *) echo "usage: $0" >&2 && exit 2 ;;
esac
