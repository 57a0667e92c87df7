apiVersion: nodetailor.dev/v1alpha1
kind: NodeProfile
metadata: {name: containerd-syntax-elsewhere}
spec:
  nodeSelector: {matchLabels: {exp: containerd-syntax-elsewhere}}
  files:
    - path: /etc/example/runtime   # not TOML, at a path that does not say what it is
      content: |
        version = 2
        [plugins."io.containerd.grpc.v1.cri"
  units:
    - name: containerd.service
      dropIns: [{name: 10-config.conf, content: "[Service]\nExecStart=\nExecStart=/usr/bin/containerd --config /etc/example/runtime\n"}]
