// Asks the container runtime for its status, as the kubelet does. A daemon without its CRI plugin is still "active".
import { connect, type IncomingHttpHeaders } from 'node:http2';
import { createConnection } from 'node:net';
import type { EffectiveConfig } from '../core/kubelet/layers.ts';
import type { Host } from './host.ts';

const DEFAULT_ENDPOINT = 'unix:///run/containerd/containerd.sock';
const TIMEOUT_MS = 5000;
/** gRPC puts a flag and a length before each message. The request's message is empty. */
const FRAME_HEADER_BYTES = 5;
const [VARINT, DELIMITED] = [0, 2];

export interface RuntimeStatus {
  /** Why the runtime does not answer, or is not RuntimeReady. */
  runtimeFault?: string | undefined;
  /** Why it is not NetworkReady. */
  networkFault?: string | undefined;
}

/** Never throws. */
export async function runtimeStatus(host: Host, { config }: EffectiveConfig): Promise<RuntimeStatus> {
  const endpoint = (config.containerRuntimeEndpoint as string | undefined) || DEFAULT_ENDPOINT;
  try {
    const conditions = conditionsIn(await callStatus(host.locate(endpoint.replace(/^unix:\/\//, ''))));
    const faultOf = (type: string): string | undefined =>
      conditions.has(type) ? conditions.get(type) : `it does not report ${type}`;
    return { runtimeFault: faultOf('RuntimeReady'), networkFault: faultOf('NetworkReady') };
  } catch (error) {
    const { code, message, cause } = error as NodeJS.ErrnoException;
    const fault = `${endpoint}: ${(cause as NodeJS.ErrnoException | undefined)?.code ?? code ?? message}`;
    return { runtimeFault: fault, networkFault: fault };
  }
}

async function callStatus(socket: string): Promise<Buffer> {
  const session = connect('http://localhost', { createConnection: () => createConnection(socket) });
  let timer: NodeJS.Timeout | undefined;
  try {
    return await new Promise<Buffer>((resolve, reject) => {
      timer = setTimeout(() => reject(new Error(`no answer in ${TIMEOUT_MS / 1000} s`)), TIMEOUT_MS);
      const call = session.on('error', reject).request({
        ':method': 'POST',
        ':path': '/runtime.v1.RuntimeService/Status',
        'content-type': 'application/grpc',
        te: 'trailers',
      });
      const [chunks, headers]: [Buffer[], IncomingHttpHeaders] = [[], {}];
      for (const event of ['response', 'trailers']) call.on(event, (more: object) => Object.assign(headers, more));
      call.on('data', (chunk: Buffer) => chunks.push(chunk)).on('error', reject);
      call.on('close', () => {
        if (headers['grpc-status'] === '0') resolve(Buffer.concat(chunks).subarray(FRAME_HEADER_BYTES));
        else reject(new Error(String(headers['grpc-message'] ?? 'the call was cut off')));
      });
      call.end(Buffer.alloc(FRAME_HEADER_BYTES));
    });
  } finally {
    clearTimeout(timer);
    session.destroy();
  }
}

/** Each condition's type, with what is wrong if it is false. The numbers are those of CRI's StatusResponse. */
function conditionsIn(response: Buffer): Map<string, string | undefined> {
  const conditions = field(response, 1).flatMap((status) => field(status, 1));
  return new Map(
    conditions.map((condition) => {
      const [type = '', reason = '', message = ''] = [1, 3, 4].map((number) => field(condition, number)[0]?.toString());
      const isTrue = Boolean(field(condition, 2)[0]?.[0]);
      return [type, isTrue ? undefined : message || reason || `${type} is false`];
    }),
  );
}

/** The bytes of each occurrence of one field of a protobuf message. */
function field(message: Buffer, number: number): Buffer[] {
  const values: Buffer[] = [];
  let at = 0;
  const readVarint = (): number => {
    for (let [value, scale] = [0, 1]; ; scale *= 128) {
      const byte = message.readUInt8(at++);
      value += (byte & 0x7f) * scale;
      if (byte < 0x80) return value;
    }
  };
  while (at < message.length) {
    const tag = readVarint();
    if (![VARINT, DELIMITED].includes(tag & 7)) throw new Error('the answer is not a StatusResponse');
    const start = at;
    const length = readVarint();
    const value = (tag & 7) === VARINT ? message.subarray(start, at) : message.subarray(at, (at += length));
    if (tag >> 3 === number) values.push(value);
  }
  return values;
}
