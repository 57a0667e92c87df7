# A provider for today's Gardener, for: nodetailor install --provider examples/gardener.yaml
apiVersion: nodetailor.dev/v1alpha1
kind: GardenerProvider
metadata:
  name: local
spec:
  sidecar:
    image: example.com/machine-controller-manager-provider-local:1
  poolSelector:
    matchExpressions:
      - {key: worker.gardener.cloud/pool, operator: NotIn, values: [control-plane]}
  profile:
    # For a shoot that has no Cluster object.
    machine: {kubeletVersion: "1.34"}
    kubelet:
      config:
        serializeImagePulls: false
    registries:
      - host: registry.k8s.io
        mirrors: [{url: "https://mirror.example.com"}]
        # An entry from the registry-cache extension wins.
        ifExists: Keep
