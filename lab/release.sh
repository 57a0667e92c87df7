#!/bin/bash
# Builds a released commit of this repository into the lab's cache, once, and prints the path of its command.
#
#   release.sh COMMIT
set -euo pipefail
cd "$(dirname "$0")/.."
commit=${1:?which commit?}
folder=${LAB_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/nodetailor-lab}/releases/$commit

if [[ ! -e $folder/built ]]; then
  rm -rf "$folder"
  mkdir -p "$folder"
  git archive "$commit" | tar -x -C "$folder"
  (cd "$folder" && npm ci --ignore-scripts --no-audit --no-fund && node scripts/build.mjs) >&2
  touch "$folder/built"
fi
echo "$folder/dist/nodetailor.cjs"
