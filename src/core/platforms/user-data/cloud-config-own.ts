// Reads back what a rendered cloud-config says of its units, and tells its commands from those that a user added.
import { within, withValue, type Located } from '../../formats/located.ts';
import { getAt, type Json } from '../../values/json.ts';
import type { Placed } from '../pool-fields.ts';

/** In multi-part user data, our lists would otherwise replace those of the parts before, such as their join command. */
export const KEEP_EARLIER_PARTS = 'list(append)+dict(no_replace,recurse_list)+str()';

const OWN_COMMANDS = [
  /^systemctl (daemon-reload$|(try-)?restart |enable [^-]|disable --now )/,
  /^systemd-tmpfiles --create \S+\/nodetailor\.conf$/,
  /^\/opt\/bin\/set-kernel-arguments\.sh$/,
  /^cloud-init-per instance nodetailor-/,
  /^sh -c .*\/run\/nodetailor-attributes;/,
];
const OWN_RUN = '/run/nodetailor/';
const UNIT_PATH = /^\/etc\/systemd\/system\/([^/]+\.[a-z]+?)(?:\.d\/([^/]+\.conf))?$/;

/** Whether a key of a rendered cloud-config holds only what puts its files into effect. */
export function isOwnActivation(key: string, value: Json): boolean {
  if (key === 'power_state') return wordsOf(getAt(value, ['condition'])).some((word) => word.startsWith(OWN_RUN));
  if ((key !== 'runcmd' && key !== 'bootcmd') || !Array.isArray(value)) return false;
  return value.every((command) => OWN_COMMANDS.some((own) => own.test(wordsOf(command).join(' '))));
}

function wordsOf(command: Json | undefined): string[] {
  return Array.isArray(command) ? command.filter((word) => typeof word === 'string') : [];
}

/** Collects a profile's `units` from unit files and from the commands that switch them. */
export class OwnUnits {
  readonly placed: Placed[] = [];
  private readonly units = new Map<string, { index: number; dropIns: number }>();

  /** `first` is the index of the first unit. */
  constructor(private readonly first: number) {}

  /** Whether the file belongs to a unit. */
  takeFile(file: Located, path: string, content: Located<string>): boolean {
    const [, name, dropIn] = UNIT_PATH.exec(path) ?? [];
    if (name === undefined || getAt(file.value, ['permissions']) !== '0644') return false;
    const unit = this.unit(name, file);
    const place = dropIn === undefined ? ['units', unit.index] : ['units', unit.index, 'dropIns', unit.dropIns++];
    if (dropIn !== undefined) this.placed.push([[...place, 'name'], withValue(within(file, ['path']), dropIn)]);
    this.placed.push([[...place, 'content'], content]);
    return true;
  }

  takeSwitches(commands: Located): void {
    for (const [index, command] of Array.isArray(commands.value) ? commands.value.entries() : []) {
      const [program, verb, ...words] = wordsOf(command);
      if (program !== 'systemctl' || (verb !== 'enable' && verb !== 'disable')) continue;
      const at = { ...within(commands, [index]), spelling: () => undefined };
      for (const name of words.filter((word) => !word.startsWith('--'))) {
        const unit = this.unit(name, at);
        this.placed.push([['units', unit.index, 'enabled'], withValue(at, verb === 'enable')]);
      }
    }
  }

  private unit(name: string, at: Located): { index: number; dropIns: number } {
    const known = this.units.get(name);
    if (known) return known;
    const unit = { index: this.first + this.units.size, dropIns: 0 };
    this.units.set(name, unit);
    this.placed.push([['units', unit.index, 'name'], withValue(at, name)]);
    return unit;
  }
}
