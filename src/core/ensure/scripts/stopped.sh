#!/bin/sh
# Written by nodetailor. Runs each time the kubelet has stopped.
# If it rejected a setting of ours, as it may after an upgrade or on another machine, its next start is without that one.
set -uf

# One a line: when it may be set aside (never, named or suspect), FIELD KEY FLAG for wrap.sh, and the words that name it.
SETTINGS=''
FITTED=''

root=${NODETAILOR_ROOT:-}
run=$root/run/nodetailor
home=$root/var/lib/nodetailor

# With "-" before ExecStart, systemd calls any exit a success.
case ${SERVICE_RESULT:-success}/${EXIT_CODE:-}/${EXIT_STATUS:-0} in
  exit-code/* | success/exited/[1-9]*) ;;
  # Whoever restarts it may have removed the cause, so the next start has every setting again.
  success/*) rm -f "$run/rejected" "$run/suspect" "$run/unwrapped" && exit 0 ;;
  *) exit 0 ;;
esac
# A change on trial has its own restore.
[ ! -d "$home/pending" ] || exit 0

say() {
  echo "nodetailor: $1" >&2
  if [ -d "$home" ]; then printf '%s %s\n' "$(date -u +%FT%TZ)" "$1" >>"$home/log"; fi
}

# Only faults of configuration count. A runtime that is down must not cost the node its settings.
faults='failed to (parse kubelet flag|load kubelet config|merge kubelet config|validate kubelet|set feature gates|precedence)'
faults="$faults|^panic: .*(feature|gate)|invalid (kubelet |Node Allocatable )?configuration|unknown flag|from checkpoint"
faults="$faults|Manager Policy|eviction signal|initialize logging|determined by Node Allocatable"
faults="$faults|not a subset of online-cpus|static policy requires|reserved CPU resources|not enough cpus|None policy: received"
faults="$faults|references a NUMA node|on machines with more than|invalid kernel flag|Reserved Cgroup Limits|unning with swap on"
journalctl --sync
error=$(journalctl -q -o cat -n 200 "_SYSTEMD_INVOCATION_ID=${INVOCATION_ID:-}" | grep -v '^[IW][0-9]' | grep -E "$faults" | tail -n 1 |
  sed -E 's#^[EF][0-9]{4} [^]]*] ##; s#"ts":[0-9.]*,##; s#(invalid argument ).*( for [\\"]*--manifest-url)#\1redacted\2#; s#://[^ ]*[@?][^ ]*#://redacted#g')
[ -n "$error" ] || exit 0

# The checkpoint of a CPU or memory manager stops a kubelet that has other settings. The error names the file.
checkpoint=$(printf '%s\n' "$error" | grep -oE '/[^" \\]*/(cpu|memory)_manager_state' | tail -n 1)
if [ -n "$checkpoint" ]; then
  # They differ if some are set aside, if those are back, or if reservedMemory has followed the image.
  case $checkpoint/$FITTED/$SETTINGS in
    */memory_manager_state/*reservedMemory* | */memory_manager_state/*memoryManagerPolicy*) ;;
    */cpu_manager_state/*cpuManagerPolicy* | */cpu_manager_state/*reservedSystemCPUs*) ;;
    *) [ -e "$run/set-aside" ] || [ -e "$root$checkpoint.set-aside" ] || exit 0 ;;
  esac
  mv -f "$root$checkpoint" "$root$checkpoint.set-aside"
  say "moved $checkpoint aside, since it was made under other settings"
  exit 0
fi

mkdir -p "$run"
[ -e "$run/set-aside" ] || rm -f "$run/rejected"
touch "$run/rejected"

# Prints "named", "protected", "none" or "suspect" with its place in SETTINGS, and then the new list.
verdict=$(SETTINGS=$SETTINGS ERROR=$error LAST=$(cat "$run/suspect" 2>/dev/null) awk '
  function mention(text,    words, n) { for (n = split(text, words, /[^-a-z0-9_.\/]+/); n; n--) { sub(/\.$/, "", words[n]); named[words[n]] } }
  { aside[$0]; list[++size] = $0 }
  END {
    error = rest = tolower(ENVIRON["ERROR"])
    # Where a gate or a flag is itself the fault, a field of the same name is not.
    while (match(rest, /(unrecognized feature gate:|cannot set feature gate|unknown flag:) [-a-z0-9_]+/)) {
      name = substr(rest, RSTART, RLENGTH); rest = substr(rest, RSTART + RLENGTH); sub(/.* /, "", name)
      mention(name ~ /^-/ ? name : "featuregates." name); isPrecise = 1
    }
    # These name none of the settings that they are about, or the wrong ones.
    about["not a subset of online-cpus"] = "reservedsystemcpus"
    about["static policy requires"] = about["reserved cpu resources"] = "cpumanagerpolicy cpumanagerpolicyoptions"
    about["not enough cpus"] = "cpumanagerpolicy cpumanagerpolicyoptions"
    about["on machines with more than"] = "topologymanagerpolicy"
    about["none policy: received"] = "cpumanagerpolicyoptions"
    about["references a numa node"] = "reservedmemory memorymanagerpolicy"
    about["invalid kernel flag"] = "protectkerneldefaults"
    about["system reserved cgroup limits"] = "enforcenodeallocatable systemreservedcgroup"
    about["kube reserved cgroup limits"] = "enforcenodeallocatable kubereservedcgroup"
    about["running with swap on"] = "failswapon"
    for (text in about) if (index(error, text)) { mention(about[text]); isPrecise = 1 }
    if (!isPrecise) mention(error (error ~ /determined by node allocatable/ ? " reservedmemory memorymanagerpolicy" : ""))
    if (sub(/.*go struct field [a-z]*\./, "", rest)) { mention(rest); sub(/\..*/, "", rest); mention(rest) }

    # The same error again clears the last suspect.
    isRepeat = substr(ENVIRON["LAST"], index(ENVIRON["LAST"], " ") + 1) == ENVIRON["ERROR"]
    tried = isRepeat ? ENVIRON["LAST"] + 0 : 0
    n = split(ENVIRON["SETTINGS"], settings, "\n")
    for (i = 1; i <= n; i++) {
      count = split(settings[i], column, " "); edit = column[2] " " column[3] " " column[4]
      if (i == tried && size && list[size] == edit) size--
      for (isNamed = 0; count > 4; count--) if (column[count] in named) isNamed = 1
      if (isNamed && column[1] == "never") isProtected = 1
      else if (edit in aside) continue
      else if (isNamed) found = found edit "\n"
      else if (column[2] != "featureGates" && (tolower(column[2]) in named)) wholeField = wholeField edit "\n"
      else if (column[1] == "suspect" && i > tried && !suspect) { suspect = i; guess = edit "\n" }
    }
    if (found == "") found = wholeField
    if (found != "") print "named"
    else if (isProtected) print "protected"
    else if (isPrecise || error ~ /--[a-z]/) print "none"
    else { print "suspect " (suspect ? suspect : n + 1); found = guess }
    for (i = 1; i <= size; i++) print list[i]
    printf "%s", found
  }' "$run/rejected") || exit 1

before=$(cat "$run/rejected")
printf '%s\n' "$verdict" | sed 1d >"$run/rejected"
kind=$(printf '%s\n' "$verdict" | sed 1q)
case $kind in
  suspect*) printf '%s %s\n' "${kind#* }" "$error" >"$run/suspect" ;;
  *) rm -f "$run/suspect" ;;
esac
names=$(awk '{ printf "%s%s", (NR > 1 ? ", " : ""), ($1 == "-" ? $3 : $2 == "-" ? $1 : $1 "." $2) }' "$run/rejected")

if [ "$before" = "$(cat "$run/rejected")" ]; then
  [ "$kind" != protected ] || echo "nodetailor: the kubelet stays down, since it rejects a setting that protects the node" >&2
elif [ -z "$names" ]; then
  rm -f "$run/set-aside"
  say "none of our settings is the cause, so all are back: $error"
else
  printf '%s (set aside: %s)\n' "$error" "$names" >"$run/set-aside"
  say "set aside $names until the kubelet is next restarted, since the kubelet refused to start: $error"
fi
