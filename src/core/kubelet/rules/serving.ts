// The kubelet's own API: addresses, ports, TLS and authentication.
import { parseIp } from '../../values/ip.ts';
import { closest, show } from '../../values/wording.ts';
import type { Settings } from '../settings.ts';
import { finding, invalid, notOneOf, type Finding, type Rule } from './finding.ts';

const TLS_VERSIONS = ['VersionTLS10', 'VersionTLS11', 'VersionTLS12', 'VersionTLS13'];
const HTTP2_SUITES = ['TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256', 'TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256'];
const KNOWN_CURVES = [23, 24, 25, 29, 4588];

function* addresses(settings: Settings): Iterable<Finding> {
  const address = settings.text('address');
  const listens = settings.isOn('enableServer') || settings.number('readOnlyPort') > 0;
  if (listens && !parseIp(address)) {
    yield invalid('address', address, 'which is not an IP address', 'Write an address such as 0.0.0.0.');
  }

  const health = settings.text('healthzBindAddress');
  if (health !== 'localhost' && !parseIp(health)) {
    const message = `healthzBindAddress is ${show(health)}, which is not an IP address, so the health endpoint may not open.`;
    yield finding('needs-attention', ['healthzBindAddress'], message, 'Write an address such as 127.0.0.1.');
  }
}

function* ports(settings: Settings): Iterable<Finding> {
  const open = ['readOnlyPort', 'healthzPort', ...(settings.isOn('enableServer') ? ['port'] : [])];
  const addressOf = (field: string): string =>
    settings.text(field === 'healthzPort' ? 'healthzBindAddress' : 'address');
  const shareAnAddress = (a: string, b: string): boolean =>
    addressOf(a) === addressOf(b) || [a, b].some((field) => parseIp(addressOf(field))?.unspecified);
  for (const [index, field] of open.entries()) {
    const port = settings.number(field);
    const other = open
      .slice(index + 1)
      .find((candidate) => settings.number(candidate) === port && shareAnAddress(field, candidate));
    if (port <= 0 || other === undefined) continue;
    yield finding(
      'conflicting-settings',
      [field, other],
      `${field} and ${other} are both ${port}.`,
      'Give each a port of its own.',
    );
  }
}

function* tls(settings: Settings): Iterable<Finding> {
  const { cipherSuites } = settings.release;
  for (const [index, suite] of settings.items('tlsCipherSuites')) {
    if (cipherSuites.includes(suite)) continue;
    const meant = closest(suite, cipherSuites);
    const fix = meant
      ? `Did you mean ${meant}?`
      : "Use Go's names, such as TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256, not OpenSSL's.";
    yield invalid(['tlsCipherSuites', index], suite, 'which is not a cipher suite that the kubelet knows', fix);
  }
  const version = settings.text('tlsMinVersion');
  if (version !== '' && !TLS_VERSIONS.includes(version)) yield notOneOf('tlsMinVersion', version, TLS_VERSIONS);

  const [certificate, key] = ['tlsCertFile', 'tlsPrivateKeyFile'];
  const isHalfPair = (settings.text(certificate) === '') !== (settings.text(key) === '');
  if (isHalfPair && settings.isOn('enableServer')) {
    yield finding(
      'missing-setting',
      [certificate, key],
      `${certificate} and ${key} must be set together.`,
      'Set both, or neither.',
    );
  }
}

function* cipherChoice(settings: Settings): Iterable<Finding> {
  const field = 'tlsCipherSuites';
  const suites = settings.items(field).map(([, suite]) => suite);
  if (suites.length === 0 || !suites.every((suite) => settings.release.cipherSuites.includes(suite))) return;
  if (settings.text('tlsMinVersion') === 'VersionTLS13') {
    yield finding('left-out', [field], `${field} does nothing with TLS 1.3, whose suites are fixed.`, 'Remove it.');
  } else if (settings.isOn('enableServer') && !HTTP2_SUITES.some((suite) => suites.includes(suite))) {
    yield finding(
      'missing-setting',
      [field],
      `${field} lacks the suite that HTTP/2 requires.`,
      `Add ${HTTP2_SUITES.join(' or ')}.`,
    );
  }
}

function* curves(settings: Settings): Iterable<Finding> {
  const seen = new Set<number>();
  for (const [index, curve] of settings.items<number>('tlsCurvePreferences')) {
    const path = ['tlsCurvePreferences', index];
    const fix = `Use curve ids such as ${KNOWN_CURVES.join(', ')}, each once.`;
    if (curve < 1 || curve > 65535 || seen.has(curve)) {
      yield invalid(path, curve, 'which is out of range or repeated', fix);
    }
    // Later Go releases know more curves, so one that we do not know may still work.
    else if (!KNOWN_CURVES.includes(curve)) {
      yield { ...invalid(path, curve, 'which the kubelet probably does not know', fix), warnOnly: true };
    }
    seen.add(curve);
  }
}

/** Only an explicitly empty `--kubeconfig` shows that there is no API server: the flag is usually in the unit. */
function* standalone(settings: Settings): Iterable<Finding> {
  if (settings.get('--kubeconfig') !== '') return;
  if (settings.isOn('authentication.webhook.enabled') || settings.text('authorization.mode') === 'Webhook') {
    const message = 'Webhook authentication and authorization need an API server, but --kubeconfig is empty.';
    const fix = 'Give a kubeconfig, or switch off authentication.webhook.enabled and use the mode AlwaysAllow.';
    yield finding('conflicting-settings', ['--kubeconfig'], message, fix);
  }
}

export const servingRules: Rule[] = [addresses, ports, tls, cipherChoice, curves, standalone];
