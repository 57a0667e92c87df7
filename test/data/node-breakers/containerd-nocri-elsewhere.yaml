apiVersion: nodetailor.dev/v1alpha1
kind: NodeProfile
metadata: {name: containerd-nocri-elsewhere}
spec:
  nodeSelector: {matchLabels: {exp: containerd-nocri-elsewhere}}
  files:
    - path: /etc/example/runtime   # containerd runs and serves no CRI; the path does not say what the file is
      content: |
        disabled_plugins = ["cri"]
  units:
    - name: containerd.service
      dropIns: [{name: 10-config.conf, content: "[Service]\nExecStart=\nExecStart=/usr/bin/containerd --config /etc/example/runtime\n"}]
