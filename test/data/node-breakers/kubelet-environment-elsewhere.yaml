apiVersion: nodetailor.dev/v1alpha1
kind: NodeProfile
metadata: {name: kubelet-environment-elsewhere}
spec:
  nodeSelector: {matchLabels: {exp: kubelet-environment-elsewhere}}
  files:
    - path: /etc/example/arguments   # the mistake of kubelet-default-file, at a path that does not say what it is
      content: "KUBELET_EXTRA_ARGS=--no-such-flag\n"
  units:
    - name: kubelet.service
      dropIns: [{name: 20-extra.conf, content: "[Service]\nEnvironmentFile=/etc/example/arguments\n"}]
