apiVersion: nodetailor.dev/v1alpha1
kind: NodeProfile
metadata: {name: containerd-skipped}
spec:
  nodeSelector: {matchLabels: {exp: containerd-skipped}}
  units:
    - name: containerd.service   # as good as disabled: `systemctl restart` succeeds, and starts nothing
      dropIns: [{name: 10-condition.conf, content: "[Unit]\nConditionPathExists=/etc/no-such-file\n"}]
