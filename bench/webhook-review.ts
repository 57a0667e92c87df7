// What an API server sends when a Job makes a pod that asks for a GPU: about 5 KB, with the defaults filled in.
const NAMESPACE = 'ml-training';
const JOB = { name: 'resnet-finetune', uid: '7c1f0a52-93be-4d6e-8a41-5b2d9e60c3f7' };
const TOKEN_VOLUME = 'kube-api-access-x7k2p';

export const WANTED_TOLERATION = { key: 'nvidia.com/gpu', operator: 'Exists', effect: 'NoSchedule' };

const labels = {
  'app.kubernetes.io/name': JOB.name,
  'app.kubernetes.io/part-of': 'vision',
  'batch.kubernetes.io/controller-uid': JOB.uid,
  'batch.kubernetes.io/job-name': JOB.name,
  'controller-uid': JOB.uid,
  'job-name': JOB.name,
};

function fieldOfPod(fieldPath: string): object {
  return { fieldRef: { apiVersion: 'v1', fieldPath } };
}

function container(name: string, args: string[], amounts: Record<string, string>): object {
  return {
    name,
    image: `registry.example.com/vision/${name}:2.14.1`,
    args,
    env: [
      { name: 'POD_NAME', valueFrom: fieldOfPod('metadata.name') },
      { name: 'DATA_DIR', value: '/data/imagenet' },
      { name: 'STORE_TOKEN', valueFrom: { secretKeyRef: { name: 'object-store', key: 'token' } } },
    ],
    resources: { limits: amounts, requests: amounts },
    volumeMounts: [
      { name: 'data', mountPath: '/data' },
      { name: TOKEN_VOLUME, readOnly: true, mountPath: '/var/run/secrets/kubernetes.io/serviceaccount' },
    ],
    terminationMessagePath: '/dev/termination-log',
    terminationMessagePolicy: 'File',
    imagePullPolicy: 'IfNotPresent',
    securityContext: { capabilities: { drop: ['ALL'] }, allowPrivilegeEscalation: false },
  };
}

const tokenSources = [
  { serviceAccountToken: { expirationSeconds: 3607, path: 'token' } },
  { configMap: { name: 'kube-root-ca.crt', items: [{ key: 'ca.crt', path: 'ca.crt' }] } },
  { downwardAPI: { items: [{ path: 'namespace', ...fieldOfPod('metadata.namespace') }] } },
];

export const POD = {
  kind: 'Pod',
  apiVersion: 'v1',
  metadata: {
    generateName: `${JOB.name}-`,
    namespace: NAMESPACE,
    labels,
    annotations: { 'prometheus.io/scrape': 'true', 'prometheus.io/port': '9400' },
    ownerReferences: [{ apiVersion: 'batch/v1', kind: 'Job', ...JOB, controller: true, blockOwnerDeletion: true }],
    finalizers: ['batch.kubernetes.io/job-tracking'],
  },
  spec: {
    volumes: [
      { name: 'data', persistentVolumeClaim: { claimName: 'imagenet' } },
      { name: TOKEN_VOLUME, projected: { sources: tokenSources, defaultMode: 420 } },
    ],
    initContainers: [container('fetch-data', ['--from=s3://datasets/imagenet'], { cpu: '1', memory: '1Gi' })],
    containers: [
      container('trainer', ['--epochs=90', '--batch-size=256'], { cpu: '8', memory: '32Gi', 'nvidia.com/gpu': '1' }),
      container('uploader', ['--to=s3://checkpoints/resnet'], { cpu: '100m', memory: '128Mi' }),
    ],
    restartPolicy: 'Never',
    terminationGracePeriodSeconds: 30,
    dnsPolicy: 'ClusterFirst',
    serviceAccountName: 'trainer',
    serviceAccount: 'trainer',
    securityContext: { runAsUser: 1000, runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
    schedulerName: 'default-scheduler',
    tolerations: ['not-ready', 'unreachable'].map((state) => ({
      key: `node.kubernetes.io/${state}`,
      operator: 'Exists',
      effect: 'NoExecute',
      tolerationSeconds: 300,
    })),
    priority: 0,
    enableServiceLinks: true,
    preemptionPolicy: 'PreemptLowerPriority',
  },
  status: {},
};

export function reviewWith(uid: string): Buffer {
  const kind = { group: '', version: 'v1', kind: 'Pod' };
  const resource = { group: '', version: 'v1', resource: 'pods' };
  const request = {
    uid,
    kind,
    resource,
    requestKind: kind,
    requestResource: resource,
    namespace: NAMESPACE,
    operation: 'CREATE',
    userInfo: {
      username: 'system:serviceaccount:kube-system:job-controller',
      uid: '0d5e8b14-6a27-4c93-b1f8-e47a2c905d36',
      groups: ['system:serviceaccounts', 'system:serviceaccounts:kube-system', 'system:authenticated'],
    },
    object: POD,
    oldObject: null,
    dryRun: false,
    options: { kind: 'CreateOptions', apiVersion: 'meta.k8s.io/v1' },
  };
  return Buffer.from(JSON.stringify({ kind: 'AdmissionReview', apiVersion: 'admission.k8s.io/v1', request }));
}
