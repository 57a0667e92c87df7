// Turns what was read of a cluster's node into what an audit judges.
import { refusalOfNode } from '../change/refused-platforms.ts';
import { factsIn, inspectNode, type NodeFacts } from '../inspect/inspection.ts';
import { isWindows } from '../inspect/node.ts';
import { readingOfConfigz } from '../inspect/reading.ts';
import { ownersPath } from '../inspect/set-by.ts';
import { fieldOfFlag, FILE_FLAGS } from '../kubelet/flag-fields.ts';
import { layerConfig } from '../kubelet/layers.ts';
import { releaseOf } from '../kubelet/release.ts';
import { sameSetting } from '../kubelet/same-setting.ts';
import type { Fleet } from '../rollout/objects.ts';
import type { Report } from '../rollout/report/report.ts';
import { getAt, type JsonObject } from '../values/json.ts';
import type { AuditedNode, FileRole, SeenKubelet, Unseen } from './audited-node.ts';
import { JUDGED_PATHS } from './benchmarks.ts';

const CLIENT_CA = 'authentication.x509.clientCAFile';
const CERTIFICATE_FIELDS = ['tlsCertFile', 'tlsPrivateKeyFile'];
/** The pair that a kubelet signs itself, and then shows in `/configz` as if it had been given. */
const SELF_SIGNED = /\/kubelet\.(crt|key)$/;
/** With the two that stand in for a gate or a flag that is not seen. */
const DECIDING_PATHS = [...JUDGED_PATHS, ['featureGates', 'AllBeta'], ['authentication', 'webhook', 'enabled']];
const FILE_ROLES: readonly FileRole[] = [
  'kubelet-unit',
  'kubelet-config',
  'kubelet-kubeconfig',
  'client-ca',
  'proxy-kubeconfig',
];

export function auditedNodeOf(facts: NodeFacts, revisions: Fleet['revisions']): AuditedNode {
  const { node, configz, state } = facts;
  const report = factsIn(facts.inside)?.report;
  const outdated = report && 'config' in configz ? fieldsNotInEffect(report, configz.config) : [];
  const seen = kubeletOf(facts, outdated.length > 0);
  const priorities = (state?.spec.desired.profiles ?? []).map(
    ({ revision }) => revisions.get(revision)?.data.spec.priority ?? 0,
  );
  const highestPriority = priorities.length > 0 ? Math.max(...priorities) : undefined;
  const unchangeable = isWindows(node) ? 'they run Windows' : refusalOfNode(node)?.replace(/\.$/, '');
  const kubelet = 'unseen' in seen ? seen : { ...seen, highestPriority, unchangeable };

  if (!report?.exposure) {
    const unseen = { unseen: whyNotInside(facts) };
    const files = Object.fromEntries(FILE_ROLES.map((role) => [role, unseen]));
    return { name: node.name, labels: node.labels, kubelet, files, kubeProxy: unseen };
  }
  const { files, kubeProxy } = report.exposure;
  const isOtherCA = outdated.includes(CLIENT_CA) || 'unseen' in seen;
  const clientCA = isOtherCA ? { unseen: "the node's files may not name the CA that is in use" } : files['client-ca'];
  return { name: node.name, labels: node.labels, kubelet, files: { ...files, 'client-ca': clientCA }, kubeProxy };
}

/** `/configz` is the kubelet's own word. The node's files name the layers, but only while they agree with it. */
function kubeletOf(facts: NodeFacts, isOutdated: boolean): SeenKubelet | Unseen {
  const inspected = inspectNode(facts);
  if ('unread' in inspected) return { unseen: inspected.unread };
  const { source, report } = inspected.facts;
  const version = facts.node.kubeletVersion ?? report.machine.kubeletVersion;
  const setup = report.kubelet.running;
  if (source === 'configz') return { version, setup, isFlattened: true, flagsUnseen: whyNotInside(facts) };

  const known = {
    version,
    flagsUnseen: report.kubelet.supervisor?.name === 'k3s' ? "k3s does not show its kubelet's flags" : undefined,
    nameOfFile: (file: string) => (file.startsWith('/') ? ownersPath(file, report) : undefined),
  };
  if (!isOutdated) return { ...known, setup };
  const final = readingOfConfigz(facts.node, inspected.config);
  if ('unread' in final) return { unseen: final.unread };
  const flags = setup.flags.filter(({ name }) => !fieldOfFlag(name) && !FILE_FLAGS.includes(name));
  return { ...known, setup: { ...final.report.kubelet.running, flags }, isFlattened: true };
}

/** The fields in which the files differ from the running kubelet, as after an edit with no restart. */
function fieldsNotInEffect({ kubelet, machine }: Report, running: JsonObject): string[] {
  const release = releaseOf(machine.kubeletVersion);
  const { config } = layerConfig(kubelet.running, release);
  return DECIDING_PATHS.map((path) => path.join('.')).filter((name) => {
    const path = name.split('.');
    const [written, shown] = [getAt(config, path), getAt(running, path)];
    const isSelfSigned = CERTIFICATE_FIELDS.includes(name) && typeof shown === 'string' && SELF_SIGNED.test(shown);
    return !(isSelfSigned && !written) && !sameSetting(path, written, shown, release);
  });
}

function whyNotInside({ node, inside }: NodeFacts): string {
  if (isWindows(node)) return 'a Windows node shows only /configz';
  if (!inside) return 'only the node itself shows this: add --probe';
  return 'unread' in inside ? inside.unread : "the node's agent is too old to report this: add --probe";
}
