// Asks a Prometheus server a gate's query. The token goes to that URL alone, and into no message.
import type { IncomingMessage } from 'node:http';
import { urlToHttpOptions } from 'node:url';
import type { PrometheusGate } from '../../core/profile/gate-schema.ts';
import type { Unusable } from '../../core/profile/mirror-login.ts';
import { keyTarget } from '../../core/profile/references.ts';
import { valueIn } from '../../core/profile/resolve-references.ts';
import type { Sources } from '../../core/profile/sources.ts';
import { NAMESPACE } from '../../core/k8s/kinds.ts';
import { findingIn, type Answer } from '../../core/rollout/gates/prometheus.ts';
import type { GateFault } from '../../core/rollout/gates/reading.ts';
import { open, unreachable } from '../../kube/http.ts';

const TIMEOUT_MS = 10_000;
const MOST_BYTES = 1024 * 1024;
const LONGEST_FINDING = 800;

interface Access {
  token: string | undefined;
  ca: string | undefined;
}

class UnusableSource extends Error {}

/** `undefined` if the gate passes. It never throws. */
export async function readPrometheusGate(
  gate: PrometheusGate,
  sources: Sources | undefined,
  timeoutMs = TIMEOUT_MS,
): Promise<GateFault | undefined> {
  const signal = AbortSignal.timeout(timeoutMs);
  let access: Access | undefined;
  let finding: GateFault | undefined;
  try {
    access = accessFor(gate, sources);
    finding = findingIn(await ask(gate, access, signal));
  } catch (error) {
    const cause = signal.aborted ? `no answer within ${timeoutMs / 1000}s` : unreachable(error).message;
    finding =
      error instanceof UnusableSource
        ? { kind: 'invalid', message: error.message }
        : { kind: 'unreadable', message: `${gate.url}: ${cause}` };
  }
  return finding && { ...finding, message: publishable(finding.message, access?.token) };
}

/** A server may repeat the request's headers in its error. */
function publishable(message: string, token: string | undefined): string {
  const hidden = token ? message.replaceAll(token, 'redacted') : message;
  const line = hidden.replace(/[\p{Cc}\s]+/gu, ' ').trim();
  return line.length > LONGEST_FINDING ? `${line.slice(0, LONGEST_FINDING)}...` : line;
}

function accessFor({ tokenFrom, caFrom }: PrometheusGate, sources: Sources | undefined): Access {
  // A file that is made into a Secret usually ends in a line break.
  const token = valueOf('content', tokenFrom, sources)?.trim();
  if (token !== undefined && !/^[!#-[\]-~]+$/.test(token)) {
    const { name, key } = tokenFrom!.secretKeyRef;
    throw new UnusableSource(`the Secret ${name} has no token under ${key}. Store the token alone, without "Bearer".`);
  }
  return { token, ca: valueOf('ca', caFrom, sources) };
}

function valueOf(use: 'content' | 'ca', source: PrometheusGate['caFrom'], sources?: Sources): string | undefined {
  const target = keyTarget(use, source);
  if (!target) return undefined;
  const object = sources?.[target.kind].get(target.name);
  const absence: Unusable = { problem: `was not found in the namespace ${NAMESPACE}`, fix: 'Create it there.' };
  const value = object ? valueIn(object, target) : absence;
  if (typeof value === 'string') return value;
  throw new UnusableSource(`the ${target.kind} ${target.name} ${value.problem}. ${value.fix}`);
}

async function ask({ url, query }: PrometheusGate, { token, ca }: Access, signal: AbortSignal): Promise<Answer> {
  const target = new URL(`${url.replace(/\/+$/, '')}/api/v1/query`);
  target.searchParams.set('query', query);
  const headers = { accept: 'application/json', ...(token && { authorization: `Bearer ${token}` }) };
  const response = await open({ ...urlToHttpOptions(target), method: 'GET', headers, ca, signal, agent: false });
  return { status: response.statusCode ?? 0, body: await boundedText(response) };
}

async function boundedText(response: IncomingMessage): Promise<string | undefined> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    bytes += chunk.length;
    if (bytes > MOST_BYTES) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks).toString();
}
