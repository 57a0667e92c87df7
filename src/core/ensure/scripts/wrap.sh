#!/bin/sh
# Written by nodetailor. Usage: wrap.sh KUBELET [ARGUMENT...]
# Starts the kubelet with the image's own command line, edited so that our settings win.
# The edits are data, in the file "flags": one "ACTION --flag[=value]" a line. Nothing in it is ever run.
set -euf

etc=${NODETAILOR_ROOT:-}/etc/nodetailor
run=${NODETAILOR_ROOT:-}/run/nodetailor
newline='
'

{ mkdir -p "$run" && printf '%s\0' "$@" >"$run/command"; } || true
if [ ! -f "$etc/flags" ] || [ -e "$run/set-aside" ]; then exec "$@"; fi

# If this script fails, as it would with /run full, the next start is without our settings.
trap 'echo "wrap.sh failed; see journalctl -u kubelet" >"$run/set-aside"' EXIT
rules=$(cat "$etc/flags")

has_rule() {
  case "$newline$rules$newline" in
    *"$newline$1$newline"*) return 0 ;;
  esac
  return 1
}

# Take each word off the front, and put those that stay back at the end.
present=' ' their_folder='' their_taints=''
remaining=$#
while [ "$remaining" -gt 0 ]; do
  word=$1
  shift
  remaining=$((remaining - 1))

  flag=${word%%=*}
  value=${word#*=}
  case $word in
    -v) flag=--v takes_next=true ;;
    -v*) flag=--v takes_next=false ;;
    --*=*) takes_next=false ;;
    --*) takes_next=true ;;
    *) flag='' takes_next=false ;;
  esac
  case $flag in
    *_*) flag=$(printf '%s' "$flag" | tr _ -) ;;
  esac
  [ "$remaining" -gt 0 ] || takes_next=false
  if $takes_next; then value=$1; fi

  if has_rule "drop-switch $flag"; then
    continue
  elif has_rule "drop $flag" || { [ "$flag" = --config-dir ] && [ -f "$etc/kubelet.conf" ]; }; then
    [ "$flag" != --config-dir ] || their_folder=$value
    if $takes_next; then
      shift
      remaining=$((remaining - 1))
    fi
    continue
  fi
  [ "$flag" != --register-with-taints ] || their_taints=$value
  present="$present$flag "
  set -- "$@" "$word"
done

while IFS= read -r rule; do
  argument=${rule#* }
  flag=${argument%%=*}
  case "${rule%% *}$present" in
    "add "* | "extend"*" $flag "*)
      set -- "$@" "$argument"
      ;;
    "join"*" $flag "*)
      # The kubelet refuses two taints with one key and effect, so the image's own stays.
      taint=${argument#*=}
      if ! printf '%s\n' "$their_taints" | tr , '\n' | sed 's/=[^:]*//' | grep -qxF "${taint%%[=:]*}:${taint##*:}"; then
        their_taints=${their_taints:+$their_taints,}$taint
      fi
      set -- "$@" "$flag=$their_taints"
      ;;
  esac
done <"$etc/flags"

# The kubelet takes only one --config-dir, so give it a folder that shows the image's drop-ins and then ours.
if [ -f "$etc/kubelet.conf" ]; then
  rm -rf "$run/conf.d"
  mkdir -p "$run/conf.d/image"
  if [ -d "$their_folder" ]; then cp -Rs "$(cd "$their_folder" && pwd)/." "$run/conf.d/image/"; fi
  cp "$etc/kubelet.conf" "$run/conf.d/zz-nodetailor.conf"
  set -- "$@" "--config-dir=$run/conf.d"
  export KUBELET_CONFIG_DROPIN_DIR_ALPHA=1 # 1.29 reads the folder only with this
fi

trap - EXIT
exec "$@"
