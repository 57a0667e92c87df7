// Rules about one profile that its schema cannot state.
import { locatedAt, type Located } from '../formats/located.ts';
import { readToml } from '../formats/toml.ts';
import { listSetting, malformedLines, parseUnit } from '../formats/unit.ts';
import { cleartextCredentials } from '../values/cleartext.ts';
import { parseDuration } from '../values/duration.ts';
import { requirementsOf, type LabelSelector } from '../k8s/selector.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { asObject, type Json, type Path } from '../values/json.ts';
import { normaliseSysctl } from '../values/names.ts';
import { taintIdentity } from '../k8s/taint.ts';
import { checkGates } from './gate-rules.ts';
import { credentialsInHosts } from './hosts-credentials.ts';
import { checkLabels, checkTaints } from './label-and-taint-rules.ts';
import { checkReferences } from './reference-rules.ts';
import { ROLLOUT_DEFAULTS } from './rollout-defaults.ts';
import type { ProfileSpec, UnitSpec } from './schema.ts';
import { checkSplitArguments } from './split-arguments.ts';
import { checkWindows } from './window-rules.ts';

type Spec = Located<ProfileSpec>;

/** Where nodetailor keeps files of its own, on a node or in `--out`. */
const RESERVED_PATHS = [
  /^\/(etc|run|var\/lib)\/nodetailor(\/|$)/,
  /\/\.nodetailor-/,
  /^\/etc\/(tmpfiles\.d\/nodetailor\.conf|default\/grub\.d\/zz-nodetailor\.cfg)$/,
  /^\/opt\/bin\/set-kernel-arguments\.sh$/,
  /^\/etc\/(default\/grub\.d\/zzz-nodetailor-boot\.cfg|grub\.d\/99_nodetailor|kernel\/install\.d\/zz-nodetailor\.install)$/,
  /^\/boot\/(grub2?|efi\/EFI\/[^/]+)\/nodetailor(\/|$)/,
];

/** A watchdog counts to 65,535 seconds. */
const LONGEST_BOOT = '18h';

export function checkProfileRules(spec: Spec): Diagnostic[] {
  const { kubelet, units = [] } = spec.value;
  return [
    ...repeats(spec),
    ...selectorValues(spec, spec.value.nodeSelector, ['nodeSelector']),
    ...checkLabels(spec),
    ...checkTaints(spec),
    ...mirrors(spec),
    ...hostsFiles(spec),
    ...checkReferences(spec),
    ...checkSplitArguments(spec),
    ...units.flatMap((unit, index) => [...unitText(spec, unit, ['units', index])]),
    ...inexactNumbers(spec, kubelet?.config ?? {}, ['kubelet', 'config']),
    ...rolloutTimes(spec),
    ...rebootTime(spec),
    ...checkWindows(spec),
    ...awaitedPods(spec),
    ...checkGates(spec),
    ...gateSelectors(spec),
    ...reservedPaths(spec),
  ];
}

function* repeats(spec: Spec): Iterable<Diagnostic> {
  const { files = [], units = [], registries = [], sysctls = {}, taints = [], bootstrap } = spec.value;
  const lists: [Path, string[]][] = [
    [['files'], files.map(({ path }) => path)],
    [['units'], units.map(({ name }) => name)],
    [['registries'], registries.map(({ host }) => host)],
    [['taints'], taints.map(taintIdentity)],
    [['bootstrap', 'taints'], (bootstrap?.taints ?? []).map(taintIdentity)],
    ...units.map((unit, i): [Path, string[]] => [
      ['units', i, 'dropIns'],
      (unit.dropIns ?? []).map(({ name }) => name),
    ]),
    ...registries.map((entry, i): [Path, string[]] => [
      ['registries', i, 'mirrors'],
      (entry.mirrors ?? []).map(({ url }) => url),
    ]),
  ];
  for (const [path, names] of lists) {
    yield* repeatsAmong(
      spec,
      names.map((name, index) => [[...path, index], name]),
    );
  }
  yield* repeatsAmong(
    spec,
    Object.keys(sysctls).map((name) => [['sysctls', name], normaliseSysctl(name)]),
  );
}

function* repeatsAmong(spec: Spec, entries: [Path, string][]): Iterable<Diagnostic> {
  const seen = new Map<string, Path>();
  for (const [path, name] of entries) {
    const earlier = seen.get(name);
    if (earlier) {
      const message = `${name} is already listed on line ${spec.at(earlier).line}.`;
      yield diagnose('duplicate-entry', spec.at(path), message, 'Merge the two entries.');
    }
    seen.set(name, path);
  }
}

function* selectorValues(spec: Spec, selector: LabelSelector | undefined, path: Path): Iterable<Diagnostic> {
  for (const [index, { operator, values = [] }] of (selector?.matchExpressions ?? []).entries()) {
    const needsValues = operator === 'In' || operator === 'NotIn';
    if (needsValues === values.length > 0) continue;
    const at = spec.at([...path, 'matchExpressions', index, 'operator']);
    const message = `The operator ${operator} ${needsValues ? 'needs' : 'takes no'} values.`;
    yield diagnose('invalid-value', at, message, needsValues ? 'Add values: [...].' : 'Remove the values.');
  }
}

function* awaitedPods(spec: Spec): Iterable<Diagnostic> {
  const selector = spec.value.rollout?.waitForPods;
  if (!selector) return;
  const path = ['rollout', 'waitForPods'];
  yield* selectorValues(spec, selector, path);
  if (requirementsOf(selector).length > 0) return;
  const message = 'rollout.waitForPods names no label, so it selects every pod, and no node would ever change.';
  yield diagnose('invalid-value', spec.at(path), message, 'Add matchLabels, such as {job: training}, or remove it.');
}

function* gateSelectors(spec: Spec): Iterable<Diagnostic> {
  for (const [index, { podsReady }] of (spec.value.rollout?.gates ?? []).entries()) {
    yield* selectorValues(spec, podsReady?.selector, ['rollout', 'gates', index, 'podsReady', 'selector']);
  }
}

function* mirrors(spec: Spec): Iterable<Diagnostic> {
  for (const [i, registry] of (spec.value.registries ?? []).entries()) {
    if (registry.testImage !== undefined && registry.mirrors?.[0]?.capabilities?.includes('pull') === false) {
      const message = 'No image comes through the first mirror, since it lacks the capability pull.';
      yield diagnose(
        'conflicting-settings',
        spec.at(['registries', i, 'testImage']),
        message,
        'Add pull, or remove testImage.',
      );
    }
    for (const [j, { url, capabilities, headers = {} }] of (registry.mirrors ?? []).entries()) {
      yield* cleartextCredentials(url, headers, () => spec.at(['registries', i, 'mirrors', j, 'url']));
      if (!capabilities || capabilities.includes('resolve')) continue;
      const at = spec.at(['registries', i, 'mirrors', j, 'capabilities']);
      yield diagnose(
        'mirror-not-resolving',
        at,
        `${url} is skipped when a tag is looked up.`,
        'Add resolve, if you trust it with tags.',
      );
    }
  }
}

function* hostsFiles(spec: Spec): Iterable<Diagnostic> {
  for (const [index, { path, content = '' }] of (spec.value.files ?? []).entries()) {
    const hosts = path.endsWith('/hosts.toml') ? readToml({ file: path, text: content }, []) : undefined;
    if (hosts) yield* credentialsInHosts(locatedAt(hosts.value, spec.at(['files', index, 'path'])));
  }
}

function* unitText(spec: Spec, unit: UnitSpec, path: Path): Iterable<Diagnostic> {
  const texts: [Path, string | undefined][] = [
    [[...path, 'content'], unit.content],
    ...(unit.dropIns ?? []).map(({ content }, index): [Path, string] => [
      [...path, 'dropIns', index, 'content'],
      content,
    ]),
  ];
  for (const [where, text] of texts) {
    const [line] = malformedLines(text ?? '');
    if (line === undefined && text?.trim() !== '') continue;
    // By its number, since a unit's environment may hold a secret.
    const message =
      line === undefined
        ? `A file of ${unit.name} is empty.`
        : `systemd cannot read line ${line} of this file of ${unit.name}.`;
    yield diagnose(
      'invalid-value',
      spec.at(where, line === undefined ? undefined : { line, column: 1 }),
      message,
      'Start with a [Section] line, then write Key=value lines.',
    );
  }

  if (unit.enabled !== true || unit.content === undefined) return;
  const directives = texts.flatMap(([, text]) => parseUnit(text ?? ''));
  if (
    ['WantedBy', 'RequiredBy', 'UpheldBy', 'Also', 'Alias'].some(
      (key) => listSetting(directives, 'Install', key).length > 0,
    )
  ) {
    return;
  }
  const message = `${unit.name} is enabled, but nothing would start it: it has no [Install] section.`;
  yield diagnose(
    'missing-setting',
    spec.at([...path, 'enabled']),
    message,
    'Add [Install] with WantedBy=multi-user.target.',
  );
}

/** JSON numbers above 2^53 change as they pass through nodetailor or the API server. */
function* inexactNumbers(spec: Spec, value: Json, path: Path): Iterable<Diagnostic> {
  if (typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER) {
    const message = `${spec.at(path).path} is too large for a profile to hold exactly.`;
    yield diagnose('invalid-value', spec.at(path), message, `Write at most ${Number.MAX_SAFE_INTEGER}.`);
  }
  const children = Array.isArray(value) ? [...value.entries()] : Object.entries(asObject(value));
  for (const [step, child] of children) yield* inexactNumbers(spec, child, [...path, step]);
}

function* rolloutTimes(spec: Spec): Iterable<Diagnostic> {
  const { stableFor = ROLLOUT_DEFAULTS.stableFor, verifyTimeout = ROLLOUT_DEFAULTS.verifyTimeout } =
    spec.value.rollout ?? {};
  if (parseDuration(stableFor)! < parseDuration(verifyTimeout)!) return;
  const message = `verifyTimeout (${verifyTimeout}) is not longer than stableFor (${stableFor}), so every change would be undone.`;
  yield diagnose('conflicting-settings', spec.at(['rollout']), message, 'Raise verifyTimeout.');
}

function* rebootTime(spec: Spec): Iterable<Diagnostic> {
  const { reboot, stableFor, rebootTimeout } = { ...ROLLOUT_DEFAULTS, ...spec.value.rollout };
  const lengthOf = (text = ''): bigint => parseDuration(text) ?? 0n;
  if (reboot === 'Never') return;
  if (lengthOf(rebootTimeout) > lengthOf(LONGEST_BOOT)) {
    const message = `rebootTimeout (${rebootTimeout}) is longer than a watchdog can wait.`;
    const fix = `Use ${LONGEST_BOOT} or less. It counts from the new boot's start, so not the wait for kured.`;
    yield diagnose('invalid-value', spec.at(['rollout', 'rebootTimeout']), message, fix);
  }
  if (lengthOf(stableFor) < lengthOf(rebootTimeout)) return;
  const message = `rebootTimeout (${rebootTimeout}) is not longer than stableFor (${stableFor}), so every boot would fall back.`;
  yield diagnose('conflicting-settings', spec.at(['rollout']), message, 'Raise rebootTimeout.');
}

function* reservedPaths(spec: Spec): Iterable<Diagnostic> {
  for (const [index, { path }] of (spec.value.files ?? []).entries()) {
    if (!RESERVED_PATHS.some((reserved) => reserved.test(path))) continue;
    yield diagnose(
      'file-conflict',
      spec.at(['files', index, 'path']),
      `${path} is one of nodetailor's own paths.`,
      'Choose another path.',
    );
  }
}
