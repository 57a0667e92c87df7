// Which flags may hold a credential, and so must not stand in a pod's annotation, where the `view` role reads them.
import { readFlagText } from '../../core/formats/flag-file.ts';
import { FLAGS_LABEL } from './request.ts';

const CREDENTIAL = /^--manifest[-_]url|\/\/.*@/;

export function mayHoldCredential(flags: string): boolean {
  const words = readFlagText(FLAGS_LABEL, flags, []).map(({ text }) => text);
  // The whole text too, for what stands in a comment.
  return words.some((word) => CREDENTIAL.test(word)) || /manifest[-_]url|\/\/.*@/.test(flags);
}
