// What the benchmarks ask of a node, and how each miss is put right.
import type { Json } from '../values/json.ts';
import type { FileRole } from './audited-node.ts';

/** What has to be seen on a node before a fix is safe there. */
export type Precondition = 'client-ca' | 'api-server' | 'client-certificate';

export type Fix =
  | { value: Json; needs?: Precondition[]; caution?: string }
  /** Why no profile can make it, and what to do. */
  | { byHand: string };

export type Expectation =
  | { is: 'equal'; to: Json }
  | { is: 'at-least'; to: number }
  | { is: 'set' | 'nonzero-duration' | 'gate-on' | 'strong-suites' | 'own-certificate' };

/** No agent or probe reads `azure.json`, so it is always unknown. */
export type AuditedFile = FileRole | 'azure.json';

export type Requirement = { setting: string; wanted: string } & (
  | { kind: 'field'; expect: Expectation; fix: Fix }
  | { kind: 'no-flag'; flag: string; fix: { byHand: string } }
  | { kind: 'mode'; file: AuditedFile; widest: number }
  | { kind: 'owner'; file: AuditedFile }
  | { kind: 'proxy-metrics'; fix: { byHand: string } }
);

export type FieldRequirement = Extract<Requirement, { kind: 'field' }>;

export const STRONG_SUITES = [
  'TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256',
  'TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256',
  'TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384',
  'TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384',
  'TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305',
  'TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305',
];

/** Go's other names for two of those, and the suites of TLS 1.3, which are on whether they are listed or not. */
export const HARMLESS_SUITES = [
  'TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256',
  'TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256',
  'TLS_AES_128_GCM_SHA256',
  'TLS_AES_256_GCM_SHA384',
  'TLS_CHACHA20_POLY1305_SHA256',
];

const FILE_NAMES: Record<AuditedFile, string> = {
  'kubelet-unit': 'kubelet unit file',
  'kubelet-config': 'kubelet config file',
  'kubelet-kubeconfig': 'kubelet kubeconfig',
  'client-ca': 'client CA file',
  'proxy-kubeconfig': 'kube-proxy kubeconfig',
  'azure.json': 'azure.json',
};

export function modeOf(file: AuditedFile, widest: number): Requirement {
  const wanted = `${widest.toString(8)} or stricter`;
  return { kind: 'mode', setting: `${FILE_NAMES[file]} mode`, wanted, file, widest };
}

export function ownerOf(file: AuditedFile): Requirement {
  return { kind: 'owner', setting: `${FILE_NAMES[file]} owner`, wanted: 'root:root', file };
}

function field(setting: string, wanted: string, expect: Expectation, fix: Fix): Requirement {
  return { kind: 'field', setting, wanted, expect, fix };
}

function exactly(setting: string, value: Json, risks: { needs?: Precondition[]; caution?: string } = {}): Requirement {
  const wanted = typeof value === 'string' ? value : JSON.stringify(value);
  return field(setting, wanted, { is: 'equal', to: value }, { value, ...risks });
}

export const NO_ANONYMOUS = exactly('authentication.anonymous.enabled', false, {
  needs: ['client-ca'],
  caution: 'Every client of port 10250 then needs credentials: the API server needs --kubelet-client-certificate.',
});

export const AUTHORIZATION = exactly('authorization.mode', 'Webhook', {
  needs: ['client-ca', 'api-server'],
  caution: "The API server's user needs the ClusterRole system:kubelet-api-admin, and scrapers need nodes/metrics.",
});

export const CLIENT_CA = field(
  'authentication.x509.clientCAFile',
  'set',
  { is: 'set' },
  {
    byHand: "Only you know which CA signs the API server's client certificate. Put it on the nodes, and name it here.",
  },
);

export const NO_READ_ONLY_PORT = exactly('readOnlyPort', 0, {
  caution: 'Monitoring that reads this port has to move to port 10250.',
});

export const STREAMS_TIME_OUT = field(
  'streamingConnectionIdleTimeout',
  'not 0',
  { is: 'nonzero-duration' },
  { value: '4h0m0s' },
);

export const IPTABLES_CHAINS = exactly('makeIPTablesUtilChains', true);

export const NO_HOSTNAME_OVERRIDE: Requirement = {
  kind: 'no-flag',
  setting: '--hostname-override',
  wanted: 'absent',
  flag: 'hostname-override',
  fix: { byHand: 'Without the flag a node may register under another name. Leave it out of new nodes.' },
};

export const EVENT_RATE = field('eventRecordQPS', '0 or more', { is: 'at-least', to: 0 }, { value: 50 });

export const NO_EVENT_LIMIT = exactly('eventRecordQPS', 0, {
  caution: 'This changes how fast the kubelet may send Events to the API server.',
});

export const SERVING_CERTIFICATE = field(
  'tlsCertFile',
  'set, with tlsPrivateKeyFile',
  { is: 'own-certificate' },
  {
    byHand:
      'Each node needs a certificate of its own. serverTLSBootstrap: true requests one, but install an approver for ' +
      'serving certificates first: until a request is approved, kubectl logs and exec fail.',
  },
);

export const CLIENT_ROTATION = exactly('rotateCertificates', true, { needs: ['client-certificate'] });

// The gate alone requests nothing: that takes serverTLSBootstrap.
export const SERVER_ROTATION = field(
  'featureGates.RotateKubeletServerCertificate',
  'true',
  { is: 'gate-on' },
  { value: true },
);

export const CIPHER_SUITES = field(
  'tlsCipherSuites',
  'only ECDHE with AES-GCM or ChaCha20',
  { is: 'strong-suites' },
  { value: STRONG_SUITES },
);

export const PID_LIMIT = field(
  'podPidsLimit',
  '1 or more',
  { is: 'at-least', to: 1 },
  { value: 16_384, caution: 'Threads count too. Raise the limit if one pod needs more.' },
);

export const SECCOMP = exactly('seccompDefault', true, {
  caution:
    "New containers with no seccompProfile get the runtime's. One that needs a blocked call must ask for Unconfined.",
});

export const PROXY_METRICS: Requirement = {
  kind: 'proxy-metrics',
  setting: 'kube-proxy metricsBindAddress',
  wanted: 'a loopback address',
  fix: { byHand: "A profile does not configure kube-proxy. Set 127.0.0.1:10249 in kube-proxy's own configuration." },
};
