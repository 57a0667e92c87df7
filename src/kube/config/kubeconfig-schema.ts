// The fields of a kubeconfig that matter for a connection. As in Go, absent, null and empty mean the same.
import * as z from 'zod';

function orElse<T>(schema: z.ZodType<T>, empty: NoInfer<T>): z.ZodType<T> {
  return schema.nullish().transform((value) => value ?? empty);
}

function listOf<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return orElse(z.array(item), []);
}

function orEmpty<T>(schema: z.ZodType<T>): z.ZodType<T> {
  return z.preprocess((value) => value ?? {}, schema);
}

const text = orElse(z.string(), '');
const flag = orElse(z.boolean(), false);
const decoded = text
  .refine((data) => /^[A-Za-z0-9+/\r\n]*[=\r\n]*$/.test(data), 'expected base64')
  .transform((data) => Buffer.from(data, 'base64').toString());

const cluster = z.object({
  server: text,
  'certificate-authority': text,
  'certificate-authority-data': decoded,
  'insecure-skip-tls-verify': flag,
  'tls-server-name': text,
  'proxy-url': text,
  'disable-compression': flag,
  extensions: listOf(z.object({ name: text, extension: z.unknown().optional() })),
});

const exec = z.object({
  apiVersion: text,
  command: text,
  args: listOf(text),
  env: listOf(z.object({ name: text, value: text })),
  installHint: text,
  provideClusterInfo: flag,
  interactiveMode: text,
});

const user = z.object({
  token: text,
  tokenFile: text,
  username: text,
  password: text,
  'client-certificate': text,
  'client-certificate-data': decoded,
  'client-key': text,
  'client-key-data': decoded,
  as: text,
  'as-uid': text,
  'as-groups': listOf(text),
  'as-user-extra': orElse(z.record(z.string(), listOf(text)), {}),
  'auth-provider': z.object({ name: text, config: orElse(z.record(z.string(), text), {}) }).nullish(),
  exec: exec.nullish(),
});

const context = z.object({ cluster: text, user: text });

export const kubeconfigSchema = orEmpty(
  z.object({
    kind: text.refine((kind) => kind === '' || kind === 'Config', 'expected Config'),
    'current-context': text,
    clusters: listOf(z.object({ name: text, cluster: orEmpty(cluster) })),
    users: listOf(z.object({ name: text, user: orEmpty(user) })),
    contexts: listOf(z.object({ name: text, context: orEmpty(context) })),
  }),
);

export type KubeconfigFile = z.infer<typeof kubeconfigSchema>;
export type ClusterEntry = z.infer<typeof cluster>;
export type UserEntry = z.infer<typeof user>;
export type ContextEntry = z.infer<typeof context>;
export type ExecEntry = z.infer<typeof exec>;

export function anonymousUser(): UserEntry {
  return user.parse({});
}
