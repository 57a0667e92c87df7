// The idle agent. It watches its NodeState and a few files, and runs each sync in a process whose memory goes with it.
import { spawn } from 'node:child_process';
import { lstatSync, readFileSync } from 'node:fs';
import { PATHS } from '../../core/rollout/names.ts';
import type { NodeState } from '../../core/rollout/objects.ts';
import { Notifier } from '../../kube/notifier.ts';
import { Client } from '../../kube/client.ts';
import { inClusterEndpoint } from '../../kube/in-cluster.ts';
import { Informer } from '../../kube/informer.ts';
import { REQUEUE_DESCRIPTOR, SYNC_VARIABLE, type Requeue } from './protocol.ts';

const LOOK_EVERY_MS = 5000;
const AFTER_CRASH_MS = 5000;

export async function run(): Promise<void> {
  const notifier = new Notifier();
  const informer = new Informer(new Client(inClusterEndpoint()), {
    path: PATHS.states,
    query: { fieldSelector: `metadata.name=${process.env.NODE_NAME}` },
    trim: ({ metadata: { name, uid, resourceVersion }, spec }: NodeState) => {
      const { desired, approved, turn } = spec;
      const reboot = turn?.reboot && [turn.id, turn.reboot.withdrawn, turn.gaveUpAt];
      return { metadata: { name, uid, resourceVersion }, desired: desired.hash, approved: approved?.turn, reboot };
    },
  });
  const onError = (error: Error): void => console.log(`Cannot watch the NodeState: ${error.message}`);
  void informer.follow({ signal: new AbortController().signal, onChange: notifier.notify, onError });

  await notifier.wait(LOOK_EVERY_MS);
  for (let requeue: Requeue | undefined; ;) {
    requeue = await runSync(requeue ? 'normal' : 'resume');
    await untilDue(requeue ?? { files: [], values: [], againInMs: AFTER_CRASH_MS }, notifier);
  }
}

/** `undefined` if it crashed or was killed. */
function runSync(kind: 'normal' | 'resume'): Promise<Requeue | undefined> {
  return new Promise((resolve) => {
    const env = { ...process.env, [SYNC_VARIABLE]: kind };
    const child = spawn(process.execPath, process.execArgv, { env, stdio: ['ignore', 'inherit', 'inherit', 'pipe'] });
    let text = '';
    child.stdio[REQUEUE_DESCRIPTOR]?.on('data', (chunk: Buffer) => (text += chunk.toString()));
    child.on('error', () => resolve(undefined));
    child.on('close', (code) => resolve(code === 0 ? (JSON.parse(text) as Requeue) : undefined));
  });
}

async function untilDue(requeue: Requeue, notifier: Notifier): Promise<void> {
  // Spread out, so that a fleet's agents do not all ask at once.
  const due = Date.now() + requeue.againInMs * (1 + Math.random() / 4);
  const before = fingerprint(requeue);
  while (Date.now() < due && fingerprint(requeue) === before) {
    if (await notifier.wait(Math.min(LOOK_EVERY_MS, due - Date.now()))) return;
  }
}

function fingerprint({ files, values }: Requeue): string {
  const identify = (path: string): string => {
    const { ino, ctimeMs } = lstatSync(path);
    return `${ino} ${ctimeMs}`;
  };
  const orNothing = (read: (path: string) => string, path: string): string => {
    try {
      return read(path);
    } catch {
      return '';
    }
  };
  const read = (path: string): string => readFileSync(path, 'utf8');
  return [...files.map((path) => orNothing(identify, path)), ...values.map((path) => orNothing(read, path))].join();
}
