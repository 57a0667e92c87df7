// One small, valid object of each custom kind. `own` is spread wherever a pod's tolerations belong.
const image = 'example.com/train:1';
const resources = { limits: { 'nvidia.com/gpu': 1 } };
const selector = { matchLabels: { app: 'a' } };

export const GPU_TOLERATION = { key: 'nvidia.com/gpu', operator: 'Exists', effect: 'NoSchedule' };

export function customResources(own: object = {}): any[] {
  const pod = { containers: [{ name: 'main', image, resources }], ...own };
  const template = { spec: pod };
  const job = { spec: { template } };
  const workload = { selector, template };
  const schedule = '0 * * * *';
  const jobSet = { replicatedJobs: ['a', 'b'].map((name) => ({ name, template: job })) };
  const volcano = { tasks: [{ name: 'a', replicas: 1, template }] };
  const analysis = { metrics: [{ name: 'a', provider: { job } }] };
  const ray = {
    headGroupSpec: { template },
    workerGroupSpecs: [{ groupName: 'a', minReplicas: 0, maxReplicas: 1, template }],
  };
  const rayJob = { rayClusterSpec: ray, submitterPodTemplate: template };
  const runtime = { ...pod, workerSpec: pod };
  const step = { container: { image, resources }, ...own };
  const workflow = {
    entrypoint: 'steps',
    templates: [
      { name: 'steps', steps: [[{ name: 'a', inline: step }]] },
      { name: 'dag', dag: { tasks: [{ name: 'a', inline: step }] } },
      { name: 'container', ...step },
      { name: 'script', script: { image, source: 'true', resources }, ...own },
      { name: 'set', containerSet: { containers: pod.containers }, ...own },
      { name: 'sidecar', container: { image }, sidecars: pod.containers, ...own },
      { name: 'plain', container: { image } },
    ],
  };
  const spark = {
    type: 'Python',
    sparkVersion: '4.0.0',
    mainApplicationFile: 'local:///a.py',
    driver: { template },
    executor: { gpu: { name: 'nvidia.com/gpu', quantity: 1 }, ...own },
  };
  const workers = { Worker: { template } };

  const specs: Record<string, Record<string, object>> = {
    'apps.kruise.io/v1alpha1': {
      CloneSet: workload,
      StatefulSet: workload,
      DaemonSet: workload,
      BroadcastJob: { template },
      AdvancedCronJob: { schedule, template: { jobTemplate: job, broadcastJobTemplate: job } },
      UnitedDeployment: { selector, template: { cloneSetTemplate: { spec: workload } } },
    },
    'argoproj.io/v1alpha1': {
      Rollout: workload,
      Experiment: { templates: [{ name: 'a', ...workload }] },
      AnalysisRun: analysis,
      AnalysisTemplate: analysis,
      ClusterAnalysisTemplate: analysis,
      Workflow: workflow,
      WorkflowTemplate: workflow,
      ClusterWorkflowTemplate: workflow,
      CronWorkflow: { schedules: [schedule], workflowSpec: workflow },
    },
    'batch.volcano.sh/v1alpha1': { Job: volcano, CronJob: { schedule, jobTemplate: { spec: volcano } } },
    'flow.volcano.sh/v1alpha1': { JobTemplate: volcano },
    'jobset.x-k8s.io/v1alpha2': { JobSet: jobSet },
    'keda.sh/v1alpha1': { ScaledJob: { jobTargetRef: { template }, triggers: [{ type: 'cron', metadata: {} }] } },
    'leaderworkerset.x-k8s.io/v1': {
      LeaderWorkerSet: { leaderWorkerTemplate: { leaderTemplate: template, workerTemplate: template } },
    },
    'kubeflow.org/v1': {
      JAXJob: { jaxReplicaSpecs: workers },
      PaddleJob: { paddleReplicaSpecs: workers },
      PyTorchJob: { pytorchReplicaSpecs: { Master: { template }, ...workers } },
      TFJob: { tfReplicaSpecs: workers },
      XGBoostJob: { xgbReplicaSpecs: workers },
      Notebook: { template },
    },
    'kubeflow.org/v2beta1': { MPIJob: { mpiReplicaSpecs: workers } },
    'trainer.kubeflow.org/v1alpha1': {
      TrainingRuntime: { template: { spec: jobSet } },
      ClusterTrainingRuntime: { template: { spec: jobSet } },
    },
    'ray.io/v1': {
      RayCluster: ray,
      RayService: { rayClusterConfig: ray },
      RayJob: rayJob,
      RayCronJob: { schedule, jobTemplate: rayJob },
    },
    'serving.knative.dev/v1': { Service: { template }, Configuration: { template } },
    'serving.kserve.io/v1alpha1': {
      ServingRuntime: runtime,
      ClusterServingRuntime: runtime,
      LLMInferenceService: {
        model: { uri: 'hf://a/b' },
        template: pod,
        worker: pod,
        prefill: { template: pod, worker: pod },
      },
    },
    'serving.kserve.io/v1beta1': {
      InferenceService: {
        predictor: { model: { modelFormat: { name: 'onnx' }, resources }, workerSpec: pod, ...own },
        explainer: { art: { resources }, ...own },
        transformer: pod,
      },
    },
    'sparkoperator.k8s.io/v1beta2': {
      SparkApplication: spark,
      ScheduledSparkApplication: { schedule, template: spark },
    },
  };
  return Object.entries(specs).flatMap(([apiVersion, kinds]) =>
    Object.entries(kinds).map(([kind, spec]) => ({ apiVersion, kind, metadata: { name: 'a' }, spec })),
  );
}
