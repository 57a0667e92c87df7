// A whole kubelet service, for a machine that has none.
import { locatedAt, overlay, within, withValue, type Located } from '../formats/located.ts';
import { writeUnit } from '../formats/unit.ts';
import { releaseOf, type Release } from '../kubelet/release.ts';
import type { BootstrapSpec } from '../profile/schema.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { getAt, sameJson, type JsonObject } from '../values/json.ts';
import { traitsOf, type Machine, type Runtime } from '../values/machine.ts';
import { formatVersion } from '../values/version.ts';
import { bootstrapFlags } from './bootstrap-flags.ts';
import { withKubeletDefaults } from './kubelet.ts';
import { ensureItems, type Ensurer, type NodeConfig, type NodeFile } from './node-config.ts';
import { withSettings } from './script.ts';
import disableSwapScript from './scripts/disable-swap.sh';
import loadModulesScript from './scripts/load-kernel-modules.sh';
import nodeAddressScript from './scripts/setup-net-env.sh';
import { KUBELET_UNIT, NODE_ADDRESS_SCRIPT } from './host-layout.ts';

export const RUNTIMES: Record<Runtime, { unit: string; endpoint: string }> = {
  containerd: { unit: 'containerd.service', endpoint: 'unix:///run/containerd/containerd.sock' },
  'cri-o': { unit: 'crio.service', endpoint: 'unix:///run/crio/crio.sock' },
  docker: { unit: 'docker.service', endpoint: 'unix:///run/cri-dockerd.sock' },
};

const CLIENT_CA = '/etc/kubernetes/pki/ca.crt';
const STATIC_PODS = '/etc/kubernetes/manifests';
const RESERVATION = { cpu: '200m', memory: '200Mi', 'ephemeral-storage': '1Gi' };

const HARDENED_CONFIG: JsonObject = {
  authentication: { anonymous: { enabled: false }, webhook: { enabled: true }, x509: { clientCAFile: CLIENT_CA } },
  authorization: { mode: 'Webhook' },
  cgroupDriver: 'systemd',
  containerLogMaxSize: '100Mi',
  kubeReserved: RESERVATION,
  systemReserved: RESERVATION,
  protectKernelDefaults: true,
  rotateCertificates: true,
  serverTLSBootstrap: true,
  staticPodPath: STATIC_PODS,
  volumePluginDir: '/var/lib/kubelet/volumeplugins',
};

const CIPHER_SUITES = [
  'TLS_AES_128_GCM_SHA256',
  'TLS_AES_256_GCM_SHA384',
  'TLS_CHACHA20_POLY1305_SHA256',
  'TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256',
  'TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384',
  'TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305',
  'TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256',
  'TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384',
  'TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305',
];

const SYSCTLS = {
  'fs.inotify.max_user_instances': '8192',
  'fs.inotify.max_user_watches': '1048576',
  'net.bridge.bridge-nf-call-ip6tables': '1',
  'net.bridge.bridge-nf-call-iptables': '1',
  'net.ipv4.ip_forward': '1',
};

/** A host that forwards ignores router advertisements, and so loses its default route, unless accept_ra is 2. */
const IPV6_SYSCTLS = { 'net.ipv6.conf.all.accept_ra': '2', 'net.ipv6.conf.all.forwarding': '1' };

export const ensureBootstrap: Ensurer = (config, { spec }, machine) => {
  if (!spec.value.bootstrap || traitsOf(machine).ownsKubelet) return config;
  const bootstrap = withValue(within(spec, ['bootstrap']), spec.value.bootstrap);
  const release = releaseOf(machine.kubeletVersion);
  const origin = bootstrap.at([]);
  const { ipFamily = 'IPv4', runtimeDependency = 'Wants' } = bootstrap.value;
  const own = { config: spec.value.kubelet?.config ?? {}, flags: spec.value.kubelet?.flags ?? {} };

  const { flags, variableFlags, gaps, diagnostics } = bootstrapFlags(bootstrap, own.flags, release);
  const scripts = preparationScripts(bootstrap, own.config, 'node-ip' in own.flags);
  const hardened = withKubeletDefaults(config, kubeletFields(bootstrap, own.config, machine, release));
  // Here the image's command line is the one that we write.
  const { removeFlags = [] } = config.kubelet.removals?.value ?? {};
  const kept = (all: Record<string, string>): Record<string, string> =>
    Object.fromEntries(Object.entries(all).filter(([name]) => !removeFlags.includes(name)));
  const next: NodeConfig = {
    ...hardened,
    kubelet: { ...hardened.kubelet, flags: overlay(withValue(flags, kept(flags.value)), hardened.kubelet.flags) },
    kubeletService: {
      runtimeUnit: RUNTIMES[machine.runtime].unit,
      runtimeDependency,
      preparations: scripts.map(({ path }) => path),
      variableFlags: kept(variableFlags),
      origin,
    },
  };
  const setsResolver = 'resolvConf' in own.config;
  return ensureItems(next, {
    files: scripts,
    units: [{ name: KUBELET_UNIT, dropIns: environmentDropIns(setsResolver), origin }],
    sysctls: Object.entries({ ...SYSCTLS, ...(ipFamily.includes('IPv6') && IPV6_SYSCTLS) })
      .filter(([name]) => !config.sysctls.some((set) => set.name === name))
      .map(([name, value]) => ({ name, value, origin })),
    // The bridge sysctls exist only once this module is loaded.
    kernelModules: [{ name: 'br_netfilter', origin }],
    taints: (bootstrap.value.taints ?? []).map((taint, index) => ({ taint, origin: bootstrap.at(['taints', index]) })),
    notes: notesFor(next, machine),
    gaps,
    diagnostics: [
      ...diagnostics,
      ...warnings(bootstrap, own.config, machine),
      ...overruled(bootstrap, { ...own.config, ...own.flags }),
    ],
  });
};

function kubeletFields(
  bootstrap: Located<BootstrapSpec>,
  own: JsonObject,
  machine: Machine,
  release: Release,
): Located<JsonObject> {
  const { clusterDNS = [], clusterDomain } = bootstrap.value;
  const needsEndpoint =
    machine.runtime === 'cri-o' || (machine.runtime === 'docker' && release.behaviours.setsDockerEndpoint);
  const fields = {
    ...HARDENED_CONFIG,
    ...(own.tlsMinVersion !== 'VersionTLS13' && { tlsCipherSuites: CIPHER_SUITES }),
    evictionHard: release.defaults.evictionHard!,
    clusterDomain: clusterDomain || 'cluster.local',
    ...(clusterDNS.length > 0 && { clusterDNS }),
    ...(needsEndpoint && { containerRuntimeEndpoint: RUNTIMES[machine.runtime].endpoint }),
    // Old kubelets need the field as well as the gate.
    ...(getAt(own, ['featureGates', 'SeccompDefault']) === true && { seccompDefault: true }),
  };
  return locatedAt(fields, bootstrap.at([]));
}

function preparationScripts(bootstrap: Located<BootstrapSpec>, own: JsonObject, hasOwnAddress: boolean): NodeFile[] {
  const { ipFamily = 'IPv4', disableSwap = own.failSwapOn !== false } = bootstrap.value;
  const families = hasOwnAddress ? '' : ipFamily.replaceAll('IPv', '').replace('+', ' ');
  const scripts = {
    '/opt/load-kernel-modules.sh': loadModulesScript,
    ...(disableSwap && { '/opt/disable-swap.sh': disableSwapScript }),
    [NODE_ADDRESS_SCRIPT]: withSettings(nodeAddressScript, { FAMILIES: families }),
  };
  return Object.entries(scripts).map(([path, content]) => ({ path, content, mode: 0o755, origin: bootstrap.at([]) }));
}

/** systemd reads an environment file anew for each command, so an address found just before the start needs no reload. */
function environmentDropIns(setsResolver: boolean): { name: string; content: string }[] {
  const dropIn = (name: string, line: string): { name: string; content: string } => ({
    name,
    content: writeUnit([['Service', [line]]]),
  });
  const resolver = dropIn('extras.conf', 'Environment="KUBELET_EXTRA_ARGS=--resolv-conf=/etc/kubernetes/resolv.conf"');
  return [...(setsResolver ? [] : [resolver]), dropIn('nodeip.conf', 'EnvironmentFile=-/etc/kubernetes/nodeip.conf')];
}

function notesFor({ kubelet }: NodeConfig, machine: Machine): string[] {
  const { config, flags } = kubelet;
  const authority = getAt(config.value, ['authentication', 'x509', 'clientCAFile']);
  return [
    `Supply the kubelet ${formatVersion(machine.kubeletVersion)} binary at /opt/bin/kubelet.`,
    ...(typeof authority === 'string' && authority !== ''
      ? [`Supply the cluster's CA certificate at ${authority}.`]
      : []),
    `Supply a bootstrap kubeconfig at ${flags.value['bootstrap-kubeconfig']}.`,
    ...('cloud-config' in flags.value
      ? [`Supply the cloud provider's configuration at ${flags.value['cloud-config']}.`]
      : []),
    `Install ${machine.runtime} with the systemd cgroup driver, and a network plugin.`,
    ...(config.value.serverTLSBootstrap === true
      ? [
          "Approve the node's serving certificate request (kubectl certificate approve), or logs and exec will not work.",
        ]
      : []),
  ];
}

function* warnings(bootstrap: Located<BootstrapSpec>, own: JsonObject, machine: Machine): Iterable<Diagnostic> {
  if (!bootstrap.value.clusterDNS?.length && own.clusterDNS === undefined) {
    const message = "No clusterDNS is given, so pods cannot resolve the cluster's services.";
    yield diagnose(
      'needs-attention',
      bootstrap.at([]),
      message,
      "Add clusterDNS with the DNS service's address, such as [10.96.0.10].",
    );
  }
  if (machine.runtime === 'docker') {
    const message = 'Since 1.24 the kubelet reaches Docker only through cri-dockerd.';
    yield diagnose(
      'needs-attention',
      bootstrap.at([]),
      message,
      'Install cri-dockerd on the machine, or use containerd.',
    );
  }
}

/** The kubelet field or flag that each of these fields sets. */
const COUNTERPARTS = {
  clusterDNS: 'clusterDNS',
  clusterDomain: 'clusterDomain',
  hostname: 'hostname-override',
  pauseImage: 'pod-infra-container-image',
};

function* overruled(bootstrap: Located<BootstrapSpec>, own: JsonObject): Iterable<Diagnostic> {
  for (const [field, counterpart] of Object.entries(COUNTERPARTS)) {
    const value = getAt(bootstrap.value as JsonObject, [field]);
    if (!value || own[counterpart] === undefined || sameJson(value, own[counterpart])) continue;
    const message = `bootstrap.${field} has no effect: spec.kubelet gives ${counterpart} another value.`;
    yield diagnose('ignored-value', bootstrap.at([field]), message, 'Set it in one place.');
  }
}
