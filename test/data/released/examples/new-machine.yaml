# yaml-language-server: $schema=../schema/nodeprofile.json
# A machine with containerd and nothing else: `bootstrap` writes the whole kubelet service.
apiVersion: nodetailor.dev/v1alpha1
kind: NodeProfile
metadata:
  name: new-machine
spec:
  machine:
    kubeletVersion: "1.34"
  bootstrap:
    clusterDNS: [10.96.0.10]
    cloudProvider: openstack
    external: true
    taints:
      - {key: example.com/batch, effect: NoSchedule}
  kubelet:
    config:
      kubeReserved: {memory: 1Gi}
      evictionHard: {memory.available: 300Mi}
    flags:
      node-labels: example.com/pool=batch
