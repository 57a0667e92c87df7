// As much of protobuf's wire format as the runtime's messages need.
const [VARINT, DELIMITED] = [0, 2];

/** The bytes of each occurrence of one field of a message. */
export function field(message: Buffer, number: number): Buffer[] {
  const values: Buffer[] = [];
  for (let at = 0; at < message.length;) {
    const [tag, start] = readVarint(message, at);
    if (![VARINT, DELIMITED].includes(tag & 7)) throw new Error('the answer is not what CRI describes');
    const [length, next] = readVarint(message, start);
    at = (tag & 7) === VARINT ? next : next + length;
    if (tag >> 3 === number) values.push(message.subarray((tag & 7) === VARINT ? start : next, at));
  }
  return values;
}

/** A string, through the fields that lead to it. An absent one is empty. */
export function textAt(message: Buffer, ...numbers: number[]): string {
  return bytesAt(message, numbers).toString();
}

export function numberAt(message: Buffer, ...numbers: number[]): number {
  const bytes = bytesAt(message, numbers);
  return bytes.length > 0 ? readVarint(bytes, 0)[0] : 0;
}

function bytesAt(message: Buffer, numbers: readonly number[]): Buffer {
  return numbers.reduce((outer, number) => field(outer, number)[0] ?? Buffer.alloc(0), message);
}

/** One field. A message is its fields, one after another. */
export function encodeField(number: number, value: Buffer | string | number): Buffer {
  if (typeof value === 'number') return Buffer.from([...varint(number * 8 + VARINT), ...varint(value)]);
  const bytes = Buffer.from(value);
  return Buffer.concat([Buffer.from([...varint(number * 8 + DELIMITED), ...varint(bytes.length)]), bytes]);
}

function varint(value: number): number[] {
  return value < 128 ? [value] : [(value % 128) + 128, ...varint(Math.floor(value / 128))];
}

function readVarint(bytes: Buffer, start: number): [value: number, end: number] {
  let value = 0;
  for (let at = start; ; at++) {
    const byte = bytes.readUInt8(at);
    value += (byte & 0x7f) * 128 ** (at - start);
    if (byte < 0x80) return [value, at + 1];
  }
}
