// Which unit a file belongs to, by the folders and names that systemd searches.

const UNIT_FILE =
  /^(?:\/etc|\/run|(?:\/usr(?:\/local)?)?\/lib)\/systemd\/system(?:\.control|\.attached)?\/([^/]+?)(\.d\/[^/]+\.conf)?$/;
const MANAGER_FILE = /^(?:\/etc|\/run|(?:\/usr(?:\/local)?)?\/lib)\/systemd\/system\.conf(?:\.d\/[^/]+\.conf)?$/;
const UNIT_NAME = /\.(service|socket|timer|path|mount|automount|swap|target|slice)$/;

export interface UnitFile {
  /** For a drop-in this may stand for many units, as `service` and `cri-.service` do. */
  name: string;
  isDropIn: boolean;
}

export function unitFileAt(path: string): UnitFile | undefined {
  const [, name, dropIn] = UNIT_FILE.exec(path) ?? [];
  if (name === undefined) return undefined;
  const isDropIn = dropIn !== undefined;
  return UNIT_NAME.test(isDropIn ? `.${name}` : name) ? { name, isDropIn } : undefined;
}

/** False for the name of a drop-in folder that serves many units. */
export function isOneUnit(name: string): boolean {
  return UNIT_NAME.test(name) && !/-\.\w+$/.test(name);
}

/** systemd sees a change to such a file only after a reload. */
export function isReadBySystemd(path: string): boolean {
  return unitFileAt(path) !== undefined || MANAGER_FILE.test(path);
}

/** Whether the file has a say in how the unit runs. systemd's own configuration holds every unit's defaults. */
export function shapesUnit(path: string, unit: string): boolean {
  const file = unitFileAt(path);
  if (!file) return MANAGER_FILE.test(path);
  return file.isDropIn ? dropInFolders(unit).includes(file.name) : file.name === unit;
}

function dropInFolders(unit: string): string[] {
  const type = unit.slice(unit.lastIndexOf('.') + 1);
  const prefixes = [...unit.matchAll(/[-@]/g)].map(({ index }) => `${unit.slice(0, index + 1)}.${type}`);
  return [unit, type, ...prefixes];
}
