// A fake cluster and fake programs for the cri commands.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fakeApiServer, kubeconfig } from './fake-cluster.ts';
import { scratch } from './run.ts';

type Amounts = Record<string, string>;

/** Alternates between `--name value` and `--name=value`. */
export function flags(values: Record<string, string | number | boolean | undefined>): string[] {
  return Object.entries(values)
    .filter(([, value]) => value !== undefined)
    .flatMap(([name, value], index) => (index % 2 ? [`--${name}=${value}`] : [`--${name}`, String(value)]));
}

export function pod(requests: Amounts = {}, metadata: object = {}, phase = 'Running') {
  return {
    metadata: { name: 'pod', namespace: 'kube-system', ...metadata },
    spec: { containers: [{ resources: { requests } }] },
    status: { phase },
  };
}

export interface FakeNodes {
  names?: string[];
  allocatable?: Amounts;
  /** Replaces `allocatable` on every node but the first. */
  otherAllocatable?: Amounts;
  /** Those of the first node. */
  pods?: object[];
  metrics?: Record<string, string>;
}

/** It knows only the requests that select the test nodes and the first one's pods. */
export async function fakeTestCluster(nodes: FakeNodes = {}) {
  const { names = ['first', 'second'], allocatable = { cpu: '4', memory: '8Gi' }, pods = [], metrics = {} } = nodes;
  const server = await fakeApiServer((request, response) => {
    const { pathname, searchParams } = new URL(request.url!, 'https://fake.invalid');
    const list = (items: object[]) => response.end(JSON.stringify({ metadata: {}, items }));
    const text = metrics[/^\/api\/v1\/nodes\/(\w+)\/proxy\/metrics$/.exec(pathname)?.[1] ?? ''];
    if (searchParams.get('labelSelector') === 'cri-resource-consume=true') {
      const sizeOf = (index: number) => (index > 0 && nodes.otherAllocatable) || allocatable;
      list(names.map((name, index) => ({ metadata: { name }, status: { allocatable: sizeOf(index) } })));
    } else if (searchParams.get('fieldSelector') === `spec.nodeName=${names[0]}`) list(pods);
    else if (text !== undefined) response.end(text);
    else response.writeHead(503).end('no route to the kubelet');
  });
  return { ...server, kubeconfig: join(scratch({ config: kubeconfig(server.url) }), 'config') };
}

/** A fake program that adds its arguments to the file `calls` beside it, and then runs `rest`. */
export function fakeProgram(rest = ''): string {
  return `#!/bin/sh\nprintf '%s\\0' "\${0##*/}" "$@" >>"\${0%/*}/calls"\nprintf '\\1' >>"\${0%/*}/calls"\n${rest}\n`;
}

export function callsIn(folder: string): string[][] {
  const file = join(folder, 'calls');
  const calls = existsSync(file) ? readFileSync(file, 'utf8').split('\0\u0001').slice(0, -1) : [];
  return calls.map((call) => call.split('\0'));
}

export function contentOf(file: string): string | undefined {
  return existsSync(file) ? readFileSync(file, 'utf8') : undefined;
}
