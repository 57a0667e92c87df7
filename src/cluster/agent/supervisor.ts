// The agent at rest. It watches its NodeState and a few files, and leaves all else to a visit, whose memory goes with it.
import { spawn } from 'node:child_process';
import { lstatSync, readFileSync } from 'node:fs';
import { PATHS } from '../../core/rollout/names.ts';
import type { NodeState } from '../../core/rollout/objects.ts';
import { Bell } from '../../kube/notifier.ts';
import { Client } from '../../kube/client.ts';
import { inClusterEndpoint } from '../../kube/in-cluster.ts';
import { Mirror } from '../../kube/informer.ts';
import { AFTERMATH_DESCRIPTOR, VISIT_VARIABLE, type Aftermath } from './protocol.ts';

const LOOK_EVERY_MS = 5000;
const AFTER_CRASH_MS = 5000;

export async function run(): Promise<void> {
  const bell = new Bell();
  const orders = new Mirror(new Client(inClusterEndpoint()), {
    path: PATHS.states,
    query: { fieldSelector: `metadata.name=${process.env.NODE_NAME}` },
    trim: ({ metadata: { name, uid, resourceVersion }, spec }: NodeState) => {
      return { metadata: { name, uid, resourceVersion }, desired: spec.desired.hash, approved: spec.approved?.turn };
    },
  });
  const onError = (error: Error): void => console.log(`Cannot watch the NodeState: ${error.message}`);
  void orders.follow({ signal: new AbortController().signal, onChange: bell.ring, onError });

  await bell.wait(LOOK_EVERY_MS);
  for (let aftermath: Aftermath | undefined; ;) {
    aftermath = await visit(aftermath ? 'look' : 'resume');
    await untilDue(aftermath ?? { files: [], values: [], againInMs: AFTER_CRASH_MS }, bell);
  }
}

/** `undefined` if it crashed or was killed. */
function visit(kind: 'look' | 'resume'): Promise<Aftermath | undefined> {
  return new Promise((resolve) => {
    const env = { ...process.env, [VISIT_VARIABLE]: kind };
    const child = spawn(process.execPath, process.execArgv, { env, stdio: ['ignore', 'inherit', 'inherit', 'pipe'] });
    let text = '';
    child.stdio[AFTERMATH_DESCRIPTOR]?.on('data', (chunk: Buffer) => (text += chunk.toString()));
    child.on('error', () => resolve(undefined));
    child.on('close', (code) => resolve(code === 0 ? (JSON.parse(text) as Aftermath) : undefined));
  });
}

async function untilDue(aftermath: Aftermath, bell: Bell): Promise<void> {
  // Spread out, so that a fleet's agents do not all ask at once.
  const due = Date.now() + aftermath.againInMs * (1 + Math.random() / 4);
  const before = fingerprint(aftermath);
  while (Date.now() < due && fingerprint(aftermath) === before) {
    if (await bell.wait(Math.min(LOOK_EVERY_MS, due - Date.now()))) return;
  }
}

function fingerprint({ files, values }: Aftermath): string {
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
