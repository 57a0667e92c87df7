// Kubernetes quantities, as exact numbers.

/** A Kubernetes quantity in billionths of its unit, the finest step that Kubernetes keeps. */
export type Nanos = bigint;

export const ONE: Nanos = 1_000_000_000n;
export const MILLI: Nanos = ONE / 1000n;
export const MEBI: Nanos = ONE * 1024n ** 2n;
export const GIBI: Nanos = ONE * 1024n ** 3n;

const DECIMAL_SUFFIXES = new Map(Object.entries({ n: -9, u: -6, m: -3, '': 0, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 }));
const BINARY_SUFFIXES = ['Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'];
const LARGEST_BINARY: Nanos = (2n ** 63n - 1n) * ONE;
/** Far beyond any real amount, and small enough that the arithmetic stays quick. */
const LARGEST_EXPONENT = 1000;

interface Parts {
  negative: boolean;
  whole: string;
  fraction: string;
  powerOfTen: number;
  powerOfTwo: number;
}

function split(text: string): Parts | undefined {
  const match = /^([+-]?)(\d*)(?:\.(\d*))?([a-zA-Z]{0,2}|[eE][+-]?\d+)$/.exec(text);
  if (!match || text === '' || text.length > LARGEST_EXPONENT) return undefined;
  const [, sign, padded = '', fraction = '', suffix = ''] = match;
  const negative = sign === '-';
  const whole = padded.replace(/^0+/, '') || '0';

  const binary = BINARY_SUFFIXES.indexOf(suffix);
  if (binary >= 0) return { negative, whole, fraction, powerOfTen: 0, powerOfTwo: 10 * (binary + 1) };
  const powerOfTen = /^[eE][+-]?\d/.test(suffix) ? Number(suffix.slice(1)) : DECIMAL_SUFFIXES.get(suffix);
  if (powerOfTen === undefined || Math.abs(powerOfTen) > LARGEST_EXPONENT) return undefined;
  return { negative, whole, fraction, powerOfTen, powerOfTwo: 0 };
}

/** A fleet's nodes and pods spell the same few amounts many thousands of times. */
const recent = new Map<string, Nanos | undefined>();
const MOST_RECENT = 500;

/** Reads a quantity as Kubernetes does: exactly, but for rounding away from zero below a billionth. */
export function parseQuantity(text: string): Nanos | undefined {
  if (text === '0') return 0n;
  if (!recent.has(text)) {
    if (recent.size >= MOST_RECENT) recent.clear();
    recent.set(text, amountOf(text));
  }
  return recent.get(text);
}

function amountOf(text: string): Nanos | undefined {
  const parts = split(text);
  if (!parts) return undefined;
  const digits = BigInt(parts.whole + parts.fraction) << BigInt(parts.powerOfTwo);
  const shift = 9 + parts.powerOfTen - parts.fraction.length;
  let size = shift >= 0 ? digits * 10n ** BigInt(shift) : divideUp(digits, 10n ** BigInt(-shift));
  if (parts.powerOfTwo > 0 && size > LARGEST_BINARY) size = LARGEST_BINARY;
  return parts.negative ? -size : size;
}

/**
 * Whether Kubernetes holds this spelling as a 64-bit integer. Where the kubelet asks for one, it refuses
 * `1.5Gi` and `1000m` although both are whole numbers, and accepts `1536Mi` and `1.5G`.
 */
export function isIntegerSpelling(text: string): boolean {
  const parts = split(text);
  const size = parseQuantity(text);
  if (!parts || size === undefined || size > LARGEST_BINARY || -size > LARGEST_BINARY) return false;
  const { whole, fraction, powerOfTen, powerOfTwo } = parts;
  if (powerOfTwo > 0) return fraction === '' && whole.length + (powerOfTwo * 3) / 10 <= 14;
  return whole.length + fraction.length <= 18 && powerOfTen >= fraction.length;
}

export function divideUp(dividend: bigint, divisor: bigint): bigint {
  return (dividend + divisor - 1n) / divisor;
}

/** The exact amount, in the largest binary unit that keeps it whole. */
export function formatBytes(size: Nanos): string {
  for (let index = BINARY_SUFFIXES.length - 1; index >= 0 && size !== 0n; index--) {
    const unit = ONE << BigInt(10 * (index + 1));
    if (size % unit === 0n) return `${size / unit}${BINARY_SUFFIXES[index]}`;
  }
  return formatCount(size);
}

/** The exact amount in Mi where that is whole, so that the terms of a sum are easy to compare. */
export function formatMebibytes(size: Nanos): string {
  return size % MEBI === 0n ? `${size / MEBI}Mi` : formatBytes(size);
}

/** The exact amount of something that is counted, such as cores. */
export function formatCount(size: Nanos): string {
  if (size % ONE === 0n) return String(size / ONE);
  return size % MILLI === 0n ? `${size / MILLI}m` : `${size}n`;
}
