// Pulls an image as the kubelet does, and lists and removes images' names in containerd's own store.
import { encodeField, field, numberAt, textAt } from './cri-protobuf.ts';
import { NOT_FOUND, RuntimeError, type RuntimeSocket } from './cri-socket.ts';

const STORE = 'containerd.services.images.v1.Images';

export interface ImageName {
  name: string;
  /** The digest of its manifest or index. */
  target: string;
  createdMs: number;
}

export async function pullImage(socket: RuntimeSocket, name: string, signal: AbortSignal): Promise<void> {
  await socket.call('runtime.v1.ImageService/PullImage', encodeField(1, encodeField(1, name)), signal);
}

export async function listImageNames(socket: RuntimeSocket): Promise<ImageName[]> {
  return field(await socket.call(`${STORE}/List`), 1).map((image) => ({
    name: textAt(image, 1),
    target: textAt(image, 3, 2),
    createdMs: numberAt(image, 7, 1) * 1000 + numberAt(image, 7, 2) / 1e6,
  }));
}

/** CRI's RemoveImage would take every other name of the same image with it. */
export async function removeImageName(socket: RuntimeSocket, name: string): Promise<void> {
  try {
    await socket.call(`${STORE}/Delete`, encodeField(1, name));
  } catch (error) {
    if (!(error instanceof RuntimeError && error.status === NOT_FOUND)) throw error;
  }
}
