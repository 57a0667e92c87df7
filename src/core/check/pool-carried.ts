// A pool's files and units by their paths on the node, from which those that stand for a setting can be taken.
import { KEEP_RULES, UNIT_FOLDER } from '../ensure/host-layout.ts';
import { itemsAt, locatedAt, overlay, within, withValue, type Located } from '../formats/located.ts';
import { unitWord } from '../formats/unit.ts';
import { textAt, type EmbeddedText } from '../platforms/pool-embedded.ts';
import { assemble, type Placed } from '../platforms/pool-fields.ts';
import { textIn, type JsonObject } from '../values/json.ts';

export class CarriedFile {
  constructor(
    readonly path: string,
    /** The entry of `files`, `units` or a unit's `dropIns`. */
    readonly item: Located,
    readonly text: EmbeddedText,
  ) {}

  /** Without blank lines and comments. */
  lines(): Located<string>[] {
    return this.text.text
      .split('\n')
      .flatMap((line, index) =>
        /^\s*([#;]|$)/.test(line) ? [] : locatedAt(line, this.text.at({ line: index + 1, column: 1 })),
      );
  }
}

export class CarriedFiles {
  isChanged = false;
  private files: Located[];
  private readonly units: Located[];
  private readonly byPath = new Map<string, CarriedFile>();
  private readonly taken = new Set<string>();

  constructor(private readonly spec: Located<JsonObject>) {
    this.files = itemsAt(spec, ['files']);
    this.units = itemsAt(spec, ['units']);
    this.index();
    this.restoreKeptFiles();
  }

  get paths(): string[] {
    return [...this.byPath.keys()];
  }

  /** How many items a list of the spec already has. */
  lengthOf(field: string): number {
    return itemsAt(this.spec, [field]).length;
  }

  find(path: string): CarriedFile | undefined {
    return this.byPath.get(path);
  }

  take(path: string): CarriedFile | undefined {
    const file = this.find(path);
    if (!file) return undefined;
    this.taken.add(path);
    this.isChanged = true;
    return file;
  }

  /** The files and units that were not taken. */
  rest(): Placed[] {
    const units = this.units.flatMap((unit) => this.restOfUnit(unit)).map((unit) => this.withItsFiles(unit));
    const files = this.files.filter(({ value }) => !this.taken.has(textIn(value, ['path'])));
    return [
      ...files.map((file, index): Placed => [['files', index], file]),
      ...units.map((unit, index): Placed => [['units', index], unit]),
    ];
  }

  /** cloud-init has no units: a command enables one, and its text is among the files. */
  private withItsFiles(unit: Located): Located {
    const path = unitPath(unit);
    const parts = Object.keys(unit.value as JsonObject).map((field): Placed => [[field], within(unit, [field])]);
    let dropIns = itemsAt(unit, ['dropIns']).length;
    for (const file of this.files) {
      const own = textIn(file.value, ['path']);
      const name = own.startsWith(`${path}.d/`) ? /\.d\/([\w.@-]+\.conf)$/.exec(own)?.[1] : undefined;
      if ((own !== path && name === undefined) || this.taken.has(own)) continue;
      this.taken.add(own);
      const place = name === undefined ? [] : ['dropIns', dropIns++];
      if (name !== undefined) parts.push([[...place, 'name'], withValue(within(file, ['path']), name)]);
      parts.push([[...place, 'content'], within(file, ['content'])]);
    }
    return assemble(unit, parts);
  }

  private restOfUnit(unit: Located): Located[] {
    const path = unitPath(unit);
    if (this.taken.has(path)) return [];
    const all = itemsAt(unit, ['dropIns']);
    const left = all.filter((dropIn) => !this.taken.has(dropInPath(unit, dropIn)));
    if (left.length === all.length) return [unit];
    const fields = Object.keys(unit.value as JsonObject).filter((field) => field !== 'dropIns');
    if (left.length === 0 && fields.length === 1) return [];
    return [
      assemble(unit, [
        ...fields.map((field): Placed => [[field], within(unit, [field])]),
        ...left.map((dropIn, index): Placed => [['dropIns', index], dropIn]),
      ]),
    ];
  }

  private index(): void {
    const add = (path: string, item: Located): void => {
      const text = textAt(item, ['content']);
      if (text) this.byPath.set(path, new CarriedFile(path, item, text));
    };
    for (const file of this.files) add(textIn(file.value, ['path']), file);
    for (const unit of this.units) {
      add(unitPath(unit), unit);
      for (const dropIn of itemsAt(unit, ['dropIns'])) add(dropInPath(unit, dropIn), dropIn);
    }
  }

  /** A file with `ifExists: Keep` is stored aside, and a rule of systemd-tmpfiles names its real place. */
  private restoreKeptFiles(): void {
    const rules = (this.find(KEEP_RULES)?.lines() ?? []).map(({ value }) => /^C (.+) - - - - (\S+)$/.exec(value) ?? []);
    const places = new Map(rules.map(([, word = '', stored = '']) => [stored, pathOfWord(word)]));
    if (places.size === 0 || [...places].some(([stored, path]) => path === undefined || !this.find(stored))) return;
    this.take(KEEP_RULES);
    this.files = this.files.map((file) => {
      const path = places.get(textIn(file.value, ['path']));
      if (path === undefined) return file;
      const kept = locatedAt<JsonObject>({ path, ifExists: 'Keep' }, file.at(['path']));
      return overlay(withValue(file, file.value as JsonObject), kept);
    });
    this.index();
  }
}

function unitPath({ value }: Located): string {
  return `${UNIT_FOLDER}/${textIn(value, ['name'])}`;
}

function dropInPath(unit: Located, { value }: Located): string {
  return `${unitPath(unit)}.d/${textIn(value, ['name'])}`;
}

function pathOfWord(word: string): string | undefined {
  const path = word
    .replace(/^"(.*)"$/, '$1')
    .replace(/\\(.)/g, '$1')
    .replaceAll('%%', '%');
  return unitWord(path) === word ? path : undefined;
}
