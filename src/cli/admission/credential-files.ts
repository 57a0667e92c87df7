// The files from which `webhook` takes its certificate and its callers' tokens.
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { createSecureContext } from 'node:tls';
import type { KeyPair } from '../../kube/config/credentials.ts';
import { isToken } from '../../webhook/caller-tokens.ts';
import { EXIT, Failure } from '../common/exit.ts';
import { readText } from '../common/read-paths.ts';

export function readPair(certFile: string, keyFile: string): KeyPair {
  const pair = { cert: readText(certFile), key: readText(keyFile) };
  try {
    if (pair.cert === '' || pair.key === '') throw new Error('one is empty');
    createSecureContext(pair);
    // OpenSSL compares the two only if they are of one type, such as RSA.
    const isMatch = new X509Certificate(pair.cert).checkPrivateKey(createPrivateKey(pair.key));
    if (!isMatch) throw new Error('the key belongs to another certificate');
  } catch (error) {
    const { reason, message } = error as Error & { reason?: string };
    const problem = `${certFile} and ${keyFile} are not a PEM certificate and its key: ${reason ?? message}`;
    throw new Failure(problem, EXIT.usage);
  }
  return pair;
}

/** One a line, so that an old and a new one can count at once. */
export function readTokens(file: string): string[] {
  const tokens = readText(file).match(/\S+/g) ?? [];
  if (tokens.length > 0 && tokens.every(isToken)) return tokens;
  const form = 'one token a line, of 32 to 63 lower-case letters and digits';
  throw new Failure(`${file} has to hold ${form}. Make one with: openssl rand -hex 24`, EXIT.usage);
}
