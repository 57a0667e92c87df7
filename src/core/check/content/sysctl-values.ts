// Whether a value has the form that a sysctl takes.
import { own } from '../../values/json.ts';

export interface Misfit {
  /** Completes "NAME takes ...". */
  wanted: string;
  /** The kernel may store it all the same. */
  isAccepted?: boolean;
}

type Rule = (value: string) => Misfit | undefined;

const HIGHEST_PORT = 65535n;

/** As the kernel reads one: 0x starts a hexadecimal number, and 0 an octal one. */
export function parseInteger(word: string): bigint | undefined {
  const [, sign, digits] = /^(-?)(0[xX][\da-fA-F]{1,16}|0[0-7]{0,20}|[1-9]\d{0,19})$/.exec(word) ?? [];
  if (digits === undefined) return undefined;
  const size = BigInt(/^0\d/.test(digits) ? `0o${digits}` : digits);
  if (size >= 2n ** 64n) return undefined;
  return sign ? -size : size;
}

export function parseIntegers(value: string): bigint[] | undefined {
  const numbers = value.split(/\s+/).map(parseInteger);
  return numbers.every((number) => number !== undefined) ? numbers : undefined;
}

export function parsePortList(value: string): [low: bigint, high: bigint][] | undefined {
  const ranges: [bigint, bigint][] = [];
  for (const item of value.split(',').filter((each) => each.trim() !== '')) {
    const ends = item.trim().split('-').map(parseInteger);
    const [low, high] = [ends[0], ends.at(-1)];
    if (ends.length > 2 || low === undefined || high === undefined || low > high || high > HIGHEST_PORT) {
      return undefined;
    }
    ranges.push([low, high]);
  }
  return ranges;
}

function rises(numbers: readonly bigint[]): boolean {
  return numbers.every((number, index) => number >= (numbers[index - 1] ?? number));
}

function numbersWhere(wanted: string, holds: (numbers: bigint[]) => boolean): Rule {
  return (value) => {
    const numbers = parseIntegers(value);
    return numbers && holds(numbers) ? undefined : { wanted };
  };
}

function buffers(value: string): Misfit | undefined {
  const wanted = 'three whole numbers that do not fall, with blanks between them';
  const numbers = parseIntegers(value);
  if (numbers?.length !== 3 || numbers.some((number) => number < 0n)) return { wanted };
  return rises(numbers) ? undefined : { wanted, isAccepted: true };
}

const FORMS: Record<string, Rule> = {
  text: () => undefined,
  name: (value) => (/^[a-z][a-z\d_]*$/.test(value) ? undefined : { wanted: 'one name in lower case, with no quotes' }),
  integer: numbersWhere('one whole number, with no unit or quotes', (numbers) => numbers.length === 1),
  buffers,
  portRange: numbersWhere(
    'two ports from 1 to 65535, the lower one first, with a blank between them',
    (ports) => ports.length === 2 && rises([1n, ...ports, HIGHEST_PORT]),
  ),
  portList: (value) =>
    parsePortList(value) ? undefined : { wanted: 'ports and rising ranges, as in 8080,30000-32767' },
  groupRange: numbersWhere('two group ids', (ids) => ids.length === 2 && ids.every((id) => id >= 0n && id < 2n ** 32n)),
  semaphores: numbersWhere('four whole numbers', (numbers) => numbers.length === 4),
  logLevels: numbersWhere('one to four log levels, as numbers', (numbers) => numbers.length <= 4),
};

/** `form` is as in sysctl-table.ts. */
export function misfitOf(form: string, value: string): Misfit | undefined {
  const rule = own(FORMS, form);
  if (rule) return rule(value);
  const [, low = '', high = '', isOnlyDocumented] = /^(-?\d+)\.\.(\d*)(\?)?$/.exec(form)!;
  const range = high === '' ? `a whole number of ${low} or more` : `a whole number from ${low} to ${high}`;
  const number = parseInteger(value);
  if (number === undefined) return { wanted: `${range}, with no unit or quotes` };
  if (number >= BigInt(low) && (high === '' || number <= BigInt(high))) return undefined;
  return { wanted: range, isAccepted: isOnlyDocumented !== undefined };
}
