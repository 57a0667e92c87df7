// The `docker run` that starts ClusterLoader2 as Telescope does.

const KUBECONFIG = '/root/.kube/config';
const CONFIG = '/root/perf-tests/clusterloader2/config';
const RESULTS = '/root/perf-tests/clusterloader2/results';

/** What a provider's kubeconfig logs in with, under the home folder. */
export const PROVIDER_LOGINS: Readonly<Record<string, string>> = { aks: '.azure', aws: '.aws/credentials' };

/** Paths are absolute. */
export interface Cl2Run {
  image: string;
  provider: string;
  kubeconfig: string;
  configDir: string;
  reportDir: string;
  login?: { source: string; underHome: string } | undefined;
  scrapeKubelets: boolean;
  scrapeContainerd: boolean;
}

export function dockerArguments(run: Cl2Run): string[] {
  return [
    'run',
    '--rm',
    ...mount(run.kubeconfig, KUBECONFIG),
    ...mount(run.configDir, CONFIG),
    ...mount(run.reportDir, RESULTS),
    ...(run.login ? mount(run.login.source, `/root/${run.login.underHome}`) : []),
    run.image,
    `--provider=${run.provider}`,
    '--v=2',
    '--enable-exec-service=false',
    '--enable-prometheus-server=true',
    `--prometheus-scrape-kubelets=${run.scrapeKubelets}`,
    `--kubeconfig=${KUBECONFIG}`,
    `--testconfig=${CONFIG}/config.yaml`,
    `--report-dir=${RESULTS}`,
    '--tear-down-prometheus-server=false',
    '--prometheus-scrape-kube-state-metrics=false',
    '--prometheus-scrape-metrics-server=false',
    // Only some builds of ClusterLoader2 know this flag.
    ...(run.scrapeContainerd ? ['--prometheus-scrape-containerd=true'] : []),
    `--testoverrides=${CONFIG}/overrides.yaml`,
  ];
}

/** Unlike `--volume`, `--mount` can name a path with a colon. Its value is a line of CSV. */
function mount(source: string, target: string): string[] {
  const field = `source=${source}`;
  const quoted = /[",\r\n]/.test(field) ? `"${field.replaceAll('"', '""')}"` : field;
  return ['--mount', `type=bind,${quoted},target=${target}`];
}
