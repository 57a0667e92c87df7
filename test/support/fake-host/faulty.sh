#!/bin/sh
# Stands in for a command, counts the calls, and strikes with $FAULT from call number $FAULT_AT on.
fake=$NODETAILOR_ROOT/fake
name=${0##*/}
read -r calls <"$fake/calls"
echo $((calls + 1)) >"$fake/calls"

if [ "$calls" -ge "$FAULT_AT" ]; then
  case $FAULT/$name in
    power/*) kill -KILL 0 ;;
    disk/cp | disk/mkdir | disk/ln)
      # /run is in memory.
      case $* in
        *"$NODETAILOR_ROOT/run/"*) ;;
        *) echo "$name: No space left on device" >&2 && exit 1 ;;
      esac
      ;;
  esac
fi
PATH=${PATH#*:} exec "$name" "$@"
