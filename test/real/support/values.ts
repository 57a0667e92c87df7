// Values for the generator of kubelet configurations, as YAML text. `usual` ones tend to be accepted and `odd` ones
// to be refused, but only the real kubelet says which are.
// Left out: files, sockets and cgroups that the sandbox lacks, and faults that come after the point where it stops.

export interface Pool {
  usual: string[];
  odd: string[];
}

const pool = (usual: string, odd = ''): Pool => ({
  usual: usual.split(' | '),
  odd: odd === '' ? [] : odd.split(' | '),
});

export const BY_TYPE: Record<string, Pool> = {
  bool: pool('true | false | yes | Off | null', '"true" | 1 | maybe | [true]'),
  int32: pool(
    '0 | 1 | 5 | 20 | 0x10 | 010 | 1_0 | 1e1 | 7.0 | null',
    '-1 | -2 | 101 | 70000 | 2147483648 | "5" | 1.5 | 5m | true',
  ),
  int64: pool('0 | 1 | 4096 | 65536 | 9223372036854775807', '-1 | -5 | 9223372036854775808 | "5" | 2.5'),
  float64: pool('0.5 | .9 | 1 | 1.0', '0 | -0.1 | 1.01 | "0.5" | 80%'),
  duration: pool('0s | 5s | 30s | 1m | 1m30s | 1.5h | "0"', '-5s | 500ms | 1d | 30 | "30" | 5 m | null | ""'),
  string: pool('example | ""', '5 | true | [a] | {a: b}'),
};

const THRESHOLDS = pool(
  '{memory.available: 500Mi} | {nodefs.available: 5%, imagefs.inodesFree: "100"} | {pid.available: 1k} | {memory.available: 0%} | {} | {memory.available: 2.5%} | {containerfs.available: 1Gi} | {allocatableMemory.available: 1e8} | {memory.available: 100%}',
  '{memory.free: 1Gi} | {memory.available: 1GB} | {nodefs.available: 101%} | {nodefs.available: -1%} | {memory.available: "0"} | {memory.available: 17Gi} | {pid.available: 100} | {memory.available: null} | {memory.available: 1 Gi} | {nodefs.available: "%"} | {memory.available: 100.0%}',
);
const RESERVATIONS = pool(
  '{cpu: 100m} | {memory: 1Gi, cpu: "1"} | {ephemeral-storage: 1Gi} | {pid: "100"} | {memory: 500m} | {memory: 1.5Gi} | {} | {cpu: "0"} | {memory: Mi}',
  '{cpu: 1} | {gpu: "1"} | {memory: -1Gi} | {memory: 16Gi} | {cpu: "9"} | {memory: 1gb} | {memory: 10%} | {hugepages-2Mi: 1Gi} | {memory: ""} | {memory: 1K}',
);
const CGROUP = pool('/system.slice | ""');
const PORT_ODD = '-1 | 65536 | "80"';

export const BY_FIELD: Record<string, Pool> = {
  address: pool('0.0.0.0 | 127.0.0.1 | "::" | ""', '5'),
  allowedUnsafeSysctls: pool(
    '[net.*] | [kernel.msg*, net.core.somaxconn] | [kernel.shm*] | [fs.mqueue.*] | [net/ipv4/ip_forward] | []',
    '[vm.swappiness] | [kernel.*] | ["*"] | [net*] | [Net.core] | [net..core] | net.* | [kernel.sem*, fs.*] | [""]',
  ),
  'authentication.x509.clientCAFile': pool('""', '[a]'),
  'authorization.mode': pool('Webhook | AlwaysAllow | ""', 'RBAC | webhook'),
  cgroupDriver: pool('systemd | cgroupfs | system', '1'),
  cgroupRoot: pool('/ | ""', '[/]'),
  clusterDNS: pool('[10.96.0.10] | [10.0.0.1, "fd00::a"] | [dns.example] | []', '10.96.0.10 | [1.5]'),
  configMapAndSecretChangeDetectionStrategy: pool('Get | Cache | Watch', 'watch | Poll'),
  containerLogMaxFiles: pool('2 | 10', '0 | 1 | -1'),
  containerLogMaxSize: pool(
    '50Mi | 10M | 1.5M | "1000" | -1Mi | "0" | 1e6 | 1Gi',
    '10MB | 1.5Gi | 500m | 1000m | 10 | 0.5 | 999999Gi',
  ),
  containerLogMaxWorkers: pool('1 | 4', '0 | -1'),
  containerLogMonitorInterval: pool('3s | 1m', '2s | 0s | -1s'),
  containerRuntimeEndpoint: pool(
    'unix:///run/containerd/containerd.sock | /run/containerd/containerd.sock | unix:///var/run/containerd/containerd.sock | ""',
    'tcp://localhost:1 | npipe:////./pipe/x | unix://run/containerd/containerd.sock',
  ),
  contentType: pool('application/json | application/vnd.kubernetes.protobuf | json | text/plain', '1'),
  cpuCFSQuotaPeriod: pool('100ms | 0.1s', '5ms | 2s | 0s | 500us'),
  cpuManagerPolicy: pool('none | ""', 'static | Static | dynamic'),
  cpuManagerPolicyOptions: pool('{}', '{full-pcpus-only: "true"} | {full-pcpus-only: true}'),
  'crashLoopBackOff.maxContainerRestartPeriod': pool('null', '30s | 0s | 301s'),
  enableSystemLogQuery: pool('false', 'true'),
  enforceNodeAllocatable: pool(
    '[pods] | [] | [none]',
    '[pods, pods] | [none, pods] | [system-reserved] | [kube-reserved-compressible] | [all] | [""] | pods',
  ),
  evictionHard: THRESHOLDS,
  evictionMinimumReclaim: pool(
    '{memory.available: 100Mi} | {nodefs.available: 5%} | {imagefs.available: "0"} | {nodefs.available: 150%}',
    '{memory.available: 0%} | {memory.available: -1Mi} | {disk: 1Gi} | {memory.available: x}',
  ),
  evictionSoft: pool('{} | {memory.available: 0%}', THRESHOLDS.usual.concat(THRESHOLDS.odd).join(' | ')),
  evictionSoftGracePeriod: pool(
    '{memory.available: 90s} | {nodefs.available: 0s}',
    '{memory.available: "90"} | {memory.available: -1s} | {memory: 1m} | {memory.available: 1d}',
  ),
  hairpinMode: pool('none | hairpin-veth | promiscuous-bridge', 'veth | None'),
  healthzBindAddress: pool('127.0.0.1 | 0.0.0.0 | localhost', '1'),
  healthzPort: pool('0 | 10249', PORT_ODD),
  imageGCHighThresholdPercent: pool('85 | 100 | 81', '80 | 0 | 101 | -1'),
  imageGCLowThresholdPercent: pool('0 | 50 | 80', '85 | 100 | -1'),
  imageMaximumGCAge: pool('0s | 24h', '1m | 2m | -1h'),
  imagePullCredentialsVerificationPolicy: pool('""', 'AlwaysVerify | Never'),
  imageServiceEndpoint: pool('unix:///run/containerd/containerd.sock | ""', 'tcp://localhost:1'),
  kubeReserved: RESERVATIONS,
  kubeReservedCgroup: CGROUP,
  kubeletCgroups: CGROUP,
  'logging.flushFrequency': pool('5s | 0 | 5000000000 | 0s', '-1s | soon | 1.5 | "5"'),
  'logging.format': pool('text | json | ""', 'xml | Text'),
  'logging.options.json.infoBufferSize': pool('"0" | 0', '1Ki | 1KB | 512'),
  'logging.options.json.splitStream': pool('false', 'true'),
  'logging.options.text.infoBufferSize': pool('"0" | 0', '1Ki | 1KB'),
  'logging.options.text.splitStream': pool('false', 'true'),
  'logging.verbosity': pool('0 | 2 | 4', '-1 | "2" | 4294967296'),
  'logging.vmodule': pool('[{filePattern: a*, verbosity: 3}] | []', '[{verbosity: 1}] | [{filePattern: "a=b"}] | a=1'),
  maxOpenFiles: pool('0 | 4096 | 9223372036854775807', '-1 | 9223372036854775808 | "5"'),
  maxParallelImagePulls: pool('1 | 5', '0 | -1'),
  memoryManagerPolicy: pool('None | ""', 'Static | static | BestEffort'),
  'memorySwap.swapBehavior': pool('"" | LimitedSwap', 'NoSwap | UnlimitedSwap | Limited'),
  podCIDR: pool('10.244.0.0/24 | nonsense', '10'),
  podLogsDir: pool('/var/log/pods | /tmp/logs | ""', 'logs | /var/log/pods/ | /var/../logs | /var/l\u00f6gs'),
  port: pool('10250 | 0 | 20250', PORT_ODD),
  preloadedImagesVerificationAllowlist: pool('[]', '[example.com/*]'),
  qosReserved: pool(
    '{memory: 50%} | {memory: 0%} | {}',
    '{cpu: 50%} | {memory: 1Gi} | {memory: 101%} | {memory: 5.5%}',
  ),
  readOnlyPort: pool('0 | 10255', PORT_ODD),
  registerWithTaints: pool(
    '[{key: a, effect: NoSchedule}] | [{key: example.com/a, value: b, effect: NoExecute}] | [{key: a}] | []',
    '[{key: a, effect: Never}] | [{effect: NoSchedule}] | [{key: "a b", effect: NoSchedule}] | [{key: a, value: "b c"}] | [a=b:NoSchedule] | [{key: a, timeAdded: "2024-01-01T00:00:00Z"}] | [{key: a, value: true}]',
  ),
  reservedMemory: pool(
    '[] | [{numaNode: 0, limits: {memory: 1Gi}}] | [{numaNode: 7, limits: {hugepages-2Mi: 2Mi}}]',
    '[{numaNode: 0, limits: {memory: 0}}] | [{numaNode: 0, limits: {cpu: 1}}] | [{limits: {memory: 1GB}}] | [{limits: {memory: 1Gi}}, {limits: {memory: 1Gi}}] | {numaNode: 0}',
  ),
  reservedSystemCPUs: pool('"0" | 0-1 | "0,4" | 0-7 | ""', '0 | 3-1 | "0, 1" | 0-8 | "0," | all'),
  resolvConf: pool('/etc/resolv.conf | ""', '1'),
  runOnce: pool('false', '"no"'),
  runtimeRequestTimeout: pool('0s | 2m | 15m', '-1m | 2 | 1d'),
  showHiddenMetricsForVersion: pool('""', '"1.28" | "1.30" | "1.32" | "1.33" | 1.33 | v1.33'),
  staticPodPath: pool('/etc/kubernetes/manifests | ""', '[a]'),
  staticPodURL: pool('""', '1'),
  staticPodURLHeader: pool('{A: [b]} | {}', '{A: b}'),
  systemCgroups: pool('""', '/system.slice'),
  systemReserved: RESERVATIONS,
  systemReservedCgroup: CGROUP,
  shutdownGracePeriodByPodPriority: pool(
    '[{priority: 0, shutdownGracePeriodSeconds: 10}] | []',
    '[{priority: high}] | {priority: 1}',
  ),
  shutdownGracePeriodCriticalPods: pool('0s', '10s | 500ms | -1s'),
  tlsCertFile: pool('""', '1'),
  tlsCipherSuites: pool(
    '[TLS_AES_128_GCM_SHA256, TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256] | [TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, TLS_RSA_WITH_RC4_128_SHA] | []',
    '[AES128-SHA] | [TLS_AES_128_GCM_SHA256] | [TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384] | [tls_aes_128_gcm_sha256] | TLS_AES_128_GCM_SHA256',
  ),
  tlsMinVersion: pool('VersionTLS12 | VersionTLS13 | VersionTLS10', 'TLS1.2 | 1.2 | VersionTLS14'),
  tlsPrivateKeyFile: pool('""', '1'),
  topologyManagerPolicy: pool('none | best-effort | restricted | single-numa-node', 'single-numa | None'),
  topologyManagerPolicyOptions: pool(
    '{} | {prefer-closest-numa-nodes: "true"} | {nonsense: "1"}',
    '{prefer-closest-numa-nodes: true}',
  ),
  topologyManagerScope: pool('pod | container', 'node | Pod'),
  'tracing.endpoint': pool(
    'localhost:4317 | dns:///localhost:4317 | unix:///run/otel.sock | ""',
    'http://localhost:4317 | "localhost:port" | "a b:1"',
  ),
  'tracing.samplingRatePerMillion': pool('0 | 1000000', '-1 | 1000001'),
  'userNamespaces.idsPerPod': pool('65536 | 131072', '0 | 65537 | 4294967296'),
  volumePluginDir: pool('/tmp/plugins | ""', '1'),
};

/** Settings that only make sense together. One choice is taken for each field. */
export const GROUPS: Record<string, string>[] = [
  {
    cpuManagerPolicy: 'static',
    reservedSystemCPUs: '0-1 | "0" | "" | 0-7',
    cpuManagerPolicyOptions:
      '{} | {full-pcpus-only: "true"} | {full-pcpus-only: "yes"} | {align-by-socket: "true"} | {strict-cpu-reservation: "1"} | {distribute-cpus-across-numa: "true", distribute-cpus-across-cores: "true"} | {distribute-cpus-across-cores: "true", full-pcpus-only: "false"} | {prefer-align-cpus-by-uncorecache: "true"}',
    'featureGates.CPUManagerPolicyAlphaOptions': 'true | true | false',
    topologyManagerPolicy: 'none | single-numa-node | restricted',
  },
  { cpuManagerPolicy: 'static', kubeReserved: '{cpu: 100m} | {cpu: "8"} | {cpu: "0"} | {cpu: 8001m} | {memory: 1Gi}' },
  {
    memoryManagerPolicy: 'Static',
    kubeReserved: '{memory: 924Mi} | {memory: 924Mi} | {memory: 1436Mi}',
    evictionHard:
      '{memory.available: 100Mi} | {memory.available: 100Mi} | {memory.available: 1%} | {nodefs.available: 5%}',
    reservedMemory:
      '[{numaNode: 0, limits: {memory: 1Gi}}] | [{numaNode: 0, limits: {memory: 512Mi}}, {numaNode: 1, limits: {memory: 512Mi}}] | [{numaNode: 0, limits: {memory: 1.5Gi}}] | [{limits: {memory: 1073741824}}] | [{numaNode: 2, limits: {memory: 1Gi}}] | [{numaNode: 0, limits: {memory: 1Gi, hugepages-2Mi: 2Mi}}]',
  },
  {
    topologyManagerPolicy: 'best-effort | restricted',
    topologyManagerPolicyOptions:
      '{prefer-closest-numa-nodes: "true"} | {max-allowable-numa-nodes: "16"} | {max-allowable-numa-nodes: "4"} | {other: "true"}',
    'featureGates.TopologyManagerPolicyBetaOptions': 'true | true | false',
  },
  {
    evictionSoft: '{memory.available: 1Gi} | {memory.available: 1Gi, nodefs.available: 20%}',
    evictionSoftGracePeriod: '{memory.available: 1m} | {memory.available: 1m, nodefs.available: 1m}',
  },
  {
    shutdownGracePeriod: '30s | 5s | 0s',
    shutdownGracePeriodCriticalPods: '10s | 0s',
    'featureGates.GracefulNodeShutdown': 'true | true | false',
  },
  { cpuCFSQuotaPeriod: '5ms | 1s | 2s | 100us', 'featureGates.CustomCPUCFSQuotaPeriod': 'true' },
  {
    'crashLoopBackOff.maxContainerRestartPeriod': '1s | 300s | 301s | 999ms',
    'featureGates.KubeletCrashLoopBackOffMax': 'true',
  },
  { cgroupsPerQOS: 'false', enforceNodeAllocatable: '[] | [none] | [pods]' },
  {
    enforceNodeAllocatable:
      '[pods, kube-reserved] | [kube-reserved, kube-reserved-compressible] | [kube-reserved-compressible]',
    kubeReservedCgroup: '/kube.slice',
  },
  { systemCgroups: '/system.slice', cgroupRoot: '/' },
  { enableSystemLogQuery: 'true', enableSystemLogHandler: 'true | false', 'featureGates.NodeLogQuery': 'true' },
  { 'logging.options.json.splitStream': 'true', 'featureGates.LoggingAlphaOptions': 'true | false' },
  { serverTLSBootstrap: 'true', 'featureGates.RotateKubeletServerCertificate': 'true | false' },
  { staticPodPath: '/etc/kubernetes/manifests', fileCheckFrequency: '5s | -5s' },
  {
    imagePullCredentialsVerificationPolicy:
      'NeverVerifyAllowlistedImages | NeverVerifyAllowlistedImages | AlwaysVerify',
    preloadedImagesVerificationAllowlist:
      '[] | [example.com/*] | [example.com/a/b] | [nginx] | [example.com/a:1] | [docker.io/nginx] | ["*"] | [example.com/a*]',
    'featureGates.KubeletEnsureSecretPulledImages': 'true',
  },
];

export const FLAGS = pool(
  '--node-labels=a=b,example.com/c=d | --node-labels=node.kubernetes.io/x=y | --node-ip=127.0.0.1 | --node-ip=:: | --node-ip=nonsense | --hostname-override=Node1 | --cloud-provider=external | --max_pods 60 | -v=3 | -v4 | --fail-swap-on=0 | --root-dir=/tmp/kubelet | --seccomp-default | --register-with-taints=a:NoSchedule,b- | --lock-file=/tmp/lock --exit-on-lock-contention | --pod-infra-container-image=pause | --runtime-cgroups=/system.slice | --housekeeping-interval=15s | --experimental-allocatable-ignore-eviction | --maximum-dead-containers=5 | --cluster-dns= | --vmodule=a=1 | --manifest-url-header=a:b | --reserved-memory=0:memory=1Gi | --containerd=/run/x.sock | --address= | --cloud-config=/etc/resolv.conf | --oom-score-adj -900',
  '--node-labels=kubernetes.io/role=x | --node-labels=a | --node-labels=a=b=c | --node-ip=10.0.0.1,10.0.0.2 | --node-ip=0.0.0.0,::1 | --cloud-provider=nonsense | --cloud-provider=openstack | -max-pods=5 | --max-pods | --fail-swap-on false | --exit-on-lock-contention | --register-with-taints=a | --register-with-taints=a:NoSchedule,a=b:NoSchedule | --register-schedulable=false | --keep-terminated-pod-volumes | --iptables-drop-bit=32 | --network-plugin=cni | --root-dir= | --minimum-container-ttl-duration=-1s | --address=localhost | --vmodule=a | --reserved-memory=0:cpu=1 | --reserved-memory=memory=1Gi | --feature-gates=NodeSwap | --kube-api-burst=0 | --event-burst=0 | --sync-frequency=0s | --log-flush-frequency=0s | --port=0 | --hairpin-mode= | --cpu-manager-policy= | --authorization-mode= | --container-runtime-endpoint= | --kubeconfig= | --image-credential-provider-bin-dir=/usr/bin | --cpu-manager-policy-options=a | --v=-1 | --tls-cipher-suites=a"b | stray',
);
