# An Azure Pipelines step template around run.sh. The agent needs nodetailor, kubectl and a kubeconfig.
# An empty parameter takes the script's default.
#
#   steps:
#     - template: examples/telescope/azure-pipelines-step.yaml
#       parameters:
#         kubelet_flags: --eviction-hard=memory.available<500Mi
parameters:
  - { name: script, type: string, default: examples/telescope/run.sh }
  - { name: work_dir, type: string, default: $(Build.ArtifactStagingDirectory)/telescope }
  - { name: nodetailor, type: string, default: '' }
  - { name: kubelet_flags, type: string, default: '' }
  - { name: node_count, type: string, default: '' }
  - { name: node_per_step, type: string, default: '' }
  - { name: max_pods, type: string, default: '' }
  - { name: repeats, type: string, default: '' }
  - { name: load_type, type: string, default: '' }
  - { name: memory_request, type: string, default: '' }
  - { name: operation_timeout, type: string, default: '' }
  - { name: startup_threshold, type: string, default: '' }
  - { name: scale_enabled, type: string, default: '' }
  - { name: scrape_kubelets, type: string, default: '' }
  - { name: node_image, type: string, default: '' }
  - { name: stable_for, type: string, default: '' }
  - { name: verify_timeout, type: string, default: '' }
  - { name: rollout_timeout, type: string, default: '' }
  - { name: step_duration, type: string, default: '' }
  - { name: allow_workloads, type: string, default: '' }
  - { name: cl2_image, type: string, default: '' }
  - { name: cl2_config_dir, type: string, default: '' }
  - { name: provider, type: string, default: '' }
  - { name: registry_endpoint, type: string, default: '' }
  - { name: cloud_info, type: string, default: '' }

steps:
  # Parameters travel as environment variables, so that none is read as shell text.
  - bash: bash "$SCRIPT"
    displayName: Test the nodes under pressure
    env:
      SCRIPT: ${{ parameters.script }}
      WORK_DIR: ${{ parameters.work_dir }}
      NODETAILOR: ${{ parameters.nodetailor }}
      KUBELET_FLAGS: ${{ parameters.kubelet_flags }}
      NODE_COUNT: ${{ parameters.node_count }}
      NODE_PER_STEP: ${{ parameters.node_per_step }}
      MAX_PODS: ${{ parameters.max_pods }}
      REPEATS: ${{ parameters.repeats }}
      LOAD_TYPE: ${{ parameters.load_type }}
      MEMORY_REQUEST: ${{ parameters.memory_request }}
      OPERATION_TIMEOUT: ${{ parameters.operation_timeout }}
      STARTUP_THRESHOLD: ${{ parameters.startup_threshold }}
      SCALE_ENABLED: ${{ parameters.scale_enabled }}
      SCRAPE_KUBELETS: ${{ parameters.scrape_kubelets }}
      NODE_IMAGE: ${{ parameters.node_image }}
      STABLE_FOR: ${{ parameters.stable_for }}
      VERIFY_TIMEOUT: ${{ parameters.verify_timeout }}
      ROLLOUT_TIMEOUT: ${{ parameters.rollout_timeout }}
      STEP_DURATION: ${{ parameters.step_duration }}
      ALLOW_WORKLOADS: ${{ parameters.allow_workloads }}
      CL2_IMAGE: ${{ parameters.cl2_image }}
      CL2_CONFIG_DIR: ${{ parameters.cl2_config_dir }}
      PROVIDER: ${{ parameters.provider }}
      REGISTRY_ENDPOINT: ${{ parameters.registry_endpoint }}
      CLOUD_INFO: ${{ parameters.cloud_info }}
      RUN_ID: $(Build.BuildId)
      RUN_URL: $(System.CollectionUri)$(System.TeamProjectId)/_build/results?buildId=$(Build.BuildId)
