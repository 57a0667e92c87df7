// The provider's container in machine-controller-manager.
import type { Provider } from '../profile/provider.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { getAt, isObject, listAt, own, sameJson, type Json, type JsonObject } from '../values/json.ts';
import { listOf } from '../values/wording.ts';
import { inUse, putByName, type Mutation, type Subject } from './mutation.ts';
import { isSelfHosted } from './shoot.ts';

export const MANAGER = 'machine-controller-manager';
const KUBECONFIG_MOUNT = '/var/run/secrets/gardener.cloud/shoot/generic-kubeconfig';
const GENERIC_KUBECONFIG = `${KUBECONFIG_MOUNT}/kubeconfig`;
/** The targets of a self-hosted shoot: the cluster that the pod runs in, or none while that is being bootstrapped. */
const IN_CLUSTER = '';
const NO_TARGET = 'none';
const PORT = 10259;
const REQUESTS = { cpu: '10m', memory: '20Mi' };
const POD = ['spec', 'template', 'spec'];
const CONTAINERS = [...POD, 'containers'];
/** What an API server fills in. Taking it away again would be a patch that changes nothing. */
const CONTAINER_DEFAULTS: JsonObject = {
  resources: {},
  terminationMessagePath: '/dev/termination-log',
  terminationMessagePolicy: 'File',
};

type SidecarSpec = NonNullable<Provider['spec']['sidecar']>;

export function ensureSidecar(subject: Subject, { name: provider, spec }: Provider): Mutation {
  const { object, namespace } = subject;
  if (!spec.sidecar) return { edits: [], diagnostics: [] };
  if (!namespace) {
    const message = 'The sidecar has to be told its namespace, and this Deployment has none.';
    return {
      edits: [],
      diagnostics: [diagnose('missing-setting', object.at(['metadata']), message, 'Add metadata.namespace.')],
    };
  }
  const diagnostics: Diagnostic[] = [];
  const at = object.at(CONTAINERS);
  const name = `${MANAGER}-${provider}`;
  const running = containerNamed(inUse(subject), name);
  // An image that runs by a command may have no entrypoint.
  const inherited = running?.image === spec.sidecar.image ? programOf(running) : [];
  const { command = inherited } = spec.sidecar;
  if (!spec.sidecar.command && inherited.length > 0) {
    const message = `${name} keeps its command, ${inherited.join(' ')}, until its image changes or the provider sets sidecar.command.`;
    diagnostics.push(diagnose('needs-attention', at, message, "Set it to [] for the image's entrypoint."));
  }
  const target = targetKubeconfig(subject);
  const sidecar: JsonObject = { name, ...sidecarOf({ ...spec.sidecar, command }, namespace, target) };
  if (running && !sameJson(wordsOf(running), wordsOf(sidecar))) {
    const message = `The command line of ${name} changes, so ${MANAGER} restarts. No node does.`;
    diagnostics.push(diagnose('needs-attention', at, message, 'Check that its new pod becomes ready.'));
  }

  const extras = Object.entries(containerNamed(object.value, name) ?? {}).filter(([field]) => !(field in sidecar));
  const defaulted = extras.filter(([field, value]) => sameJson(value, own(CONTAINER_DEFAULTS, field)));
  const lost = extras.filter((extra) => !defaulted.includes(extra)).map(([field]) => field);
  if (lost.length > 0) {
    const message = `The container ${name} is replaced whole, and loses its ${listOf(lost)}.`;
    diagnostics.push(diagnose('left-out', at, message, 'Add them in a webhook that runs later.'));
  }
  const hasVolume = listAt(object.value, [...POD, 'volumes']).some((each) => getAt(each, ['name']) === 'kubeconfig');
  if (target === GENERIC_KUBECONFIG && !hasVolume) {
    const message = 'The sidecar mounts the volume kubeconfig, which this pod does not have.';
    diagnostics.push(
      diagnose('needs-attention', object.at(POD), message, "Add the volume with the shoot's generic kubeconfig."),
    );
  }
  const container = { ...sidecar, ...Object.fromEntries(defaulted) };
  return { edits: putByName(object.value, CONTAINERS, 'name', container), diagnostics };
}

function containerNamed(deployment: Json | undefined, name: string): JsonObject | undefined {
  return listAt(deployment, CONTAINERS)
    .filter(isObject)
    .find((container) => container.name === name);
}

function wordsOf(container: Json | undefined): Json[] {
  return [...listAt(container, ['command']), ...listAt(container, ['args'])];
}

/** The words of its command, up to the first flag. */
function programOf(container: JsonObject): string[] {
  const words = listAt(container, ['command']).filter((word) => typeof word === 'string');
  const firstFlag = words.findIndex((word) => word.startsWith('--'));
  return firstFlag < 0 ? words : words.slice(0, firstFlag);
}

function targetKubeconfig({ object, namespace, cluster }: Subject): string {
  if (cluster !== undefined) {
    if (!isSelfHosted(cluster)) return GENERIC_KUBECONFIG;
    return namespace === 'kube-system' ? IN_CLUSTER : NO_TARGET;
  }
  // Gardener gives its own container the same target.
  const words = wordsOf(containerNamed(object.value, MANAGER));
  const target = [IN_CLUSTER, NO_TARGET].find((each) => words.includes(`--target-kubeconfig=${each}`));
  return target ?? GENERIC_KUBECONFIG;
}

function flagsOf({ flags, removeFlags = [] }: SidecarSpec, namespace: string, target: string): string[] {
  const standard = Object.entries({
    'control-kubeconfig': 'inClusterConfig',
    'kube-api-qps': '100',
    'kube-api-burst': '200',
    'machine-creation-timeout': '20m',
    'machine-drain-timeout': '2h',
    'machine-health-timeout': '10m',
    'machine-safety-apiserver-statuscheck-timeout': '30s',
    'machine-safety-apiserver-statuscheck-period': '1m',
    'machine-safety-orphan-vms-period': '30m',
    namespace,
    port: String(PORT),
    'target-kubeconfig': target,
    v: '3',
  }).filter(([flag]) => !removeFlags.includes(flag));
  return Object.entries({ ...Object.fromEntries(standard), ...flags }).map(([flag, value]) => `--${flag}=${value}`);
}

function sidecarOf(spec: SidecarSpec, namespace: string, target: string): JsonObject {
  const { image, command = [], requests = REQUESTS, exposeMetrics = true, allowPrivilegeEscalation = false } = spec;
  const flags = flagsOf(spec, namespace, target);
  return {
    image,
    imagePullPolicy: 'IfNotPresent',
    ...(command.length > 0 ? { command: [...command, ...flags] } : { args: flags }),
    livenessProbe: {
      httpGet: { path: '/healthz', port: PORT, scheme: 'HTTP' },
      initialDelaySeconds: 30,
      timeoutSeconds: 5,
      periodSeconds: 10,
      successThreshold: 1,
      failureThreshold: 3,
    },
    ...(exposeMetrics && { ports: [{ name: 'providermetrics', containerPort: PORT, protocol: 'TCP' }] }),
    ...(Object.keys(requests).length > 0 && { resources: { requests } }),
    ...(!allowPrivilegeEscalation && { securityContext: { allowPrivilegeEscalation } }),
    ...(target === GENERIC_KUBECONFIG && {
      volumeMounts: [{ name: 'kubeconfig', mountPath: KUBECONFIG_MOUNT, readOnly: true }],
    }),
  };
}
