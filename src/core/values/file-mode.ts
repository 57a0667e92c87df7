// A file's permission bits as text.

/** Four octal digits, such as `0644`. */
export function formatMode(mode: number): string {
  return mode.toString(8).padStart(4, '0');
}
