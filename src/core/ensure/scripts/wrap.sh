#!/bin/sh
# Written by nodetailor. Usage: wrap.sh KUBELET [ARGUMENT...]
# Starts the kubelet with the image's own command line, edited so that our settings win.
# The edits are data, in the file "flags": one "ACTION --flag[=value]" a line. Nothing in it is ever run.
set -euf

# The fields that fit.sh fits to the image's own.
FITTED=''
# Whether the kubelet must stay down rather than start without our settings.
PROTECTS='true'

root=${NODETAILOR_ROOT:-}
etc=$root/etc/nodetailor
run=$root/run/nodetailor
newline='
'

# A command line may hold a login.
(mkdir -p "$run" && umask 077 && rm -f "$run/command" && printf '%s\0' "$@" >"$run/command") || true
[ -f "$etc/flags" ] || exec "$@"
[ -e "$run/set-aside" ] || rm -f "$run/rejected" "$run/unwrapped"
[ -s "$run/rejected" ] || [ -e "$run/unwrapped" ] || rm -f "$run/set-aside"

# If this script fails, as it would with /run full, the next start is without our settings.
if ! $PROTECTS; then
  [ ! -e "$run/unwrapped" ] || exec "$@"
  trap ': >"$run/unwrapped"; echo "wrap.sh failed; see journalctl -u kubelet" >"$run/set-aside"' EXIT
fi
rules=$(cat "$etc/flags")
drop_in=''
[ ! -f "$etc/kubelet.conf" ] || drop_in=$(cat "$etc/kubelet.conf")

# Takes lines of "FIELD KEY FLAG [VALUE]", with "-" for none. With no value, the setting is left out.
edit_settings() {
  [ -n "$1" ] || return 0
  each_edit='BEGIN { n = split(ENVIRON["EDITS"], lines, "\n"); for (i = 1; i <= n; i++) {
    split(lines[i], edit, " "); byField[edit[1], edit[2]] = byFlag[edit[3]] = edit[4] } }'
  rules=$(printf '%s\n' "$rules" | EDITS=$1 awk "$each_edit"'
    { for (flag in byFlag) if (index($2 "=", flag "=") == 1 || index($2, flag "<") == 1) {
        if (byFlag[flag] == "") next
        $2 = substr($2, 1, length(flag) + 1) byFlag[flag] }
      print }')
  # A map is printed only with its first key: one left bare would delete that of the image.
  drop_in=$(printf '%s\n' "$drop_in" | EDITS=$1 awk "$each_edit"'
    { name = $1; gsub(/^"|"?:$/, "", name) }
    /^[^ -]/ { field = name; key = "-"; heading = "" }
    /^  [^ -]/ && !((field, "-") in byField) { key = name }
    (field, key) in byField {
      new = byField[field, key]
      if (new == "" || done[field, key]++) next
      $0 = key == "-" ? field ": " new : "  " key ": \"" new "\"" }
    /^[^ -].*:$/ { heading = $0 "\n"; next }
    { print heading $0; heading = "" }')
}
[ ! -f "$run/rejected" ] || edit_settings "$(cat "$run/rejected")"

has_rule() {
  case "$newline$rules$newline" in
    *"$newline$1$newline"*) return 0 ;;
  esac
  return 1
}

gates=$(printf '%s\n' "$rules" | sed -n 's/^remove-gate --feature-gates=//p' | tr '\n' '|')
gates=${gates%|}

# Take each word off the front, and put those that stay back at the end.
present=' ' their_file='' their_folder='' their_flags='' their_taints=''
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
  if has_rule "remove $flag"; then
    # Its type may be unknown, so the next word is its value unless that is a flag.
    case $value in --* | -v*) takes_next=false ;; esac
    if $takes_next; then
      shift
      remaining=$((remaining - 1))
    fi
    continue
  fi
  if [ "$flag" = --feature-gates ] && [ -n "$gates" ]; then
    if $takes_next; then
      shift
      remaining=$((remaining - 1))
    fi
    word=$flag=$(printf '%s\n' "$value" | tr , '\n' | sed -E "/^ *($gates) *=/d" | tr '\n' ,)
    word=${word%,}
  fi
  case $flag in
    --config) their_file=$value ;;
    --*-reserved | --reserved-memory | --eviction-hard) their_flags=$their_flags$flag=$value$newline ;;
  esac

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

# The kubelet takes only one --config-dir, so give it a folder that shows the image's drop-ins and then ours.
if [ -f "$etc/kubelet.conf" ]; then
  rm -rf "$run/conf.d"
  (umask 077 && mkdir -p "$run/conf.d/image")
  if [ -d "$their_folder" ]; then cp -Rs "$(cd "$their_folder" && pwd)/." "$run/conf.d/image/"; fi
  if [ -n "$gates" ]; then
    find "$run/conf.d/image" -name '*.conf' ! -type d | while IFS= read -r link; do
      sh "$etc/remove-gates.sh" "$gates" "$link" "$link"
    done
  fi
  if [ -n "$FITTED" ]; then
    edits=$(printf '%s\n' "$drop_in" | sh "$etc/fit.sh" "$FITTED" "${their_file:+$root$their_file}" "$run/conf.d" "$their_flags")
    edit_settings "$edits"
  fi
  # The copy brings the mode along.
  cp "$etc/kubelet.conf" "$run/conf.d/zz-nodetailor.conf"
  printf '%s\n' "$drop_in" >"$run/conf.d/zz-nodetailor.conf"
fi

# The kubelet checks its main file's gates before it reads any drop-in, so it gets a copy without them.
# A relative path in that file would point elsewhere from the copy.
paths='(staticPodPath|clientCAFile|tlsCertFile|tlsPrivateKeyFile|resolvConf|podLogsDir)'
if [ -n "$gates" ] && [ -f "$root$their_file" ] &&
  ! sed 's/: *null//g' "$root$their_file" | grep -qE "^[^#]*$paths.?: *[\"']?[A-Za-z0-9._]"; then
  rm -f "$run/image.yaml"
  sh "$etc/remove-gates.sh" "$gates" "$root$their_file" "$run/image.yaml"
  [ ! -f "$run/image.yaml" ] || set -- "$@" "--config=$run/image.yaml"
fi

# Split at line ends. A here-document would need a temporary file in some shells.
IFS=$newline
for rule in $rules; do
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
done

if [ -f "$etc/kubelet.conf" ]; then
  set -- "$@" "--config-dir=$run/conf.d"
  export KUBELET_CONFIG_DROPIN_DIR_ALPHA=1 # 1.29 reads the folder only with this
fi

trap - EXIT
exec "$@"
