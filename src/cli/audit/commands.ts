// The command that judges nodes against a benchmark.
import { Option, type Command } from 'commander';
import { BENCHMARK_NAMES } from '../../core/audit/benchmark-names.ts';
import { define } from '../common/define.ts';
import { kubeletVersionOption, machineOption, nodeLabelsOption, outputOption } from '../common/options.ts';

export function addAuditCommand(program: Command): void {
  define(
    program,
    'audit [path...]',
    "judge CIS controls on the effective configuration of files, or of the cluster's nodes",
    [
      'audit config.yaml kubelet.conf.d /etc/default/kubelet',
      'audit nodeconfig.yaml --benchmark cis-eks',
      'audit config.yaml -o profile > hardening.yaml',
    ],
    () => import('./audit.ts'),
  )
    .addOption(new Option('--benchmark <name>', 'whose controls to judge').choices(BENCHMARK_NAMES).default('cis'))
    .option('--flags <flags>', "the kubelet's whole command line, in one string")
    .addOption(kubeletVersionOption())
    .addOption(machineOption())
    .addOption(nodeLabelsOption())
    .addOption(outputOption('profile'));
}
