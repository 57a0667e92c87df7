#!/bin/bash
# Installs the real programs and runs the tests that need them. Arguments go to vitest.
# Where this machine cannot run one, its tests are reported as skipped, with the reason.
set -euo pipefail
cd "$(dirname "$0")/.."

if ((EUID != 0)); then
  echo "The real programs need root, so their tests will be skipped." >&2
elif ! grep -qs '^VERSION_CODENAME=bookworm' /etc/os-release; then
  echo "lab/tools.sh needs Debian 12, so the real programs are not installed." >&2
elif ! command -v micromamba >/dev/null; then
  echo "lab/tools.sh needs micromamba on PATH, so the real programs are not installed." >&2
else
  lab/tools.sh >/dev/null
fi
exec npx vitest run --project real "$@"
