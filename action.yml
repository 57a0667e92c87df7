name: nodetailor check
description: Check the Kubernetes node configuration in a repository, and annotate the faults
inputs:
  paths:
    description: Files and folders, one on each line
    default: .
  kubelet-version:
    description: Such as 1.34. Without it, a version in the document counts
    default: ''
  strict:
    description: Fail on warnings too (true or false)
    default: 'false'
  sarif-file:
    description: Also write the results to this file, as SARIF
    default: ''
runs:
  using: composite
  steps:
    - name: Build nodetailor
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        npm ci --include=dev --ignore-scripts --no-audit --no-fund
        node scripts/build.mjs
    - name: Check
      shell: bash
      # An expression inside `run` would be run as shell code, so inputs come only through the environment.
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_KUBELET_VERSION: ${{ inputs.kubelet-version }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_SARIF_FILE: ${{ inputs.sarif-file }}
      run: bash "$GITHUB_ACTION_PATH/scripts/action.sh"
