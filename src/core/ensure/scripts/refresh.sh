#!/bin/sh
# Written by nodetailor. Runs before each start of the kubelet.
# Puts wrap.sh in front of the image's own ExecStart, and follows that line when the image changes it.
# The result is under /run, so it never outlives a boot and needs no free disk.
set -euf

# Whether the kubelet must stay down rather than start without our settings.
PROTECTS='true'

etc=${NODETAILOR_ROOT:-}/etc/nodetailor
run=${NODETAILOR_ROOT:-}/run/nodetailor
ours=${NODETAILOR_ROOT:-}/run/systemd/system/kubelet.service.d/zz-nodetailor-exec.conf
warning_unit=nodetailor-not-applied.service

# The text of the last ExecStart in everybody else's files. systemctl's own answer has lost its quoting.
their_command() {
  for file in $(systemctl show --value -p FragmentPath kubelet.service) \
    $(systemctl show --value -p DropInPaths kubelet.service); do
    if [ "$file" != "$ours" ] && [ -f "$file" ]; then
      cat "$file"
      printf '\n\n[End]\n'
    fi
  done | awk '
    { sub(/\r$/, "") }
    /^[ \t]*[#;]/ { next }
    match($0, /\\+$/) && RLENGTH % 2 == 1 { pending = pending substr($0, 1, length($0) - 1) " "; next }
    { line = pending $0; pending = ""; sub(/^[ \t]+/, "", line); sub(/[ \t]+$/, "", line) }
    line ~ /^\[/ { section = line }
    section == "[Service]" && sub(/^ExecStart[ \t]*=[ \t]*/, "", line) { command = line }
    END { print command }'
}

step_aside() {
  if [ -e "$ours" ]; then
    rm -f "$ours"
    systemctl daemon-reload
  fi
}

if [ ! -f "$etc/flags" ]; then
  step_aside
  exit 0
fi

# Drop-ins that hold a login are for root alone; systemd would warn of any other that is.
start_with() {
  mkdir -p "${ours%/*}"
  rm -f "$ours.new"
  (
    case $1 in *manifest[-_]url*) umask 077 ;; esac
    printf '[Service]\nSyslogIdentifier=kubelet\nExecStart=\nExecStart=%s\n' "$1" >"$ours.new"
  )
  old=$(cat "$ours" 2>/dev/null || true)
  mv "$ours.new" "$ours"
  [ "$old" = "$(cat "$ours")" ] || systemctl daemon-reload
}

# The command with wrap.sh just before the kubelet; nothing if it is not plain where that is.
wrapped=$(their_command | WRAP="/bin/sh $run/wrap.sh " awk '{
  match($0, /^[-@+!:]*/); prefix = substr($0, 1, RLENGTH); $0 = substr($0, RLENGTH + 1)
  # After "@" the second word is a name for the process, which the wrapper cannot pass on.
  if (sub(/@/, "", prefix) && match($0, /^[^ \t]+/)) { tail = substr($0, RLENGTH + 1); sub(/^[ \t]+[^ \t]+/, "", tail); $0 = $1 tail }
  program = $1; sub(/.*\//, "", program)
  if (program ~ /kubelet/) { print prefix ENVIRON["WRAP"] $0; exit }
  if (program ~ /^(ba|da)?sh$/) before = "(-[a-z]*c[ \t]+[\"\047]|;|&&)[ \t]*(exec[ \t]+)?"
  else if (program ~ /^(env|nice|ionice|taskset|numactl)$/) before = "[ \t]"
  else exit
  kubelet = "(/[^ \t\"\047;&]*/)?kubelet([ \t]|$)"
  if (!match($0, before kubelet)) exit
  head = substr($0, 1, RSTART + RLENGTH - 1); tail = substr($0, RSTART + RLENGTH)
  # A line that runs the kubelet twice may only ask for its version the first time.
  if (program ~ /sh$/ && tail ~ before kubelet) exit
  match(head, /(\/[^ \t"\047;&]*\/)?kubelet[ \t]?$/)
  print prefix substr(head, 1, RSTART - 1) ENVIRON["WRAP"] substr(head, RSTART) tail
}')

mkdir -p "$run"
if [ -z "$wrapped" ]; then
  # A node that joins all the same must not look sound. A failed unit is what monitoring sees.
  touch "$run/not-applied" || true
  systemd-run --quiet --no-block --unit="$warning_unit" --description="The kubelet lacks the settings of nodetailor" \
    /bin/false 2>/dev/null || true
  fault="the ExecStart of kubelet.service does not name the kubelet, so our settings cannot reach it"
  if $PROTECTS; then
    start_with /bin/false
    echo "nodetailor: the kubelet stays down, since it would run unprotected: $fault" >&2
  else
    step_aside
    echo "$fault" >"$run/set-aside"
    echo "nodetailor: settings NOT applied: $fault" >&2
  fi
  exit 1
fi
if grep -qs '^the ExecStart of' "$run/set-aside"; then rm "$run/set-aside"; fi
if rm "$run/not-applied" 2>/dev/null; then systemctl reset-failed "$warning_unit" || true; fi

# The copy keeps the unit working if our files are removed while this drop-in is still loaded.
cp "$etc/wrap.sh" "$run/wrap.sh.new"
mv "$run/wrap.sh.new" "$run/wrap.sh"
start_with "$wrapped"
