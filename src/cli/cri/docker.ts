// Runs ClusterLoader2 in a container.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { dockerArguments, PROVIDER_LOGINS, type Cl2Run } from '../../core/pressure/telescope/docker-arguments.ts';
import { own } from '../../core/values/json.ts';
import { EXIT, Failure } from '../common/exit.ts';
import { SIGNALS } from '../common/signals.ts';
import { clearReports } from './report-folder.ts';

export async function runClusterLoader(run: Omit<Cl2Run, 'login'>): Promise<void> {
  const kubeconfig = existingPath('--kubeconfig', run.kubeconfig);
  const configDir = existingPath('--cl2_config_dir', run.configDir);
  const reportDir = resolve(run.reportDir);
  clearReports(run.reportDir);
  await docker(dockerArguments({ ...run, kubeconfig, configDir, reportDir, login: loginOf(run.provider) }));
}

function existingPath(flag: string, path: string): string {
  if (!existsSync(path)) throw new Failure(`${flag} names ${path}, which does not exist`, EXIT.usage);
  return resolve(path);
}

function loginOf(provider: string): Cl2Run['login'] {
  const underHome = own(PROVIDER_LOGINS, provider);
  if (underHome === undefined) return undefined;
  const source = join(homedir(), underHome);
  return existsSync(source) ? { source, underHome } : undefined;
}

async function docker(args: string[]): Promise<void> {
  // Docker passes a signal on to the container, so a cancelled job ends its load.
  // The listeners come first: a signal in between would end this process and leave docker running.
  const forward = (signal: NodeJS.Signals): void => void child.kill(signal);
  for (const signal of SIGNALS) process.on(signal, forward);
  const child = spawn('docker', args, { stdio: ['ignore', 'inherit', 'inherit'] });
  try {
    await once(child, 'close');
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    const cause = code === 'ENOENT' ? 'docker is not on the PATH' : `cannot start docker (${code})`;
    throw new Failure(`${cause}; install it, or leave out --cl2_image to run the test without ClusterLoader2`);
  } finally {
    for (const signal of SIGNALS) process.off(signal, forward);
  }
  if (child.signalCode) throw new Failure(`docker was ended by ${child.signalCode}`);
  if (child.exitCode !== 0) throw new Failure(`docker run of ClusterLoader2 exited with status ${child.exitCode}`);
}
