// What a node's report says for `audit`: who may read the kubelet's files, and where kube-proxy listens. No content.
import * as z from 'zod';

const unseen = z.object({ unseen: z.string() });
const absent = z.object({ absent: z.string() });

const filesSchema = z.union([
  z.array(z.object({ path: z.string(), mode: z.int(), uid: z.int(), gid: z.int() })).min(1),
  absent,
  unseen,
]);

const proxySchema = z.union([
  absent,
  unseen,
  // Strict, or anything damaged would read as a kube-proxy with its defaults.
  z.strictObject({ metricsBindAddress: z.string().optional(), source: z.string().optional() }),
]);

export const exposureSchema = z.object({
  files: z.object({
    'kubelet-unit': filesSchema,
    'kubelet-config': filesSchema,
    'kubelet-kubeconfig': filesSchema,
    'client-ca': filesSchema,
    'proxy-kubeconfig': filesSchema,
  }),
  kubeProxy: proxySchema,
});

export type Exposure = z.infer<typeof exposureSchema>;
export type FileAccess = z.infer<typeof filesSchema>;
