import { HOSTILE } from './documents.ts';

/** A spec that uses every plain part of a profile, with awkward text wherever text is allowed. */
export const EVERYTHING = {
  kubelet: {
    config: { maxPods: 77, evictionHard: { 'memory.available': '150Mi' }, clusterDomain: 'no' },
    flags: { 'node-labels': 'example.com/a=b', 'image-gc-high-threshold': '90', 'storage-driver-user': HOSTILE },
  },
  registries: [{ host: 'docker.io', mirrors: [{ url: 'https://mirror.example.com', headers: { 'X-Test': HOSTILE } }] }],
  dedicatedTo: ['example.com/device'],
  sysctls: { 'net.ipv4.ip_local_port_range': '20000 60000', 'vm.max_map_count': '262144' },
  kernelModules: ['dummy'],
  files: [
    { path: '/etc/example/plain.conf', content: 'yes\n' },
    { path: `/etc/example/${HOSTILE}`, mode: '0600', content: ` ${HOSTILE}\r\n\u2028\u0085\u0000é\n\n` },
    { path: `/etc/example/kept ${HOSTILE}`, mode: '0640', content: 'ours\n', ifExists: 'Keep' },
    { path: '/etc/hostname', content: 'ours\n', ifExists: 'Keep' },
    { path: '/etc/example/empty', content: '' },
  ],
  units: [
    {
      name: 'example.service',
      enabled: true,
      content:
        '[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=/bin/true\n\n[Install]\nWantedBy=multi-user.target\n',
      dropIns: [{ name: '10-nice.conf', content: '[Service]\nNice=5\n' }],
    },
  ],
};

/** A tuning that takes most of the optional branches, and that any target with CRI-O can express. */
export const FULL_TUNING = {
  cpu: { reserved: '0', shared: '1', isolated: '2-5', offlined: '6-7', balanceIsolated: false },
  hugepages: {
    defaultHugepagesSize: '1G',
    pages: [
      { size: '1G', count: 2 },
      { size: '2M', count: 64, node: 1 },
    ],
  },
  additionalKernelArgs: ['a=1', 'a=1'],
  numa: { topologyPolicy: 'restricted' },
  net: { userLevelNetworking: true, devices: [{ vendorID: '0x8086', deviceID: '0x1592' }, { interfaceName: '!eno*' }] },
  globallyDisableIrqLoadBalancing: true,
  workloadHints: { highPowerConsumption: true, mixedCpus: true },
  hardwareTuning: { isolatedCpuFreq: 2500000, reservedCpuFreq: 2800000 },
};
