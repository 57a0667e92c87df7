// The entry of the controller's bundle. Every replica serves the webhook, and the leader also runs rollouts.
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { setFlagsFromString } from 'node:v8';
import { readProviderFile } from '../../core/mutate/provider-file.ts';
import { NAMESPACE } from '../../core/k8s/kinds.ts';
import type { Provider } from '../../core/profile/provider.ts';
import { errorsIn } from '../../core/values/diagnostic.ts';
import { Client } from '../../kube/client.ts';
import { inClusterEndpoint } from '../../kube/in-cluster.ts';
import { Election } from '../../kube/leadership.ts';
import { answerProbe } from '../../kube/probes.ts';
import { createLog, createRegistry, signalToStop } from '../../kube/telemetry.ts';
import { CertificateRotator } from '../../webhook/certificate-rotator.ts';
import { PROVIDER, PORT_VARIABLE } from '../../webhook/names.ts';
import { reviewersFor } from '../../webhook/reviewers.ts';
import { AdmissionServer } from '../../webhook/server.ts';
import { TokenRotator } from '../../webhook/token-rotator.ts';
import { Controller } from './controller.ts';
import { Metrics } from './metrics.ts';
import { releaseIfRemoved } from './removal.ts';
import { CONTROLLER_NAME, PROBE_PORT, WEBHOOK_VARIABLE } from '../shared/names.ts';

const ROLLOUT_TIMEOUT_MS = 30_000;
/** For Services to stop sending here. */
const SHUTDOWN_DELAY_MS = 5000;
/** V8 otherwise lets the heap grow to as much as four times what is live before it collects. */
const HEAP_GROWTH = '--heap-growing-percent=30';

const log = createLog();

/** One that an earlier version took may be invalid now. That fails Gardener's objects, and must not stop the rest. */
function mountedProvider(): Provider | Error | undefined {
  const file = `${PROVIDER.folder}/${PROVIDER.key}`;
  if (!existsSync(file)) return undefined;
  const { provider, diagnostics } = readProviderFile({ file, content: readFileSync(file) });
  if (provider) return provider;
  // A message may quote a value, and more people may read the log than the provider.
  const faults = errorsIn(diagnostics).map(({ code, path }) => `${code} at ${path}`);
  const message = `the GardenerProvider is invalid (${faults.join(', ')}). Correct it, and run install --provider`;
  log.error(message);
  return new Error(message);
}

async function main(): Promise<void> {
  // Not on the command line, where an image whose Node.js lacks the flag would refuse to start.
  setFlagsFromString(HEAP_GROWTH);
  const [signal, registry, endpoint] = [signalToStop(), createRegistry(), inClusterEndpoint()];
  // Its requests give up within a few seconds, as leases and admission need.
  const client = new Client(endpoint);
  const provider = process.env[WEBHOOK_VARIABLE] ? mountedProvider() : undefined;
  const tokens = new TokenRotator(client, log);
  const reviewers = reviewersFor(provider, client, (token) => tokens.accepts(token));
  const webhook = process.env[WEBHOOK_VARIABLE] ? new AdmissionServer(reviewers, registry, log) : undefined;
  createServer(({ url = '' }, response) => {
    if (!answerProbe(url, response, registry, webhook?.isReady ?? true)) response.writeHead(404).end();
  }).listen(PROBE_PORT);

  const serveWebhook = async (server: AdmissionServer): Promise<void> => {
    await server.listen(Number(process.env[PORT_VARIABLE]));
    await new CertificateRotator(client, log, (pair) => server.useCertificate(pair)).run(signal);
    await server.stop(SHUTDOWN_DELAY_MS);
  };
  const election = new Election(client, {
    namespace: NAMESPACE,
    name: CONTROLLER_NAME,
    identity: process.env.POD_NAME ?? '',
    signal,
    onError: (error) => log.warn({ error: error.message }, 'leader election failed'),
  });
  const context = { client: new Client(endpoint, ROLLOUT_TIMEOUT_MS), log, metrics: new Metrics(registry) };
  log.info('started');
  await Promise.all([
    election.run((term) => new Controller({ ...context, term }).run()).then(() => releaseIfRemoved({ client, log })),
    webhook && serveWebhook(webhook),
    provider && tokens.run(signal),
  ]);
  log.info('stopped');
}

main().then(
  () => process.exit(0),
  (error: Error) => {
    log.fatal(error.message);
    process.exit(1);
  },
);
