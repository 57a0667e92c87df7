// A pod's first process, given to Node.js in the manifest. It checks the agent's code and runs it as a child,
// so that the memory is given back once the node is right. Then it only keeps the pod alive.
import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { CODE_FOLDER, HOST_ROOT, READY_FILE } from './request.ts';

const UNPACK = "eval(require('node:zlib').brotliDecompressSync(require('node:fs').readFileSync(0)).toString())";
const LOOK_EVERY_MS = 5000;

function end(message: string, status: number): never {
  rmSync(READY_FILE, { force: true });
  console.log(message);
  process.exit(status);
}

function readCode(): Buffer {
  const parts = readdirSync(CODE_FOLDER).filter((name) => name.startsWith('part-'));
  const code = Buffer.concat(parts.sort().map((name) => readFileSync(`${CODE_FOLDER}/${name}`)));
  if (createHash('sha256').update(code).digest('hex') === process.env.CODE_SHA256) return code;
  return end("The agent's ConfigMaps do not match their hash, so nothing was run.", 1);
}

rmSync(READY_FILE, { force: true });
process.on('SIGTERM', () => end('Stopped.', 0));

const agent = spawn(process.execPath, ['-e', UNPACK], { stdio: ['pipe', 'inherit', 'inherit'] });
agent.stdin.on('error', () => {}).end(readCode());
agent.on('exit', (status) => {
  if (status !== 0) end('The agent ended early.', 1);
  writeFileSync(READY_FILE, '');
  // A new container is not Ready, and its agent reports the cause.
  setInterval(() => {
    if (existsSync(`${HOST_ROOT}/run/nodetailor/set-aside`)) end('The host has set our settings aside.', 1);
  }, LOOK_EVERY_MS);
});
