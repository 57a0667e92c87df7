// A static pod's manifest, with the defaults that decide whether a kubelet admits it.
import * as z from 'zod';
import { readYaml } from '../../formats/yaml-read.ts';
import type { Pod } from '../../k8s/pods.ts';

export interface HostPort {
  number: number;
  protocol: string;
  address: string;
}

const EVERY_ADDRESS = '0.0.0.0';

/** Go reads a null as a field that is absent. */
function optional<T>(schema: z.ZodType<T>): z.ZodType<T | undefined> {
  return schema.nullish().transform((value) => value ?? undefined);
}

const amounts = optional(z.record(z.string(), z.coerce.string()));
const resources = optional(z.object({ requests: amounts, limits: amounts }));
const port = z.object({
  containerPort: optional(z.int()),
  hostPort: optional(z.int()),
  protocol: optional(z.string()),
  hostIP: optional(z.string()),
});
const container = z.object({ resources, restartPolicy: optional(z.string()), ports: optional(z.array(port)) });
const manifest = z.object({
  kind: z.literal('Pod'),
  metadata: z.object({ name: z.string(), namespace: optional(z.string()) }),
  spec: z.object({
    containers: z.array(container),
    initContainers: optional(z.array(container)),
    resources,
    overhead: amounts,
    hostNetwork: optional(z.boolean()),
  }),
});

/** `undefined` if the kubelet would find no pod in it. It reads only the first document. */
export function readStaticPod(text: string): Pod | undefined {
  const parsed = manifest.safeParse(
    readYaml({ file: 'manifest', text: text.replace(/^\uFEFF/, '') })[0]?.content?.value,
  );
  if (!parsed.success) return undefined;
  const { metadata, spec } = parsed.data;
  const withDefaults = (each: z.infer<typeof container>): Pod['spec']['containers'][number] => ({
    resources: { requests: { ...each.resources?.limits, ...each.resources?.requests } },
    restartPolicy: each.restartPolicy,
    ports: each.ports?.map((one) => ({ ...one, hostPort: one.hostPort || (spec.hostNetwork ? one.containerPort : 0) })),
  });
  const [containers, initContainers] = [spec.containers.map(withDefaults), spec.initContainers?.map(withDefaults)];
  // A limit of the whole pod stands in for its request only where no container asks for that resource.
  const asked = [...containers, ...(initContainers ?? [])].flatMap((each) =>
    Object.keys(each.resources?.requests ?? {}),
  );
  const limits = Object.entries(spec.resources?.limits ?? {}).filter(([resource]) => !asked.includes(resource));
  return {
    metadata: { name: metadata.name, namespace: metadata.namespace || 'default', uid: '' },
    spec: {
      containers,
      initContainers,
      resources: { requests: { ...Object.fromEntries(limits), ...spec.resources?.requests } },
      overhead: spec.overhead,
    },
  };
}

export function requestedResources({ spec }: Pod): string[] {
  const parts = [spec, ...spec.containers, ...(spec.initContainers ?? [])];
  return [...parts.flatMap((part) => Object.keys(part.resources?.requests ?? {})), ...Object.keys(spec.overhead ?? {})];
}

/** Of init containers only sidecars count, since the others end before the pod runs. */
export function hostPortsOf({ spec }: Pod): HostPort[] {
  const sidecars = (spec.initContainers ?? []).filter(({ restartPolicy }) => restartPolicy === 'Always');
  return [...spec.containers, ...sidecars]
    .flatMap(({ ports = [] }) => ports)
    .flatMap(({ hostPort, protocol, hostIP }) =>
      hostPort ? [{ number: hostPort, protocol: protocol || 'TCP', address: hostIP || EVERY_ADDRESS }] : [],
    );
}

export function portsClash(a: HostPort, b: HostPort): boolean {
  const sharesAddress = a.address === b.address || [a.address, b.address].includes(EVERY_ADDRESS);
  return a.number === b.number && a.protocol === b.protocol && sharesAddress;
}
