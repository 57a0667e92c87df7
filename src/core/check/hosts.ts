// containerd's hosts.toml.
import type { Located } from '../formats/located.ts';
import { withScheme } from '../platforms/from-hosts.ts';
import { credentialsInHosts } from '../profile/hosts-credentials.ts';
import { asWarning, diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { parseDuration } from '../values/duration.ts';
import { asObject, isObject, own, type Json, type JsonObject, type Path } from '../values/json.ts';
import { chooseFrom, closest, listOf, show } from '../values/wording.ts';

const CAPABILITIES = ['pull', 'resolve', 'push', 'referrers'];

const isText = (value: Json): value is string => typeof value === 'string';
const isTextList = (value: Json): value is string[] => Array.isArray(value) && value.every(isText);
const isTextOrList = (value: Json): boolean => isText(value) || isTextList(value);
const isSwitch = (value: Json): boolean => typeof value === 'boolean';
const isClient = (item: Json): boolean => isText(item) || (isTextList(item) && item.length === 2);

type Setting = [isValid: (value: Json) => boolean, wanted: string];

const HOST_SETTINGS: Record<string, Setting> = {
  capabilities: [isTextList, 'a list such as ["pull", "resolve"]'],
  ca: [isTextOrList, 'a path, or a list of paths'],
  client: [
    (value) => isText(value) || (Array.isArray(value) && value.every(isClient)),
    'a path, or a list of paths or pairs',
  ],
  skip_verify: [isSwitch, 'true or false, without quotes'],
  override_path: [isSwitch, 'true or false, without quotes'],
  header: [(value) => isObject(value) && Object.values(value).every(isTextOrList), 'a table of text values'],
  dial_timeout: [
    (value) => value === '' || (isText(value) && parseDuration(value) !== undefined),
    'a duration such as "5s"',
  ],
};
const FILE_SETTINGS: Record<string, Setting> = {
  ...HOST_SETTINGS,
  server: [isText, 'a URL in quotes'],
  host: [
    (value) => isObject(value) && Object.values(value).every(isObject),
    'tables such as [host."https://mirror.example.com"]',
  ],
};

export function checkHosts(document: Located<JsonObject>): Diagnostic[] {
  const { server, host } = document.value;
  const diagnostics = [...checkTable(document, document.value, [], FILE_SETTINGS), ...credentialsInHosts(document)];
  if (typeof server === 'string' && server !== '') diagnostics.push(...checkUrl(document, server, ['server']));
  if (host === undefined && Object.keys(document.value).length > 0) {
    const message = 'There is no [host] table, so containerd 1.6 and most of 1.7 ignore the whole file.';
    diagnostics.push(asWarning(diagnose('invalid-hosts-file', document.at([]), message, 'End it with a line [host].')));
  }

  for (const [url, table] of Object.entries(asObject(host))) {
    if (!isObject(table)) continue;
    const path = ['host', url];
    diagnostics.push(...checkUrl(document, url, path), ...checkTable(document, table, path, HOST_SETTINGS));
    const { capabilities = [] } = table;
    if (
      isTextList(capabilities) &&
      capabilities.length > 0 &&
      !capabilities.some((name) => name.toLowerCase() === 'resolve')
    ) {
      const message = `${url} is skipped when a tag is looked up.`;
      diagnostics.push(
        diagnose(
          'mirror-not-resolving',
          document.at([...path, 'capabilities']),
          message,
          'Add "resolve", if you trust it with tags.',
        ),
      );
    }
  }
  return diagnostics;
}

function dropsFile(document: Located<JsonObject>, path: Path, problem: string, fix: string): Diagnostic {
  return diagnose('invalid-hosts-file', document.at(path), `${problem}, so containerd ignores the whole file.`, fix);
}

function* checkTable(
  document: Located<JsonObject>,
  table: JsonObject,
  path: Path,
  settings: Record<string, Setting>,
): Iterable<Diagnostic> {
  for (const [key, value] of Object.entries(table)) {
    const where = [...path, key];
    const setting = own(settings, key);
    if (!setting) {
      const names = Object.keys(settings);
      const meant = closest(key, names);
      let fix = meant === undefined ? `The settings here are ${listOf(names)}.` : `Did you mean ${meant}?`;
      if (key === 'server') fix = 'Move it above the first [host] table.';
      else if (meant === undefined && isObject(value) && path.length > 0) {
        fix = 'Put the whole URL in quotes: [host."https://..."].';
      }
      yield diagnose(
        'unknown-field',
        document.at(where),
        `containerd has no setting ${key} here, and ignores it.`,
        fix,
      );
    } else if (!setting[0](value)) {
      yield dropsFile(document, where, `${key} has the wrong form`, `Write ${setting[1]}.`);
    } else if (key === 'capabilities') {
      yield* checkCapabilities(document, value as string[], where);
    }
  }
}

function* checkCapabilities(document: Located<JsonObject>, names: string[], path: Path): Iterable<Diagnostic> {
  for (const name of names) {
    if (!CAPABILITIES.includes(name.toLowerCase())) {
      yield dropsFile(document, path, `${show(name)} is not a capability`, chooseFrom(name, CAPABILITIES.slice(0, 3)));
    } else if (name.toLowerCase() === 'referrers') {
      const message = 'Only recent containerd releases know "referrers"; older ones ignore the whole file.';
      yield asWarning(
        diagnose(
          'invalid-hosts-file',
          document.at(path),
          message,
          "Check your containerd's documentation, or remove it.",
        ),
      );
    }
  }
}

function* checkUrl(document: Located<JsonObject>, text: string, path: Path): Iterable<Diagnostic> {
  const fix = 'Write https://host or http://host, with an optional port and path.';
  const url = withScheme(text);
  if (/\s/.test(url) || !URL.canParse(url)) {
    yield dropsFile(document, path, `${show(text)} is not a URL`, fix);
  } else if (!/^https?:\/\/[^/]/.test(url) || /:\/\/.*:\/\//.test(url)) {
    yield diagnose('ignored-value', document.at(path), `containerd cannot reach ${show(text)}.`, fix);
  }
}
