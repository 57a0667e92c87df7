// Credential plugins: programs that print a token or a client certificate.
import { spawn } from 'node:child_process';
import { isatty } from 'node:tty';
import * as z from 'zod';
import { parseJson } from '../../core/values/json.ts';
import { CredentialError, KubeconfigError } from './access-errors.ts';
import { isUsableKeyPair, isUsableToken, type Credentials, type CredentialSource } from './credentials.ts';
import type { ClusterEntry, ExecEntry } from './kubeconfig-schema.ts';

const V1 = 'client.authentication.k8s.io/v1';
const V1BETA1 = 'client.authentication.k8s.io/v1beta1';
const CLUSTER_EXTENSION = 'client.authentication.k8s.io/exec';
const MODES = ['Never', 'IfAvailable', 'Always'];

const answerSchema = z.object({
  apiVersion: z.string(),
  kind: z.literal('ExecCredential').optional(),
  status: z
    .object({
      token: z.string().nullish(),
      clientCertificateData: z.string().nullish(),
      clientKeyData: z.string().nullish(),
      expirationTimestamp: z.iso.datetime({ offset: true }).nullish(),
    })
    .nullish(),
});

interface Issued extends Credentials {
  expiresAt: number;
}

/** How to run a plugin that nobody watches. `enter` goes in front of its command. */
export interface Unattended {
  enter: readonly string[];
  timeoutMs: number;
}

export class ExecPlugin implements CredentialSource {
  private readonly mode: string;
  private issued: Issued | undefined;
  private running: Promise<Issued> | undefined;

  constructor(
    userName: string,
    private readonly exec: ExecEntry,
    private readonly cluster: object,
    private readonly env: NodeJS.ProcessEnv,
    private readonly unattended?: Unattended,
  ) {
    const needs = (what: string): Error =>
      new KubeconfigError(`the credential plugin of the user "${userName}" needs ${what}; correct the kubeconfig`);
    this.mode = exec.interactiveMode || (exec.apiVersion === V1BETA1 ? 'IfAvailable' : '');
    if (!exec.command) throw needs('a command');
    if (![V1, V1BETA1].includes(exec.apiVersion)) throw needs(`the apiVersion ${V1} or ${V1BETA1}`);
    if (!MODES.includes(this.mode)) throw needs('an interactiveMode of Never, IfAvailable or Always');
    if (exec.env.some(({ name }) => name === '')) throw needs('a name for each entry of env');
  }

  async get(): Promise<Credentials> {
    if (this.issued && Date.now() < this.issued.expiresAt) return this.issued;
    this.running ??= this.issue().finally(() => (this.running = undefined));
    return this.running;
  }

  readonly forget = (): void => {
    this.issued = undefined;
  };

  private async issue(): Promise<Issued> {
    const interactive = this.mode !== 'Never' && isatty(0);
    if (this.mode === 'Always' && !interactive) {
      throw this.fault('needs a terminal, and standard input is not one', 'run this in a terminal');
    }
    this.issued = this.read(await this.run(interactive));
    return this.issued;
  }

  /** Unless unattended, it has no time limit, since the plugin may be waiting for someone to log in. */
  private async run(interactive: boolean): Promise<string> {
    const { apiVersion, command, args, provideClusterInfo } = this.exec;
    const spec = { cluster: provideClusterInfo ? this.cluster : undefined, interactive };
    const env = { ...this.env };
    for (const { name, value } of this.exec.env) env[name] = value;
    env.KUBERNETES_EXEC_INFO = JSON.stringify({ kind: 'ExecCredential', apiVersion, spec });

    const [program = command, ...words] = [...(this.unattended?.enter ?? []), command, ...args];
    const limit = { timeout: this.unattended?.timeoutMs, killSignal: 'SIGKILL' } as const;
    let output = '';
    const ending = await new Promise<number | string | null>((resolve, reject) => {
      const child = spawn(program, words, {
        env,
        ...limit,
        stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
      });
      child.on('error', reject).on('close', (status, signal) => resolve(status ?? signal));
      // A child of a plugin that was killed could hold the pipe open.
      child.on('exit', (_status, signal) => signal && resolve(signal));
      child.stdout.setEncoding('utf8').on('data', (chunk: string) => (output += chunk));
    }).catch(({ code }: NodeJS.ErrnoException) => {
      if (code === 'ENOENT') throw this.fault('was not found', this.exec.installHint.trim() || 'install it');
      throw this.fault(`cannot be started (${code})`, 'check that it is an executable file');
    });
    if (ending === 0) return output;
    const how = typeof ending === 'number' ? `failed with exit code ${ending}` : `was ended by ${ending}`;
    throw this.fault(how, 'log in again, or see what it printed');
  }

  private read(output: string): Issued {
    const answer = answerSchema.safeParse(parseJson(output)).data;
    if (!answer) throw this.fault('did not print a valid ExecCredential');
    if (answer.apiVersion !== this.exec.apiVersion) {
      const problem = `answered with ${answer.apiVersion}, but the kubeconfig asks for ${this.exec.apiVersion}`;
      throw this.fault(problem, 'update the plugin or the kubeconfig');
    }
    const { clientCertificateData: cert, clientKeyData: key, expirationTimestamp } = answer.status ?? {};
    const token = answer.status?.token?.trim();
    const keyPair = cert || key ? { cert: cert ?? '', key: key ?? '' } : undefined;
    if (!token && !keyPair) throw this.fault('gave neither a token nor a client certificate');
    if (token && !isUsableToken(token)) throw this.fault('gave a token that is not one line of ASCII');
    if (keyPair && !isUsableKeyPair(keyPair)) throw this.fault('did not give a matching certificate and key');
    return {
      authorization: token ? `Bearer ${token}` : undefined,
      keyPair,
      expiresAt: expirationTimestamp ? Date.parse(expirationTimestamp) : Infinity,
    };
  }

  private fault(problem: string, advice = 'run it yourself to see why'): CredentialError {
    return new CredentialError(`the credential plugin ${this.exec.command} ${problem}; ${advice}`);
  }
}

/** What a plugin with `provideClusterInfo` is told. Empty fields are left out. */
export function clusterInfo(cluster: ClusterEntry, authority: string): object {
  return {
    server: cluster.server,
    'tls-server-name': cluster['tls-server-name'] || undefined,
    'insecure-skip-tls-verify': cluster['insecure-skip-tls-verify'] || undefined,
    'certificate-authority-data': Buffer.from(authority).toString('base64') || undefined,
    'proxy-url': cluster['proxy-url'] || undefined,
    'disable-compression': cluster['disable-compression'] || undefined,
    config: cluster.extensions.find(({ name }) => name === CLUSTER_EXTENSION)?.extension ?? null,
  };
}
