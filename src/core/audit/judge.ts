// Judges one requirement on one node.
import { parseDuration } from '../values/duration.ts';
import { parseIp } from '../values/ip.ts';
import { sameJson, type Json } from '../values/json.ts';
import type { Absent, AuditedNode, FileFacts, Unseen } from './audited-node.ts';
import { isSet, type KubeletView, type Sighting, type Source } from './kubelet-view.ts';
import { HARMLESS_SUITES, STRONG_SUITES } from './requirements.ts';
import type { Expectation, FieldRequirement, Requirement } from './requirements.ts';

/** `manual` means that no value can decide, and `unknown` that the value was not seen. */
export type Result = 'pass' | 'fail' | 'manual' | 'unknown';

export interface Judgement extends Partial<Source> {
  result: Result;
  value?: Json | undefined;
  reason?: string | undefined;
}

export interface Subject {
  node: AuditedNode;
  kubelet: KubeletView | Unseen;
}

const NO_FILES: Unseen = { unseen: "the node's files were not read" };
const NO_PROXY: Unseen = { unseen: 'kube-proxy was not read' };

export function judge(requirement: Requirement, { node, kubelet }: Subject): Judgement {
  if (requirement.kind === 'mode' || requirement.kind === 'owner') return judgeFiles(requirement, node);
  if (requirement.kind === 'proxy-metrics') return judgeProxy(node);
  if ('unseen' in kubelet) return undecided(kubelet);
  if (requirement.kind === 'field') return judgeField(requirement, kubelet);
  const { value, ...flag } = kubelet.flag(requirement.flag);
  // Each node has its own value, which would keep nodes from being grouped.
  return decide({ ...flag, value: isSet(value) ? 'set' : undefined }, !isSet(value));
}

function undecided(why: Unseen | Absent): Judgement {
  return 'unseen' in why ? { result: 'unknown', reason: why.unseen } : { result: 'manual', reason: why.absent };
}

function decide({ value, source, doubt }: Sighting, passes: boolean): Judgement {
  return doubt === undefined ? { result: passes ? 'pass' : 'fail', value, ...source } : undecided({ unseen: doubt });
}

function judgeField({ setting, expect }: FieldRequirement, kubelet: KubeletView): Judgement {
  if (expect.is === 'own-certificate') return judgeCertificate(kubelet);
  const sighting = expect.is === 'gate-on' ? kubelet.gate(setting.split('.')[1]!) : kubelet.field(setting);
  const judgement = decide(sighting, meets(sighting.value, expect));
  if (expect.is !== 'strong-suites' || judgement.result === 'pass') return judgement;
  const oldest = kubelet.field('tlsMinVersion');
  if (oldest.value !== 'VersionTLS13' || oldest.doubt !== undefined) return judgement;
  return { result: 'pass', reason: 'only TLS 1.3 is on, whose suites are all strong' };
}

function meets(value: Json | undefined, expect: Expectation): boolean {
  switch (expect.is) {
    case 'equal':
      // Go leaves a zero out.
      return sameJson(value ?? (typeof expect.to === 'boolean' ? false : 0), expect.to);
    case 'at-least':
      return Number(value ?? 0) >= expect.to;
    case 'nonzero-duration':
      return typeof value === 'string' && (parseDuration(value) ?? 0n) !== 0n;
    case 'gate-on':
      return value === true;
    case 'strong-suites':
      return Array.isArray(value) && value.length > 0 && value.every(isStrongSuite);
    case 'set':
    case 'own-certificate':
      return isSet(value);
  }
}

function isStrongSuite(suite: Json): boolean {
  return typeof suite === 'string' && (STRONG_SUITES.includes(suite) || HARMLESS_SUITES.includes(suite));
}

function judgeCertificate(kubelet: KubeletView): Judgement {
  const [certificate, key] = [kubelet.field('tlsCertFile'), kubelet.field('tlsPrivateKeyFile')];
  const requested = kubelet.field('serverTLSBootstrap');
  if (requested.value === true && requested.doubt === undefined) {
    return { result: 'manual', reason: 'serverTLSBootstrap requests the certificate: see that requests are approved' };
  }
  const hasOwnName = typeof certificate.value === 'string' && certificate.value.endsWith('/kubelet.crt');
  if (certificate.source.layer === 'unknown' && hasOwnName) {
    return undecided({ unseen: '/configz shows the same path for a certificate that the kubelet signed itself' });
  }
  const hasPair = isSet(certificate.value) && isSet(key.value);
  const doubt = certificate.doubt ?? key.doubt ?? (hasPair ? undefined : requested.doubt);
  return decide({ ...certificate, value: hasPair ? 'set' : undefined, doubt }, hasPair);
}

function judgeFiles(requirement: Extract<Requirement, { kind: 'mode' | 'owner' }>, node: AuditedNode): Judgement {
  if (requirement.file === 'azure.json') return undecided({ unseen: 'nodetailor does not read azure.json' });
  const files = node.files?.[requirement.file] ?? NO_FILES;
  if (!Array.isArray(files)) return undecided(files);
  if (files.length === 0) return undecided({ absent: 'the node uses no such file' });

  const isWrong = ({ mode, uid, gid }: FileFacts): boolean =>
    requirement.kind === 'mode' ? (mode & 0o7777 & ~requirement.widest) !== 0 : uid !== 0 || gid !== 0;
  const describe = ({ mode, uid, gid }: FileFacts): string =>
    requirement.kind === 'mode' ? (mode & 0o7777).toString(8) : `${uid}:${gid}`;
  const wrong = files.filter(isWrong);
  if (wrong.length === 0) return { result: 'pass' };
  const value = [...new Set(wrong.map(describe))].join(', ');
  return { result: 'fail', value, layer: 'file', file: wrong.map(({ path }) => path).join(', ') };
}

function judgeProxy({ kubeProxy = NO_PROXY }: AuditedNode): Judgement {
  if ('unseen' in kubeProxy || 'absent' in kubeProxy) return undecided(kubeProxy);
  const { metricsBindAddress: value, source: file } = kubeProxy;
  if (!value) return { result: 'pass', layer: 'default' };
  return { result: isLoopback(value) ? 'pass' : 'fail', value, layer: file ? 'file' : 'flag', file };
}

/** kube-proxy takes the address with or without a port. */
function isLoopback(address: string): boolean {
  const host = parseIp(address) ? address : address.replace(/:\d+$/, '').replace(/^\[(.*)\]$/, '$1');
  return host === 'localhost' || host === '::1' || (host.startsWith('127.') && parseIp(host) !== undefined);
}
