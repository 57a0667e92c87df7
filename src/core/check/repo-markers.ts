// Tells from a file's name and words, without parsing it, whether it may be node configuration.
import { withSlashes } from '../values/names.ts';

/** The API groups of the documents that a reader takes, or that say which version such a document is for. */
const GROUPS = [
  'nodetailor.dev',
  'kubelet.config.k8s.io',
  'kubeadm.k8s.io',
  'node.eks.aws',
  'karpenter.k8s.aws',
  'karpenter.sh',
  'eksctl.io',
  'cluster.x-k8s.io',
  'bootstrap.cluster.x-k8s.io',
  'controlplane.cluster.x-k8s.io',
  'kind.x-k8s.io',
  'kops.k8s.io',
  'cluster.k8s.io',
  'performance.openshift.io',
  'machineconfiguration.openshift.io',
  'config.openshift.io',
];
const PROFILE_KINDS = ['NodeProfile', 'PerformanceProfile', 'GardenerProvider'];
const KINDS = [
  ...PROFILE_KINDS,
  'KubeletConfig(uration)?',
  'CredentialProviderConfig',
  '(Init|Join)Configuration',
  'NodeConfig',
  'EC2NodeClass',
  'KubeadmConfig(Template)?',
  'KubeadmControlPlane(Template)?',
  'Talos(ControlPlane|Config(Template)?)',
];
/** Top-level keys of the formats that have no kind. */
const TELLING_KEYS = ['kubelet-arg\\+?', 'node-(label|taint)\\+?', 'kubeletConfig', 'linuxConfig'];
/** The starts of keys that settings of the kubelet, or a platform's names for them, have at any depth. */
const SETTINGS = [
  'kubelet_?-?[cC]onfig',
  'linux(OS|Node)?Config',
  'maxPods',
  'eviction[HSM]',
  '(kube|system)Reserved',
  'hardEviction',
  'image(G[Cc]|M\\w\\wimumG)',
  'cpu(Manager|C[Ff][Ss])',
  'topologyManager',
  'containerLogMax',
  'pod(PidsLimit|MaxPids)',
  'failSwapOn',
  'allowedUnsafeSysctls',
  'seccompDefault',
  'transparentHugePage',
  'swapFileSizeMB',
];
const FLAGS = ['max-pods', 'node-(labels|ip)', '(kube|system)-reserved', 'eviction-', 'cgroup-driver', 'cluster-dns'];

const anyOf = (patterns: readonly string[]): string => `(?:${patterns.join('|')})`;
const IS = `["']?[ \\t]*:[ \\t]*["']?`;
const API_VERSION = `api[vV]ersion${IS}${anyOf(GROUPS).replaceAll('.', '\\.')}/`;
const KIND = `[kK]ind${IS}${anyOf(KINDS)}\\b`;
const KEY = `["']?${anyOf(TELLING_KEYS)}["']?[ \\t]*:`;
const TOML_TABLE = `(\\[[ \\t]*)?(settings\\.(kubernetes|kernel|container-|boot)|plugins?[ \\t]*\\.[ \\t]*["']?(io\\.containerd|cri\\b))`;
const FLAG_VARIABLE = 'KUBELET_\\w*(ARGS|OPTS|OPTIONS|FLAGS)';

const WORDS = [
  API_VERSION,
  `"${KIND}`,
  FLAG_VARIABLE,
  ...SETTINGS,
  'kubelet-arg',
  'kubermatic\\.io/',
  '"(sysctls|machine|mirrors)"[ \\t]*:',
  'path["\']?: *["\']?/machine/',
  `value${IS}KubeadmConfigTemplate`,
  'application/node\\.eks\\.aws',
];
const LINE_STARTS = [
  KIND,
  KEY,
  // Talos, then k3s and RKE2.
  `apiVersion${IS}v1alpha1\\b`,
  '(machine|mirrors|write-kubeconfig-mode|tls-san|protect-kernel-defaults|kube-\\w+-arg|token-file):',
  '(configs|cluster-init|flannel-backend|resolv-conf|talosVersion):',
  `[ \\t]*(${TOML_TABLE}|\\[(settings|host\\.|proxy_plugins|stream_processors)|(disabled|required)_plugins)`,
  'ExecStart=.*kubelet',
  `["']?--${anyOf(FLAGS)}`,
  '# CPU,',
];
const MARKER = new RegExp(`${anyOf(WORDS)}|^${anyOf(LINE_STARTS)}`, 'm');
/** User data in base64: gzip, a MIME header, or the start of YAML or TOML. */
const ENCODED = /^(H4sI|TUlNRS1W|Q29udGVudC1U|LS0t|YXBpVmVyc2lv|W3NldHRpbmdz)/;
const TELLING_PATH =
  /(^|\/)(hosts\.toml|containerd\/([^/]+\.d\/[^/]+|config)\.toml|(k3s|rke2)\/(config|registries)\.yaml(\.d\/[^/]+\.ya?ml)?|(kubelet|linuxos)config\.json)$/;
/** `init --from` carries over the certificates in a registry's folder. */
const LIKELY_PATH =
  /(kubelet|hugepages-allocation-|lscpu|user[-_]?data|containerd|k3s|rke2)[^/]*$|(^|\/)(config\.toml|registries\.ya?ml|nodetailor\/flags)$|\.(ign|cloud-config\.yaml)$|\.d\/[^/]+$|\.(conf|ce?rt)$/i;

/** Prose, programs in general-purpose languages, lock files, pictures and archives. */
const NEVER_CONFIGURATION =
  /\.(md|mdx|markdown|rst|adoc|html?|css|go|rs|py|rb|java|c|h|[cm]?[jt]sx?|ipynb|proto|lock|sum|log|patch|diff|snap|golden|tfstate|png|jpe?g|gif|svg|ico|pdf|zip|tgz|tar|jar|so|exe|woff2?)$|(^|\/)(package-lock\.json|pnpm-lock\.yaml|README|LICENSE|CHANGELOG|CODEOWNERS|\.git\w+)$/i;

const HEADER = new RegExp(API_VERSION);
const NODE_KIND = new RegExp(KIND);
const TOP_HEADER = new RegExp(`^${API_VERSION}`, 'm');
const TOP_KIND = new RegExp(`^${KIND}`, 'm');
const TOP_LEVEL = new RegExp(`^(${API_VERSION}|${KIND}|${KEY}|${TOML_TABLE}|${FLAG_VARIABLE}=)`, 'm');
const JSON_TOP_LEVEL = new RegExp(`^\\s*\\{[^{[]{0,2000}?"(${API_VERSION}|${KIND}|${KEY})`);
const TALOS_KUBELET = /^ +kubelet:/m;
const PROFILE = new RegExp(`kind${IS}${anyOf(PROFILE_KINDS)}|apiVersion${IS}nodetailor\\.dev/`);

export function isWorthOpening(file: string): boolean {
  return !NEVER_CONFIGURATION.test(withSlashes(file));
}

/** It errs towards yes: the readers decide. */
export function isWorthParsing(file: string, text: string): boolean {
  const path = withSlashes(file);
  return LIKELY_PATH.test(path) || TELLING_PATH.test(path) || hasMarker(text);
}

export function hasMarker(text: string): boolean {
  return MARKER.test(text) || ENCODED.test(text);
}

/** The file as a whole is node configuration, even if it does not parse. */
export function isPlainlyNodeConfiguration(file: string, text: string): boolean {
  return (
    TELLING_PATH.test(withSlashes(file)) ||
    (/(^|[\\/])registries\.ya?ml$/.test(file) && /^(mirrors|configs):/m.test(text)) ||
    [TOP_LEVEL, JSON_TOP_LEVEL].some((pattern) => pattern.test(text)) ||
    isTalos(text)
  );
}

function isTalos(text: string): boolean {
  const start = text.search(/^machine:/m);
  return start >= 0 && TALOS_KUBELET.test(text.slice(start));
}

/** Node configuration stands somewhere in the file, so the user should hear if it is not checked. */
export function looksRelevant(file: string, text: string): boolean {
  return embedsDocument(text) || text.includes('--kubelet-extra-args') || isPlainlyNodeConfiguration(file, text);
}

/** A NodePool and its like name a node's kind only to refer to it. */
export function embedsDocument(text: string): boolean {
  if (/^talosVersion:/m.test(text)) return true;
  return TOP_HEADER.test(text) ? TOP_KIND.test(text) : HEADER.test(text) && NODE_KIND.test(text);
}

export function mentionsProfile(text: string): boolean {
  return PROFILE.test(text);
}
