// Tells the documents of k3s, RKE2, Talos, GKE and AKS, which have no kind, from an application's own.
import { isObject, keysOf, type Json, type JsonObject } from '../values/json.ts';

const K3S_OWN_KEY =
  /^(kube(let|-[a-z-]+)-args?|etcd-(arg|expose-metrics|(snapshot|s3)[a-z-]*)|node-(label|taint)s?|node-external-ip|write-kubeconfig[a-z-]*|tls-san|cluster-init|flannel-[a-z\d-]+|protect-kernel-defaults|secrets-encryption|embedded-registry|system-default-registry|disable-(cloud-controller|kube-proxy|network-policy|helm-controller|etcd|apiserver|scheduler|controller-manager))\+?$/;
const K3S_PLAIN_KEY =
  /^(server|(agent-)?token(-file)?|node-(name|ip)|with-node-id|(cluster|service)-[a-z-]+|(bind|advertise)-address|https-listen-port|data-dir|datastore-[a-z]+|debug|log|disable|cni|profile|selinux|docker|snapshotter|pause-image|private-registry|resolv-conf|default-runtime|container-runtime-endpoint|cloud-provider-[a-z]+)\+?$/;
const K3S_PATH = /(^|[\\/])(k3s|rke2)[\\/]config\.yaml(\.d[\\/][^\\/]+)?$/;

function isBare(value: JsonObject): boolean {
  return value.kind === undefined && value.apiVersion === undefined;
}

function mostMatch(keys: readonly string[], ...patterns: RegExp[]): boolean {
  const known = keys.filter((key) => patterns.some((pattern) => pattern.test(key)));
  return known.length > 0 && known.length * 2 >= keys.length;
}

export function isK3sConfig(value: JsonObject, file: string): boolean {
  if (!isBare(value)) return false;
  if (value['kubelet-arg'] !== undefined || value['kubelet-arg+'] !== undefined) return true;
  const keys = Object.keys(value);
  const [own, isAtHome] = [keys.filter((key) => K3S_OWN_KEY.test(key)).length, K3S_PATH.test(file)];
  const signs = own + Number(isAtHome);
  return signs > 1 || (signs === 1 && mostMatch(keys, K3S_OWN_KEY, K3S_PLAIN_KEY));
}

export function isK3sRegistries(value: JsonObject, file: string): boolean {
  const tables = [value.mirrors, value.configs].filter(isObject);
  if (!isBare(value) || tables.length === 0) return false;
  const entries = tables.flatMap((table) => Object.entries(table));
  const isHost = (name: string): boolean => /[.:*]|^localhost$/.test(name);
  if (/(^|[\\/])registries\.ya?ml$/.test(file)) return entries.some(([name]) => isHost(name));
  const hasSettings = ([name, entry]: [string, Json]): boolean =>
    isHost(name) && keysOf(entry).some((key) => /^(endpoint|rewrite|tls|auth)$/.test(key));
  return Object.keys(value).every((key) => /^(mirrors|configs|auths)$/.test(key)) && entries.some(hasSettings);
}

const TALOS_TOP = /^(version|debug|persist|machine|cluster)$/;
const TALOS_MACHINE =
  /^(kubelet|sysctls|sysfs|certSANs|acceptedCAs|controlPlane|pods|network|disks|install|files|env|time|registries|systemDiskEncryption|features|udev|logging|kernel|seccompProfiles|baseRuntimeSpecOverrides|node(Labels|Annotations|Taints)|type|token|ca)$/;
const TALOS_MACHINE_OWN = /^(kube?l|sysctl|sysfs$|certSANs$|node(Labels|Taints)$)/i;
const TALOS_CLUSTER =
  /^(apiServer|controllerManager|coreDNS|inlineManifests|extraManifests|allowSchedulingOnControlPlanes)$/;
const TALOS_KINDS = /^(Registry(Mirror|TLS|Auth)|Kubelet|Sysctl|KernelModule|EtcFile|CRICustomization)Config$/;

/** A whole configuration, a strategic patch, one of the separate documents, or one operation of a JSON patch. */
export function isTalos(value: JsonObject): boolean {
  if (value.apiVersion === 'v1alpha1') return typeof value.kind === 'string' && TALOS_KINDS.test(value.kind);
  if (!isBare(value)) return false;
  if (typeof value.op === 'string') return typeof value.path === 'string' && /^\/machine(\/|$)/.test(value.path);
  if (value.version === 'v1alpha1' && isObject(value.machine)) return true;
  if (value.version !== undefined && value.version !== 'v1alpha1') return false;
  if (!Object.keys(value).every((key) => TALOS_TOP.test(key))) return false;
  return isTalosMachine(value.machine) || keysOf(value.cluster).some((key) => TALOS_CLUSTER.test(key));
}

function isTalosMachine(machine: Json | undefined): boolean {
  if (!isObject(machine)) return false;
  const keys = Object.keys(machine);
  if (keys.some((key) => TALOS_MACHINE_OWN.test(key))) return true;
  const { files, kernel, registries, install, network, features } = machine;
  const hasFile = Array.isArray(files) && files.some((file) => keysOf(file).includes('content'));
  const hasPart = hasFile || [kernel, registries, install, network, features].some(isObject);
  return hasPart && keys.every((key) => TALOS_MACHINE.test(key));
}

const GKE_KEY =
  /^(cpuManagerPolicy|cpuCFSQuota(Period)?|podPidsLimit|insecureKubeletReadonlyPortEnabled|allowedUnsafeSysctls|containerLogMax(Size|Files)|image(Gc|M..imumGc)\w+|(topology|memory)Manager|singleProcessOomKill|maxParallelImagePulls|shutdownGracePeriod\w*Seconds|eviction(Soft\w*|MinimumReclaim|MaxPodGracePeriodSeconds)|crashLoopBackOff|nodeSwapSizeGib)$/i;
const GKE_TOP = /^((kubelet|linux(Node)?)_?Config|sysctls?|hugepageConfig|cgroupMode)$/i;

export function isGkeSystemConfig(value: JsonObject, file: string): boolean {
  const { kubeletConfig, linuxConfig, linuxNodeConfig } = value;
  // The REST API's name, which this file does not take.
  if (isObject(linuxNodeConfig) && Object.keys(value).length === 1) return /system[-_]?config/i.test(file);
  if (!isObject(kubeletConfig) && !isObject(linuxConfig)) return false;
  if (!Object.keys(value).every((key) => GKE_TOP.test(key) || GKE_KEY.test(key))) return false;
  if (/gke|system[-_]?config/i.test(file)) return true;
  // Helm's values and ARM's parameters have a kubeletConfig too, with other names in it.
  if (/(^|[\\/])values[^\\/]*$/.test(file) || keysOf(kubeletConfig).some((key) => AKS_OWN_KEY.test(key))) return false;
  const isLinuxKey = (key: string): boolean => /^(sysctl|cgroupMode|swapConfig|node[A-Z])|hugepage/i.test(key);
  return mostMatch(keysOf(kubeletConfig), GKE_KEY) || keysOf(linuxConfig).some(isLinuxKey);
}

export function isGkeContainerdConfig(value: JsonObject): boolean {
  const keys = Object.keys(value);
  const isOwn = (key: string): boolean => /^(registryHosts|privateRegistryAccessConfig|writableCgroups)$/.test(key);
  const hasServer =
    Array.isArray(value.registryHosts) && value.registryHosts.some((item) => keysOf(item).includes('server'));
  return keys.every(isOwn) && hasServer;
}

const AKS_OWN_KEY = /^(imageGc(High|Low)Threshold|podMaxPids|containerLogMaxSizeMB|hardEvictionThreshold)$/i;
const AKS_SHARED_KEY =
  /^(cpuManagerPolicy|cpuCfsQuota(Period)?|topologyManagerPolicy|allowedUnsafeSysctls|failSwapOn|containerLogMaxFiles|seccompDefault|kubeReserved)$/i;

export function isAksKubeletConfig(value: JsonObject, file: string): boolean {
  if (!isBare(value) || /\.(ya?ml|conf)$|kubeletconfiguration[^\\/]*$/i.test(file)) return false;
  const keys = Object.keys(value).map((key) => key.replaceAll('_', ''));
  if (keys.some((key) => AKS_OWN_KEY.test(key) || key.startsWith('cpuCfs'))) return true;
  // The other names are the kubelet's too, so only the file's name can tell.
  const isNamedSo = /kubeletconfig[^\\/]*$|(^|[^a-z])(aks|azure)([^a-z]|$)/i.test(file);
  return isNamedSo && keys.some((key) => AKS_SHARED_KEY.test(key));
}

export function isAksOsConfig(value: JsonObject, file: string): boolean {
  if (!isBare(value) || /\.ya?ml$/i.test(file)) return false;
  const keys = Object.keys(value).map((key) => key.replaceAll('_', ''));
  if (keys.some((key) => /^(transparentHugePage(Enabled|Defrag)|swapFileSizeMB)$/i.test(key))) return true;
  const sysctls = keysOf(value.sysctls);
  if (/linux[-_]?os[-_]?config[^\\/]*$/i.test(file)) return keys.some((key) => /^sysctl/i.test(key));
  return keys.length === 1 && sysctls.some((key) => /^(net|fs|vm|kernel)[A-Z]/.test(key));
}
