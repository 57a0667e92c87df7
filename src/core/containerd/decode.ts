// Reads a configuration as one release of containerd does: which keys it takes, ignores or exits on.
import { parseDuration } from '../values/duration.ts';
import { isObject, type Json, type JsonObject, type Path } from '../values/json.ts';
import { closest } from '../values/wording.ts';
import { nameOf, type Context, type Finding, type Read } from './finding.ts';
import { schemaOf, type KeyType, type TypeName } from './keys.ts';
import { CRI } from './names.ts';
import { explainUnknown } from './unknown-keys.ts';

export const RUNC_TYPE = /^io\.containerd\.runc\.v[12]$/;

export const TYPE_WORDS: Record<TypeName, string> = {
  string: 'text in quotes',
  bool: 'true or false, without quotes',
  int: 'a whole number, without quotes',
  uint: 'a whole number from 0, without quotes',
  float: 'a number with a decimal point',
  duration: 'a duration in quotes, such as "30s"',
  nanoseconds: 'a duration in quotes, such as "30s"',
  any: 'any value',
  list: 'a list in square brackets',
  table: 'a table',
};
/** Looking for what was meant takes time, and a large file of the wrong kind has an unknown key on every line. */
const MOST_UNKNOWN = 200;
const WHOLE_NAME_FIX = `Write the whole name in quotes, as in [plugins."${CRI}"].`;

export function decode(config: JsonObject, context: Context): { root: Read; findings: Finding[] } {
  const decoder = new Decoder(context);
  const root = decoder.table(config, schemaOf(context.release, context.version).file, [], []);
  return { root, findings: decoder.findings };
}

/** The whole name of the plugin that a name in `plugins` or `disabled_plugins` stands for. */
export function wholeName(name: string, { release, version }: Context): string | undefined {
  if (name.includes('.')) return version > 1 || release.isSecondGeneration ? name : undefined;
  if (version > 1) return undefined;
  const plugins = [...(schemaOf(release, version).file.keys.get('plugins')?.keys ?? [])];
  const named = plugins.filter(([whole]) => whole.endsWith(`.${name}`));
  return (named.find(([, { keys }]) => keys.size > 0) ?? named[0])?.[0] ?? `io.containerd.grpc.v1.${name}`;
}

/** containerd 1 wants a plugin's whole name wherever it stands. */
export function isMalformedName(name: string, { release, version }: Context): boolean {
  if (version === 1) return false;
  return release.isSecondGeneration ? !name.includes('.') : !/^io\.containerd\.[^.]*\./.test(name);
}

class Decoder {
  readonly findings: Finding[] = [];
  private unknownErrors = 0;

  constructor(private readonly context: Context) {}

  table(value: JsonObject, type: KeyType, path: Path, steps: readonly string[]): Read {
    const read: Read = { path, value, keys: new Map() };
    const isOpen = type.keys.has('*');
    for (const [written, child] of Object.entries(value)) {
      const where = [...path, written];
      const isPlugin = steps.length === 1 && steps[0] === 'plugins';
      const name = isPlugin ? this.pluginName(written, where) : this.keyName(written, type, where);
      if (name === undefined) continue;
      const childType = type.keys.get(isOpen ? '*' : name);
      const childSteps = [...steps, isOpen ? '*' : name];
      const found = childType && this.value(child, childType, where, childSteps);
      if (found) read.keys.set(name, found);
      if (childType || this.unknownErrors >= MOST_UNKNOWN) continue;
      const finding = explainUnknown({ path: where, steps: childSteps, value: child, parent: type }, this.context);
      if (finding) this.findings.push(finding);
      if (finding && !finding.warnOnly && !finding.ifOnlySome) this.unknownErrors++;
    }
    if (type.keys.has('runtime_type')) this.runcOptions(read);
    return read;
  }

  private value(value: Json, type: KeyType, path: Path, steps: readonly string[]): Read | undefined {
    if (!this.fits(value, type.type, path)) {
      const name = steps.findLast((step) => step !== '*');
      const subject = steps.at(-1) === '*' ? `Each entry of ${name}` : name;
      const message = `${subject} must be ${TYPE_WORDS[type.type]}.`;
      const fix = type.type === 'list' ? 'Write ["..."].' : `Write ${TYPE_WORDS[type.type]}.`;
      this.findings.push({ code: 'wrong-type', path, message, fix });
      return undefined;
    }
    if (type.type === 'table' && isObject(value)) return this.table(value, type, path, steps);
    const read: Read = { path, value, keys: new Map() };
    const itemType = type.keys.get('*');
    if (!Array.isArray(value) || !itemType) return read;
    for (const [index, item] of value.entries()) {
      const found = this.value(item, itemType, [...path, index], [...steps, '*']);
      if (found) read.keys.set(String(index), found);
    }
    return read;
  }

  private fits(value: Json, type: TypeName, path: Path): boolean {
    const { release, isFloat } = this.context;
    const isWhole = Number.isInteger(value) && !isFloat?.(path);
    const isDuration = typeof value === 'string' && parseDuration(value) !== undefined;
    const fitting: Record<TypeName, boolean> = {
      string: typeof value === 'string',
      bool: typeof value === 'boolean',
      int: isWhole,
      uint: isWhole && Number(value) >= 0,
      float: typeof value === 'number' && (release.isSecondGeneration || (isFloat?.(path) ?? true)),
      duration: isDuration || (isWhole && (release.isSecondGeneration || value === 0)),
      nanoseconds: isDuration || isWhole,
      any: true,
      list: Array.isArray(value),
      table: isObject(value) && Object.prototype.toString.call(value) !== '[object Date]',
    };
    return fitting[type];
  }

  /** `undefined` if it has been reported as ignored. */
  private keyName(written: string, table: KeyType, path: Path): string | undefined {
    if (table.keys.has(written) || table.keys.has('*')) return written;
    const match = [...table.keys].find(([name]) => name.toLowerCase() === written.toLowerCase());
    if (!match) return written;
    const [name, { isMoved }] = match;
    const lowerFirst = name.charAt(0).toLowerCase() + name.slice(1);
    const isRead = this.context.release.isSecondGeneration
      ? !isMoved
      : [name.toLowerCase(), name.toUpperCase(), lowerFirst].includes(written);
    const { isMerged } = this.context;
    const harm = isMerged ? "would not replace the node's own" : 'other tools may miss it, though containerd reads it';
    const message = `${written} has the wrong case, so ${isRead ? `${isMerged ? 'it ' : ''}${harm}` : 'containerd ignores it'}.`;
    this.findings.push({ code: 'unknown-field', path, message, fix: `Write ${name}.`, warnOnly: isRead && !isMerged });
    return isRead ? name : undefined;
  }

  private pluginName(written: string, path: Path): string | undefined {
    const { context } = this;
    if (isMalformedName(written, context)) {
      const exits = !context.release.isSecondGeneration;
      const message = `With version ${context.version}, containerd ${exits ? 'exits on' : 'ignores'} a short plugin name.`;
      this.findings.push({
        code: exits ? 'containerd-config' : 'containerd-ignores',
        path,
        message,
        fix: WHOLE_NAME_FIX,
      });
      return undefined;
    }
    const name = wholeName(written, context);
    if (name !== undefined) return name;
    const message = `Without version = 2, containerd ignores the table of ${nameOf(written, 'this plugin', context)}.`;
    this.findings.push({ code: 'containerd-ignores', path, message, fix: 'Start the file with version = 2.' });
    return undefined;
  }

  /** They are decoded only when a pod starts. Other shims have options of their own. */
  private runcOptions(runtime: Read): void {
    const options = runtime.keys.get('options');
    const type =
      runtime.keys.get('runtime_type')?.value ?? (runtime.path.at(-1) === 'runc' ? 'io.containerd.runc.v2' : '');
    if (!options || !isObject(options.value) || typeof type !== 'string' || !RUNC_TYPE.test(type)) return;
    const { runc } = schemaOf(this.context.release, this.context.version);
    options.keys.clear();
    for (const [written, value] of Object.entries(options.value)) {
      const path = [...options.path, written];
      const name = this.keyName(written, runc, path);
      if (name === undefined) continue;
      const optionType = runc.keys.get(name);
      const found = optionType && this.value(value, optionType, path, [name]);
      if (found) options.keys.set(name, found);
      if (optionType || value === '' || value === 0) continue;
      const meant = closest(name, runc.keys.keys());
      const message = `runc's shim has no ${nameOf(name, 'such', this.context)} option, and ignores it.`;
      const fix = meant ? `Did you mean ${meant}?` : 'Remove it, unless another program reads it.';
      this.findings.push({ code: 'unknown-field', path, message, fix, warnOnly: !meant, ifOnlySome: 'drop' });
    }
  }
}
