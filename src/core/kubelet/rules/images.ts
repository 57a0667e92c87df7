// The container runtime, image pulls and image garbage collection.
import { isSwitchedOff, parsePercentage } from '../reservations.ts';
import type { Settings } from '../settings.ts';
import { finding, invalid, notOneOf, type Finding, type Rule } from './finding.ts';

const VERIFICATION = 'imagePullCredentialsVerificationPolicy';
const ALLOWLIST = 'preloadedImagesVerificationAllowlist';
const VERIFICATION_POLICIES = [
  'NeverVerify',
  'NeverVerifyPreloadedImages',
  'NeverVerifyAllowlistedImages',
  'AlwaysVerify',
];

const REGISTRY = /^([a-z\d]([a-z\d-]*[a-z\d])?(\.[a-z\d]([a-z\d-]*[a-z\d])?)*|\[[a-f\d:]+\])(:\d+)?$/i;
const REPOSITORY_PART = /^[a-z\d]+((\.|__?|-+)[a-z\d]+)*$/;

function* endpoints(settings: Settings): Iterable<Finding> {
  const example = 'Name a socket, such as unix:///run/containerd/containerd.sock.';
  if (settings.text('containerRuntimeEndpoint') === '') {
    yield invalid('containerRuntimeEndpoint', '', 'but is required', example);
  }
  for (const field of ['containerRuntimeEndpoint', 'imageServiceEndpoint']) {
    const endpoint = settings.text(field);
    const scheme = /^([a-z][a-z\d+.-]*):/i.exec(endpoint)?.[1]?.toLowerCase();
    if (scheme !== undefined && scheme !== 'unix') {
      yield invalid(field, endpoint, 'but only a unix socket works on Linux', example);
    } else if (/^unix:\/\/[^/]/.test(endpoint)) {
      const message = `${field} has two slashes after "unix:", so the first folder of its path is dropped.`;
      yield finding('invalid-value', [field], message, `Write ${endpoint.replace('//', '///')}.`);
    }
  }
}

function* garbageCollection(settings: Settings): Iterable<Finding> {
  const [low, high] = ['imageGCLowThresholdPercent', 'imageGCHighThresholdPercent'];
  if (settings.number(low) >= settings.number(high)) {
    const message = `${low} (${settings.number(low)}) must be below ${high} (${settings.number(high)}).`;
    yield finding('conflicting-settings', [low, high], message, 'Set both, with the low one below the high one.');
  }

  const [youngest, oldest] = ['imageMinimumGCAge', 'imageMaximumGCAge'];
  if (settings.duration(youngest) < 0n && !settings.release.behaviours.allowsNegativeImageAge) {
    yield invalid(youngest, settings.text(youngest), 'but may not be negative', 'Write a duration such as 2m.');
  }
  if (settings.duration(oldest) > 0n && settings.duration(oldest) <= settings.duration(youngest)) {
    const message = `${oldest} (${settings.text(oldest)}) must be longer than ${youngest} (${settings.text(youngest)}).`;
    yield finding(
      'conflicting-settings',
      [oldest, youngest],
      message,
      `Raise ${oldest}, or set it to 0s to switch it off.`,
    );
  }
}

/** Images lie on the node's own disk unless the runtime has one of its own, so nodefs counts too. */
const DISK_THRESHOLDS = [
  ['evictionHard', 'imagefs.available'],
  ['evictionHard', 'nodefs.available'],
  ['evictionSoft', 'imagefs.available'],
  ['evictionSoft', 'nodefs.available'],
] as const;

/** The kubelet's defaults meet at 85%, so a tie is not reported. Nor is 100, which switches collection off. */
function* lateCollection(settings: Settings): Iterable<Finding> {
  const field = 'imageGCHighThresholdPercent';
  const high = settings.number(field);
  if (high >= 100) return;
  const thresholds = DISK_THRESHOLDS.flatMap(([map, signal]) => {
    const text = settings.map(map)[signal];
    if (typeof text !== 'string' || !text.endsWith('%') || isSwitchedOff(text)) return [];
    const used = 100 - Math.round((parsePercentage(text) ?? 0) * 10_000) / 100;
    return used > 0 && used < high ? [{ map, signal, text, used: Number(used.toFixed(2)) }] : [];
  });
  const [first] = thresholds.sort((a, b) => a.used - b.used);
  if (!first) return;

  const { map, signal, text, used } = first;
  const where = signal === 'nodefs.available' ? ", where images lie on the node's own disk" : '';
  const message = `Image collection begins when the disk is ${high}% full (${field}), but eviction already at ${used}% (${map} ${signal}: ${text})${where}.`;
  const fix = `Set ${field} below ${used}, with imageGCLowThresholdPercent below that, or lower the eviction threshold.`;
  yield finding('late-image-collection', [field, [map, signal]], message, fix);
}

function* parallelPulls(settings: Settings): Iterable<Finding> {
  if (!settings.isOn('serializeImagePulls') || settings.number('maxParallelImagePulls') <= 1) return;
  const message = 'maxParallelImagePulls is above 1 while serializeImagePulls is true.';
  yield finding('conflicting-settings', ['maxParallelImagePulls'], message, 'Set serializeImagePulls: false.');
}

function* pullVerification(settings: Settings): Iterable<Finding> {
  const policy = settings.text(VERIFICATION);
  if (policy === '') return;
  if (!VERIFICATION_POLICIES.includes(policy)) yield notOneOf(VERIFICATION, policy, VERIFICATION_POLICIES);

  const patterns = settings.items(ALLOWLIST);
  if (patterns.length > 0 && policy !== 'NeverVerifyAllowlistedImages') {
    const message = `${ALLOWLIST} is set, but ${VERIFICATION} is ${policy}.`;
    yield finding(
      'conflicting-settings',
      [ALLOWLIST],
      message,
      'Use the policy NeverVerifyAllowlistedImages, or remove the list.',
    );
  }
  for (const [index, pattern] of patterns) {
    if (isImagePattern(pattern)) continue;
    const fix =
      'Write a full name with no tag, such as docker.io/library/nginx, or a prefix such as registry.example.com/*.';
    yield invalid([ALLOWLIST, index], pattern, 'which is not an image pattern', fix);
  }
}

function isImagePattern(pattern: string): boolean {
  if (pattern !== pattern.trim()) return false;
  if (pattern.endsWith('/*')) return pattern.length > 2 && !pattern.slice(0, -1).includes('*');

  // The name must already be in the form that the runtime would expand it to.
  const [registry = '', ...parts] = pattern.split('/');
  const namesRegistry = /[.:A-Z]/.test(registry) || registry === 'localhost';
  const isAbbreviated = registry === 'index.docker.io' || (registry === 'docker.io' && parts.length < 2);
  if (!namesRegistry || isAbbreviated || parts.length === 0 || pattern.length > 255) return false;
  return REGISTRY.test(registry) && parts.every((part) => REPOSITORY_PART.test(part));
}

export const imageRules: Rule[] = [endpoints, garbageCollection, lateCollection, parallelPulls, pullVerification];
