# yaml-language-server: $schema=../schema/nodeprofile.json
# Two sockets with hyper-threading. One core of each is kept for the system.
apiVersion: nodetailor.dev/v1alpha1
kind: NodeProfile
metadata:
  name: low-latency
spec:
  nodeSelector:
    matchLabels: {node-role.kubernetes.io/worker-cnf: ""}
  machine:
    arch: amd64
    cpus: 16
    memory: 64Gi
    siblings: ["0,8", "1,9", "2,10", "3,11", "4,12", "5,13", "6,14", "7,15"]
    numa: ["0-3,8-11", "4-7,12-15"]
  tuning:
    cpu:
      reserved: "0,4,8,12"
      isolated: "1-3,5-7,9-11,13-15"
    hugepages:
      defaultHugepagesSize: 1G
      pages:
        - {size: 1G, count: 8}
        - {size: 2M, count: 512, node: 0}
    numa:
      topologyPolicy: single-numa-node
