apiVersion: nodetailor.dev/v1alpha1
kind: NodeProfile
metadata: {name: kubelet-skipped}
spec:
  nodeSelector: {matchLabels: {exp: kubelet-skipped}}
  units:
    - name: kubelet.service   # as good as disabled: `systemctl restart` succeeds, and starts nothing
      dropIns: [{name: 20-condition.conf, content: "[Unit]\nConditionPathExists=/etc/no-such-file\n"}]
