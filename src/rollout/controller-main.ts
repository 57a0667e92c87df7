// The entry of the controller's bundle.
import { pino } from 'pino';
import { NAMESPACE } from '../core/profile/kinds.ts';
import { Client } from '../kube/client.ts';
import { inClusterEndpoint } from '../kube/in-cluster.ts';
import { Election } from '../kube/leadership.ts';
import { Controller } from './controller/controller.ts';
import { Metrics } from './controller/metrics.ts';
import { serveProbes } from './controller/probes.ts';
import { CONTROLLER_NAME } from './manifests/common.ts';

const TIMEOUT_MS = 30_000;

async function main(): Promise<void> {
  const log = pino({
    base: null,
    timestamp: pino.stdTimeFunctions.isoTime,
    formatters: { level: (level) => ({ level }) },
  });
  const stopping = new AbortController();
  for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => stopping.abort());

  const endpoint = inClusterEndpoint();
  const metrics = new Metrics();
  serveProbes(metrics.registry, () => true);
  // The lease has a client of its own, whose requests give up well within a term.
  const election = new Election(new Client(endpoint), {
    namespace: NAMESPACE,
    name: CONTROLLER_NAME,
    identity: process.env.POD_NAME ?? '',
    signal: stopping.signal,
    onError: (error) => log.warn({ error: error.message }, 'leadership'),
  });
  log.info('started');
  await election.run((term) => new Controller({ client: new Client(endpoint, TIMEOUT_MS), log, metrics, term }).run());
  log.info('stopped');
}

main().then(
  () => process.exit(0),
  (error: Error) => {
    console.error(JSON.stringify({ level: 'fatal', msg: error.message }));
    process.exit(1);
  },
);
