// Measures how deeply a JSON text nests, without parsing it.
const [QUOTE, BACKSLASH] = [0x22, 0x5c];
/** `[` and `{` differ in one bit, and so do `]` and `}`. */
const [BRACE_BIT, OPENING, CLOSING] = [0x20, 0x7b, 0x7d];

/** Whether JSON text nests deeper than `limit`, found without building anything of it. */
export function nestsDeeperThan(json: Uint8Array, limit: number): boolean {
  let depth = 0;
  for (let index = 0; index < json.length; index++) {
    const byte = json[index] ?? 0;
    if (byte === QUOTE) {
      while (++index < json.length && json[index] !== QUOTE) if (json[index] === BACKSLASH) index++;
    } else if ((byte | BRACE_BIT) === OPENING) {
      if (++depth > limit) return true;
    } else if ((byte | BRACE_BIT) === CLOSING) {
      depth--;
    }
  }
  return false;
}

/** Most reviews have too few brackets to pass `limit`, and counting those is much quicker than reading every byte. */
export function mayNestDeeperThan(json: string, limit: number): boolean {
  // All the empty pairs, of which managedFields has many, add one level at most.
  let deepestPossible = 1;
  for (const bracket of ['{', '[']) {
    for (let index = json.indexOf(bracket); index >= 0; index = json.indexOf(bracket, index + 1)) {
      const isEmpty = (json.charCodeAt(index + 1) | BRACE_BIT) === CLOSING;
      if (!isEmpty) deepestPossible++;
      if (deepestPossible > limit) return true;
    }
  }
  return false;
}
