// Gathers each unit's file and drop-ins, whether a profile has them under `units` or under `files`.
import { UNIT_FOLDER } from '../../ensure/host-layout.ts';
import { parseUnitLines, type Directive } from '../../formats/unit.ts';
import { compareText } from '../../values/json.ts';
import { Embedded, type Spec } from './embedded.ts';

export interface Setting extends Directive {
  file: Embedded;
  line: number;
}

export interface Unit {
  name: string;
  /** Such as `service`. */
  type: string;
  isEnabled: boolean;
  /** Absent where the profile only amends the node's own. */
  main: Embedded | undefined;
  /** The unit's file and then its drop-ins, in the order in which systemd reads them. */
  texts: Embedded[];
  /** Those of `texts` that stand under `files`, which the profile's own rules do not read. */
  plainFiles: Set<Embedded>;
  settings: Setting[];
}

const UNIT_PATH = /^(?:\/etc|\/run|(?:\/usr(?:\/local)?)?\/lib)\/systemd\/system\/([^/]+?)(\.d\/[^/]+\.conf)?$/;

export function unitsOf(spec: Spec, files: readonly Embedded[]): Unit[] {
  const units = new Map<string, Unit>();
  const add = (file: Embedded): Unit | undefined => {
    const [, name, dropIn] = UNIT_PATH.exec(file.path) ?? [];
    if (name === undefined) return undefined;
    const type = name.slice(name.lastIndexOf('.') + 1);
    const unit = units.get(name) ?? {
      name,
      type,
      isEnabled: false,
      main: undefined,
      texts: [],
      plainFiles: new Set(),
      settings: [],
    };
    units.set(name, unit);
    if (dropIn !== undefined) unit.texts.push(file);
    else if (!unit.main || file.path.startsWith(UNIT_FOLDER)) unit.main = file;
    return unit;
  };
  for (const file of files) add(file)?.plainFiles.add(file);
  for (const [index, { name, enabled, content, dropIns = [] }] of (spec.value.units ?? []).entries()) {
    const path = `${UNIT_FOLDER}/${name}`;
    if (content !== undefined) add(new Embedded(spec, ['units', index, 'name'], path, content));
    for (const [position, dropIn] of dropIns.entries()) {
      add(
        new Embedded(spec, ['units', index, 'dropIns', position, 'name'], `${path}.d/${dropIn.name}`, dropIn.content),
      );
    }
    const unit = units.get(name);
    if (unit) unit.isEnabled = enabled === true;
  }
  return [...units.values()].map(inReadingOrder);
}

function inReadingOrder(unit: Unit): Unit {
  const nameOf = ({ path }: Embedded): string => path.slice(path.lastIndexOf('/'));
  const dropIns = unit.texts.toSorted((a, b) => compareText(nameOf(a), nameOf(b)));
  const texts = unit.main ? [unit.main, ...dropIns] : dropIns;
  const settings = texts.flatMap((file) => parseUnitLines(file.text).directives.map((each) => ({ ...each, file })));
  return { ...unit, texts, settings };
}

/** The assignments that count, of a setting that may be repeated: an empty one drops those before it. */
export function listed({ settings }: Unit, section: string, key: string | RegExp): Setting[] {
  const isNamed = (name: string): boolean => (typeof key === 'string' ? name === key : key.test(name));
  const all = settings.filter((setting) => setting.section === section && isNamed(setting.key));
  return all.slice(all.findLastIndex(({ value }) => value === '') + 1);
}
