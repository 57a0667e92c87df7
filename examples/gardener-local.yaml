# The values of Gardener's local provider in February 2024. For today's Gardener, start from gardener.yaml.
apiVersion: nodetailor.dev/v1alpha1
kind: GardenerProvider
metadata:
  name: local
spec:
  sidecar:
    image: ghcr.io/gardener/machine-controller-manager-provider-local:sha-56e361b
    command: [./machine-controller]
    removeFlags: [kube-api-qps, kube-api-burst]
    requests: {}
    exposeMetrics: false
    allowPrivilegeEscalation: true
    minAllowed: {memory: 64Mi}
    maxAllowed: {cpu: "2", memory: 5G}
  apiServerEgress:
    - {service: machines, port: 10250}
  useNodeAgent: false
  profile:
    # For a shoot that has no Cluster object.
    machine: {kubeletVersion: "1.29"}
    kubelet:
      config:
        failSwapOn: false
        cgroupDriver: systemd
    # With Keep, a file from the registry-cache extension wins whichever webhook runs first.
    registries:
      - host: localhost:5001
        server: http://localhost:5001
        mirrors: [{url: "http://garden.local.gardener.cloud:5001"}]
        ifExists: Keep
      - host: gcr.io
        mirrors: [{url: "http://garden.local.gardener.cloud:5003"}]
        ifExists: Keep
      - host: eu.gcr.io
        mirrors: [{url: "http://garden.local.gardener.cloud:5004"}]
        ifExists: Keep
      - host: ghcr.io
        mirrors: [{url: "http://garden.local.gardener.cloud:5005"}]
        ifExists: Keep
      - host: registry.k8s.io
        mirrors: [{url: "http://garden.local.gardener.cloud:5006"}]
        ifExists: Keep
      - host: quay.io
        mirrors: [{url: "http://garden.local.gardener.cloud:5007"}]
        ifExists: Keep
      - host: europe-docker.pkg.dev
        mirrors: [{url: "http://garden.local.gardener.cloud:5008"}]
        ifExists: Keep
