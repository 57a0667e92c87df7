// Puts values into a shell script, quoted.

/** One word for a POSIX shell, whatever it holds. */
export function shellWord(text: string): string {
  return `'${text.replaceAll("'", `'\\''`)}'`;
}

/** Fills in the settings at the top of a script: each replaces the value on the line that starts `NAME=`. */
export function withSettings(script: string, settings: Readonly<Record<string, string>>): string {
  return Object.entries(settings).reduce(
    (text, [name, value]) => text.replace(new RegExp(`^${name}=.*$`, 'm'), () => `${name}=${shellWord(value)}`),
    script,
  );
}
