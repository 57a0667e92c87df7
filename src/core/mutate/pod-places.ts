// Where each kind of object describes its pods. The paths are those of each project's CRD or API types.

/** A map that has `tolerations` for a pod. In a path, `*` is every item or key. */
export interface PodPlace {
  path: string;
  /** From the place to each map with `resources`. Default: those of a pod spec. */
  containers?: readonly string[];
  /** From the place to the bare name of a resource. */
  resourceName?: string;
  /** The lists that hold while the place has none of its own. The first that is not empty counts. */
  inherits?: readonly InheritedList[];
  /** Why a first toleration could break the object. Such a place is edited only if it has some of its own. */
  hazard?: string;
}

export interface InheritedList {
  path: string;
  /** It counts only beside one of these keys, and then for pods that are known only as they run. */
  onlyBeside?: readonly string[];
}

export const POD_CONTAINERS = ['containers.*', 'initContainers.*'];

const podSpecs = (...paths: string[]): PodPlace[] => paths.map((path) => ({ path }));
const under = (prefix: string, places: readonly PodPlace[]): PodPlace[] =>
  places.map((place) => ({ ...place, path: `${prefix}.${place.path}` }));
const withHazard = (hazard: string, places: readonly PodPlace[]): PodPlace[] =>
  places.map((place) => ({ ...place, hazard }));

const WORKLOAD = podSpecs('spec.template.spec');
const CRON_JOB = under('spec.jobTemplate', WORKLOAD);
const JOB_SET = under('spec.replicatedJobs.*.template', WORKLOAD);
const VOLCANO_JOB = podSpecs('spec.tasks.*.template.spec');
const ANALYSIS = under('spec.metrics.*.provider.job', WORKLOAD);
const RAY_CLUSTER = podSpecs('headGroupSpec.template.spec', 'workerGroupSpecs.*.template.spec');
const RAY_JOB = [...under('rayClusterSpec', RAY_CLUSTER), ...podSpecs('submitterPodTemplate.spec')];
const SERVING_RUNTIME = podSpecs('spec', 'spec.workerSpec');
const replicas = (framework: string): PodPlace[] => podSpecs(`spec.${framework}ReplicaSpecs.*.template.spec`);

const SPARK = ['driver', 'executor'].flatMap((role): PodPlace[] => [
  { path: role, containers: ['sidecars.*', 'initContainers.*'], resourceName: 'gpu.name' },
  { path: `${role}.template.spec` },
]);

const KNATIVE = withHazard(
  'Knative refuses tolerations unless its feature kubernetes.podspec-tolerations is enabled',
  WORKLOAD,
);

const KSERVE_HAZARD =
  'a list of its own would replace that of the serving runtime or preset, and Knative may refuse it';
const PREDICTORS = 'model huggingface lightgbm onnx paddle pmml pytorch sklearn tensorflow triton xgboost'.split(' ');

/** A template's tolerations replace those of the defaults, of the steps or DAG that call it, and of the workflow. */
function workflow(spec: string): PodPlace[] {
  const containers = ['container', 'script', 'containerSet.containers.*', 'initContainers.*', 'sidecars.*'];
  const inherits: InheritedList[] = [
    { path: `${spec}.templateDefaults.tolerations` },
    { path: `${spec}.templates.*.tolerations`, onlyBeside: ['steps', 'dag'] },
    { path: `${spec}.tolerations` },
  ];
  return ['', '.steps.*.*.inline', '.dag.tasks.*.inline'].map((inline) => ({
    path: `${spec}.templates.*${inline}`,
    containers,
    inherits,
  }));
}

const WORKFLOW_TEMPLATE = withHazard(
  'a list of its own would replace the tolerations that it may inherit from the calling Workflow',
  workflow('spec'),
);

/** By API group and kind. */
export const POD_PLACES: ReadonlyMap<string, readonly PodPlace[]> = new Map(
  Object.entries({
    '/Pod': podSpecs('spec'),
    '/PodTemplate': podSpecs('template.spec'),
    '/ReplicationController': WORKLOAD,
    'apps/Deployment': WORKLOAD,
    'apps/ReplicaSet': WORKLOAD,
    'apps/StatefulSet': WORKLOAD,
    'apps/DaemonSet': WORKLOAD,
    'batch/Job': WORKLOAD,
    'batch/CronJob': CRON_JOB,

    'apps.kruise.io/CloneSet': WORKLOAD,
    'apps.kruise.io/StatefulSet': WORKLOAD,
    'apps.kruise.io/DaemonSet': WORKLOAD,
    'apps.kruise.io/BroadcastJob': WORKLOAD,
    'apps.kruise.io/AdvancedCronJob': ['job', 'broadcastJob'].flatMap((kind) =>
      under(`spec.template.${kind}Template`, WORKLOAD),
    ),
    'apps.kruise.io/UnitedDeployment': ['statefulSet', 'advancedStatefulSet', 'cloneSet', 'deployment'].flatMap(
      (kind) => under(`spec.template.${kind}Template`, WORKLOAD),
    ),

    'argoproj.io/Rollout': WORKLOAD,
    'argoproj.io/Experiment': podSpecs('spec.templates.*.template.spec'),
    'argoproj.io/AnalysisRun': ANALYSIS,
    'argoproj.io/AnalysisTemplate': ANALYSIS,
    'argoproj.io/ClusterAnalysisTemplate': ANALYSIS,
    'argoproj.io/Workflow': workflow('spec'),
    'argoproj.io/CronWorkflow': workflow('spec.workflowSpec'),
    'argoproj.io/WorkflowTemplate': WORKFLOW_TEMPLATE,
    'argoproj.io/ClusterWorkflowTemplate': WORKFLOW_TEMPLATE,

    'batch.volcano.sh/Job': VOLCANO_JOB,
    'batch.volcano.sh/CronJob': under('spec.jobTemplate', VOLCANO_JOB),
    'flow.volcano.sh/JobTemplate': VOLCANO_JOB,

    'jobset.x-k8s.io/JobSet': JOB_SET,
    'keda.sh/ScaledJob': podSpecs('spec.jobTargetRef.template.spec'),
    'leaderworkerset.x-k8s.io/LeaderWorkerSet': under(
      'spec.leaderWorkerTemplate',
      podSpecs('leaderTemplate.spec', 'workerTemplate.spec'),
    ),

    'kubeflow.org/JAXJob': replicas('jax'),
    'kubeflow.org/MPIJob': replicas('mpi'),
    'kubeflow.org/PaddleJob': replicas('paddle'),
    'kubeflow.org/PyTorchJob': replicas('pytorch'),
    'kubeflow.org/TFJob': replicas('tf'),
    'kubeflow.org/XGBoostJob': replicas('xgb'),
    'kubeflow.org/Notebook': WORKLOAD,
    'trainer.kubeflow.org/TrainingRuntime': under('spec.template', JOB_SET),
    'trainer.kubeflow.org/ClusterTrainingRuntime': under('spec.template', JOB_SET),

    'ray.io/RayCluster': under('spec', RAY_CLUSTER),
    'ray.io/RayService': under('spec.rayClusterConfig', RAY_CLUSTER),
    'ray.io/RayJob': under('spec', RAY_JOB),
    'ray.io/RayCronJob': under('spec.jobTemplate', RAY_JOB),

    'serving.knative.dev/Service': KNATIVE,
    'serving.knative.dev/Configuration': KNATIVE,
    'serving.kserve.io/ServingRuntime': SERVING_RUNTIME,
    'serving.kserve.io/ClusterServingRuntime': SERVING_RUNTIME,
    'serving.kserve.io/InferenceService': withHazard(KSERVE_HAZARD, [
      { path: 'spec.predictor', containers: [...POD_CONTAINERS, ...PREDICTORS] },
      { path: 'spec.explainer', containers: [...POD_CONTAINERS, 'art'] },
      ...podSpecs('spec.predictor.workerSpec', 'spec.transformer'),
    ]),
    'serving.kserve.io/LLMInferenceService': withHazard(
      KSERVE_HAZARD,
      podSpecs('spec.template', 'spec.worker', 'spec.prefill.template', 'spec.prefill.worker'),
    ),

    'sparkoperator.k8s.io/SparkApplication': under('spec', SPARK),
    'sparkoperator.k8s.io/ScheduledSparkApplication': under('spec.template', SPARK),
  }),
);
