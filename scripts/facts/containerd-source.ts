// Reads the keys and types of containerd's configuration from the Go structs of one tagged release.
import { spawnSync } from 'node:child_process';
import { dirname } from 'node:path';

/** A type for each key, whose steps are joined by `/`. */
export type Keys = Map<string, string>;
type Named = [folder: string, name: string];

const OWN_MODULE = /^github\.com\/containerd\/containerd(\/v2)?\//;
const LEFT_OUT = ['_test', '_windows', '_darwin', '_freebsd', '_other'].map((end) => `:!*${end}.go`);
const SCALARS: [RegExp, string][] = [
  [/^string$/, 'string'],
  [/^bool$/, 'bool'],
  [/^int\d*$/, 'int'],
  [/^uint\d*$/, 'uint'],
  [/^float\d+$/, 'float'],
  [/^time\.Duration$/, 'nanoseconds'],
  [/^(tomlext\.Duration|duration)$/, 'duration'],
  [/^(any|interface\{\}|toml\.Tree)$/, 'any'],
];

export class Source {
  private readonly packages = new Map<string, string>();
  private readonly keys: Keys = new Map();

  constructor(
    private readonly repository: string,
    private readonly tag: string,
  ) {}

  readKeys(): Keys {
    this.add('', this.folderWith('^type ProxyPlugin struct'), 'Config');
    this.keys.delete('plugins/*');
    const kinds = this.package(this.folderWith('GRPCPlugin .*= "io.containerd.grpc.v1"'));
    for (const file of this.filesWith('plugin.Registration{', 'vendor/github.com/containerd/*fs/*')) {
      const text = this.git('show', `${this.tag}:${file}`);
      for (const [, body = ''] of text.matchAll(/plugin\.Registration\{\n([^]*?)\n\t+\}\)/g)) {
        const field = (name: string): string | undefined => new RegExp(`^\\t\\t${name}: +(.+)`, 'm').exec(body)?.[1];
        const kind = new RegExp(`\\b${/\.(\w+)/.exec(field('Type') ?? '')?.[1]} .*= "(.+)"`).exec(kinds)?.[1];
        const [id, config] = [field('ID'), field('Config')];
        if (!kind || !id) continue;
        const key = `plugins/${kind}.${this.constant(dirname(file), id.replace(/,.*/, ''))}`;
        if (config) this.add(key, ...this.typeOf(dirname(file), config));
        else if (!this.keys.has(key)) this.keys.set(key, 'table');
      }
    }
    this.add('runc', this.folderWith('^type Options struct', 'runc/options/'), 'Options');
    this.keys.delete('');
    return this.keys;
  }

  private git(...args: string[]): string {
    return spawnSync('git', ['-C', this.repository, ...args], { encoding: 'utf8', maxBuffer: 1 << 28 }).stdout;
  }

  private filesWith(pattern: string, ...vendored: string[]): string[] {
    const search = (...paths: string[]): string => this.git('grep', '-l', pattern, this.tag, '--', ...paths);
    const own = search('*.go', ':!vendor', ':!integration', ':!cmd/containerd-shim*', ...LEFT_OUT);
    const lines = (own + vendored.map((path) => search(path)).join('')).split('\n');
    return lines.filter((line) => line.endsWith('.go')).map((line) => line.slice(this.tag.length + 1));
  }

  private folderWith(pattern: string, part = ''): string {
    const file = this.filesWith(pattern, 'vendor/github.com/containerd/containerd/api').find((each) =>
      each.includes(part),
    );
    if (!file) throw new Error(`${this.tag} has no ${pattern}`);
    return dirname(file);
  }

  private package(folder: string): string {
    const text =
      this.packages.get(folder) ?? this.git('grep', '-h', '', this.tag, '--', `:(glob)${folder}/*.go`, ...LEFT_OUT);
    this.packages.set(folder, text);
    return text;
  }

  /** Follows `alias.Name` to the package that declares it. */
  private resolve(folder: string, name: string): Named {
    const [alias = '', member] = name.split('.');
    if (member === undefined) return [folder, name];
    const imported = new RegExp(`^(?:\\t|import )(?:${alias} "(.+)"|"(.+/${alias})")`, 'm').exec(this.package(folder));
    const path = imported?.[1] ?? imported?.[2];
    if (!path) throw new Error(`${this.tag}: ${folder} does not import ${alias}`);
    return [OWN_MODULE.test(path) ? path.replace(OWN_MODULE, '') : `vendor/${path}`, member];
  }

  private constant(folder: string, expression: string): string {
    if (expression.startsWith('"')) return expression.slice(1, -1);
    const [home, name] = this.resolve(folder, expression);
    return new RegExp(`\\b${name} += "(.+)"`).exec(this.package(home))?.[1] ?? name;
  }

  /** The type of a struct literal, a call or a variable. */
  private typeOf(folder: string, expression: string): Named {
    const [, written = '', next] = /^&?([\w.]+)(.?)/.exec(expression) ?? [];
    const [home, name] = this.resolve(folder, written);
    if (next === '{') return [home, name];
    const pattern = next === '(' ? `^func ${name}\\(\\) \\*?([\\w.]+)` : `\\b${name} :?= (.+)`;
    const found = new RegExp(pattern, 'm').exec(this.package(home))?.[1];
    if (!found) throw new Error(`${this.tag}: the type of ${expression} in ${folder} is not known`);
    return next === '(' ? this.resolve(home, found) : this.typeOf(home, found);
  }

  private add(key: string, folder: string, written: string): void {
    const type = written.replace(/^\*/, '');
    const scalar = SCALARS.find(([pattern]) => pattern.test(type))?.[1];
    const [, container, element] = /^(\[\]|map\[string\])(.+)/.exec(type) ?? [];
    if (scalar) return void this.keys.set(key, scalar);
    if (element) {
      this.keys.set(key, container === '[]' ? 'list' : 'table');
      return this.add(`${key}/*`, folder, element);
    }
    const [home, name] = this.resolve(folder, type);
    const declared = new RegExp(`^type ${name} (?:struct ?\\{(\\}|[^]*?^\\})|(?:= )?(\\S+))`, 'm').exec(
      this.package(home),
    );
    if (!declared) throw new Error(`${this.tag}: ${home} does not declare ${name}`);
    if (declared[2]) return this.add(key, home, declared[2]);
    this.keys.set(key, 'table');
    for (const line of declared[1]?.split('\n') ?? []) {
      const [, field, fieldType] = /^\t([A-Z]\w*)(?: +([^\s`/]+))?/.exec(line) ?? [];
      const tag = /toml:"([^",]+)/.exec(line)?.[1];
      if (!field || tag === '-' || field.startsWith('XXX_')) continue;
      const isInlined = !fieldType && !tag;
      this.add(isInlined ? key : [key, tag ?? field].filter(Boolean).join('/'), home, fieldType ?? field);
    }
  }
}
