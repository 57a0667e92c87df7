apiVersion: nodetailor.dev/v1alpha1
kind: NodeProfile
metadata: {name: pods-cut-off}
spec:
  nodeSelector: {matchLabels: {exp: pods-cut-off}}
  sysctls: {net.ipv4.conf.cni0.arp_ignore: "8"}   # the effect of ip-forward: the pods' gateway stops answering
