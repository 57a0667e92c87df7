// One gRPC call to the container runtime's socket.
import { connect, type IncomingHttpHeaders } from 'node:http2';
import { createConnection } from 'node:net';
import { unescape } from 'node:querystring';
import type { EffectiveConfig } from '../core/kubelet/layers.ts';
import type { Host } from './host.ts';

const DEFAULT_ENDPOINT = 'unix:///run/containerd/containerd.sock';
const TIMEOUT_MS = 5000;
/** gRPC puts a flag and a length before each message. */
const FRAME_HEADER_BYTES = 5;
export const NOT_FOUND = 5;

/** The runtime's own answer, with gRPC's status code. */
export class RuntimeError extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

export class RuntimeSocket {
  readonly endpoint: string;

  constructor(
    private readonly host: Host,
    { config }: Pick<EffectiveConfig, 'config'>,
  ) {
    this.endpoint = (config.containerRuntimeEndpoint as string | undefined) || DEFAULT_ENDPOINT;
  }

  /** A call with no signal gets a few seconds. */
  async call(method: string, request: Buffer = Buffer.alloc(0), signal?: AbortSignal): Promise<Buffer> {
    signal?.throwIfAborted();
    const socket = this.host.locate(this.endpoint.replace(/^unix:\/\//, ''));
    const session = connect('http://localhost', { createConnection: () => createConnection(socket) });
    let timer: NodeJS.Timeout | undefined;
    try {
      return await new Promise<Buffer>((resolve, reject) => {
        if (!signal) timer = setTimeout(() => reject(new Error(`no answer in ${TIMEOUT_MS / 1000} s`)), TIMEOUT_MS);
        const call = session.on('error', reject).request(
          {
            ':method': 'POST',
            ':path': `/${method}`,
            'content-type': 'application/grpc',
            te: 'trailers',
            // containerd's own services need to be told where Kubernetes' images are.
            'containerd-namespace': 'k8s.io',
          },
          signal && { signal },
        );
        const [chunks, headers]: [Buffer[], IncomingHttpHeaders] = [[], {}];
        for (const event of ['response', 'trailers']) call.on(event, (more: object) => Object.assign(headers, more));
        call.on('data', (chunk: Buffer) => chunks.push(chunk)).on('error', reject);
        call.on('close', () => {
          const status = Number(headers['grpc-status']);
          if (status === 0) resolve(Buffer.concat(chunks).subarray(FRAME_HEADER_BYTES));
          else reject(new RuntimeError(unescape(String(headers['grpc-message'] ?? 'the call was cut off')), status));
        });
        const frame = Buffer.concat([Buffer.alloc(FRAME_HEADER_BYTES), request]);
        frame.writeUInt32BE(request.length, 1);
        call.end(frame);
      });
    } finally {
      clearTimeout(timer);
      session.destroy();
    }
  }
}
