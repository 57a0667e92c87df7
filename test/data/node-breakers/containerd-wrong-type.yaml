apiVersion: nodetailor.dev/v1alpha1
kind: NodeProfile
metadata: {name: containerd-wrong-type}
spec:
  nodeSelector: {matchLabels: {exp: containerd-wrong-type}}
  files:
    - path: /etc/containerd/config.toml   # valid TOML that containerd cannot load, and no unit to make it restart
      content: |
        version = 2
        oom_score = "low"
