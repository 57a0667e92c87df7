// Rules for eviction thresholds.
import { DURATION_FIX, parseDuration } from '../../values/duration.ts';
import { own, type Path } from '../../values/json.ts';
import { parseQuantity } from '../../values/quantity.ts';
import { chooseFrom, listOf, show } from '../../values/wording.ts';
import { QUANTITY_FIX } from '../decode.ts';
import { isSwitchedOff, parsePercentage, thresholdAmount } from '../reservations.ts';
import type { Settings } from '../settings.ts';
import { finding, invalid, nameOf, type Finding, type Rule } from './finding.ts';
import { suspiciousSize } from './sizes.ts';

const SIGNALS = [
  'memory.available',
  'allocatableMemory.available',
  'nodefs.available',
  'nodefs.inodesFree',
  'imagefs.available',
  'imagefs.inodesFree',
  'containerfs.available',
  'containerfs.inodesFree',
  'pid.available',
];

const BYTE_SIGNAL = /(emory|fs)\.available$/;
const LAYERS = ['default', 'file', 'drop-in', 'flag'];

type ValueCheck = (path: Path, text: string) => Iterable<Finding>;

function* threshold(path: Path, text: string): Iterable<Finding> {
  const signal = String(path[1]);
  if (text === '100%') {
    const message = `${nameOf(path)} is 100%, which switches the threshold off.`;
    const fix = 'Write 0% to make that plain, or give a real threshold.';
    yield { ...finding('ineffective-threshold', [path], message, fix), warnOnly: true };
  } else if (text.endsWith('%')) {
    const share = parsePercentage(text);
    if (share === undefined || share < 0 || share > 1) {
      yield invalid(path, text, 'which is not a percentage from 0 to 100', 'Write a share such as 10%.');
    }
  } else {
    const amount = parseQuantity(text);
    if (amount === undefined) yield invalid(path, text, 'which is not a quantity or a percentage', QUANTITY_FIX);
    else if (amount <= 0n) yield invalid(path, text, 'but must be above zero', 'Write 0% to switch a threshold off.');
    else if (BYTE_SIGNAL.test(signal)) yield* suspiciousSize(path, text);
  }
  if (signal.startsWith('containerfs.')) {
    const message = `The kubelet ignores ${signal}, and copies the nodefs or imagefs threshold.`;
    yield finding('ignored-value', [path], message, 'Set the nodefs and imagefs thresholds instead.');
  }
}

function* gracePeriod(path: Path, text: string): Iterable<Finding> {
  if ((parseDuration(text) ?? -1n) < 0n) {
    yield invalid(path, text, 'which is not a duration of zero or more', DURATION_FIX);
  }
}

function* minimumReclaim(path: Path, text: string): Iterable<Finding> {
  if (text.endsWith('%')) {
    if ((parsePercentage(text) ?? 0) <= 0) {
      yield invalid(path, text, 'which is not a percentage above zero', 'Write a share such as 5%, or 0.');
    }
  } else if ((parseQuantity(text) ?? -1n) < 0n) {
    yield invalid(path, text, 'which is not a quantity of zero or more', QUANTITY_FIX);
  } else if (BYTE_SIGNAL.test(String(path[1]))) {
    yield* suspiciousSize(path, text);
  }
}

const MAPS: Record<string, ValueCheck> = {
  evictionHard: threshold,
  evictionSoft: threshold,
  evictionSoftGracePeriod: gracePeriod,
  evictionMinimumReclaim: minimumReclaim,
};

function* signalsAndValues(settings: Settings): Iterable<Finding> {
  for (const [field, checkValue] of Object.entries(MAPS)) {
    for (const [signal, text] of Object.entries(settings.map(field))) {
      const path = [field, signal];
      if (SIGNALS.includes(signal)) yield* checkValue(path, text);
      else {
        yield finding(
          'invalid-value',
          [path],
          `${show(signal)} is not an eviction signal.`,
          chooseFrom(signal, SIGNALS),
        );
      }
    }
  }
}

function* softThresholds(settings: Settings): Iterable<Finding> {
  for (const [signal, soft] of Object.entries(settings.map('evictionSoft'))) {
    if (!SIGNALS.includes(signal) || isSwitchedOff(soft)) continue;
    const path = ['evictionSoft', signal];
    if (own(settings.map('evictionSoftGracePeriod'), signal) === undefined) {
      const fix = `Add evictionSoftGracePeriod: {${signal}: 1m30s}.`;
      yield finding('missing-setting', [path], `The soft threshold for ${signal} has no grace period.`, fix);
    }
    const hard = own(settings.map('evictionHard'), signal);
    if (hard !== undefined && !isSwitchedOff(hard) && firesNoEarlier(soft, hard, signal, settings)) {
      const message = `The soft threshold for ${signal} (${soft}) is not above the hard one (${hard}), so it never fires first.`;
      const useless = finding('ineffective-threshold', [path], message, `Raise it above ${hard}.`);
      // Whoever raises the hard threshold over an image's soft one gets what they asked for.
      const layerOf = (field: string): number => LAYERS.indexOf(settings.effective.originOf([field, signal]).layer);
      yield layerOf('evictionHard') > layerOf('evictionSoft') ? { ...useless, warnOnly: true } : useless;
    }
  }
}

function firesNoEarlier(soft: string, hard: string, signal: string, settings: Settings): boolean {
  if (soft.endsWith('%') && hard.endsWith('%')) return (parsePercentage(soft) ?? NaN) <= (parsePercentage(hard) ?? NaN);
  const capacity = signal === 'memory.available' ? settings.machine.memory : undefined;
  const [softAmount, hardAmount] = [thresholdAmount(soft, capacity), thresholdAmount(hard, capacity)];
  return softAmount !== undefined && hardAmount !== undefined && softAmount > 0n && softAmount <= hardAmount;
}

function* partialHardThresholds(settings: Settings): Iterable<Finding> {
  const given = settings.map('evictionHard');
  const defaults = settings.release.defaults.evictionHard as Record<string, string>;
  const missing = Object.keys(defaults).filter((signal) => own(given, signal) === undefined);
  if (missing.length === 0) return;

  // A drop-in only adds signals, so the layer to blame is the one that replaced the defaults.
  const { effective } = settings;
  const signals = Object.keys(given).map((signal) => ['evictionHard', signal]);
  const replaced = signals.find((path) => effective.originOf(path).layer === 'file') ?? ['evictionHard'];
  const { layer } = effective.originOf(replaced);
  if (layer !== 'file' && layer !== 'flag') return;

  const separator = layer === 'flag' ? '<' : ': ';
  const pairs = missing.map((signal) => `${signal}${separator}${defaults[signal]}`).join(layer === 'flag' ? ',' : ', ');
  const canMerge = layer === 'file' && 'mergeDefaultEvictionSettings' in settings.release.fields;
  yield finding(
    'partial-eviction',
    [layer === effective.originOf(['evictionHard']).layer ? 'evictionHard' : replaced],
    `${layer === 'flag' ? '--eviction-hard' : 'evictionHard'} replaces all defaults, so eviction on ${listOf(missing)} is now off.`,
    `Add ${pairs}${canMerge ? ', or set mergeDefaultEvictionSettings: true' : ''}.`,
  );
}

/** The flag's help promises otherwise, but the eviction manager takes the smaller of this and the pod's own period. */
function* negativeGracePeriod(settings: Settings): Iterable<Finding> {
  const field = 'evictionMaxPodGracePeriod';
  const seconds = settings.get(field);
  if (typeof seconds !== 'number' || seconds >= 0) return;
  const message = `${field} is negative, which does not give an evicted pod its own grace period: the pod is killed at once.`;
  const fix = 'Write the longest period that a pod may get, such as 120.';
  yield { ...finding('ignored-value', [field], message, fix), warnOnly: true };
}

export const evictionRules: Rule[] = [signalsAndValues, softThresholds, partialHardThresholds, negativeGracePeriod];
