// The commands that need no cluster.
import { Option, type Command } from 'commander';
import { RESERVE_FORMULAS } from '../../core/profile/reserve.ts';
import { TARGET_NAMES } from '../../core/render/target-names.ts';
import { define, type Loader } from '../common/define.ts';
import {
  collect,
  kubeletVersionOption,
  machineOption,
  nodeLabelsOption,
  outputOption,
  withKubeconfigOptions,
} from '../common/options.ts';

/** The bundle that can reach a cluster gives its own `init`, for --from-node. */
export function addOfflineCommands(program: Command, loadInit: Loader = () => import('./init.ts')): void {
  const init = define(
    program,
    'init [name]',
    'print a starter profile, or convert existing files or a running node into one',
    [
      'init workers > workers.yaml',
      'init workers --from config.yaml kubeadm-flags.env',
      'init workers --from-node node1',
      'init workers --reserve gke --cpus 16 --memory 64Gi',
    ],
    loadInit,
  )
    .option('--from <path...>', 'files or folders in any format that check reads, or lscpu -p output')
    .addOption(
      new Option('--from-node <node>', "what somebody chose for this running node's kubelet").conflicts([
        'from',
        'pool',
        'kubeletVersion',
      ]),
    )
    .option('--pool <name>', 'which group of nodes to convert, where the files describe several')
    .option('--allow-missing <name,...>', 'convert without these things, by the names that the errors give', collect)
    .addOption(
      new Option('--reserve <formula>', 'reserve CPU and memory as this platform does').choices(RESERVE_FORMULAS),
    )
    .option('--cpus <count>', "the machine's CPUs")
    .option('--memory <quantity>', "the machine's memory, such as 32Gi")
    .addOption(kubeletVersionOption())
    .addOption(machineOption());
  withKubeconfigOptions(init);

  define(
    program,
    'check [path...]',
    'check for mistakes in node configuration, in files or in a whole repository',
    [
      'check .',
      'check workers.yaml',
      'check /var/lib/kubelet/config.yaml --kubelet-version 1.35',
      'check --as-node config.yaml kubelet.conf.d /etc/default/kubelet',
    ],
    () => import('./check.ts'),
  )
    .addOption(kubeletVersionOption())
    .option('--containerd-version <version>', "containerd's version (default: all that read the file)")
    .option('--flags <flags>', "the kubelet's command line, in one string")
    .addOption(machineOption())
    .option('--as-node', 'layer the paths as one kubelet would: main file, drop-ins, flags, profiles')
    .addOption(nodeLabelsOption())
    .option('--strict', 'fail on warnings too')
    .addOption(outputOption('sarif', 'github'));

  define(
    program,
    'explain <name>',
    'describe a kubelet field, flag or feature gate, a containerd key, or a diagnostic code',
    ['explain evictionHard', 'explain --max-pods', 'explain NodeSwap', 'explain partial-eviction'],
    () => import('./explain.ts'),
  )
    // The name may itself be a flag.
    .allowUnknownOption()
    .addOption(kubeletVersionOption('the version whose type to show (default: 1.34)'))
    .addOption(outputOption());

  define(
    program,
    'render <file...>',
    'write the configuration for new machines',
    [
      'render workers.yaml --to cloud-init > user-data',
      'render workers.yaml --to files --out rootfs',
      'render workers.yaml --to karpenter --into nodeclass.yaml > new.yaml',
    ],
    () => import('./render.ts'),
  )
    .addOption(new Option('--to <target>', 'what to write').choices(TARGET_NAMES).makeOptionMandatory())
    .option('--out <folder>', 'write into this folder instead of printing; required for a tree of files')
    .option('--into <file>', "print this file of the platform's with the profile merged in; the file is not changed")
    .option('--allow-missing <name,...>', 'leave out these things if the target cannot express them', collect)
    .option('--containerd-config <file>', "the image's own config.toml, to merge containerd's settings into")
    .option('--containerd-version <version>', "the image's containerd (default: the oldest that reads that file)")
    .option('--secrets <file...>', 'manifests of the Secrets and ConfigMaps that the profiles refer to')
    .addOption(kubeletVersionOption())
    .addOption(machineOption())
    .addOption(nodeLabelsOption());
}
