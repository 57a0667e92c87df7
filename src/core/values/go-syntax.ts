// The kubelet is a Go program, so its numbers and booleans follow Go's notation.

export function parseGoBool(text: string): boolean | undefined {
  if (['1', 't', 'T', 'true', 'True', 'TRUE'].includes(text)) return true;
  if (['0', 'f', 'F', 'false', 'False', 'FALSE'].includes(text)) return false;
  return undefined;
}

/** An integer in any base: `10`, `0x1f`, `0b11`, `0o17`, `017` (octal) or `1_000`. */
export function parseGoInteger(text: string): bigint | undefined {
  const match =
    /^([+-]?)(0[xX](?:_?[\da-fA-F])+|0[bB](?:_?[01])+|0[oO](?:_?[0-7])+|0(?:_?[0-7])*|[1-9](?:_?\d)*)$/.exec(
      text.length > 100 ? '' : text,
    );
  if (!match) return undefined;
  const size = BigInt(match[2]!.replaceAll('_', '').replace(/^0(?=\d)/, '0o'));
  return match[1] === '-' ? -size : size;
}

export function parseGoFloat(text: string): number | undefined {
  if (/^[+-]?inf(inity)?$/i.test(text)) return text.startsWith('-') ? -Infinity : Infinity;
  if (/^nan$/i.test(text)) return NaN;
  return /^[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?$/.test(text) ? Number(text) : undefined;
}

const INTEGER_RANGES = {
  int32: [-(2n ** 31n), 2n ** 31n - 1n],
  uint32: [0n, 2n ** 32n - 1n],
  int64: [-(2n ** 63n), 2n ** 63n - 1n],
} as const;

export type IntegerType = keyof typeof INTEGER_RANGES;

export function fitsInteger(value: bigint, type: IntegerType): boolean {
  const [lowest, highest] = INTEGER_RANGES[type];
  return value >= lowest && value <= highest;
}

export function describeInteger(type: IntegerType): string {
  const [lowest, highest] = INTEGER_RANGES[type];
  return `a whole number from ${lowest} to ${highest}`;
}

/** Splits at the first separator; `undefined` if there is none. */
export function cut(text: string, separator: string): [string, string] | undefined {
  const index = text.indexOf(separator);
  return index < 0 ? undefined : [text.slice(0, index), text.slice(index + separator.length)];
}
