// Starts the servers that the webhook group compares, each as a process of its own on 127.0.0.1.
import { spawn, spawnSync, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { Agent, request } from 'node:https';
import { createServer, type AddressInfo, type Server } from 'node:net';
import { join } from 'node:path';
import { LAB_DIR } from './lab.ts';
import { CLI } from './measure.ts';
import { kubeconfigFor } from './peers/fake-store-api.ts';

export const PEPR_VERSION = '1.1.4';
export const CERTIFICATE_HOST = 'localhost';
export const HOST = '127.0.0.1';
const PEPR_DIR = join(LAB_DIR, `peers/pepr-${PEPR_VERSION}`);
const INSTALL_MS = 300_000;
const ANSWER_MS = 10_000;

export interface KeyFiles {
  cert: string;
  key: string;
}

interface Launch {
  name: string;
  port: number;
  route: string;
  args: string[];
  env?: NodeJS.ProcessEnv;
}

export class Contender {
  readonly name: string;
  private readonly child: ChildProcess;
  private readonly agent: Agent;
  private output = '';

  constructor(
    private readonly launch: Launch,
    { cert }: KeyFiles,
  ) {
    this.name = launch.name;
    this.agent = new Agent({ keepAlive: true, ca: readFileSync(cert), servername: CERTIFICATE_HOST });
    // Nothing is inherited, so no proxy, cluster or Node.js option of the user's reaches a server.
    this.child = spawn(process.execPath, launch.args, { env: { NODE_ENV: 'production', ...launch.env } });
    for (const stream of [this.child.stdout, this.child.stderr]) {
      stream?.on('data', (chunk: Buffer) => (this.output = `${this.output}${chunk.toString()}`.slice(-2000)));
    }
  }

  get isRunning(): boolean {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  get lastOutput(): string {
    return this.output;
  }

  post(review: Buffer): Promise<string> {
    const { port, route } = this.launch;
    const headers = { 'content-type': 'application/json', 'content-length': review.length };
    const options = { host: HOST, port, path: route, method: 'POST', headers, agent: this.agent, timeout: ANSWER_MS };
    return new Promise((resolve, reject) => {
      const sending = request(options, (response) => {
        let answer = '';
        response.setEncoding('utf8');
        response.on('data', (chunk: string) => (answer += chunk));
        response.on('error', reject);
        response.on('end', () => {
          if (response.statusCode === 200) resolve(answer);
          else reject(new Error(`${this.name} answered with status ${response.statusCode}`));
        });
      });
      sending.on('timeout', () => sending.destroy(new Error(`${this.name} did not answer`)));
      sending.on('error', reject);
      sending.end(review);
    });
  }

  /** Of every thread, since the garbage collector and the compiler have their own. */
  cpuSeconds(): number {
    const threads = `/proc/${this.child.pid}/task`;
    let nanoseconds = 0;
    for (const thread of readdirSync(threads)) {
      nanoseconds += Number.parseInt(readFileSync(join(threads, thread, 'schedstat'), 'utf8'));
    }
    return nanoseconds / 1e9;
  }

  residentMebibytes(): number {
    const status = readFileSync(`/proc/${this.child.pid}/status`, 'utf8');
    return Number(/^VmRSS:\s*(\d+)/m.exec(status)![1]) / 1024;
  }

  stop(): void {
    this.agent.destroy();
    this.child.kill('SIGKILL');
  }
}

export async function listenLocally(server: Server): Promise<number> {
  await once(server.listen(0, HOST), 'listening');
  return (server.address() as AddressInfo).port;
}

/** Pepr cannot say which port it got, so each server is given one. */
async function freePort(): Promise<number> {
  const placeholder = createServer();
  const port = await listenLocally(placeholder);
  await once(placeholder.close(), 'close');
  return port;
}

export async function startOurs(files: KeyFiles): Promise<Contender> {
  const port = await freePort();
  const args = [CLI, 'webhook', '--cert', files.cert, '--key', files.key, '--port', String(port), '--host', HOST];
  return new Contender({ name: 'nodetailor', port, route: '/tolerations', args }, files);
}

export async function startBare(files: KeyFiles): Promise<Contender> {
  const port = await freePort();
  const args = ['bench/peers/bare.mjs', files.cert, files.key, String(port)];
  return new Contender({ name: 'bare node:https', port, route: '/tolerations', args }, files);
}

export async function startPepr(files: KeyFiles, folder: string, fakeApiPort: number): Promise<Contender> {
  const port = await freePort();
  const env = {
    KUBECONFIG: join(folder, 'kubeconfig'),
    SSL_CERT_PATH: files.cert,
    SSL_KEY_PATH: files.key,
    PEPR_API_PATH: 'bench',
    // Its default logs several lines for each request.
    LOG_LEVEL: 'warn',
  };
  writeFileSync(env.KUBECONFIG, kubeconfigFor(fakeApiPort));
  const args = ['bench/peers/pepr.mjs', PEPR_DIR, String(port)];
  return new Contender({ name: `Pepr ${PEPR_VERSION}`, port, route: '/mutate/bench', args, env }, files);
}

/** Installs it on first use, and says so if it cannot. */
export function hasPepr(): boolean {
  const finished = join(PEPR_DIR, 'installed');
  if (existsSync(finished)) return true;
  console.log(`Installing Pepr ${PEPR_VERSION} into ${PEPR_DIR}.`);
  try {
    mkdirSync(PEPR_DIR, { recursive: true });
    // Its peer dependencies serve only its command line.
    const flags = ['--prefix', PEPR_DIR, '--legacy-peer-deps', '--ignore-scripts', '--no-audit', '--no-fund'];
    const { status, stderr, error } = spawnSync(
      'npm',
      ['install', ...flags, '--loglevel=error', `pepr@${PEPR_VERSION}`],
      {
        cwd: PEPR_DIR,
        encoding: 'utf8',
        timeout: INSTALL_MS,
      },
    );
    if (status !== 0) throw error ?? new Error(stderr.trim().split('\n')[0]);
    writeFileSync(finished, '');
    return true;
  } catch (error) {
    console.log(`Pepr was not measured: it could not be installed (${(error as Error).message}).`);
    return false;
  }
}
