// What kubeadm makes of a node's registration, for its own files and for the platforms that run it.
import type { Argument } from '../../formats/flag-file.ts';
import { within, type Located } from '../../formats/located.ts';
import { CONFIG_HEADER } from '../../kubelet/decode.ts';
import { diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { getAt, isObject, keysOf, type JsonObject, type Path } from '../../values/json.ts';
import { closest } from '../../values/wording.ts';
import { isKubeletSetting } from '../misplaced.ts';
import { checkValue, flagsAt, readFields, type FieldTable } from '../pool-fields.ts';
import { platformConfig, type ConfigLayer } from '../pool.ts';

/** As `kubeadm config print init-defaults` shows them. */
const KUBEADM_CONFIG: JsonObject = {
  authentication: { x509: { clientCAFile: '/etc/kubernetes/pki/ca.crt' } },
  cgroupDriver: 'systemd',
  clusterDNS: ['10.96.0.10'],
  clusterDomain: 'cluster.local',
  rotateCertificates: true,
  staticPodPath: '/etc/kubernetes/manifests',
};

const REGISTRATION: FieldTable = {
  name: {},
  criSocket: { type: 'string' },
  taints: { type: 'list' },
  kubeletExtraArgs: {},
  ignorePreflightErrors: {},
  imagePullPolicy: {},
  imagePullSerial: {},
};

const ARGUMENT: FieldTable = { name: { type: 'string' }, value: { type: 'string' } };

const FLAGS_BELONG =
  "The kubelet's flags belong in nodeRegistration.kubeletExtraArgs, of the init or join configuration.";
const SETTINGS_BELONG = "The kubelet's settings belong in a KubeletConfiguration, or in a patch of it.";

/** The API that a registration is written for. Without a `shape`, kubeletExtraArgs may have either. */
export interface Dialect {
  api: string;
  shape: 'map' | 'list' | undefined;
}

export function kubeadmDefaults(): ConfigLayer {
  return platformConfig('kubeadm', KUBEADM_CONFIG);
}

/** The flags that an InitConfiguration or a JoinConfiguration gives the kubelet. */
export function registrationFlags(configuration: Located, dialect: Dialect, diagnostics: Diagnostic[]): Argument[] {
  diagnostics.push(...misplacedFields(configuration));
  const registration = within(configuration, ['nodeRegistration']);
  readFields(registration, REGISTRATION, { platform: 'kubeadm', unknown: 'ignored' }, diagnostics);
  const args = extraArgs(within(registration, ['kubeletExtraArgs']), dialect, diagnostics);
  return [
    ...runtimeFlag(within(registration, ['criSocket']), args),
    ...taintsFlag(within(registration, ['taints'])),
    ...args,
  ];
}

/** Settings of the kubelet that stand where kubeadm does not look. */
export function misplacedFields(configuration: Located): Diagnostic[] {
  const names = keysOf(configuration.value);
  const isCluster = getAt(configuration.value, ['kind']) === 'ClusterConfiguration';
  return names.flatMap((name) => {
    const meant = closest(name, ['nodeRegistration', 'kubeletExtraArgs']);
    if (meant === undefined ? !isKubeletSetting(name) : name === 'nodeRegistration' && !isCluster) return [];
    const fix = meant === undefined ? SETTINGS_BELONG : FLAGS_BELONG;
    return [diagnose('unknown-field', configuration.at([name], 'key'), `kubeadm does not read ${name} here.`, fix)];
  });
}

/** A whole KubeletConfiguration needs the header that a patch may leave out. */
export function missingHeader(config: Located): Diagnostic[] {
  return Object.entries(CONFIG_HEADER)
    .filter(([key]) => getAt(config.value, [key]) === undefined)
    .map(([key, wanted]) => diagnose('wrong-kind', config.at([]), `${key} is missing.`, `Write ${key}: ${wanted}.`));
}

function extraArgs(extra: Located, { api, shape }: Dialect, diagnostics: Diagnostic[]): Argument[] {
  const { value } = extra;
  if (value === null) return [];
  const written = Array.isArray(value) ? 'list' : 'map';
  if (typeof value !== 'object' || (shape !== undefined && written !== shape)) {
    const [wanted, example] =
      shape === 'list'
        ? ['a list of names and values', '- {name: max-pods, value: "110"}']
        : ['a map', 'max-pods: "110"'];
    const message = `In ${api}, kubeletExtraArgs must be ${wanted}.`;
    diagnostics.push(diagnose('wrong-type', extra.at([], 'key'), message, `Write each flag as ${example}`));
  } else if (Array.isArray(value)) {
    for (const index of value.keys()) checkArgument(extra, [index], diagnostics);
  } else {
    for (const name of Object.keys(value).filter((key) => value[key] !== null)) {
      checkValue(within(extra, [name]), { type: 'string' }, 'kubeadm', diagnostics);
    }
  }
  return flagsAt(extra).map((arg) => withoutOwnDashes(arg, diagnostics));
}

function withoutOwnDashes(arg: Argument, diagnostics: Diagnostic[]): Argument {
  if (!arg.text.startsWith('---')) return arg;
  const message = 'kubeadm puts two dashes before this name, so the kubelet would get too many and not start.';
  diagnostics.push(diagnose('invalid-flag', arg.at, message, 'Write the name without its leading dashes.'));
  return { ...arg, text: arg.text.replace(/^-+/, '--') };
}

function checkArgument(extra: Located, path: Path, diagnostics: Diagnostic[]): void {
  const item = within(extra, path);
  readFields(item, ARGUMENT, { platform: 'kubeadm', unknown: 'refused' }, diagnostics);
  if (!isObject(item.value) || item.value.name) return;
  const fix = 'Write it as {name: max-pods, value: "110"}.';
  diagnostics.push(diagnose('missing-setting', item.at([]), 'This entry of kubeletExtraArgs has no name.', fix));
}

/** kubeadm puts criSocket over the configuration file's endpoint, unless kubeletExtraArgs has the flag. */
function runtimeFlag(socket: Located, args: readonly Argument[]): Argument[] {
  const prefix = '--container-runtime-endpoint=';
  if (typeof socket.value !== 'string' || socket.value === '') return [];
  if (args.some(({ text }) => text.startsWith(prefix))) return [];
  const scheme = socket.value.includes('://') ? '' : 'unix://';
  return [{ text: prefix + scheme + socket.value, at: socket.at([], 'key') }];
}

/** kubeadm gives a joining worker its taints by this flag. A control-plane node's own role is not for other nodes. */
function taintsFlag(list: Located): Argument[] {
  const taints = (Array.isArray(list.value) ? list.value : []).flatMap((taint) => {
    const [key, value, effect] = ['key', 'value', 'effect'].map((name) => getAt(taint, [name]) ?? '') as string[];
    return key === 'node-role.kubernetes.io/control-plane'
      ? []
      : [`${key}${value === '' ? '' : `=${value}`}:${effect}`];
  });
  return taints.length > 0 ? [{ text: `--register-with-taints=${taints.join(',')}`, at: list.at([], 'key') }] : [];
}
