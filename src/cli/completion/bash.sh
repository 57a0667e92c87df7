# shellcheck shell=bash
# Completion for nodetailor. Load it with: eval "$(nodetailor completion bash)"
_nodetailor() {
  local line=${COMP_LINE:0:COMP_POINT} words value
  read -ra words <<<"$line"
  if [[ $line == *[[:space:]] ]]; then words+=(''); fi
  COMPREPLY=()
  while IFS=$'\t' read -r value _; do
    case $value in
      :0) compopt -o default 2>/dev/null ;;
      :*) ;;
      *) COMPREPLY+=("$value") ;;
    esac
  done < <(nodetailor complete -- "${words[@]:1}" 2>/dev/null)
}
complete -F _nodetailor nodetailor
