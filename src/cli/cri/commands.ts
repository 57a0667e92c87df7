// Declares the `cri` commands and their options.
import type { Command } from 'commander';
import { ROLLOUT_DEFAULTS } from '../../core/profile/rollout-defaults.ts';
import { define } from '../common/define.ts';
import {
  durationOption,
  imageOption,
  kubeletVersionOption,
  parseCount,
  parseLabels,
  withKubeconfigOptions,
} from '../common/options.ts';
import {
  booleanOption,
  choiceOption,
  durationTextOption,
  optionalCount,
  requiredCount,
  requiredPath,
  textOption,
} from './options.ts';

const LOAD_TYPES = ['memory', 'cpu'];

export function addTelescopeCommands(program: Command): void {
  const cri = program.command('cri').description("commands that take the place of Telescope's cri.py");
  addModifyKubelet(cri);
  addOverride(cri);
  addExecute(cri);
  addCollect(cri);
}

function addModifyKubelet(cri: Command): void {
  define(
    cri,
    'modify-kubelet',
    'print manifests that change the kubelets of running nodes, one at a time, and undo a failure',
    [
      'cri modify-kubelet --custom_kubelet_config "--max-pods=60" | kubectl apply -f -',
      'cri modify-kubelet --revert | kubectl apply -f -',
    ],
    () => import('./modify-kubelet.ts'),
  )
    .option('--custom_kubelet_config <flags>', "the kubelet's flags, in one string; required unless --revert")
    .option('--revert', "restore the nodes' original configuration")
    .option('--node-selector <k=v,...>', 'the nodes to change (default: cri-resource-consume=true)', parseLabels)
    .addOption(imageOption())
    .option('--max-unavailable <count>', 'how many nodes change at once', parseCount, 1)
    .addOption(durationOption('--stable-for', 'how long a kubelet must stay healthy', ROLLOUT_DEFAULTS.stableFor))
    .addOption(
      durationOption('--verify-timeout', 'when a node undoes an unconfirmed change', ROLLOUT_DEFAULTS.verifyTimeout),
    )
    .addOption(
      kubeletVersionOption('the version to check the flags for; each node checks for its own (default: 1.34)'),
    );
}

function addOverride(cri: Command): void {
  const command = define(
    cri,
    'override',
    "size the load for the first test node, and write ClusterLoader2's override file",
    [
      'cri override --node_count 1 --node_per_step 1 --max_pods 60 --repeats 1 --cl2_override_file config/overrides.yaml',
    ],
    () => import('./override.ts'),
  )
    .addOption(requiredCount('--node_count', 'how many nodes are tested'))
    .addOption(requiredCount('--node_per_step', 'how many nodes each step adds'))
    .addOption(requiredCount('--max_pods', 'pods on each node, its system pods included'))
    .addOption(requiredCount('--repeats', 'how often the load is created and deleted'))
    .addOption(requiredPath('--cl2_override_file <file>', 'the file to write'))
    .addOption(durationTextOption('--operation_timeout', "how long to wait for a step's pods", '2m'))
    .addOption(choiceOption('--load_type', 'what the pods use up', LOAD_TYPES))
    .option('--memory_request_override <amount>', "each pod's memory, such as 100Mi (default: its share of the node)")
    .addOption(booleanOption('--scale_enabled', 'whether an autoscaler adds the nodes step by step'))
    .addOption(durationTextOption('--pod_startup_latency_threshold', 'the slowest pod start that passes', '15s'))
    .option('--provider <name>', "ClusterLoader2's provider, such as aks")
    .option('--registry_endpoint <host>', 'the registry of the test image')
    .addOption(
      textOption('--test_image <image>', 'its name in that registry', 'e2e-test-images/resource-consumer:1.13'),
    )
    .addOption(choiceOption('--os_type', "the nodes' operating system", ['linux', 'windows']))
    .addOption(booleanOption('--scrape_kubelets', "measure the kubelets' histograms"))
    .addOption(booleanOption('--scrape_containerd', "measure containerd's image pulls"))
    .addOption(textOption('--containerd_scrape_interval <duration>', 'how often containerd is read', '15s'))
    .addOption(booleanOption('--host_network', "run the pods on the node's network", true));
  withKubeconfigOptions(command);
}

function addExecute(cri: Command): void {
  const command = define(
    cri,
    'execute',
    'run the test of an override file, by itself or with ClusterLoader2 in Docker',
    [
      'cri execute --cl2_config_dir config --cl2_report_dir results',
      'cri execute --cl2_config_dir config --cl2_report_dir results --cl2_image IMAGE --kubeconfig ~/.kube/config --provider aks',
    ],
    () => import('./execute.ts'),
  )
    .addOption(requiredPath('--cl2_config_dir <folder>', 'the folder of overrides.yaml'))
    .addOption(requiredPath('--cl2_report_dir <folder>', 'the folder for the reports'))
    .option('--cl2_image <image>', 'run this image of ClusterLoader2; needs --kubeconfig and --provider')
    .option('--provider <name>', "ClusterLoader2's provider, such as aks")
    .addOption(booleanOption('--scrape_kubelets', "measure the kubelets' histograms"))
    .addOption(booleanOption('--scrape_containerd', "with --cl2_image: measure containerd's image pulls"))
    .addOption(imageOption('without --cl2_image: the Node.js image that the pods run'))
    .addOption(durationOption('--step_duration', 'without --cl2_image: how long each step holds its load', '1m'))
    .option('--allow-workloads', 'without --cl2_image: also test nodes that carry other workloads');
  withKubeconfigOptions(command);
}

function addCollect(cri: Command): void {
  const command = define(
    cri,
    'collect',
    "turn a report folder into Telescope's JSON Lines",
    ['cri collect --node_count 1 --max_pods 60 --repeats 1 --cl2_report_dir results --result_file result.jsonl'],
    () => import('./collect.ts'),
  )
    .addOption(requiredPath('--cl2_report_dir <folder>', 'the folder that execute filled'))
    .addOption(requiredPath('--result_file <file>', 'the file to write'))
    .addOption(optionalCount('--node_count', 'copied into each record'))
    .addOption(optionalCount('--max_pods', 'copied into each record'))
    .addOption(optionalCount('--repeats', 'copied into each record, as churn_rate'))
    .addOption(choiceOption('--load_type', 'copied into each record', LOAD_TYPES))
    .option('--cloud_info <text>', 'copied into each record')
    .option('--run_id <text>', 'copied into each record')
    .option('--run_url <text>', 'copied into each record')
    .option('--registry_info <json>', 'added to the JSON of --cloud_info, under the key registry')
    .addOption(booleanOption('--scrape_kubelets', "also log the test nodes' start-up and runtime metrics"))
    .addOption(booleanOption('--scrape_registry', 'has no effect, as in cri.py'));
  withKubeconfigOptions(command);
}
