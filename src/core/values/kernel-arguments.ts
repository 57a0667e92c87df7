// Kernel arguments, as the kernel reads them.

/** Parameters that may be given many times, and whose values add up. */
const ADDITIVE =
  /^(rd\.)?(modprobe\.blacklist|modules_load|driver\.(blacklist|pre|post)|systemd\.(mask|wants|setenv))$|^(blacklist|initcall_blacklist|memmap|pci|acpi_osi|video)$/;

/** The kernel cuts a longer command line short, and the image needs some of its 2048 bytes. */
export const LONGEST_ARGUMENTS = 1700;

/** Whether it passes unchanged through TuneD, a shell variable and GRUB's own language, and none of it goes to init. */
export function isSafeArgumentText(text: string): boolean {
  return /^[\w .,:=+@/%!^*~-]*$/.test(text) && !splitArguments(text).includes('--');
}

/** An entry of a profile's list may hold several arguments. */
export function splitArguments(text: string): string[] {
  return text.split(' ').filter((word) => word !== '');
}

/** The kernel drops quotes, and takes "-" and "_" in a name for the same. `name` has underscores. */
export function parseArgument(word: string): { name: string; value: string | undefined } {
  const [name = '', ...rest] = word.replaceAll('"', '').split('=');
  return { name: name.replaceAll('-', '_'), value: rest.length > 0 ? rest.join('=') : undefined };
}

/** One spelling for all those that mean the same. */
export function normaliseArgument(word: string): string {
  const { name, value } = parseArgument(word);
  return value === undefined ? name : `${name}=${value}`;
}

/** Whether two entries differ in spelling at most. */
export function sameArguments(a: string, b: string): boolean {
  const spell = (entry: string): string => splitArguments(entry).map(normaliseArgument).join(' ');
  return spell(a) === spell(b);
}

/** Bytes, from a size such as 512M. As in the kernel, it may be hexadecimal or octal, and what follows it is ignored. */
export function parseKernelSize(text: string): bigint | undefined {
  const [, digits, unit = ''] = /^(0x[\da-f]+|0[0-7]*|\d+)([kmgtpe])?/i.exec(text) ?? [];
  if (digits === undefined) return undefined;
  const power = unit === '' ? 0 : 'kmgtpe'.indexOf(unit.toLowerCase()) + 1;
  return BigInt(digits.toLowerCase().replace(/^0(?=\d)/, '0o')) * 1024n ** BigInt(power);
}

/** The setting that an argument belongs to. A count of huge pages belongs to the size before it, `pageSize`. */
function settingOf(word: string, pageSize: string | undefined): string {
  const { name, value = '' } = parseArgument(word);
  if (name === 'hugepagesz') return `hugepagesz=${value.toUpperCase()}`;
  if (name === 'hugepages') return pageSize ?? name;
  return ADDITIVE.test(name) ? normaliseArgument(word) : name;
}

export interface ArgumentGroup {
  words: string[];
  /** The entry that holds its first word. */
  index: number;
}

/** A command line's words for one setting, as `groupBySetting` names it. */
export function wordsOfSetting(commandLine: readonly string[], setting: string): string[] {
  return groupBySetting(commandLine).get(setting)?.words ?? [];
}

/** Whether a setting's words end with those of `entry`. The image may give the parameter too, but before ours. */
export function endsWithArguments(words: readonly string[], entry: string): boolean {
  return sameArguments(words.slice(-splitArguments(entry).length).join(' '), entry);
}

/** The arguments of a list by the setting that they make, in the order of each setting's first word. */
export function groupBySetting(entries: readonly string[]): Map<string, ArgumentGroup> {
  const groups = new Map<string, ArgumentGroup>();
  let pageSize: string | undefined;
  for (const [index, entry] of entries.entries()) {
    for (const word of splitArguments(entry)) {
      const setting = settingOf(word, pageSize);
      if (/^(default_)?hugepagesz$/.test(parseArgument(word).name)) pageSize = setting;
      const group = groups.get(setting) ?? { words: [], index };
      group.words.push(word);
      groups.set(setting, group);
    }
  }
  return groups;
}
