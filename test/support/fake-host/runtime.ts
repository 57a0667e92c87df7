// A fake container runtime, which answers CRI's Status call on containerd's socket.
import { mkdirSync } from 'node:fs';
import { createServer } from 'node:http2';

const delimited = (number: number, bytes: Buffer) =>
  Buffer.concat([Buffer.from([number * 8 + 2, bytes.length]), bytes]);

function condition(type: string, fault: string | undefined): Buffer {
  const state = fault === undefined ? Buffer.from([16, 1]) : delimited(4, Buffer.from(fault));
  return delimited(1, Buffer.concat([delimited(1, Buffer.from(type)), state]));
}

export class FakeRuntime {
  /** What is wrong just now: the call fails, or the network is not ready. */
  faults: () => { call?: string; network?: string } = () => ({});
  private users = 0;

  private readonly server = createServer().on('stream', (stream) => {
    const { call, network } = this.faults();
    stream.on('error', () => {}).resume();
    if (call) return stream.respond({ 'grpc-status': '12', 'grpc-message': call }, { endStream: true });
    const message = delimited(
      1,
      Buffer.concat([condition('RuntimeReady', undefined), condition('NetworkReady', network)]),
    );
    stream.respond({}, { waitForTrailers: true });
    stream.on('wantTrailers', () => stream.sendTrailers({ 'grpc-status': '0' }));
    stream.end(Buffer.concat([Buffer.from([0, 0, 0, 0, message.length]), message]));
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
