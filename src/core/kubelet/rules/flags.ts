// Rules about flags that have no configuration field.
import { parseIp } from '../../values/ip.ts';
import { isLabelValue, isQualifiedName, LABEL_KEY_FIX, LABEL_VALUE_FIX } from '../../values/names.ts';
import { formatVersion } from '../../values/version.ts';
import { show } from '../../values/wording.ts';
import type { Settings } from '../settings.ts';
import { finding, invalid, type Finding, type Rule } from './finding.ts';

const RESERVED_DOMAIN = /^([^/]*\.)?(kubernetes|k8s)\.io\//;
const KUBELET_DOMAIN = /^([^/]*\.)?(kubelet|node)\.kubernetes\.io\//;
const KUBELET_LABELS = [
  'kubernetes.io/hostname',
  'kubernetes.io/os',
  'kubernetes.io/arch',
  'topology.kubernetes.io/zone',
  'topology.kubernetes.io/region',
  'beta.kubernetes.io/os',
  'beta.kubernetes.io/arch',
  'beta.kubernetes.io/instance-type',
  'failure-domain.beta.kubernetes.io/zone',
  'failure-domain.beta.kubernetes.io/region',
];

export function mayRegisterWith(label: string): boolean {
  return !RESERVED_DOMAIN.test(label) || KUBELET_DOMAIN.test(label) || KUBELET_LABELS.includes(label);
}

function* nodeLabels(settings: Settings): Iterable<Finding> {
  for (const [key, value] of Object.entries(settings.map('--node-labels'))) {
    const about = [['--node-labels', key], '--node-labels'];
    if (!isQualifiedName(key)) {
      yield finding('invalid-value', about, `${show(key)} is not a valid label key.`, LABEL_KEY_FIX);
    } else if (!mayRegisterWith(key)) {
      const fix =
        'Use a domain of your own or node.kubernetes.io/, or set the label through the API after the node joins.';
      yield finding('invalid-value', about, `A kubelet may not give itself the label ${key}.`, fix);
    }
    if (!isLabelValue(value)) {
      yield finding(
        'invalid-value',
        about,
        `${show(value)} is not a valid value for the label ${key}.`,
        LABEL_VALUE_FIX,
      );
    }
  }
}

function* nodeIp(settings: Settings): Iterable<Finding> {
  const text = settings.text('--node-ip');
  if (text === '') return;
  const parsed = text.split(',').map((item) => parseIp(item.trim()));
  const addresses = parsed.filter((address) => address !== undefined);
  const fix = 'Give one address, or one IPv4 and one IPv6 address with a comma between.';
  if (addresses.length < parsed.length) {
    yield finding(
      'ignored-value',
      ['--node-ip'],
      `--node-ip ${show(text)} holds something that is not an IP address.`,
      fix,
    );
  }
  if (addresses.length < 2) return;

  const isPair = addresses.length === 2 && addresses[0]!.family !== addresses[1]!.family;
  const provider = settings.text('--cloud-provider');
  if (!isPair || addresses.some((address) => address.unspecified)) {
    yield invalid('--node-ip', text, 'which is not a pair of one real IPv4 and one real IPv6 address', fix);
  } else if (provider !== '' && (provider !== 'external' || !settings.gate('CloudDualStackNodeIPs'))) {
    const message = `Two addresses in --node-ip do not work with --cloud-provider=${provider} here.`;
    yield finding(
      'conflicting-settings',
      ['--node-ip'],
      message,
      'Remove --node-ip, and let the provider set the addresses.',
    );
  }
}

function* cloudProvider(settings: Settings): Iterable<Finding> {
  const provider = settings.text('--cloud-provider');
  const builtIn = settings.release.behaviours.builtInCloudProviders;
  if (provider === '' || provider === 'external' || builtIn === 'any') return;
  if (builtIn.includes(provider) && !settings.gate('DisableCloudProviders')) return;
  const message = `Kubelet ${formatVersion(settings.release.known)} does not start with the cloud provider ${show(provider)}.`;
  const fix = "Use --cloud-provider=external, and run the provider's cloud controller manager.";
  yield finding('cloud-provider', ['--cloud-provider'], message, fix);
}

/** The first flag is refused without the second. */
const COMPANIONS = [
  ['--exit-on-lock-contention', '--lock-file'],
  ['--image-credential-provider-config', '--image-credential-provider-bin-dir'],
  ['--image-credential-provider-bin-dir', '--image-credential-provider-config'],
] as const;

function* companions(settings: Settings): Iterable<Finding> {
  for (const [flag, needed] of COMPANIONS) {
    const isUsed = settings.isOn(flag) || settings.text(flag) !== '';
    if (!isUsed || settings.text(needed) !== '') continue;
    yield finding('missing-setting', [flag], `${flag} needs ${needed}.`, `Add ${needed}=PATH, or remove ${flag}.`);
  }
}

function* blankValues(settings: Settings): Iterable<Finding> {
  if (settings.get('--root-dir') === '') {
    yield invalid('--root-dir', '', 'but must be a folder', 'Give a path, or remove it.');
  }
  const hostname = settings.text('--hostname-override');
  if (hostname !== '' && hostname.trim() === '') {
    yield invalid('--hostname-override', hostname, 'which is blank', 'Give a name, or remove it.');
  }
}

function* exitsAtOnce(settings: Settings): Iterable<Finding> {
  const version = settings.get('--version');
  const printsVersion = typeof version === 'string' && !/^(v\d|0$|f$|false$)/i.test(version);
  for (const flag of [...(settings.isOn('--help') ? ['--help'] : []), ...(printsVersion ? ['--version'] : [])]) {
    yield finding('invalid-flag', [flag], `With ${flag} the kubelet prints some text and exits.`, 'Remove it.');
  }
}

export const flagRules: Rule[] = [nodeLabels, nodeIp, cloudProvider, companions, blankValues, exitsAtOnce];
