// `cri execute`: runs the resource consumption test.
import { join } from 'node:path';
import type { ClusterFlags } from '../common/connect.ts';
import { EXIT, Failure, type ExitCode } from '../common/exit.ts';
import { say } from '../common/terminal.ts';
import { runClusterLoader } from './docker.ts';
import { runScenario } from './scenario.ts';

interface Options extends ClusterFlags {
  cl2_image?: string;
  cl2_config_dir: string;
  cl2_report_dir: string;
  provider?: string;
  scrape_kubelets: boolean;
  scrape_containerd: boolean;
  image: string;
  step_duration: number;
  allowWorkloads?: boolean;
}

export function run(options: Options): Promise<ExitCode> {
  return options.cl2_image ? runInDocker(options.cl2_image, options) : runOwnEngine(options);
}

async function runInDocker(image: string, options: Options): Promise<ExitCode> {
  const { kubeconfig, provider } = options;
  // Docker would read a leading dash as an option of its own.
  if (!/^\w\S*$/.test(image)) throw new Failure('--cl2_image needs the name of an image', EXIT.usage);
  if (!kubeconfig) throw new Failure('--cl2_image needs --kubeconfig', EXIT.usage);
  if (!provider) throw new Failure('--cl2_image needs --provider', EXIT.usage);
  if (options.context) {
    throw new Failure("--context cannot go with --cl2_image, which uses the kubeconfig's current one", EXIT.usage);
  }
  await runClusterLoader({
    image,
    provider,
    kubeconfig,
    configDir: options.cl2_config_dir,
    reportDir: options.cl2_report_dir,
    scrapeKubelets: options.scrape_kubelets,
    scrapeContainerd: options.scrape_containerd,
  });
  return EXIT.ok;
}

function runOwnEngine(options: Options): Promise<ExitCode> {
  if (options.scrape_containerd) say("warning: containerd's metrics are not measured without --cl2_image");
  return runScenario({
    overrideFile: join(options.cl2_config_dir, 'overrides.yaml'),
    reportDir: options.cl2_report_dir,
    kubeconfig: options.kubeconfig || undefined,
    context: options.context || undefined,
    image: options.image,
    stepMs: options.step_duration,
    scrapeKubelets: options.scrape_kubelets,
    allowWorkloads: options.allowWorkloads ?? false,
  });
}
