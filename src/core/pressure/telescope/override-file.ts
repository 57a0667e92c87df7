// ClusterLoader2's override file, with the keys that Telescope's test reads, in Telescope's order.
import { resolvePlainScalar } from '../../formats/yaml-scalars.ts';
import { writeYaml } from '../../formats/yaml-write.ts';
import type { LoadType, NodeShare } from './node-share.ts';

/** Named as Telescope's flags are. */
export interface OverrideSettings {
  node_count: number;
  node_per_step: number;
  repeats: number;
  operation_timeout: string;
  load_type: LoadType;
  scale_enabled: boolean;
  pod_startup_latency_threshold: string;
  provider?: string;
  registry_endpoint?: string;
  test_image: string;
  os_type: 'linux' | 'windows';
  scrape_kubelets: boolean;
  scrape_containerd: boolean;
  containerd_scrape_interval: string;
  host_network: boolean;
}

const PLAIN_TEXT = /^\w([\w./:@+-]*\w)?$/;
/** Text to Kubernetes, but a date or a number to other YAML readers. */
const TYPED_ELSEWHERE = /^\d{4}-\d\d?-\d\d?($|[Tt]\d)|^\d[\d_]*(:\d+)+(\.\d*)?$|^[\d.]*e[+-]?\d+$/i;

export function overrideFile(settings: OverrideSettings, { podsPerNode, millicores, memoryKi }: NodeShare): string {
  // Telescope's unit, although a Ki is 1.024 K and not the other way round.
  const memoryK = (memoryKi * 1000n) / 1024n;
  return [
    line('CL2_DEPLOYMENT_SIZE', podsPerNode),
    line('CL2_RESOURCE_CONSUME_MEMORY', settings.os_type === 'windows' ? memoryK / 1000n : memoryK),
    line('CL2_RESOURCE_CONSUME_MEMORY_KI', `${memoryKi}Ki`),
    line('CL2_RESOURCE_CONSUME_CPU', millicores),
    line('CL2_REPEATS', settings.repeats),
    line('CL2_NODE_COUNT', settings.node_count),
    line('CL2_NODE_PER_STEP', settings.node_per_step),
    line('CL2_STEPS', Math.floor(settings.node_count / settings.node_per_step)),
    line('CL2_OPERATION_TIMEOUT', settings.operation_timeout),
    line('CL2_LOAD_TYPE', settings.load_type),
    line('CL2_SCALE_ENABLED', settings.scale_enabled),
    line('CL2_PROMETHEUS_TOLERATE_MASTER', true),
    'CL2_PROMETHEUS_CPU_SCALE_FACTOR: 30.0\n',
    'CL2_PROMETHEUS_MEMORY_LIMIT_FACTOR: 30.0\n',
    'CL2_PROMETHEUS_MEMORY_SCALE_FACTOR: 30.0\n',
    line('CL2_PROMETHEUS_NODE_SELECTOR', 'prometheus: "true"'),
    line('CL2_POD_STARTUP_LATENCY_THRESHOLD', settings.pod_startup_latency_threshold),
    line('CL2_PROVIDER', settings.provider),
    line('CL2_REGISTRY_ENDPOINT', settings.registry_endpoint),
    line('CL2_TEST_IMAGE', settings.test_image),
    line('CL2_OS_TYPE', settings.os_type),
    line('CL2_SCRAPE_KUBELETS', settings.scrape_kubelets),
    line('CL2_SCRAPE_CONTAINERD', settings.scrape_containerd),
    settings.scrape_containerd ? line('CONTAINERD_SCRAPE_INTERVAL', settings.containerd_scrape_interval) : '',
    line('CL2_HOST_NETWORK', settings.host_network),
  ].join('');
}

/** Without a value there is no line, so that the test's own default holds. */
function line(key: string, value: string | number | bigint | boolean | undefined): string {
  if (value === undefined || value === '') return '';
  return typeof value !== 'string' || staysText(value) ? `${key}: ${value}\n` : writeYaml({ [key]: value });
}

/** Wider than what `writeYaml` leaves unquoted: Telescope writes `1m30s` and `10.0.0.1:5000` bare. */
function staysText(text: string): boolean {
  return PLAIN_TEXT.test(text) && !TYPED_ELSEWHERE.test(text) && resolvePlainScalar(text) === text;
}
