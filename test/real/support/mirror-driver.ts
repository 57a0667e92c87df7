// Runs inside lab/containerd-alone.sh. For each line of input, it writes a node's files and verifies its mirrors.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { createInterface } from 'node:readline';
import { authorityPath, CONTAINERD_HOSTS, hostsPath, hostsText } from '../../../src/core/ensure/registries.ts';
import type { RegistrySpec } from '../../../src/core/profile/schema.ts';
import { listImageNames, pullImage } from '../../../src/host/cri-images.ts';
import { RuntimeSocket } from '../../../src/host/cri-socket.ts';
import { runtimeConfig } from '../../../src/host/cri.ts';
import { Host } from '../../../src/host/host.ts';
import { mirrorChecks } from '../../../src/host/mirror-checks.ts';
import { verifyMirrors, type MirrorVerdict } from '../../../src/host/mirror.ts';
import { until } from '../../../src/kube/retry.ts';
import { startMocks, type Seen } from './mock-mirrors.ts';

export interface Job {
  registries: RegistrySpec[];
  files?: Record<string, string>;
  /** An image to pull first, as the kubelet would. */
  pull?: string;
  limitMs?: number;
}

export interface Result extends MirrorVerdict {
  pullError?: string | undefined;
  /** What the mocks were asked. */
  seen: Seen[];
  /** Images' names and files, before and after the verification. */
  before: string[];
  after: string[];
}

const KUBELET = { config: {} };
const host = new Host('', ['env'], process.env);
const socket = new RuntimeSocket(host, KUBELET);
const seen: Seen[] = [];

function write(path: string, content: string): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}

async function holdings(): Promise<string[]> {
  const images = (await listImageNames(socket)).map(({ name }) => name);
  return [...images, ...host.list(CONTAINERD_HOSTS), ...host.list('/run/nodetailor')];
}

async function run({ registries, files = {}, pull, limitMs = 60_000 }: Job): Promise<Result> {
  rmSync(CONTAINERD_HOSTS, { recursive: true, force: true });
  for (const registry of registries) {
    write(hostsPath(registry.host), hostsText(registry));
    registry.mirrors?.forEach(({ ca }, index) => ca && write(authorityPath(registry.host, index), ca));
  }
  for (const [path, content] of Object.entries(files)) write(path, content);
  const pullError = pull && (await pullImage(socket, pull, AbortSignal.timeout(limitMs)).catch(String));
  const before = await holdings();
  const checks = mirrorChecks(registries, () => undefined);
  const verdict = await verifyMirrors(host, KUBELET, checks, { deadline: Date.now() + limitMs });
  for (const path of Object.keys(files)) rmSync(path);
  return { ...verdict, pullError: pullError || undefined, seen: seen.splice(0), before, after: await holdings() };
}

async function main(): Promise<void> {
  startMocks('/run/registry', seen);
  await until(() => runtimeConfig(host, KUBELET).then(Boolean, () => false), 60_000);
  for await (const line of createInterface(process.stdin)) console.log(JSON.stringify(await run(JSON.parse(line))));
  process.exit();
}

void main();
