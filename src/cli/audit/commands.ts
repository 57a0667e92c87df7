// The command that judges nodes against a benchmark.
import { Option, type Command } from 'commander';
import { BENCHMARK_NAMES } from '../../core/audit/benchmark-names.ts';
import { define } from '../common/define.ts';
import {
  imageOption,
  kubeletVersionOption,
  machineOption,
  nodeLabelsOption,
  outputOption,
  withKubeconfigOptions,
} from '../common/options.ts';

export function addAuditCommand(program: Command): void {
  const audit = define(
    program,
    'audit [path...]',
    "judge CIS controls on the effective configuration of files, or of the cluster's nodes",
    [
      'audit --probe',
      'audit -l pool=web --probe -o profile > hardening.yaml',
      'audit config.yaml kubelet.conf.d /etc/default/kubelet',
      'audit nodeconfig.yaml --benchmark cis-eks',
    ],
    () => import('./audit.ts'),
  )
    .addOption(new Option('--benchmark <name>', 'whose controls to judge').choices(BENCHMARK_NAMES).default('cis'))
    .option('--flags <flags>', "the kubelet's whole command line, in one string")
    .addOption(kubeletVersionOption())
    .addOption(machineOption())
    .addOption(nodeLabelsOption())
    .option('-l, --selector <selector>', "the cluster's nodes with these labels, as for kubectl")
    .option('--probe', "also read the nodes' flags, file modes and kube-proxy, through temporary pods")
    .addOption(imageOption('the Node.js image that --probe runs'));
  withKubeconfigOptions(audit).addOption(outputOption('profile'));
}
