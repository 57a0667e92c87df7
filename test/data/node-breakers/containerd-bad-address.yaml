apiVersion: nodetailor.dev/v1alpha1
kind: NodeProfile
metadata: {name: containerd-bad-address}
spec:
  nodeSelector: {matchLabels: {exp: containerd-bad-address}}
  files:
    - path: /etc/containerd/config.toml   # valid TOML with which containerd exits, and no unit to make it restart
      content: |
        version = 2
        [metrics]
          address = "no address"
        [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
          runtime_type = "io.containerd.runc.v2"
          options = { SystemdCgroup = true }
