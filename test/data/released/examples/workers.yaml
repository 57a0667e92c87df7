apiVersion: nodetailor.dev/v1alpha1
kind: NodeProfile
metadata: {name: workers}
spec:
  nodeSelector: {matchLabels: {pool: a}}
  kubelet: {config: {maxPods: 60}, flags: {v: "2"}}
  sysctls: {net.core.somaxconn: "1024"}
  files:
    - {path: /etc/example.conf, content: "ours\n"}
    - {path: /etc/example/new.conf, content: "new\n", mode: "0640"}
    - {path: /etc/example/seed.conf, content: "seed\n", ifExists: Keep}
  units:
    - {name: example.service, enabled: true, content: "[Service]\nExecStart=/bin/sleep infinity\n[Install]\nWantedBy=multi-user.target\n"}
  rollout: {soak: 2s, stableFor: 2s}
