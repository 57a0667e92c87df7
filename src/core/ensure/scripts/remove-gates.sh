#!/bin/sh
# Written by nodetailor. Usage: remove-gates.sh 'GATE|GATE...' FILE COPY
# Writes a copy of a kubelet configuration file, in YAML or JSON, without these feature gates.
# A file that sets none of them gets no copy. COPY may be a link to FILE, which it then replaces.
set -euf
umask 077

GATES=$1 LC_ALL=C awk '
  { sub(/\r$/, ""); text = text $0 "\n" }
  END {
    quote = "[\"\047]?"
    gap = "([ \t\n]|#[^\n]*\n)*"
    entry = quote "(" ENVIRON["GATES"] ")" quote "[ \t]*:" gap "(!!bool +)?[A-Za-z~]+"
    while (match(text, "[ \t\n{,]" entry)) {
      head = substr(text, 1, RSTART); tail = substr(text, RSTART + RLENGTH)
      # In braces one comma goes with it: the next, or else the one before.
      if (!sub("^" gap ",", "", tail) && tail ~ "^" gap "[}]" && match(head, "," gap "$")) {
        head = substr(head, 1, RSTART - 1) substr(head, RSTART + 1)
      }
      text = head tail; isChanged = 1
    }
    if (!isChanged) exit

    # A map left bare would delete the gates of the files before it.
    if (match("\n" text, "\n *" quote "featureGates" quote "[ \t]*:")) {
      margin = substr("\n" text, RSTART, RLENGTH); sub(/[^\n ].*/, "", margin)
      head = substr(text, 1, RSTART + RLENGTH - 2); tail = substr(text, RSTART + RLENGTH - 1)
      match(tail, "^" gap); skipped = substr(tail, 1, RLENGTH)
      isBare = RLENGTH == length(tail) || (skipped ~ /\n/ && skipped !~ margin " +$")
      if (isBare) text = head " {}" tail
    }
    printf "%s", text
  }' "$2" >"$3.new"

if [ -s "$3.new" ]; then mv -f "$3.new" "$3"; else rm -f "$3.new"; fi
