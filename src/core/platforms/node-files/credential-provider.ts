// A CredentialProviderConfig, judged as the kubelet judges it at its start.
import { within, type Located } from '../../formats/located.ts';
import { isGateOn } from '../../kubelet/gates.ts';
import { releaseOf } from '../../kubelet/release.ts';
import type { Code } from '../../values/codes.ts';
import { asWarning, diagnose, type Diagnostic } from '../../values/diagnostic.ts';
import { DURATION_FIX, parseDuration } from '../../values/duration.ts';
import { getAt, isObject, type Json, type Path } from '../../values/json.ts';
import { isQualifiedName, LABEL_KEY_FIX } from '../../values/names.ts';
import { formatVersion, type Minor } from '../../values/version.ts';
import { chooseFrom, closest, show } from '../../values/wording.ts';
import { checkValue, type FieldRule } from '../pool-fields.ts';
import type { Input } from '../reader.ts';

/** The first kubelet with each API version, behaviour and field. */
const API_VERSIONS: Readonly<Record<string, Minor>> = { v1alpha1: 20, v1beta1: 24, v1: 26 };
const REFUSES_UNKNOWN_FIELDS = 32;
const TOKEN_GATE = 'KubeletServiceAccountTokenForCredentialProviders';
const REQUEST_GROUP = 'credentialprovider.kubelet.k8s.io';
const ANNOTATION_LISTS = ['requiredServiceAccountAnnotationKeys', 'optionalServiceAccountAnnotationKeys'];

interface Field extends Pick<FieldRule, 'type' | 'oneOf'> {
  required?: true;
  since?: Minor;
  /** Of a map, or of each item of a list. A list without them holds text. */
  fields?: Fields;
}

type Fields = Readonly<Record<string, Field>>;

const TOKEN_ATTRIBUTES: Fields = {
  serviceAccountTokenAudience: { type: 'string', required: true },
  cacheType: { type: 'string', required: true, since: 34, oneOf: ['Token', 'ServiceAccount'] },
  requireServiceAccount: { type: 'boolean', required: true },
  requiredServiceAccountAnnotationKeys: { type: 'list' },
  optionalServiceAccountAnnotationKeys: { type: 'list' },
};

const PROVIDER: Fields = {
  name: { type: 'string', required: true },
  apiVersion: { type: 'string', required: true },
  matchImages: { type: 'list', required: true },
  defaultCacheDuration: { type: 'string', required: true },
  args: { type: 'list' },
  env: { type: 'list', fields: { name: { type: 'string' }, value: { type: 'string' } } },
  tokenAttributes: { type: 'map', since: 33, fields: TOKEN_ATTRIBUTES },
};

const CONFIG: Fields = {
  apiVersion: { type: 'string', required: true },
  kind: { type: 'string' },
  providers: { type: 'list', required: true, fields: PROVIDER },
};

export function readCredentialProviders(document: Located): Input[] {
  const judge = (version: Minor): Diagnostic[] => new Judge(document, version).run();
  return [{ kind: 'checked', format: 'CredentialProviderConfig', at: document.at([]), judge }];
}

class Judge {
  private readonly found: Diagnostic[] = [];

  constructor(
    private readonly document: Located,
    private readonly version: Minor,
  ) {}

  run(): Diagnostic[] {
    this.checkFields([], CONFIG);
    this.checkApiVersion(['apiVersion'], 'kubelet.config.k8s.io');
    const names = new Set<string>();
    const providers = this.valueAt(['providers']);
    for (const index of Array.isArray(providers) ? providers.keys() : []) {
      this.checkProvider(['providers', index], names);
    }
    return this.found;
  }

  private checkFields(path: Path, table: Fields): void {
    const map = this.valueAt(path) ?? {};
    if (!isObject(map)) return void this.holds(path, { type: 'map' });
    const fields = new Map(Object.entries(table).filter(([, { since = 0 }]) => since <= this.version));
    for (const name of Object.keys(map)) if (!fields.has(name)) this.reportUnknown([...path, name], name, table);
    for (const [name, field] of fields) {
      const [value, at] = [map[name] ?? '', [...path, name]];
      if (field.required && (value === '' || (Array.isArray(value) && value.length === 0))) {
        this.report('missing-setting', at, `The kubelet needs ${name} here, and exits without it.`, `Set ${name}.`);
      } else if ((map[name] ?? null) !== null && this.holds(at, field)) {
        this.checkInside(at, value, field);
      }
    }
  }

  private checkInside(path: Path, value: Json, { fields }: Field): void {
    if (isObject(value) && fields) this.checkFields(path, fields);
    for (const [index, item] of Array.isArray(value) ? value.entries() : []) {
      if (fields) this.checkFields([...path, index], fields);
      else if (item !== null) this.holds([...path, index], { type: 'string' });
    }
  }

  private reportUnknown(path: Path, name: string, table: Fields): void {
    const meant = closest(name, Object.keys(table));
    let fix = meant === undefined ? 'Remove it.' : `Did you mean ${meant}?`;
    if (meant === name) fix = `It needs kubelet ${formatVersion(table[name]?.since ?? 0)}.`;
    const refuses = this.version >= REFUSES_UNKNOWN_FIELDS;
    // A stray key in a variable may be a piece of its value.
    const mayBeSecret = meant === undefined && path.at(-3) === 'env';
    const field = mayBeSecret ? 'such field' : `field ${show(name)}`;
    const message = `Kubelet ${formatVersion(this.version)} has no ${field} here, and ${refuses ? 'exits on' : 'ignores'} it.`;
    const at = this.document.at(path, 'key');
    const shownPath = mayBeSecret ? this.document.at(path.slice(0, -1)).path : at.path;
    const diagnostic = diagnose('unknown-field', { ...at, path: shownPath }, message, fix);
    this.found.push(refuses ? { ...diagnostic, effect: 'refuses' } : diagnostic);
  }

  private checkApiVersion(path: Path, group: string): void {
    const written = this.textAt(path);
    const served = Object.entries(API_VERSIONS).filter(([, since]) => since <= this.version);
    const allowed = served.map(([name]) => `${group}/${name}`).reverse();
    if (!written || allowed.includes(written)) return;
    const message = `Kubelet ${formatVersion(this.version)} does not take the apiVersion ${show(written)} here.`;
    this.report('wrong-kind', path, message, chooseFrom(written, allowed));
  }

  private checkProvider(path: Path, names: Set<string>): void {
    const name = this.textAt([...path, 'name']);
    if (name && /[/ ]|^\.\.?$/.test(name)) {
      const fix = "Give the name of the plugin's file in --image-credential-provider-bin-dir, with no space or slash.";
      this.report('invalid-value', [...path, 'name'], `${show(name)} is not a provider's name.`, fix);
    } else if (name && names.has(name)) {
      const fix = 'Put all its matchImages in one entry.';
      this.report('duplicate-entry', [...path, 'name'], `Two providers have the name ${show(name)}.`, fix);
    }
    if (name) names.add(name);
    this.checkApiVersion([...path, 'apiVersion'], REQUEST_GROUP);

    const duration = this.textAt([...path, 'defaultCacheDuration']);
    if (duration && (parseDuration(duration) ?? -1n) < 0n) {
      const message = `defaultCacheDuration is ${show(duration)}, which is not a duration of zero or more.`;
      this.report('invalid-value', [...path, 'defaultCacheDuration'], message, DURATION_FIX);
    }
    for (const [at, pattern] of this.textsAt([...path, 'matchImages'])) this.checkPattern(at, pattern);
    if (
      isObject(this.valueAt([...path, 'tokenAttributes'])) &&
      this.version >= (PROVIDER.tokenAttributes?.since ?? 0)
    ) {
      this.checkTokenAttributes(path);
    }
  }

  /** The kubelet parses a pattern as what follows `https://` in a URL. */
  private checkPattern(path: Path, pattern: string): void {
    const host = (pattern.split(/[/?#]/)[0] ?? '').replace(/^.*@/, '');
    const fix =
      'Write a host, with a port and a path if needed. Only the host may hold "*", as in *.example.com:5000/team.';
    if (!/^(\[[^\]]*\]|[^\s\\^`{|}%[]*?)(:\d*)?$/.test(host) || /:[^:\]]*[^\d:\]][^:\]]*$/.test(host)) {
      this.report('invalid-value', path, `${show(pattern)} is not a pattern for images.`, fix);
    } else if (pattern.includes('://') || /\/.*\*/.test(pattern)) {
      const message = `${show(pattern)} matches no image, because it has a scheme, or a "*" in its path.`;
      this.found.push(asWarning(diagnose('ignored-value', this.document.at(path), message, fix)));
    }
  }

  private checkTokenAttributes(provider: Path): void {
    const path = [...provider, 'tokenAttributes'];
    if (!isGateOn(TOKEN_GATE, undefined, releaseOf(this.version))) {
      const message = `This kubelet exits on tokenAttributes unless the gate ${TOKEN_GATE} is on.`;
      const fix = "Make sure that the kubelet's configuration turns it on.";
      this.found.push(asWarning(diagnose('gate-required', this.document.at(path, 'key'), message, fix)));
    }
    for (const at of [['apiVersion'], [...provider, 'apiVersion']]) {
      if (this.textAt(at)?.endsWith('/v1') !== false) continue;
      this.report('conflicting-settings', at, 'tokenAttributes exists only in API version v1.', 'Use v1.');
    }
    const seen = new Set<string>();
    for (const [at, key] of ANNOTATION_LISTS.flatMap((list) => this.textsAt([...path, list]))) {
      if (!isQualifiedName(key.toLowerCase())) {
        this.report('invalid-value', at, `${show(key)} is not the key of an annotation.`, LABEL_KEY_FIX);
      } else if (seen.has(key)) {
        this.report('duplicate-entry', at, `The annotation ${show(key)} is listed twice.`, 'List it once.');
      }
      seen.add(key);
    }
    const needsAccount = [...path, 'requireServiceAccount'];
    if (
      this.valueAt(needsAccount) === false &&
      this.textsAt([...path, 'requiredServiceAccountAnnotationKeys']).length > 0
    ) {
      const message = 'requireServiceAccount cannot be false while annotations of the account are required.';
      this.report('conflicting-settings', needsAccount, message, 'Set it to true, or make the annotations optional.');
    }
  }

  private holds(path: Path, rule: FieldRule): boolean {
    return checkValue(within(this.document, path), rule, 'the kubelet', this.found);
  }

  private valueAt(path: Path): Json | undefined {
    return getAt(this.document.value, path);
  }

  private textAt(path: Path): string | undefined {
    const value = this.valueAt(path);
    return typeof value === 'string' ? value : undefined;
  }

  private textsAt(path: Path): [Path, string][] {
    const list = this.valueAt(path);
    if (!Array.isArray(list)) return [];
    return list.flatMap((item, index): [Path, string][] =>
      typeof item === 'string' ? [[[...path, index], item]] : [],
    );
  }

  private report(code: Code, path: Path, message: string, fix: string): void {
    this.found.push(diagnose(code, this.document.at(path), message, fix));
  }
}
