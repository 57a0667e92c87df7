#!/bin/bash
# Written by nodetailor. Usage: health-monitor.sh kubelet|container-runtime
# Kills a service that has stopped answering, so that systemd starts it again.
set -uo pipefail

HEALTHZ_HOST='127.0.0.1'
HEALTHZ_PORT='10248'
RUNTIME_UNIT='containerd.service'
RUNTIME_ENDPOINT='unix:///run/containerd/containerd.sock'

PATH=$PATH:/opt/bin

# Bash's own sockets, since an image may lack curl.
ask_healthz() {
  local status
  exec 3<>"/dev/tcp/$1/$2" || return 1
  printf 'GET /healthz HTTP/1.0\r\n\r\n' >&3
  read -r _ status _ <&3
  [[ $status == 200 ]]
}
export -f ask_healthz

kubelet_is_healthy() {
  # A kubelet can lose its connection to the API server for good and still answer its health check.
  if [[ $(journalctl --quiet --unit kubelet.service --lines 1) == *'use of closed network connection'* ]]; then
    return 1
  fi
  timeout 10 bash -c 'ask_healthz "$@"' _ "$HEALTHZ_HOST" "$HEALTHZ_PORT"
}

watch_kubelet() {
  sleep 120
  while true; do
    if kubelet_is_healthy; then
      sleep 10
    else
      echo 'The kubelet is not healthy: killing it.'
      systemctl kill kubelet.service
      sleep 60
    fi
  done
}

watch_runtime() {
  local probe pause
  if [[ $RUNTIME_UNIT == docker.service ]]; then
    probe=(docker ps)
  elif command -v crictl >/dev/null || [[ $RUNTIME_UNIT != containerd.service ]]; then
    probe=(crictl --runtime-endpoint "$RUNTIME_ENDPOINT" --timeout 60s pods)
  else
    probe=(ctr --address "${RUNTIME_ENDPOINT#unix://}" version)
  fi
  # A missing client must not be taken for a dead runtime.
  if ! command -v "${probe[0]}" >/dev/null; then
    echo "${probe[0]} is not installed, so $RUNTIME_UNIT is not watched."
    return 0
  fi

  for pause in 2 4 8 16; do
    if timeout 60 "${probe[@]}" >/dev/null; then break; fi
    sleep "$pause"
  done
  while true; do
    if timeout 60 "${probe[@]}" >/dev/null; then
      sleep 10
    else
      echo "$RUNTIME_UNIT is not healthy: killing it."
      # On this signal Docker logs its stacks, which show afterwards why it hung.
      [[ $RUNTIME_UNIT != docker.service ]] || systemctl kill --kill-who=main --signal=SIGUSR1 "$RUNTIME_UNIT"
      systemctl kill --kill-who=main "$RUNTIME_UNIT"
      sleep 120
    fi
  done
}

case "$#:${1:-}" in
  1:kubelet) watch_kubelet ;;
  1:container-runtime) watch_runtime ;;
  1:*) echo "There is no health check for $1." ;;
  *)
    echo "usage: $0 kubelet|container-runtime" >&2
    exit 1
    ;;
esac
