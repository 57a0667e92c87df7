# yaml-language-server: $schema=../schema/nodeprofile.json
# A pool of GPU nodes whose image already has a kubelet service.
apiVersion: nodetailor.dev/v1alpha1
kind: NodeProfile
metadata:
  name: gpu-workers
spec:
  nodeSelector:
    matchLabels: {pool: gpu}
  machine:
    kubeletVersion: "1.34"
    cpus: 8
    memory: 32Gi
  kubelet:
    config:
      maxPods: 150
      kubeReserved: {cpu: 200m, memory: 2Gi}
      evictionHard: {memory.available: 500Mi}
      serializeImagePulls: false
      maxParallelImagePulls: 4
    flags:
      v: "2"
  registries:
    - host: docker.io
      mirrors:
        - url: https://mirror.example.com
  dedicatedTo: [nvidia.com/gpu]
  sysctls:
    vm.max_map_count: "262144"
  kernelModules: [br_netfilter]
  units:
    - name: containerd.service
      dropIns:
        - name: 10-memlock.conf
          content: |
            [Service]
            LimitMEMLOCK=infinity
