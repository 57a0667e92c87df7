// Sends one HTTP request, with a deadline.
import { request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest, type RequestOptions } from 'node:https';
import { text } from 'node:stream/consumers';

export interface Reply {
  status: number;
  body: string;
  retryAfter: string | undefined;
}

/** No answer came: the connection failed, broke or stalled. */
export class Unreachable extends Error {
  constructor(
    message: string,
    readonly code: string | undefined,
  ) {
    super(message);
  }
}

const TIMEOUT_MS = 5000;

/** One request, which ends in time whatever the other side does. */
export async function send(options: RequestOptions, body?: string, timeoutMs = TIMEOUT_MS): Promise<Reply> {
  const signal = AbortSignal.timeout(Math.ceil(timeoutMs));
  try {
    return await readReply(await open({ ...options, signal }, body));
  } catch (error) {
    if (signal.aborted) throw new Unreachable(`${options.host} did not answer in time`, 'ETIMEDOUT');
    throw unreachable(error);
  }
}

export function unreachable(error: unknown): Unreachable {
  const { message, code } = error as NodeJS.ErrnoException;
  return new Unreachable(message || String(code), code);
}

export function open(options: RequestOptions, body?: string): Promise<IncomingMessage> {
  const request = options.protocol === 'http:' ? httpRequest : httpsRequest;
  return new Promise((resolve, reject) => {
    const sent = request(options, resolve);
    // Node.js frames the body of a DELETE only if it is told the length.
    if (body !== undefined) sent.setHeader('content-length', Buffer.byteLength(body));
    sent.on('error', (error: NodeJS.ErrnoException) => {
      const wasClosedWhileIdle = sent.reusedSocket && error.code === 'ECONNRESET' && options.method === 'GET';
      if (wasClosedWhileIdle) resolve(open(options, body));
      else reject(error);
    });
    // As bytes, or Node.js would send the headers in the body's encoding.
    sent.end(body === undefined ? undefined : Buffer.from(body));
  });
}

export async function readReply(response: IncomingMessage): Promise<Reply> {
  const body = await text(response);
  return { status: response.statusCode ?? 0, body, retryAfter: response.headers['retry-after'] };
}
