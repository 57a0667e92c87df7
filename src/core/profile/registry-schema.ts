// The schema of a profile's registries and their mirrors.
import * as z from 'zod';
import { checkedText, ifExists, objectName, oneLine, valueSource } from './schema-parts.ts';

const REGISTRY_HOST = /^(_default|([a-z\d]+([.-]+[a-z\d]+)*|\[[\da-f:]+\])(:\d{1,5})?)$/;
const REGISTRY_URL = /^https?:\/\/[\w.:[\]-]+(\/[\w.~%+=,:@/-]*)?$/;
const IMAGE_IN_REGISTRY = /^[a-z\d][a-z\d._/-]{0,254}(:\w[\w.-]{0,127})?(@sha256:[\da-f]{64})?$/;

export function isCertificate(text: string): boolean {
  return text.includes('-----BEGIN CERTIFICATE-----') && !text.includes('PRIVATE KEY');
}

const registryUrl = checkedText(
  (text) => REGISTRY_URL.test(text) && URL.canParse(text) && !/\/\.\.?(\/|$)/.test(text),
  'a registry URL',
  'Write https://host or http://host, with an optional port and path, and no credentials.',
);

export const mirrorSchema = z.strictObject({
  url: registryUrl.describe('Such as https://mirror.example.com.'),
  capabilities: z
    .array(z.enum(['pull', 'resolve', 'push']))
    .min(1)
    .optional()
    .describe('Default: pull and resolve.'),
  ca: checkedText(
    isCertificate,
    'a PEM certificate',
    'Paste the certificate itself, with no private key, in place of a path.',
  )
    .optional()
    .describe("The PEM certificate of the authority that signed the mirror's."),
  caFrom: valueSource.optional().describe('Where that certificate is kept, in place of ca.'),
  auth: z
    .strictObject({
      secretRef: z
        .strictObject({ name: objectName })
        .describe('A Secret of type kubernetes.io/basic-auth or kubernetes.io/dockerconfigjson.'),
    })
    .optional()
    .describe('The login for the mirror. It needs https://, unless the mirror is on localhost.'),
  verify: z
    .boolean()
    .optional()
    .describe('A running node keeps a new or changed mirror only if it answers from that node. Default: true.'),
  skipVerify: z.boolean().optional().describe('Accept any certificate from the mirror.'),
  overridePath: z.boolean().optional().describe("The URL's path is the API root, so /v2 is not added."),
  headers: z
    .record(checkedText(/^[\w!#$%&'*+.^`|~-]+$/, 'a header name', 'Use letters, digits and "-".'), oneLine)
    .optional()
    .describe(
      'Headers to send. Only root can read a file that holds some. A credential needs https://, unless the mirror is on localhost.',
    ),
});

export const registrySchema = z.strictObject({
  host: checkedText(
    REGISTRY_HOST,
    'a registry host',
    'Write it as in an image name, such as docker.io or localhost:5000.',
  ).describe('As in image names, such as docker.io; _default stands for all others.'),
  server: registryUrl.optional().describe('Asked after the mirrors. Default: the host itself, over HTTPS.'),
  mirrors: z.array(mirrorSchema).optional().describe('Asked in this order.'),
  testImage: checkedText(
    IMAGE_IN_REGISTRY,
    'an image name',
    'Write the name without its registry, such as library/busybox:1.36.',
  )
    .optional()
    .describe(
      'An image of this registry, such as library/busybox:1.36. A running node keeps a change only if it comes through the first mirror.',
    ),
  ifExists: ifExists.optional().describe("Keep leaves a machine's own file for this host alone. Default: Replace."),
});
