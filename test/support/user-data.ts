// Takes rendered user data apart, without the product's readers.
import { gunzipSync } from 'node:zlib';
import { parse } from 'yaml';

export function mimeParts(text: string): { type: string; body: string }[] {
  const boundary = /boundary="(.*)"/.exec(text)![1];
  return text
    .split(`\n--${boundary}`)
    .slice(1, -1)
    .map((part) => {
      const [headers, body] = [part.slice(0, part.indexOf('\n\n')), part.slice(part.indexOf('\n\n') + 2)];
      const type = /Content-Type: ([^;\n]*)/.exec(headers)![1]!;
      return { type, body: headers.includes('base64') ? decode(body, type === 'application/gzip') : body };
    });
}

function decode(base64: string, isGzip: boolean): string {
  const bytes = Buffer.from(base64, 'base64');
  return (isGzip ? gunzipSync(bytes) : bytes).toString();
}

/** The text of the last cloud-config, whether the user data is that or MIME. */
export function cloudConfigText(userData: string): string {
  const bodies = userData.startsWith('MIME') ? mimeParts(userData).map(({ body }) => body) : [userData];
  return bodies.findLast((body) => body.startsWith('#cloud-config')) ?? '';
}

export function cloudConfigIn(userData: string): any {
  return parse(cloudConfigText(userData), { version: '1.1' });
}

export function filesWrittenBy(userData: string): Record<string, string> {
  return Object.fromEntries(
    (cloudConfigIn(userData)?.write_files ?? []).map(({ path, encoding, content }: any) => [
      path,
      encoding ? decode(content, encoding === 'gz+b64') : content,
    ]),
  );
}

export function nodeConfigsIn(userData: string): any[] {
  return mimeParts(userData).flatMap(({ type, body }) => (type === 'application/node.eks.aws' ? parse(body) : []));
}
