#!/bin/sh
# Written by nodetailor. Usage: fit.sh WHAT CONFIG DROP_IN_FOLDER FLAGS <OUR_DROP_IN
# Reads the image's kubelet settings, and prints the edits that fit ours to them, in the form that wrap.sh takes.
# WHAT names the fields: a FIELD.KEY is raised to the image's, taints are joined, and reservedMemory is added up.
set -euf

# The kubelet finishes a folder before it goes on to a longer name, which plain sorting would not.
drop_ins=$(find "$3" -name '*.conf' ! -type d | tr / '\001' | LC_ALL=C sort | tr '\001' /)

WHAT=$1 CONFIG=$2 DROP_INS=$drop_ins FLAGS=$4 LC_ALL=C awk '
function take(pattern) {
  if (!match(rest, "^[ \t]*(" pattern ")")) return 0
  token = substr(rest, 1, RLENGTH); rest = substr(rest, RLENGTH + 1); sub(/^[ \t]+/, "", token)
  return 1
}

# Reads YAML or JSON, as far as the fields in "wanted" go. They hold nothing but maps, lists and single words.
function load(file, layer,    status, indent, margin, depth, inBraces, isFirst, afterKey, field, key) {
  margin = -1
  while ((status = (getline rest <file)) > 0) {
    sub(/\r$/, "", rest); sub(/^\357\273\277/, "", rest)
    if (sub(/^(---|\.\.\.)/, "", rest) && margin >= 0) break
    if (rest ~ /^[ \t]*(#|$)|^%/) continue
    indent = match(rest, /[^ \t]/)
    if (margin < 0) { margin = indent; inBraces = rest ~ /^[ \t]*[{]/ }
    for (isFirst = 1; !take("#|$"); isFirst = 0) {
      if (take("-([ \t]|$)|[{[]")) {
        if (token ~ /[{[]/) depth++
        if (field == "evictionHard") hasThresholds = 1
        if ((field in isList) && (key == "" || !afterKey)) {
          if (!started[file, field]++) first[layer, field] = count + 1
          last[layer, field] = ++count
        }
        afterKey = 0
      } else if (take("[]},]")) {
        if (token != ",") depth--
        afterKey = 0
      } else if (take("[&!][^ \t]*")) continue
      else {
        if (take("\"([^\"\\\\]|\\\\.)*\"|\047[^\047]*\047")) word = substr(token, 2, length(token) - 2)
        else { take("([^][{},: \t]|:[^ \t])+|."); word = token ~ /^(null|~)$/ ? "" : token }
        gsub(/\\\//, "/", word)
        afterKey = take(":")
        if (afterKey && (inBraces ? depth == 1 : isFirst && indent == margin)) {
          field = word; key = ""
          if (!inBraces) depth = 0
          if (field == "<<") fail(file)
        } else if (field in wanted) {
          if (afterKey) key = word
          else if (word !~ /^[A-Za-z0-9._\/%+:-]*$/) fail(file)
          else if (word != "" && (field in isList)) item[count, key] = word
          else if (word != "") value[layer, field (key == "" ? "" : "." key)] = word
          if (field == "evictionHard" && afterKey) hasThresholds = 1
        }
      }
      if (!inBraces && !(field in wanted)) break
    }
  }
  if (status < 0) fail(file)
  close(file)
}

function fail(file) {
  print "nodetailor: cannot read the taints or reservations in " file "; write them as plain values" >"/dev/stderr"
  exit 1
}

# A flag replaces all that the files say of its field, and its repeats add up.
function loadFlag(flag, text,    field, name, parts, n, i, pair) {
  if (!(flag in fieldOf)) return
  field = fieldOf[flag]
  if (field == "reservedMemory" && text == "") return
  if (!given[field]++) {
    for (name in value) if (index(name, "image" SUBSEP field ".") == 1) value[name] = ""
    first["image", field] = count + 1
  }
  n = split(text, parts, field == "reservedMemory" ? ";" : ",")
  for (i = 1; i <= n; i++) {
    gsub(/[ \t]/, "", parts[i])
    split(parts[i], pair, /[<=:,]/)
    if (field != "reservedMemory") value["image", field "." pair[1]] = pair[2]
    else if (pair[2] == "memory") { item[++count, "numaNode"] = pair[1]; item[count, "memory"] = pair[3] }
  }
  last["image", field] = count
}

function single(x,    scale) {
  if (x <= 0) return 0
  for (scale = 1; x * scale < 2 ^ 23; scale *= 2) continue
  return sprintf("%.0f", x * scale) / scale
}

# A share is taken of the memory, in the single precision that the kubelet uses.
function bytes(text,    unit) {
  if (text == "100%") return 0
  if (text ~ /%$/) return int(capacity * single(single(text + 0) / 100))
  unit = text; sub(/^[+]?[0-9.]*([eE][-+]?[0-9]+)?/, "", unit)
  if (unit ~ /i$/) return text * 1024 ^ index("KMGTPE", substr(unit, 1, 1))
  return unit == "" ? text + 0 : text * 1000 ^ (index("num kMGTPE", unit) - 4)
}

function whole(x) { return x - int(x) > 0.0005 ? int(x) + 1 : int(x) }

function spell(x,    power) {
  for (power = 0; power < 6 && x % 1024 == 0; power++) x /= 1024
  return sprintf("%.0f", x) (power ? substr("KMGTPE", power, 1) "i" : "")
}

function raise(name,    theirs, ours, field) {
  theirs = value["image", name]; ours = value["ours", name]
  if (ours == "" || theirs ~ /^(0%|100%)?$/) return
  # An amount of disk and a share of it cannot be compared here, so the image decides.
  if (ours ~ /%$/ ? theirs ~ /%$/ && theirs + 0 <= ours + 0 : bytes(theirs) <= bytes(ours)) return
  if (whole(bytes(theirs)) - bytes(theirs) > 0.0005) theirs = sprintf("%.0f", whole(bytes(theirs)))
  value["ours", name] = theirs
  field = name; sub(/\..*/, "", field); sub(/^[^.]*\./, "", name)
  print field, name, flagOf[field] "=" name, theirs
}

function taintsOf(layer,    i, identity, list) {
  for (i = first[layer, "registerWithTaints"]; i && i <= last[layer, "registerWithTaints"]; i++) {
    identity = item[i, "key"] ":" item[i, "effect"]
    if (identity == ":" || seen[identity]++) continue
    list = list ",{\"key\":\"" item[i, "key"] "\",\"effect\":\"" item[i, "effect"] "\""
    list = list (item[i, "value"] == "" ? "" : ",\"value\":\"" item[i, "value"] "\"") "}"
  }
  return list
}

function term(name) { return bytes(value[value["ours", name] == "" ? "image" : "ours", name]) }

# The image keeps its spread over NUMA nodes, and node 0 takes what is missing.
function addUp(    total, missing, i, size, top, list) {
  missing = total = whole(term("kubeReserved.memory") + term("systemReserved.memory") + term("evictionHard.memory.available"))
  for (i = first["image", "reservedMemory"]; i && i <= last["image", "reservedMemory"]; i++) {
    size[item[i, "numaNode"] + 0] += whole(bytes(item[i, "memory"]))
    missing -= whole(bytes(item[i, "memory"]))
    if (item[i, "numaNode"] + 0 > top) top = item[i, "numaNode"] + 0
  }
  if (missing < 0) { top = 0; size[0] = total } else size[0] += missing
  for (i = 0; i <= top; i++) {
    if (size[i] > 0) list = list sprintf(",{\"numaNode\":%d,\"limits\":{\"memory\":\"%s\"}}", i, spell(size[i]))
  }
  if (list != "") print "reservedMemory - - [" substr(list, 2) "]"
}

BEGIN {
  n = split("kubeReserved kube-reserved systemReserved system-reserved evictionHard eviction-hard reservedMemory reserved-memory", names)
  for (i = 1; i < n; i += 2) { flagOf[names[i]] = "--" names[i + 1]; fieldOf["--" names[i + 1]] = names[i] }
  isList["registerWithTaints"]; isList["reservedMemory"]
  if (ENVIRON["WHAT"] ~ /Taints/) wanted["registerWithTaints"]
  if (ENVIRON["WHAT"] ~ /\.|Memory/) { for (name in flagOf) wanted[name]; wanted["mergeDefaultEvictionSettings"] }
  while ((getline <(ENVIRON["NODETAILOR_ROOT"] "/proc/meminfo")) > 0) if ($1 == "MemTotal:") capacity = $2 * 1024

  if (ENVIRON["CONFIG"] != "") {
    load(ENVIRON["CONFIG"], "image")
    name = "evictionHard.memory.available"
    hasDefaults = !hasThresholds || value["image", "mergeDefaultEvictionSettings"] == "true"
    if (hasDefaults && value["image", name] == "") value["image", name] = "100Mi"
  }
  n = split(ENVIRON["DROP_INS"], names, "\n")
  for (i = 1; i <= n; i++) load(names[i], "image")
  n = split(ENVIRON["FLAGS"], names, "\n")
  for (i = 1; i <= n; i++) if (match(names[i], /=/)) loadFlag(substr(names[i], 1, RSTART - 1), substr(names[i], RSTART + 1))
  load("-", "ours")

  n = split(ENVIRON["WHAT"], names)
  for (i = 1; i <= n; i++) {
    if (names[i] ~ /\./) raise(names[i])
    else if (!first["ours", names[i]]) continue
    else if (names[i] == "reservedMemory") addUp()
    else if ((theirs = taintsOf("image")) != "") print names[i] " - - [" substr(theirs taintsOf("ours"), 2) "]"
  }
}'
