// EC2's limit on the size of user data.
import { diagnose, type Diagnostic, type Position } from '../../values/diagnostic.ts';

/** In bytes, before the base64 of the API call. */
const USER_DATA_LIMIT = 16 * 1024;
/** An estimate of the NodeConfig that EKS or Karpenter adds, most of which is the cluster's certificate. */
export const PLATFORMS_PART = 2500;

/** `addedBytes` is the room that the platform needs for parts of its own. */
export function fitsUserData(text: string, addedBytes = 0): boolean {
  return Buffer.byteLength(text) + addedBytes <= USER_DATA_LIMIT;
}

export function sizeWarning(text: string, at: Position, addedBytes = 0): Diagnostic[] {
  if (fitsUserData(text, addedBytes)) return [];
  const added = addedBytes > 0 ? `, and the platform adds about ${addedBytes}` : '';
  const message = `The user data is ${Buffer.byteLength(text)} bytes${added}. AWS allows ${USER_DATA_LIMIT} (16 KB).`;
  const fix = 'For AWS, put the largest files into the image, or set them with nodetailor apply.';
  return [diagnose('needs-attention', at, message, fix)];
}
