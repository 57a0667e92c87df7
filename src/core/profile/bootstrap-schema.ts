// The schema of a profile's `bootstrap`.
import * as z from 'zod';
import { parseIp } from '../values/ip.ts';
import { isDnsSubdomain } from '../values/names.ts';
import { checkedText, taint } from './schema-parts.ts';

const hostName = checkedText(
  (text) => text === '' || isDnsSubdomain(text.toLowerCase()),
  'a DNS name',
  'Use letters, digits, "-" and ".".',
);

export const bootstrapSchema = z.strictObject({
  clusterDNS: z
    .array(checkedText((text) => parseIp(text) !== undefined, 'an IP address', 'Write an address such as 10.96.0.10.'))
    .optional()
    .describe("The addresses of the cluster's DNS service."),
  clusterDomain: hostName.optional().describe('Default: cluster.local.'),
  cloudProvider: checkedText(/^([a-z][a-z\d-]*)?$/, 'a provider name', 'Write a name such as aws.')
    .optional()
    .describe('Such as aws. From kubelet 1.29 it needs external.'),
  external: z.boolean().optional().describe('Whether an external cloud controller manager sets the node up.'),
  hostname: hostName.optional().describe("The node's name. Default: the machine's host name."),
  ipFamily: z
    .enum(['IPv4', 'IPv6', 'IPv4+IPv6', 'IPv6+IPv4'])
    .optional()
    .describe('The primary family comes first. Default: IPv4.'),
  runtimeDependency: z
    .enum(['Wants', 'Requires'])
    .optional()
    .describe(
      "How the kubelet's unit depends on the runtime's. With Requires it stops when that does. Default: Wants.",
    ),
  disableSwap: z.boolean().optional().describe('Switch swap off for good. Default: true, unless failSwapOn is false.'),
  pauseImage: checkedText(
    /^([a-zA-Z\d][\w./:@-]*)?$/,
    'an image name',
    'Write a name such as registry.k8s.io/pause:3.10.',
  )
    .optional()
    .describe('Kept from image garbage collection. An error from kubelet 1.35.'),
  taints: z.array(taint).optional().describe('Taints that the node registers with.'),
});
