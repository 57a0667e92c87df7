// `nodetailor webhook`: the server alone, from files.
import { once } from 'node:events';
import type { Logger } from 'pino';
import type { Provider } from '../../core/profile/provider.ts';
import { listOf, reasonOf } from '../../core/values/wording.ts';
import type { Client } from '../../kube/client.ts';
import { createLog, createRegistry, signalToStop } from '../../kube/telemetry.ts';
import { CallerTokens } from '../../webhook/caller-tokens.ts';
import { privateParts } from '../../webhook/private-parts.ts';
import { reviewersFor } from '../../webhook/reviewers.ts';
import { AdmissionServer } from '../../webhook/server.ts';
import { withCluster, type ClusterFlags } from '../common/connect.ts';
import { EXIT, Failure, type ExitCode } from '../common/exit.ts';
import { loadProvider } from '../common/provider-option.ts';
import { readPair, readTokens } from './credential-files.ts';

interface Options extends ClusterFlags {
  cert: string;
  key: string;
  port: number;
  host?: string;
  provider?: string;
  tokenFile?: string;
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
  const { cert, key, tokenFile } = options;
  const secrets = provider ? privateParts(provider) : [];
  const isOpen = tokenFile === undefined && secrets.length === 0;
  const tokens = new CallerTokens(0);
  const maySeeProfile = (token: string | undefined): boolean => isOpen || tokens.accepts(token ?? '');
  const server = new AdmissionServer(reviewersFor(provider, client, maySeeProfile), createRegistry(), log);

  follow(
    () => readPair(cert, key),
    (pair) => server.useCertificate(pair),
    'serving a new certificate',
    log,
  );
  if (tokenFile !== undefined) {
    follow(
      () => readTokens(tokenFile),
      (list) => tokens.replaceWith(list),
      'taking new tokens',
      log,
    );
  }
  const port = await server.listen(options.port, options.host).catch((error: Error) => {
    throw new Failure(`cannot listen on port ${options.port}: ${reasonOf(error)}`);
  });
  if (isOpen || tokenFile !== undefined) {
    log.info({ port }, 'listening');
  } else {
    const cause = `the provider holds ${listOf(secrets)}, which only a known caller may see. Give --token-file`;
    log.warn({ port }, `listening, but refusing OperatingSystemConfigs: ${cause}`);
  }

  if (!signal.aborted) await once(signal, 'abort');
  await server.stop(options.shutdownDelay);
  log.info('stopped');
  return EXIT.ok;
}

/** Uses what `read` gives now, and again whenever that changes. While it fails, the last good value stays in use. */
function follow<T>(read: () => T, use: (value: T) => void, news: string, log: Logger): void {
  let inUse = read();
  use(inUse);
  let complaint = '';
  const look = (): void => {
    try {
      const value = read();
      complaint = '';
      if (JSON.stringify(value) === JSON.stringify(inUse)) return;
      use(value);
      inUse = value;
      log.info(news);
    } catch (error) {
      // A certificate and its key are seldom replaced in the same instant.
      const { message } = error as Error;
      if (message !== complaint) log.warn(message);
      complaint = message;
    }
  };
  setInterval(look, LOOK_AT_FILES_EVERY_MS).unref();
}
