import { once } from 'node:events';
import { createSecureContext } from 'node:tls';
import type { Provider } from '../../core/profile/provider.ts';
import { reasonOf } from '../../core/values/wording.ts';
import type { Client } from '../../kube/client.ts';
import type { KeyPair } from '../../kube/credentials.ts';
import { createLog, createRegistry, signalToStop } from '../../kube/telemetry.ts';
import { reviewersFor } from '../../webhook/reviewers.ts';
import { AdmissionServer } from '../../webhook/server.ts';
import { withCluster, type ClusterFlags } from '../common/connect.ts';
import { EXIT, Failure, type ExitCode } from '../common/exit.ts';
import { loadProvider } from '../common/provider-option.ts';
import { readText } from '../common/read-paths.ts';

interface Options extends ClusterFlags {
  cert: string;
  key: string;
  port: number;
  host?: string;
  provider?: string;
  readClusters?: boolean;
  shutdownDelay: number;
}

const LOOK_AT_FILES_EVERY_MS = 2000;

export function run(options: Options): Promise<ExitCode> {
  const provider = options.provider === undefined ? undefined : loadProvider(options.provider);
  const readsClusters = options.readClusters || options.kubeconfig !== undefined || options.context !== undefined;
  if (!provider || !readsClusters) return serve(options, provider, undefined);
  return withCluster(options, ({ client }) => serve(options, provider, client));
}

async function serve(options: Options, provider: Provider | undefined, client: Client | undefined): Promise<ExitCode> {
  const [log, signal] = [createLog(), signalToStop()];
  const server = new AdmissionServer(reviewersFor(provider, client), createRegistry(), log);
  let served = readPair(options);
  server.useCertificate(served);
  const port = await server.listen(options.port, options.host).catch((error: Error) => {
    throw new Failure(`cannot listen on port ${options.port}: ${reasonOf(error)}`);
  });
  log.info({ port }, 'listening');

  let complaint = '';
  const timer = setInterval(() => {
    try {
      const pair = readPair(options);
      complaint = '';
      if (pair.cert === served.cert) return;
      server.useCertificate((served = pair));
      log.info('serving a new certificate');
    } catch (error) {
      // The two files are seldom replaced in the same instant.
      if (complaint !== (error as Error).message) log.warn((complaint = (error as Error).message));
    }
  }, LOOK_AT_FILES_EVERY_MS);
  if (!signal.aborted) await once(signal, 'abort');
  await server.stop(options.shutdownDelay);
  clearInterval(timer);
  log.info('stopped');
  return EXIT.ok;
}

function readPair({ cert, key }: Options): KeyPair {
  const pair = { cert: readText(cert), key: readText(key) };
  try {
    if (pair.cert === '' || pair.key === '') throw new Error('one is empty');
    createSecureContext(pair);
  } catch (error) {
    const { reason, message } = error as Error & { reason?: string };
    throw new Failure(`${cert} and ${key} are not a PEM certificate and its key: ${reason ?? message}`, EXIT.usage);
  }
  return pair;
}
