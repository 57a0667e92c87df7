// Chooses the checks for a file by its path.
import type { Diagnostic } from '../../values/diagnostic.ts';
import { checkCni } from './cni.ts';
import { checkHostsFile, CONTAINERD_CONFIG } from './containerd.ts';
import type { Embedded, Spec } from './embedded.ts';
import { checkModulesFile, MODULES_FILES } from './modules.ts';
import { checkStaticPod, isStaticPod } from './static-pod.ts';
import { jsonFaults, tomlFaults, yamlFaults } from './syntax.ts';

interface Context {
  spec: Spec;
  /** Of all the profile's files. */
  paths: readonly string[];
}

const CNI_NETWORK = /\/cni\/net\.d\/[^/]+\.(conf|conflist|json)$/;
const HOSTS_FILE = /\/certs\.d\/[^/]+\/hosts\.toml$/;
const TOML_BY_OTHER_NAMES =
  /^\/etc\/(crio\/crio\.conf(\.d\/[^/]+)?|containers\/(registries|storage|containers)\.conf(\.d\/[^/]+\.conf)?)$/;
/** Their readers take one document, with no comments. */
const STRICT_JSON =
  /^\/etc\/(docker|containers|cdi)\/|^\/var\/lib\/kubelet\/(seccomp\/|config\.json$)|\/\.docker\/config\.json$/;
/** The kubelet reads its configuration as YAML, whatever the name. */
const KUBELET_JSON = /^\/etc\/(kubernetes|eks)\/.*(kubelet|credential-provider).*\.json$/;
/** Where the usual distributions keep the kubelet's own configuration and flags. */
const KUBELET_FILES = [
  /^\/etc\/(default|sysconfig)\/kubelet$/,
  /^\/var\/lib\/kubelet\/(config\.yaml|kubeadm-flags\.env)$/,
  /^\/etc\/kubernetes\/(kubelet\.env|kubelet-config\.yaml|kubelet\/(kubelet-)?config\.json)$/,
  /^\/etc\/(eks\/kubelet\/environment|default\/kubeletconfig\.json)$/,
  /^\/home\/kubernetes\/kubelet-config\.yaml$/,
];
const READS_ONLY_CONF =
  /^(\/etc|\/run|(\/usr(\/local)?)?\/lib)\/(sysctl\.d|modules-load\.d|modprobe\.d|systemd\/system\/[^/]+\.d)\/[^/]+$/;

export function* checkFile(file: Embedded, context: Context): Iterable<Diagnostic> {
  yield* pathFaults(file, context);
  yield* textFaults(file, context);
}

function textFaults(file: Embedded, { spec, paths }: Context): Iterable<Diagnostic> {
  const { path } = file;
  if (CNI_NETWORK.test(path)) return checkCni(file, paths);
  if (isStaticPod(path, spec)) return checkStaticPod(file);
  if (HOSTS_FILE.test(path)) return checkHostsFile(file);
  if (CONTAINERD_CONFIG.test(path)) return tomlFaults(file, 'containerd');
  if (MODULES_FILES.test(path)) return checkModulesFile(file);
  if (TOML_BY_OTHER_NAMES.test(path)) return tomlFaults(file, 'known');
  if (KUBELET_JSON.test(path)) return yamlFaults(file, 'known');
  if (/\.toml$/i.test(path)) return tomlFaults(file, 'unknown');
  if (/\.(json|conflist)$/i.test(path)) return jsonFaults(file, STRICT_JSON.test(path) ? 'known' : 'unknown');
  return /\.ya?ml$/i.test(path) ? yamlFaults(file, 'unknown') : [];
}

function* pathFaults(file: Embedded, { spec }: Context): Iterable<Diagnostic> {
  const { path } = file;
  // With `bootstrap` the kubelet's unit is ours, and reads none of these.
  if (!spec.value.bootstrap && KUBELET_FILES.some((pattern) => pattern.test(path))) {
    const message = `${path} is one of the distribution's kubelet files. A running node whose kubelet reads it refuses the profile.`;
    yield file.report({ code: 'file-conflict', message, fix: 'Put the settings under spec.kubelet.', warnOnly: true });
  }
  if (READS_ONLY_CONF.test(path) && !/\.conf$|\/README[^/]*$/.test(path)) {
    const message = `Nothing reads ${path}: in this folder a file's name must end in .conf.`;
    yield file.report({ code: 'invalid-file', message, fix: 'Rename it.', warnOnly: true });
  }
}
