import { afterAll, beforeAll } from 'vitest';
import { CLI, output, run, type Ran, type RunOptions } from '../../support/run.ts';

const LAB = 'lab/lab.sh';

export function lab(args: string[], options?: RunOptions): Promise<string> {
  return output(LAB, args, options);
}

/** A cluster for the tests of this file. It is taken down afterwards, unless KEEP_LAB is set. */
export function useLab(nodes: number, env: Record<string, string> = {}): void {
  beforeAll(async () => {
    await lab(['down']);
    await lab(['up', String(nodes)], { env });
  });
  afterAll(async () => {
    if (!process.env.KEEP_LAB) await lab(['down']);
  });
}

export function kubectl(args: string, input?: string | object): Promise<string> {
  return lab(['kubectl', ...args.split(' ')], { input: typeof input === 'object' ? JSON.stringify(input) : input });
}

export async function get(args: string): Promise<any> {
  return JSON.parse(await kubectl(`get ${args} -o json`));
}

export async function configz(node: string): Promise<any> {
  return JSON.parse(await kubectl(`get --raw /api/v1/nodes/${node}/proxy/configz`)).kubeletconfig;
}

export async function isReady(node: string): Promise<boolean> {
  return (await get(`node ${node}`)).status.conditions.some(
    ({ type, status }: any) => type === 'Ready' && status === 'True',
  );
}

/** Runs a shell script as root inside a node. */
export function onNode(node: string, script: string, input?: string | Uint8Array): Promise<string> {
  return lab(['exec', node, 'sh', '-ec', script], { input });
}

/** Lays a folder over a node's root. */
export async function copyToNode(node: string, folder: string): Promise<void> {
  const script =
    'set -o pipefail; cd "$1" && ls | tar -cf - -T - | "$2" exec "$3" tar -C / -xf - --keep-directory-symlink';
  await output('bash', ['-c', script, '_', folder, `${process.cwd()}/${LAB}`, node]);
}

/** The built command, on the lab's network and as the cluster's administrator. */
export function nodetailorInLab(args: string[], options?: RunOptions, command = CLI): Promise<Ran> {
  return run(LAB, ['run', process.execPath, command, ...args], options);
}

/** Tries until `attempt` neither throws nor returns false. */
export async function eventually<T>(attempt: () => Promise<T>, seconds = 90): Promise<T> {
  const deadline = Date.now() + seconds * 1000;
  for (;;) {
    try {
      const result = await attempt();
      if (result !== false) return result;
      throw new Error(`Still false after ${seconds} s: ${attempt.toString()}`);
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await new Promise((resolve) => setTimeout(resolve, 500));
    }
  }
}
