// Parses IP addresses as Go does.

interface IpAddress {
  family: 4 | 6;
  /** `0.0.0.0` or `::`. */
  unspecified: boolean;
}

/** Reads an address as the kubelet does, which allows leading zeros. */
export function parseIp(text: string): IpAddress | undefined {
  const bytes = parseIpv4(text);
  if (bytes) return { family: 4, unspecified: bytes.every((byte) => byte === 0) };

  const groups = parseIpv6(text);
  if (!groups) return undefined;
  const isZero = (group: number): boolean => group === 0;
  const mapsIpv4 = groups.slice(0, 5).every(isZero) && groups[5] === 0xffff;
  if (mapsIpv4) return { family: 4, unspecified: groups.slice(6).every(isZero) };
  return { family: 6, unspecified: groups.every(isZero) };
}

function parseIpv4(text: string): number[] | undefined {
  if (!/^\d+(\.\d+){3}$/.test(text)) return undefined;
  const bytes = text.split('.').map(Number);
  return bytes.every((byte) => byte <= 255) ? bytes : undefined;
}

function parseIpv6(text: string): number[] | undefined {
  const tailStart = text.lastIndexOf(':') + 1;
  const tail = parseIpv4(text.slice(tailStart));
  const hex = tail ? text.slice(0, tailStart) + ipv4AsGroups(tail) : text;

  const halves = hex.split('::').map((half) => (half === '' ? [] : half.split(':')));
  const [before = [], after = []] = halves;
  const missing = 8 - before.length - after.length;
  const hasRightLength = halves.length === 1 ? missing === 0 : halves.length === 2 && missing > 0;
  if (!hasRightLength) return undefined;

  const groups = [...before, ...Array<string>(missing).fill('0'), ...after];
  if (!groups.every((group) => /^0*[\da-f]{1,4}$/i.test(group))) return undefined;
  return groups.map((group) => parseInt(group, 16));
}

function ipv4AsGroups(bytes: number[]): string {
  const digits = bytes.map((byte) => byte.toString(16).padStart(2, '0')).join('');
  return `${digits.slice(0, 4)}:${digits.slice(4)}`;
}
