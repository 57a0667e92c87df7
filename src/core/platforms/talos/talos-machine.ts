// Collects the sysctls, modules, files, mirrors and containerd settings of Talos's documents.
import { fromBase64 } from '../../formats/base64.ts';
import { itemsAt, within, withValue, type Located } from '../../formats/located.ts';
import { parseTaint } from '../../k8s/taint.ts';
import { lifetimeOf } from '../../kubelet/release.ts';
import { diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { formatMode } from '../../values/file-mode.ts';
import { forbiddenAs } from '../../values/forbidden-arguments.ts';
import { getAt, isObject, keysOf, type JsonObject } from '../../values/json.ts';
import { isSafeArgumentText, splitArguments } from '../../values/kernel-arguments.ts';
import { isLabelValue, isQualifiedName, LABEL_KEY_FIX, LABEL_VALUE_FIX } from '../../values/names.ts';
import { show } from '../../values/wording.ts';
import { checkHostName, hostOf, keyAt, loginLeftOut, placeRegistries } from '../mirror-lists.ts';
import type { Endpoint, HostSettings, MirrorList, Registries } from '../mirror-lists.ts';
import { textAt, type EmbeddedText } from '../pool-embedded.ts';
import { assemble, checkValue, readFields, type FieldTable, type Placed } from '../pool-fields.ts';
import { placeholderIn } from '../pool-placeholders.ts';
import type { Skipped, Unconverted } from '../pool.ts';
import {
  CONTAINERD_PART,
  FILE,
  KUBELET,
  MACHINE,
  mayCreate,
  MIRROR,
  MODULE,
  OWN_ARGUMENT,
  pagesOfKey,
  UNCONVERTED,
} from './talos-tables.ts';

export class TalosMachine implements Registries {
  readonly mirrors: MirrorList[] = [];
  readonly settings: HostSettings[] = [];
  readonly unconverted: Unconverted[] = [];
  readonly containerd: EmbeddedText[] = [];
  private readonly parts: Placed[] = [];
  private readonly withoutFallback = new Map<MirrorList, Located>();
  private modules = 0;
  private files = 0;

  constructor(
    private readonly skipped: Skipped[],
    private readonly diagnostics: Diagnostic[],
  ) {}

  spec(root: Located): Located<JsonObject> {
    for (const [list, skipFallback] of this.withoutFallback) this.makeLastTheServer(list, skipFallback);
    return assemble(root, [...this.parts, ...placeRegistries(this)]);
  }

  addMachine(machine: Located): void {
    this.check(machine, MACHINE);
    this.checkKubelet(within(machine, ['kubelet']), KUBELET, 'extraConfig');
    this.checkLabels(machine);
    this.addSysctls(within(machine, ['sysctls']));
    this.addSysfs(within(machine, ['sysfs']));
    this.addKernelArguments(within(machine, ['install', 'extraKernelArgs']));
    for (const module of itemsOf(within(machine, ['kernel', 'modules']))) this.addModule(module);
    for (const file of itemsOf(within(machine, ['files']))) this.addMachineFile(file);
    for (const [host, mirror] of entriesOf(within(machine, ['registries', 'mirrors']))) {
      this.check(mirror, MIRROR);
      const urls = itemsOf(within(mirror, ['endpoints']));
      this.addMirror(
        host,
        mirror,
        urls.flatMap((url) => this.endpoint(url, mirror)),
      );
    }
    for (const [host, config] of entriesOf(within(machine, ['registries', 'config']))) {
      this.check(config, { tls: { type: 'map' }, auth: { type: 'map' } });
      this.addTls(host, within(config, ['tls']), fromBase64);
      if (getAt(config.value, ['auth'])) this.unconverted.push(loginLeftOut(config.at(['auth'], 'key')));
    }
    for (const name of UNCONVERTED) {
      const part = within(machine, name.split('.'));
      const isSet = part.value === true || Object.keys(part.value ?? {}).length > 0;
      if (isSet) this.leaveOut(name.replace(/^.*\./, ''), part, `machine.${name}`);
    }
  }

  /** One of the documents that have a kind. */
  addDocument(document: Located): void {
    const { kind, name } = document.value as JsonObject;
    const named = withValue(within(document, ['name']), typeof name === 'string' ? name : '');
    if (kind === 'SysctlConfig') {
      this.check(document, { apiVersion: {}, kind: {}, params: { type: 'map' } });
      this.addSysctls(within(document, ['params']));
    }
    if (kind === 'KernelModuleConfig') this.addModule(document);
    if (kind === 'CRICustomizationConfig') this.addContainerd(document);
    if (kind === 'EtcFileConfig') this.addFile(withValue(named, `/etc/${named.value}`), document, 'contents', 'mode');
    if (kind === 'RegistryTLSConfig') this.addTls(named, document, (pem) => pem);
    if (kind === 'RegistryAuthConfig') this.unconverted.push(loginLeftOut(document.at([])));
    if (kind === 'RegistryMirrorConfig') this.addMirrorDocument(named, document);
  }

  check(map: Located, table: FieldTable): void {
    readFields(map, table, { platform: 'Talos', unknown: 'growing' }, this.diagnostics);
  }

  /** A name that is not in the table may be new in Talos, unless it is the kubelet's own. */
  checkKubelet(section: Located, table: FieldTable, configKey: string): void {
    if (!isObject(section.value)) return;
    const entries = Object.entries(section.value).filter(([name]) => {
      const home = lifetimeOf('fields', name) ? configKey : lifetimeOf('flags', name) && 'extraArgs';
      if (Object.hasOwn(table, name) || !home) return true;
      const [at, message] = [section.at([name], 'key'), `Talos has no setting ${name} here.`];
      this.diagnostics.push(diagnose('platform-refuses', at, message, `Move it under ${home}.`));
      return false;
    });
    this.check(withValue(section, Object.fromEntries(entries)), table);
  }

  private checkLabels(machine: Located): void {
    for (const name of ['nodeLabels', 'nodeTaints']) {
      for (const [key, field] of entriesOf(within(machine, [name]))) {
        if (typeof field.value === 'object') continue;
        const text = field.spelling([]) ?? String(field.value);
        if (placeholderIn(key.value) || placeholderIn(text)) continue;
        const refuse = (part: Located, what: string, fix: string): void => {
          const message = `Talos refuses ${what} in ${name}.`;
          this.diagnostics.push(diagnose('invalid-value', part.at([]), message, fix));
        };
        if (!isQualifiedName(key.value)) refuse(key, `the key ${show(key.value)}`, LABEL_KEY_FIX);
        if (name === 'nodeLabels' && !isLabelValue(text)) refuse(field, show(text), LABEL_VALUE_FIX);
        if (name === 'nodeTaints' && !parseTaint(text.includes(':') ? `key=${text}` : `key:${text}`)) {
          refuse(field, show(text), 'Write value:Effect, with the effect NoSchedule, PreferNoSchedule or NoExecute.');
        }
      }
    }
  }

  private leaveOut(name: string, part: Located, what: string): void {
    this.unconverted.push({ name, at: part.at([], 'key'), message: `A profile has no place for ${what}.` });
  }

  private addSysctls(map: Located): void {
    for (const [{ value: name }, field] of entriesOf(map)) {
      // Talos reads an unquoted number as the text that was written.
      const text = typeof field.value === 'object' ? field.value : (field.spelling([]) ?? String(field.value));
      this.parts.push([['sysctls', name], withValue(field, text)]);
    }
  }

  private addSysfs(map: Located): void {
    let index = 0;
    for (const [{ value: key }, field] of entriesOf(map)) {
      const [pages, count] = [pagesOfKey(key), typeof field.value === 'object' ? '' : String(field.value)];
      if (pages && /^\d+$/.test(count)) {
        this.parts.push([['hugepages', index++], withValue(field, { ...pages, count: Number(count) })]);
      } else {
        this.leaveOut('sysfs', field, 'this entry of machine.sysfs');
      }
    }
  }

  private addKernelArguments(list: Located): void {
    let count = 0;
    for (const item of itemsOf(list)) {
      if (typeof item.value === 'string' && isPortableArgument(item.value)) {
        this.parts.push([['kernelArguments', count++], item]);
      } else {
        this.leaveOut('extraKernelArgs', item, 'this entry of machine.install.extraKernelArgs');
      }
    }
  }

  private addModule(module: Located): void {
    this.check(module, MODULE);
    const [name, parameters] = [within(module, ['name']), within(module, ['parameters'])];
    if (typeof name.value === 'string') this.parts.push([['kernelModules', this.modules++], name]);
    if (itemsOf(parameters).length > 0) this.leaveOut('module-parameters', parameters, "a module's parameters");
  }

  private addMachineFile(file: Located): void {
    this.check(file, FILE);
    const [path, op] = [within(file, ['path']), within(file, ['op'])];
    if (typeof path.value !== 'string') return;
    if (!checkValue(op, { oneOf: ['create', 'append', 'overwrite'] }, 'Talos', this.diagnostics)) return;
    if (path.value === CONTAINERD_PART) {
      this.addContainerd(file);
    } else if (op.value === 'append') {
      this.skipped.push({ at: file.at([]), reason: `${path.value} is appended to a file on the node` });
      this.leaveOut('append', op, 'text that is appended to a file');
    } else if (op.value === 'create' && !mayCreate(path.value) && !placeholderIn(path.value)) {
      const message = `Talos can create a file only under /var, and does not finish booting with ${path.value}.`;
      const fix = `Move it under /var, or overwrite a file that exists. containerd's settings go in ${CONTAINERD_PART}.`;
      this.diagnostics.push(diagnose('platform-refuses', path.at([]), message, fix));
    } else {
      this.addFile(path, file, 'content', 'permissions');
    }
  }

  private addFile(path: Located, file: Located, contentKey: string, modeKey: string): void {
    const [content, mode] = [within(file, [contentKey]), within(file, [modeKey])];
    const to = ['files', this.files++];
    this.parts.push([[...to, 'path'], path], [[...to, 'content'], withValue(content, content.value ?? '')]);
    if (typeof mode.value !== 'number') return;
    this.parts.push([[...to, 'mode'], withValue(mode, formatMode(mode.value & 0o777))]);
  }

  private addContainerd(holder: Located): void {
    const text = textAt(holder, ['content']);
    if (text) this.containerd.push(text);
  }

  private addMirrorDocument(host: Located<string>, document: Located): void {
    this.check(document, { apiVersion: {}, kind: {}, name: {}, endpoints: { type: 'list' }, skipFallback: {} });
    const endpoints = itemsOf(within(document, ['endpoints'])).flatMap((item) => {
      this.check(item, { url: {}, overridePath: { type: 'boolean' } });
      const url = within(item, ['url']);
      if (!isObject(item.value)) return [];
      if (typeof url.value !== 'string' || /^https?:\/\//.test(url.value) || placeholderIn(url.value)) {
        return this.endpoint(url, item);
      }
      const message = "Talos refuses an endpoint's url that has no scheme.";
      this.diagnostics.push(diagnose('invalid-value', url.at([]), message, 'Start it with https:// or http://.'));
      return [];
    });
    this.addMirror(host, document, endpoints);
  }

  private endpoint(url: Located, holder: Located): Endpoint[] {
    if (!checkValue(url, { type: 'string' }, 'Talos', this.diagnostics)) return [];
    const overridePath = within(holder, ['overridePath']);
    return [{ url: url as Located<string>, overridePath: overridePath.value === true ? overridePath : undefined }];
  }

  private addMirror(host: Located<string>, mirror: Located, endpoints: Endpoint[]): void {
    const list = { host, endpoints };
    if (checkHostName(host, this.diagnostics)) this.mirrors.push(list);
    const skipFallback = within(mirror, ['skipFallback']);
    if (skipFallback.value === true) this.withoutFallback.set(list, skipFallback);
  }

  /** That is how Talos skips the fallback. A profile's server is only a URL, with no settings. */
  private makeLastTheServer(list: MirrorList, skipFallback: Located): void {
    const last = list.endpoints.at(-1);
    const url = last?.url.value ?? '';
    const hasSettings = this.settings.some(({ host }) => [hostOf(url), '*'].includes(host.value.toLowerCase()));
    if (last && /^https?:\/\/[^@]+$/.test(url) && !last.overridePath && !hasSettings) {
      Object.assign(list, { server: last.url, endpoints: list.endpoints.slice(0, -1) });
    } else {
      this.leaveOut('skipFallback', skipFallback, 'skipFallback');
    }
  }

  private addTls(host: Located<string>, tls: Located, decode: (text: string) => string | undefined): void {
    const [ca, skipVerify] = [within(tls, ['ca']), within(tls, ['insecureSkipVerify'])];
    const fields: HostSettings['fields'] = skipVerify.value === true ? { skipVerify } : {};
    if (typeof ca.value === 'string' && ca.value !== '') fields.ca = withValue(ca, decode(ca.value) ?? ca.value);
    if (checkHostName(host, this.diagnostics)) this.settings.push({ host, fields });
    const identity = within(tls, ['clientIdentity']);
    if (identity.value !== null) this.leaveOut('registry-tls', identity, "a registry's client certificate");
  }
}

function itemsOf(list: Located): Located[] {
  return itemsAt(list).filter(({ value }) => value !== null);
}

function entriesOf(map: Located): [key: Located<string>, value: Located][] {
  return keysOf(map.value).map((key) => [keyAt(map, key), within(map, [key])]);
}

function isPortableArgument(text: string): boolean {
  const words = splitArguments(text);
  const isPortable = (word: string): boolean => !OWN_ARGUMENT.test(word) && !forbiddenAs(word);
  return words.length > 0 && isSafeArgumentText(text) && words.every(isPortable);
}
