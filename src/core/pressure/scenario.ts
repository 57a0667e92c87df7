// Telescope's test, as its override file describes it.
import { readYaml } from '../formats/yaml-read.ts';
import { parseMilliseconds } from '../values/duration.ts';
import { isObject, own } from '../values/json.ts';
import { ONE, parseQuantity } from '../values/quantity.ts';

export interface Scenario {
  kind: 'memory' | 'cpu';
  /** What each pod requests, and then uses: bytes or cores. */
  amount: number;
  request: string;
  podsPerNode: number;
  nodesPerStep: number;
  steps: number;
  repeats: number;
  operationTimeoutMs: number;
  startupThresholdMs: number;
  hostNetwork: boolean;
}

/** The scenario, or everything that is wrong with the file. */
export function readScenario(text: string): Scenario | string[] {
  const values = readYaml({ file: '', text })[0]?.content?.value;
  if (!isObject(values)) return ['it is not a YAML map'];
  const faults: string[] = [];
  const read = (key: string, what: string, parse: (text: string) => number | undefined): number => {
    const given = own(values, key);
    const value = typeof given === 'string' || typeof given === 'number' ? parse(String(given)) : undefined;
    if (value === undefined || !(value > 0)) faults.push(`${key} has to be ${what}`);
    return value ?? 0;
  };
  const count = (key: string): number =>
    read(key, 'a whole number from 1', (each) => (/^\d{1,6}$/.test(each) ? Number(each) : undefined));
  const duration = (key: string): number => read(key, 'a duration', parseMilliseconds);

  const kind = values.CL2_LOAD_TYPE === 'cpu' ? 'cpu' : 'memory';
  if (values.CL2_LOAD_TYPE !== kind) faults.push('CL2_LOAD_TYPE has to be memory or cpu');
  if (values.CL2_OS_TYPE === 'windows') faults.push('Windows nodes need ClusterLoader2, so give --cl2_image');
  const size =
    kind === 'cpu'
      ? count('CL2_RESOURCE_CONSUME_CPU')
      : read('CL2_RESOURCE_CONSUME_MEMORY_KI', 'a quantity', (each) => Number((parseQuantity(each) ?? 0n) / ONE));
  const scenario: Scenario = {
    kind,
    amount: kind === 'cpu' ? size / 1000 : size,
    request: kind === 'cpu' ? `${size}m` : String(size),
    podsPerNode: count('CL2_DEPLOYMENT_SIZE'),
    nodesPerStep: count('CL2_NODE_PER_STEP'),
    steps: count('CL2_STEPS'),
    repeats: count('CL2_REPEATS'),
    operationTimeoutMs: duration('CL2_OPERATION_TIMEOUT'),
    startupThresholdMs: duration('CL2_POD_STARTUP_LATENCY_THRESHOLD'),
    hostNetwork: values.CL2_HOST_NETWORK === true,
  };
  return faults.length > 0 ? faults : scenario;
}
