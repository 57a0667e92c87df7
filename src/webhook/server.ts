// The HTTPS server. Whatever a client sends, it gets a quick answer and the server stays up.
import { once } from 'node:events';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { createServer, type Server } from 'node:https';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import type { KeyPair } from '../kube/config/credentials.ts';
import { answerProbe } from '../kube/probes.ts';
import { tokenInPath } from './caller-tokens.ts';
import { AdmissionMetrics, type Result, type RouteTally } from './metrics.ts';
import { ROUTES } from './names.ts';
import { mayNestDeeperThan, nestsDeeperThan } from './nesting.ts';
import { answerTo, CANNOT_APPLY, requestIn, type AdmissionRequest, type Reviewer, type Verdict } from './review.ts';

interface Route {
  review: Reviewer;
  tally: RouteTally;
}

/** An API server takes objects of 3 MiB, and a review of an update holds two. */
const LARGEST_BODY = 7 * 1024 * 1024;
const DEEPEST_NESTING = 200;
const STALL_MS = 4000;
/** Longer than an API server keeps an idle connection, so that it never sends on one that we are closing. */
const IDLE_MS = 100_000;
const LAST_ANSWERS_MS = 10_000;

export class AdmissionServer {
  private readonly server: Server;
  private readonly routes = new Map<string, Route>();
  private hasCertificate = false;
  private isLeaving = false;

  constructor(
    reviewers: Readonly<Record<string, Reviewer>>,
    private readonly registry: Registry,
    private readonly log: Logger,
  ) {
    const metrics = new AdmissionMetrics(registry);
    for (const [path, review] of Object.entries(reviewers)) {
      this.routes.set(path, { review, tally: metrics.tallyFor(path) });
    }
    const limits = {
      handshakeTimeout: STALL_MS,
      headersTimeout: STALL_MS,
      requestTimeout: STALL_MS,
      keepAliveTimeout: IDLE_MS,
    };
    this.server = createServer({ ...limits, connectionsCheckingInterval: 500 }, (request, response) =>
      this.receive(request, response),
    );
  }

  get isReady(): boolean {
    return this.hasCertificate && !this.isLeaving;
  }

  /** Open connections go on with the certificate that they began with. */
  useCertificate(pair: KeyPair): void {
    this.server.setSecureContext(pair);
    this.hasCertificate = true;
  }

  async listen(port: number, host?: string): Promise<number> {
    await once(this.server.listen(port, host), 'listening');
    this.server.on('error', (error) => this.log.warn({ error: error.message }, 'cannot accept a connection'));
    return (this.server.address() as AddressInfo).port;
  }

  /** Goes on serving for `delayMs`, while the cluster learns that this replica is leaving. */
  async stop(delayMs: number): Promise<void> {
    this.isLeaving = true;
    await sleep(delayMs);
    const deadline = setTimeout(() => this.server.closeAllConnections(), LAST_ANSWERS_MS);
    await once(this.server.close(), 'close');
    clearTimeout(deadline);
  }

  private receive(request: IncomingMessage, response: ServerResponse): void {
    const { url = '', method } = request;
    const query = url.indexOf('?');
    const path = query < 0 ? url : url.slice(0, query);
    const pathToken = tokenInPath(path);
    const route = this.routes.get(pathToken === undefined ? path : ROUTES.controlPlane);
    if (!route) {
      if (answerProbe(path, response, this.registry, this.isReady)) return;
      return this.reject(
        response,
        undefined,
        404,
        `no such route. Send reviews to ${[...this.routes.keys()].join(' or ')}`,
      );
    }
    if (method !== 'POST') return this.reject(response, route, 405, 'a review has to be POSTed');

    const chunks: Buffer[] = [];
    let size = 0;
    const checkSize = (bytes: number): void => {
      if (bytes <= LARGEST_BODY || response.headersSent) return;
      chunks.length = 0;
      this.reject(response, route, 413, 'the body is larger than the limit of 7 MiB');
    };
    checkSize(Number(request.headers['content-length']) || 0);
    // The rest of a body that is too large is read and dropped, or its sender might never see why.
    request.on('data', (chunk: Buffer) => {
      checkSize((size += chunk.length));
      if (!response.headersSent) chunks.push(chunk);
    });
    request.on('end', () => {
      if (response.headersSent) return;
      const token = pathToken ?? request.headers.authorization?.replace(/^Bearer /i, '');
      const onlyChunk = chunks.length === 1 ? chunks[0] : undefined;
      this.decide(onlyChunk ?? Buffer.concat(chunks), token, route, response);
    });
  }

  private decide(body: Buffer, token: string | undefined, route: Route, response: ServerResponse): void {
    const started = performance.now();
    const request = readRequest(body);
    if (typeof request === 'string') return this.reject(response, route, 400, request);

    const finish = (verdict: Verdict): void => {
      if (verdict.refusal) this.logRefusal(request, verdict.refusal);
      route.tally[resultOf(verdict)]++;
      this.send(response, 200, 'application/json', answerTo(request, verdict));
      route.tally.seconds += (performance.now() - started) / 1000;
    };
    const fail = (error: unknown): void =>
      finish({ edits: [], refusal: { code: 500, message: `nodetailor failed: ${(error as Error).message}` } });
    try {
      const verdict = route.review(request, token);
      if (verdict instanceof Promise) verdict.then(finish).catch(fail);
      else finish(verdict);
    } catch (error) {
      fail(error);
    }
  }

  /** More people may read the log than may see the profile. */
  private logRefusal({ uid }: AdmissionRequest, { code, message }: NonNullable<Verdict['refusal']>): void {
    this.log.warn({ uid: uid.slice(0, 64), code, ...(code !== CANNOT_APPLY && { message }) }, 'refused');
  }

  private reject(response: ServerResponse, route: Route | undefined, status: number, reason: string): void {
    if (route) route.tally.invalid++;
    this.send(response, status, 'text/plain', `${reason}\n`);
  }

  private send(response: ServerResponse, status: number, type: string, body: string): void {
    if (this.isLeaving) response.shouldKeepAlive = false;
    response.writeHead(status, ['content-type', type, 'content-length', String(Buffer.byteLength(body))]).end(body);
  }
}

function readRequest(body: Buffer): AdmissionRequest | string {
  const text = body.toString();
  if (mayNestDeeperThan(text, DEEPEST_NESTING) && nestsDeeperThan(body, DEEPEST_NESTING)) {
    return `the body nests deeper than the limit of ${DEEPEST_NESTING} levels`;
  }
  try {
    return requestIn(JSON.parse(text));
  } catch {
    // The parser's own message would quote the body.
    return 'the body is not valid JSON';
  }
}

function resultOf({ refusal, edits }: Verdict): Result {
  if (refusal) return 'refused';
  return edits.length > 0 ? 'patched' : 'unchanged';
}
