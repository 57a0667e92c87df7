#!/bin/bash
# The step of the GitHub Action that runs `check`. action.yml puts its inputs in the environment.
set -euo pipefail

arguments=()
[[ -z $INPUT_KUBELET_VERSION ]] || arguments+=("--kubelet-version=$INPUT_KUBELET_VERSION")
case $INPUT_STRICT in
  true) arguments+=(--strict) ;;
  false) ;;
  *) echo '::error::The input strict must be true or false.'; exit 2 ;;
esac
arguments+=(--)
while read -r path; do
  path=${path%$'\r'}
  [[ -z $path ]] || arguments+=("$path")
done <<<"$INPUT_PATHS"

check() { node "$GITHUB_ACTION_PATH/dist/nodetailor.cjs" check --output "$1" "${arguments[@]}"; }

if [[ -n $INPUT_SARIF_FILE ]]; then
  mkdir -p -- "$(dirname -- "$INPUT_SARIF_FILE")"
  # The same faults fail the step below, once they are annotated.
  check sarif >"$INPUT_SARIF_FILE" || [[ -s $INPUT_SARIF_FILE ]]
fi
check github
