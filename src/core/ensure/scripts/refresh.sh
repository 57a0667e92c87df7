#!/bin/sh
# Written by nodetailor. Runs before each start of the kubelet.
# Puts wrap.sh in front of the image's own ExecStart, and follows that line when the image changes it.
# The result is under /run, so it never outlives a boot and needs no free disk.
set -euf

etc=${NODETAILOR_ROOT:-}/etc/nodetailor
run=${NODETAILOR_ROOT:-}/run/nodetailor
ours=${NODETAILOR_ROOT:-}/run/systemd/system/kubelet.service.d/zz-nodetailor-exec.conf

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

command=$(their_command)
program=${command%%[[:space:]]*}
case ${program##*/} in
  *kubelet*) ;;
  *) program= ;;
esac
case $program in
  '' | [-@+!:\|]*)
    step_aside
    echo "nodetailor: settings NOT applied: the unit must start the kubelet itself, with no prefix or shell: $command" >&2
    exit 1
    ;;
esac

# The copy keeps the unit working if our files are removed while this drop-in is still loaded.
mkdir -p "$run" "${ours%/*}"
cp "$etc/wrap.sh" "$run/wrap.sh.new"
mv "$run/wrap.sh.new" "$run/wrap.sh"

printf '[Service]\nSyslogIdentifier=kubelet\nExecStart=\nExecStart=/bin/sh %s %s\n' "$run/wrap.sh" "$command" >"$ours.new"
if [ -f "$ours" ] && [ "$(cat "$ours.new")" = "$(cat "$ours")" ]; then
  rm "$ours.new"
else
  mv "$ours.new" "$ours"
  systemctl daemon-reload
fi
