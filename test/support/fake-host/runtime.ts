// A fake container runtime, which answers CRI's Status call on containerd's socket.
import { mkdirSync } from 'node:fs';
import { createServer } from 'node:http2';

const varint = (value: number): number[] => (value < 128 ? [value] : [(value % 128) + 128, ...varint(value >> 7)]);
const delimited = (number: number, bytes: Buffer) =>
  Buffer.concat([Buffer.from([number * 8 + 2, ...varint(bytes.length)]), bytes]);

function condition(type: string, fault: string | undefined): Buffer {
  const state = fault === undefined ? Buffer.from([16, 1]) : delimited(4, Buffer.from(fault));
  return delimited(1, Buffer.concat([delimited(1, Buffer.from(type)), state]));
}

export class FakeRuntime {
  /** What is wrong just now: the call fails, or the network is not ready. */
  faults: () => { call?: string; network?: string } = () => ({});
  /** What it reports as its configuration. */
  config: () => object | undefined = () => undefined;
  version = '1.7.24';
  private users = 0;

  private readonly server = createServer().on('stream', (stream, headers) => {
    const { call, network } = this.faults();
    stream.on('error', () => {}).resume();
    if (call) return stream.respond({ 'grpc-status': '12', 'grpc-message': call }, { endStream: true });
    const status = delimited(
      1,
      Buffer.concat([condition('RuntimeReady', undefined), condition('NetworkReady', network)]),
    );
    const config = this.config();
    const pair = [delimited(1, Buffer.from('config')), delimited(2, Buffer.from(JSON.stringify(config ?? {})))];
    const version = [delimited(2, Buffer.from('containerd')), delimited(3, Buffer.from(this.version))];
    const asksVersion = headers[':path']?.endsWith('/Version');
    const message = Buffer.concat(
      asksVersion ? version : [status, ...(config ? [delimited(2, Buffer.concat(pair))] : [])],
    );
    const header = Buffer.alloc(5);
    header.writeUInt32BE(message.length, 1);
    stream.respond({}, { waitForTrailers: true });
    stream.on('wantTrailers', () => stream.sendTrailers({ 'grpc-status': '0' }));
    stream.end(Buffer.concat([header, message]));
  });

  async serving<T>(root: string, work: () => Promise<T>): Promise<T> {
    mkdirSync(`${root}/run/containerd`, { recursive: true });
    if (this.users++ === 0) this.server.listen(`${root}/run/containerd/containerd.sock`);
    try {
      return await work();
    } finally {
      if (--this.users === 0) this.server.close();
    }
  }
}
