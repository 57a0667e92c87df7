// Runs the engine inside a lab node, on a profile and a deadline. The host is real; the API server is left out.
import { locatedAt } from '../../../src/core/formats/located.ts';
import { startOf } from '../../../src/core/values/diagnostic.ts';
import { reconcile } from '../../../src/host/engine.ts';
import { Host } from '../../../src/host/host.ts';

const spec = JSON.parse(process.argv[2]!);
const allocatable = { cpu: '2', memory: '1Gi' };
const observer = {
  observe: async () => ({ labels: {}, allocatable, isReady: true, pressures: [], pods: [] }),
  isHealthy: () =>
    fetch('http://127.0.0.1:10248/healthz').then(
      ({ ok }) => ok,
      () => false,
    ),
  heartbeat: async () => Date.now(),
  isReachable: async () => true,
  readConfigz: async () => 'the test reads it',
  testPod: async () => ({ result: 'works' }),
};
const order = {
  profiles: () => (spec ? [{ name: 'test', spec: locatedAt(spec, startOf('test')) }] : []),
  stableForMs: 2000,
  verifyTimeoutMs: Number(process.argv[3] ?? 40_000),
  drain: 'done',
  mayChange: () => true,
  report: () => {},
};
void reconcile(new Host('', []), observer, order).then((outcome) => console.log(JSON.stringify(outcome)));
