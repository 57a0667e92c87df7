// Gardener's control-plane ensurer: which object gets which edit.
import { editsToPut, type Edit } from '../formats/edit.ts';
import type { Provider } from '../profile/provider.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { getAt, isObject, listAt, own, sameJson, type Json, type JsonObject, type Path } from '../values/json.ts';
import { listOf } from '../values/wording.ts';
import type { Mutation, Subject } from './mutation.ts';
import { ensureSystemConfig } from './system-config.ts';

export const SYSTEM_CONFIG = 'extensions.gardener.cloud/OperatingSystemConfig';
const AUTOSCALER = 'autoscaling.k8s.io/VerticalPodAutoscaler';
const DEPLOYMENT = 'apps/Deployment';
export const ENSURED_TYPES = [DEPLOYMENT, AUTOSCALER, SYSTEM_CONFIG];

const MANAGER = 'machine-controller-manager';
const KUBECONFIG_MOUNT = '/var/run/secrets/gardener.cloud/shoot/generic-kubeconfig';
const SIDECAR_PORT = 10259;
const POD = ['spec', 'template', 'spec'];
/** What an API server fills in. Taking it away again would be a patch that changes nothing. */
const CONTAINER_DEFAULTS: JsonObject = {
  resources: {},
  terminationMessagePath: '/dev/termination-log',
  terminationMessagePolicy: 'File',
};

type Hook = (subject: Subject, provider: Provider) => Mutation;

const NAMED_HOOKS: Readonly<Record<string, Readonly<Record<string, Hook>>>> = {
  [DEPLOYMENT]: { [MANAGER]: ensureSidecar, 'kube-apiserver': ensureEgressLabels },
  [AUTOSCALER]: { [`${MANAGER}-vpa`]: ensureScalingPolicy },
};

/** Apart from OperatingSystemConfigs, only objects with these names are ever changed. */
export const ENSURED_NAMES = Object.values(NAMED_HOOKS).flatMap((hooks) => Object.keys(hooks));

export function ensureControlPlane(subject: Subject, provider: Provider): Mutation {
  const { object, type } = subject;
  const name = getAt(object.value, ['metadata', 'name']);
  const named = typeof name === 'string' ? own(own(NAMED_HOOKS, type) ?? {}, name) : undefined;
  const hook = type === SYSTEM_CONFIG ? ensureSystemConfig : named;
  return hook && !isLeaving(object.value) ? hook(subject, provider) : { edits: [], diagnostics: [] };
}

export function isLeaving(object: Json): boolean {
  return Boolean(getAt(object, ['metadata', 'deletionTimestamp']));
}

/** The first entry of that name is replaced whole, where it stands. Otherwise the entry goes last. */
function putByName(root: Json, path: Path, field: string, entry: JsonObject): Edit[] {
  const list = listAt(root, path);
  const index = list.findIndex((each) => getAt(each, [field]) === entry[field]);
  return editsToPut(root, path, index < 0 ? [...list, entry] : list.with(index, entry));
}

function ensureSidecar({ object, namespace }: Subject, { name: provider, spec }: Provider): Mutation {
  if (!spec.sidecar) return { edits: [], diagnostics: [] };
  if (!namespace) {
    const message = 'The sidecar has to be told its namespace, and this Deployment has none.';
    return {
      edits: [],
      diagnostics: [diagnose('missing-setting', object.at(['metadata']), message, 'Add metadata.namespace.')],
    };
  }
  const path = [...POD, 'containers'];
  const sidecar = sidecarOf(provider, spec.sidecar.image, namespace);
  const old = listAt(object.value, path).find((each) => getAt(each, ['name']) === sidecar.name);
  const extras = Object.entries(isObject(old) ? old : {}).filter(([field]) => !(field in sidecar));
  const defaulted = extras.filter(([field, value]) => sameJson(value, own(CONTAINER_DEFAULTS, field)));
  const lost = extras.filter((extra) => !defaulted.includes(extra)).map(([field]) => field);

  const diagnostics: Diagnostic[] = [];
  if (lost.length > 0) {
    const message = `The container ${MANAGER}-${provider} is replaced whole, and loses its ${listOf(lost)}.`;
    diagnostics.push(diagnose('left-out', object.at(path), message, 'Add them in a webhook that runs later.'));
  }
  if (!listAt(object.value, [...POD, 'volumes']).some((volume) => getAt(volume, ['name']) === 'kubeconfig')) {
    const message = 'The sidecar mounts the volume kubeconfig, which this pod does not have.';
    diagnostics.push(
      diagnose('needs-attention', object.at(POD), message, "Add the volume with the shoot's generic kubeconfig."),
    );
  }
  return {
    edits: putByName(object.value, path, 'name', { ...sidecar, ...Object.fromEntries(defaulted) }),
    diagnostics,
  };
}

function sidecarOf(provider: string, image: string, namespace: string): JsonObject {
  return {
    name: `${MANAGER}-${provider}`,
    image,
    imagePullPolicy: 'IfNotPresent',
    command: [
      './machine-controller',
      '--control-kubeconfig=inClusterConfig',
      '--machine-creation-timeout=20m',
      '--machine-drain-timeout=2h',
      '--machine-health-timeout=10m',
      '--machine-safety-apiserver-statuscheck-timeout=30s',
      '--machine-safety-apiserver-statuscheck-period=1m',
      '--machine-safety-orphan-vms-period=30m',
      `--namespace=${namespace}`,
      `--port=${SIDECAR_PORT}`,
      `--target-kubeconfig=${KUBECONFIG_MOUNT}/kubeconfig`,
      '--v=3',
    ],
    livenessProbe: {
      httpGet: { path: '/healthz', port: SIDECAR_PORT, scheme: 'HTTP' },
      initialDelaySeconds: 30,
      timeoutSeconds: 5,
      periodSeconds: 10,
      successThreshold: 1,
      failureThreshold: 3,
    },
    volumeMounts: [{ name: 'kubeconfig', mountPath: KUBECONFIG_MOUNT, readOnly: true }],
  };
}

function ensureScalingPolicy({ object }: Subject, { name, spec: { sidecar } }: Provider): Mutation {
  if (!sidecar) return { edits: [], diagnostics: [] };
  const { minAllowed, maxAllowed } = sidecar;
  const limits = { ...(minAllowed && { minAllowed }), ...(maxAllowed && { maxAllowed }) };
  const policy = { containerName: `${MANAGER}-${name}`, controlledValues: 'RequestsOnly', ...limits };
  const path = ['spec', 'resourcePolicy', 'containerPolicies'];
  return { edits: putByName(object.value, path, 'containerName', policy), diagnostics: [] };
}

function ensureEgressLabels({ object }: Subject, { spec: { apiServerEgress = [] } }: Provider): Mutation {
  if (apiServerEgress.length === 0) return { edits: [], diagnostics: [] };
  const path = ['spec', 'template', 'metadata', 'labels'];
  const old = getAt(object.value, path);
  const labels = isObject(old) ? { ...old } : {};
  for (const { service, port } of apiServerEgress) {
    labels[`networking.resources.gardener.cloud/to-${service}-tcp-${port}`] = 'allowed';
  }
  return { edits: editsToPut(object.value, path, labels), diagnostics: [] };
}
