#!/usr/bin/env bash
# Telescope's node pressure pipeline: change the kubelets, wait, size the load, run it, collect the records.
# It acts on the nodes labelled cri-resource-consume=true in kubectl's current context, and leaves the flags on them.
# Every setting is an environment variable. An empty one takes its default.
set -euo pipefail

default_flags=(
  '--eviction-hard=memory.available<200Mi,nodefs.available<10%,nodefs.inodesFree<5%,pid.available<2000'
  '--eviction-soft=memory.available<400Mi,nodefs.available<15%,nodefs.inodesFree<10%,pid.available<3000'
  '--eviction-soft-grace-period=memory.available=1m,nodefs.available=1m,nodefs.inodesFree=1m,pid.available=1m'
)

: "${NODETAILOR:=nodetailor}" # may be several words, such as "npx nodetailor"
: "${WORK_DIR:=telescope-run}" # gets config/overrides.yaml, results/ and result.jsonl
: "${NODE_IMAGE:=node:22-slim}"

# The change
: "${KUBELET_FLAGS:=${default_flags[*]}}"
: "${STABLE_FOR:=30s}"
: "${VERIFY_TIMEOUT:=2m}" # at least 10s more than STABLE_FOR
: "${ROLLOUT_TIMEOUT:=10m}"

# The load
: "${NODE_COUNT:=1}"
: "${NODE_PER_STEP:=$NODE_COUNT}"
: "${MAX_PODS:=60}"
: "${REPEATS:=1}"
: "${LOAD_TYPE:=memory}"
: "${MEMORY_REQUEST:=}" # for each pod; empty means its share of the node
: "${OPERATION_TIMEOUT:=3m}"
: "${STARTUP_THRESHOLD:=23s}"
: "${SCALE_ENABLED:=false}"
: "${SCRAPE_KUBELETS:=false}"

# Without ClusterLoader2
: "${STEP_DURATION:=1m}"
: "${ALLOW_WORKLOADS:=false}"

# With ClusterLoader2
: "${CL2_IMAGE:=}"
: "${CL2_CONFIG_DIR:=}" # Telescope's cri/config, which is copied into WORK_DIR/config
: "${PROVIDER:=aks}"
: "${REGISTRY_ENDPOINT:=}"

# Copied into each record
: "${CLOUD_INFO:=}"
: "${RUN_ID:=}"
: "${RUN_URL:=}"

read -ra nodetailor <<<"$NODETAILOR"
shared=(--node_count "$NODE_COUNT" --max_pods "$MAX_PODS" --repeats "$REPEATS" --load_type "$LOAD_TYPE"
  --scrape_kubelets "$SCRAPE_KUBELETS")

if [[ -n $CL2_IMAGE ]]; then
  engine=(--cl2_image "$CL2_IMAGE" --provider "$PROVIDER" --kubeconfig "${KUBECONFIG:-$HOME/.kube/config}")
else
  engine=(--image "$NODE_IMAGE" --step_duration "$STEP_DURATION")
  if [[ $ALLOW_WORKLOADS == [Tt]rue ]]; then engine+=(--allow-workloads); fi
fi

# What an earlier run left must not pass for this one's result, and cannot be measured again.
earlier=
for name in results result.jsonl; do
  if [[ -e $WORK_DIR/$name ]]; then
    earlier=${earlier:-$(mktemp -d -- "$WORK_DIR/earlier-XXXXXX")}
    mv -- "$WORK_DIR/$name" "$earlier/"
  fi
done
if [[ -n $earlier ]]; then echo "Moved the results of an earlier run to $earlier." >&2; fi
mkdir -p -- "$WORK_DIR/config" "$WORK_DIR/results"
if [[ -n $CL2_CONFIG_DIR && ! $CL2_CONFIG_DIR -ef $WORK_DIR/config ]]; then
  cp -R -- "$CL2_CONFIG_DIR/." "$WORK_DIR/config"
fi

"${nodetailor[@]}" cri modify-kubelet --custom_kubelet_config "$KUBELET_FLAGS" --image "$NODE_IMAGE" \
  --stable-for "$STABLE_FOR" --verify-timeout "$VERIFY_TIMEOUT" | kubectl apply -f -
kubectl rollout status daemonset/kubelet-config-updater --namespace kube-system --timeout "$ROLLOUT_TIMEOUT"

"${nodetailor[@]}" cri override "${shared[@]}" --node_per_step "$NODE_PER_STEP" --scale_enabled "$SCALE_ENABLED" \
  --operation_timeout "$OPERATION_TIMEOUT" --pod_startup_latency_threshold "$STARTUP_THRESHOLD" \
  --memory_request_override "$MEMORY_REQUEST" --provider "$PROVIDER" --registry_endpoint "$REGISTRY_ENDPOINT" \
  --cl2_override_file "$WORK_DIR/config/overrides.yaml"

# A failed test has records too.
status=0
"${nodetailor[@]}" cri execute "${engine[@]}" --scrape_kubelets "$SCRAPE_KUBELETS" \
  --cl2_config_dir "$WORK_DIR/config" --cl2_report_dir "$WORK_DIR/results" || status=$?

"${nodetailor[@]}" cri collect "${shared[@]}" --cloud_info "$CLOUD_INFO" --run_id "$RUN_ID" --run_url "$RUN_URL" \
  --cl2_report_dir "$WORK_DIR/results" --result_file "$WORK_DIR/result.jsonl"
exit "$status"
