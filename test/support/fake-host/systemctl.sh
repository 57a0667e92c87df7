#!/bin/sh
# A fake systemd, with its state in $NODETAILOR_ROOT/fake. Its kubelet is a command line that the real wrap.sh edits.
root=$NODETAILOR_ROOT
fake=$root/fake
wrapper=$root/run/systemd/system/kubelet.service.d/zz-nodetailor-exec.conf
for unit; do :; done
case $1 in --*) shift ;; esac

start_kubelet() {
  echo start >>"$fake/kubelet-starts"
  set --
  while IFS= read -r word; do set -- "$@" "$word"; done <"$fake/command"
  if [ -f "$root/etc/systemd/system/kubelet.service.d/zz-nodetailor.conf" ]; then
    /bin/mkdir -p "${wrapper%/*}" && : >"$wrapper"
    set -- /bin/sh "$root/etc/nodetailor/wrap.sh" "$@"
  fi
  PATH=/usr/bin:/bin "$@" | sed "s|--config-dir=$root|--config-dir=|; s|--config=$root|--config=|" >"$root/proc/$FAKE_PID/cmdline"
  if grep -qs fatal "$root/etc/nodetailor/kubelet.conf" "$fake/doom"; then echo 0; else echo "$FAKE_PID"; fi >"$fake/pid"
}

case $1/$unit in
  is-system-running/*) cat "$fake/system" 2>/dev/null || echo running ;;
  reboot/*) [ ! -e "$fake/inhibited" ] || { echo 'Operation inhibited' >&2 && exit 1; } && : >"$fake/reboot" ;;
  show/*)
    read -r pid <"$fake/pid"
    case $* in
      *"-p MainPID -- kubelet.service") echo "${FAKE_WATCH_ENDS:-$pid}" ;;
      *"-p MainPID"*) [ ! -e "$fake/units/$unit.active" ] || cat "$fake/runtime-pid" 2>/dev/null || echo "$FAKE_PID" ;;
      *ActiveState*)
        if [ -e "$fake/units/$unit.active" ]; then echo ActiveState=active; else echo ActiveState=inactive; fi |
          cat - "$fake/state/$unit" 2>/dev/null | awk -F= '{ last[$1] = $0 } END { for (key in last) print last[key] }'
        ;;
      *"-p After -- /"*) cat "$fake/mounts-after" 2>/dev/null || echo systemd-fsck@vdb.service local-fs-pre.target ;;
      *--value*) echo running ;;
      *Names*) cat "$fake/show/$unit" 2>/dev/null || echo LoadState=loaded ;;
      *)
        printf 'LoadState=loaded\nMainPID=%s\nExecStart={ path=%s ; }\n' "$pid" "$(cat "$fake/launcher")"
        [ ! -f "$fake/started" ] || echo "ExecMainStartTimestamp=$(cat "$fake/started")"
        ;;
    esac
    ;;
  restart/kubelet.service) start_kubelet ;;
  stop/kubelet.service) echo 0 >"$fake/pid" ;;
  stop/nodetailor-change.service)
    if [ -f "$fake/unit-running" ]; then : >"$fake/unit-stop"; fi
    while [ -f "$fake/unit-running" ]; do sleep 0.02; done
    ;;
  is-enabled/static.service) [ ! -e "$root/etc/systemd/system/$unit" ] || echo static ;;
  is-enabled/*) [ ! -e "$fake/units/$unit.enabled" ] || echo enabled ;;
  is-active/kubelet.service) [ "$(cat "$fake/pid")" = 0 ] || echo active ;;
  is-active/*) [ ! -e "$fake/units/$unit.active" ] || echo active ;;
  enable/*) : >"$fake/units/$unit.enabled" ;;
  disable/*) /bin/rm -f "$fake/units/$unit.enabled" ;;
  restart/hanging.service) exec sleep 60 ;;
  restart/*)
    echo "$unit" >>"$fake/restarts"
    [ ! -f "$fake/start/$unit" ] || sh "$fake/start/$unit" || exit 1
    [ "$unit" != broken.service ] && : >"$fake/units/$unit.active"
    ;;
  stop/*) /bin/rm -f "$fake/units/$unit.active" ;;
esac
