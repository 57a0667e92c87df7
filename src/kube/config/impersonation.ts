// The headers that make a request act as another user.
import { KubeconfigError } from './access-errors.ts';
import type { UserEntry } from './kubeconfig-schema.ts';

/** The headers that ask the server to treat a request as someone else's. */
export function impersonationHeaders(name: string, user: UserEntry): Record<string, string[]> {
  const headers: Record<string, string[]> = {};
  const add = (header: string, values: string[]): void => {
    if (values.some((value) => /\p{Cc}/u.test(value))) {
      throw new KubeconfigError(`the user "${name}" impersonates a name with a control character; remove it`);
    }
    // Node.js writes each character of a header as one byte, and the server reads UTF-8.
    if (values.length > 0) headers[header] = values.map((value) => Buffer.from(value).toString('latin1'));
  };
  if (user['as-uid']) add('impersonate-uid', [user['as-uid']]);
  add('impersonate-group', user['as-groups']);
  for (const [key, values] of Object.entries(user['as-user-extra'])) add(`impersonate-extra-${escaped(key)}`, values);

  if (user.as) add('impersonate-user', [user.as]);
  else if (Object.keys(headers).length > 0) {
    throw new KubeconfigError(`the user "${name}" has as-uid, as-groups or as-user-extra without "as"; add it`);
  }
  return headers;
}

/** Percent-encodes what cannot stand in a header's name. */
function escaped(key: string): string {
  return key.replace(/[^\w!#$&'*+.^`|~-]+/g, (run) => Buffer.from(run).toString('hex').replace(/../g, '%$&'));
}
