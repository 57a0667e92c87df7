// Kubermatic's machine-controller takes kubelet options as annotations on a Machine.
import { locatedAt, overlay, within, type Located } from '../formats/located.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { DURATION_FIX, parseDuration } from '../values/duration.ts';
import { cut, parseGoBool } from '../values/go-syntax.ts';
import { getAt, isObject, keysOf, own, setAt, type Json, type JsonObject, type Path } from '../values/json.ts';
import { chooseFrom, show } from '../values/wording.ts';
import { API_VERSION } from '../k8s/kinds.ts';
import { readProfile, type Profile } from '../profile/profile.ts';
import type { DocumentReader } from './reader.ts';

const ANNOTATION = /^v1\.kubelet-(config|featuregates|flags)\.machine-controller\.kubermatic\.io\/(.*)$/;

export const kubermaticReader: DocumentReader = {
  recognise: ({ group, value }) => group === 'cluster.k8s.io' || hasKubermaticAnnotations(value),
  read: (document) => [{ kind: 'kubermatic-machine', document }],
};

function hasKubermaticAnnotations(value: JsonObject): boolean {
  const annotations = getAt(value, ['metadata', 'annotations']);
  return (
    isObject(annotations) && Object.keys(annotations).some((key) => key.includes('.machine-controller.kubermatic.io/'))
  );
}

interface Option {
  path: Path;
  parse: (text: string) => Json | undefined;
  fix: string;
}

function pairs(field: string, separator: string, example: string): Option {
  const parse = (text: string): Json | undefined => {
    const items = text
      .split(',')
      .filter((item) => item.trim() !== '')
      .map((item) => cut(item, separator));
    if (!items.every((item) => item !== undefined)) return undefined;
    return Object.fromEntries(
      items.map(([key, value]) => [key.trim(), value.trim()]).filter(([key]) => key !== '__proto__'),
    ) as JsonObject;
  };
  return { path: ['kubelet', 'config', field], parse, fix: `Write pairs such as ${example}.` };
}

function count(field: string): Option {
  const parse = (text: string): Json | undefined => (/^[+-]?\d+$/.test(text.trim()) ? Number(text) : undefined);
  return { path: ['kubelet', 'config', field], parse, fix: 'Write a whole number.' };
}

function duration(field: string): Option {
  const parse = (text: string): Json | undefined =>
    parseDuration(text.trim()) === undefined ? undefined : text.trim();
  return { path: ['kubelet', 'config', field], parse, fix: DURATION_FIX };
}

function toggle(...path: string[]): Option {
  return { path, parse: parseGoBool, fix: 'Write "true" or "false".' };
}

const OPTIONS: Record<string, Record<string, Option>> = {
  config: {
    KubeReserved: pairs('kubeReserved', '=', 'cpu=500m,memory=1Gi'),
    SystemReserved: pairs('systemReserved', '=', 'cpu=500m,memory=1Gi'),
    EvictionHard: pairs('evictionHard', '<', 'memory.available<200Mi,nodefs.available<5%'),
    MaxPods: count('maxPods'),
    ImageGCHighThresholdPercent: count('imageGCHighThresholdPercent'),
    ImageGCLowThresholdPercent: count('imageGCLowThresholdPercent'),
    ImageMinimumGCAge: duration('imageMinimumGCAge'),
    ImageMaximumGCAge: duration('imageMaximumGCAge'),
    ContainerLogMaxFiles: count('containerLogMaxFiles'),
    ContainerLogMaxSize: { path: ['kubelet', 'config', 'containerLogMaxSize'], parse: (text) => text.trim(), fix: '' },
  },
  flags: { ExternalCloudProvider: toggle('bootstrap', 'external') },
  // That gate went in 1.29, and the field does its job.
  featuregates: { SeccompDefault: toggle('kubelet', 'config', 'seccompDefault') },
};

/** Where a profile's fields stand in a Machine's spec. */
const SPEC_FIELDS: [profile: Path, machine: Path][] = [
  [
    ['machine', 'kubeletVersion'],
    ['versions', 'kubelet'],
  ],
  [
    ['bootstrap', 'cloudProvider'],
    ['providerSpec', 'value', 'cloudProvider'],
  ],
  [
    ['bootstrap', 'ipFamily'],
    ['providerSpec', 'value', 'network', 'ipFamily'],
  ],
  [['bootstrap', 'taints'], ['taints']],
];

/** The profile that a Machine, MachineSet or MachineDeployment stands for. */
export function readKubermaticMachine(document: Located, diagnostics: Diagnostic[]): Profile {
  const template = getAt(document.value, ['spec', 'template']) === undefined ? [] : ['spec', 'template'];
  const name = getAt(document.value, ['metadata', 'name']) ?? 'kubermatic';
  const empty = { apiVersion: API_VERSION, kind: 'NodeProfile', metadata: { name }, spec: { bootstrap: {} } };
  let profile = locatedAt<JsonObject>(empty, document.at([]));
  const add = (path: Path, value: Json, source: Located): void => {
    const piece: JsonObject = {};
    setAt(piece, ['spec', ...path], value);
    profile = overlay(profile, locatedAt(piece, source.at([])));
  };

  for (const [path, machinePath] of SPEC_FIELDS) {
    const source = within(document, [...template, 'spec', ...machinePath]);
    if (source.value !== null && source.value !== '') add(path, source.spelling([]) ?? source.value, source);
  }
  const holders = template.length > 0 ? [[], template, [...template, 'spec']] : [[], ['spec']];
  for (const holder of holders) {
    const annotations = within(document, [...holder, 'metadata', 'annotations']);
    for (const key of keysOf(annotations.value)) {
      const source = within(annotations, [key]);
      const setting = readAnnotation(key, source, diagnostics);
      if (setting) add(...setting, source);
    }
  }
  return readProfile(profile, diagnostics);
}

function readAnnotation(key: string, source: Located, diagnostics: Diagnostic[]): [Path, Json] | undefined {
  const [, group, name = ''] = ANNOTATION.exec(key) ?? [];
  if (group === undefined || name === '__proto__') return undefined;
  const options = OPTIONS[group]!;
  const option =
    own(options, name) ?? (group === 'featuregates' ? toggle('kubelet', 'config', 'featureGates', name) : undefined);
  if (!option) {
    const message = `machine-controller has no option ${name}, and ignores it.`;
    diagnostics.push(diagnose('unknown-field', source.at([], 'key'), message, chooseFrom(name, Object.keys(options))));
    return undefined;
  }
  const text = source.spelling([]) ?? source.value;
  const value = typeof text === 'string' ? option.parse(text) : undefined;
  if (value !== undefined) return [option.path, value];
  diagnostics.push(
    diagnose('invalid-value', source.at([]), `${show(text)} is not a valid value for ${name}.`, option.fix),
  );
  return undefined;
}
