import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { FlagType } from '../../src/core/kubelet/release.ts';
import { setAt, type JsonObject } from '../../src/core/values/json.ts';
import { readConfigFields } from './go-types.ts';
import { gateText, type Snapshot } from './snapshot.ts';

/** Hidden flags are missing from `--help`, so their types are stated here. */
const HIDDEN_FLAG_TYPES: Record<string, string> = {
  'azure-container-registry-config': 'string',
  'iptables-drop-bit': 'int32',
  'iptables-masquerade-bit': 'int32',
};

/** Our names for the placeholders that `--help` prints after a flag, where they differ. */
const TYPE_NAMES: Record<string, FlagType> = {
  int: 'int64',
  Level: 'level',
  RuntimeDefault: 'bool',
  '[]v1.Taint': 'taints',
  colonSeparatedMultimapStringString: 'headers',
  mapStringBool: 'switches',
  mapStringString: 'map',
  'pattern=N,...': 'modules',
  strings: 'list',
  'version[=true]': 'version',
};

interface Observation {
  configz: JsonObject;
  metrics: string[];
  log: string;
}

/** Asks a kubelet binary for everything that it knows. */
export function probeKubelet(kubelet: string): Snapshot {
  const help = spawnSync(kubelet, ['--help'], { encoding: 'utf8' }).stdout;
  const { configz, metrics, log } = observe(kubelet);
  return {
    fields: { ...readConfigFields(kubelet) },
    defaults: withoutSandboxSettings(configz),
    flags: flagTypes(help, log),
    gates: gates(kubelet, metrics),
    gateDependencies: {},
    cipherSuites: Object.fromEntries((help.match(/\bTLS_\w+/g) ?? []).map((name) => [name, true])),
  };
}

function observe(kubelet: string): Observation {
  const folder = mkdtempSync(join(tmpdir(), 'nodetailor-facts-'));
  try {
    const [config, log] = [join(folder, 'config.yaml'), join(folder, 'log')];
    writeFileSync(config, 'apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n');
    const flags = ['--anonymous-auth', '--authorization-mode=AlwaysAllow'];
    const env = { ...process.env, OBSERVE: '1', LOG: log };
    const run = spawnSync('lab/kubelet-verdict.sh', [kubelet, config, ...flags], { encoding: 'utf8', env });
    if (run.status !== 0) throw new Error(`${kubelet} did not start: ${run.stdout}${run.stderr}`);
    return { ...(JSON.parse(run.stdout) as Observation), log: readFileSync(log, 'utf8') };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** Undoes what the probe's own flags set, and the certificate paths that the kubelet fills in later. */
function withoutSandboxSettings(configz: JsonObject): JsonObject {
  setAt(configz, ['authentication', 'anonymous', 'enabled'], false);
  setAt(configz, ['authorization', 'mode'], 'Webhook');
  setAt(configz, ['logging', 'verbosity'], 0);
  delete configz.tlsCertFile;
  delete configz.tlsPrivateKeyFile;
  return configz;
}

function flagTypes(help: string, log: string): Record<string, string> {
  const types: Record<string, string> = {};
  for (const [, name, type = 'bool'] of help.matchAll(/^ {2,6}(?:-\w, )?--([\w-]+)(?: (\S+))?/gm)) {
    types[name!] = TYPE_NAMES[type] ?? type;
  }
  for (const [, name] of log.matchAll(/FLAG: --([\w-]+)=/g)) {
    const type = types[name!] ?? HIDDEN_FLAG_TYPES[name!];
    if (!type) throw new Error(`Add the hidden flag --${name} to HIDDEN_FLAG_TYPES.`);
    types[name!] = type;
  }
  return types;
}

function gates(kubelet: string, metrics: string[]): Record<string, string> {
  const entries = metrics.map((line) => {
    const [, name = '', stage, value] = /name="(\w+)",stage="(\w*)"\} (\d)/.exec(line) ?? [];
    const isOn = value === '1';
    return [name, gateText({ stage: stage || 'GA', default: isOn, locked: isLocked(kubelet, name, isOn) })];
  });
  return Object.fromEntries(entries) as Record<string, string>;
}

/** Gates are checked just before labels, so the forbidden label ends the kubelet before it does anything. */
function isLocked(kubelet: string, gate: string, isOn: boolean): boolean {
  const flags = [`--feature-gates=${gate}=${!isOn}`, '--node-labels=kubernetes.io/forbidden=x'];
  return spawnSync(kubelet, flags, { encoding: 'utf8' }).stderr.includes('feature is locked');
}
