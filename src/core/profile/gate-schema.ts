// The schema of a health gate.
import * as z from 'zod';
import { anyText, checkedText, keyReference, labelKey, podSelector, valueSource } from './schema-parts.ts';

const SERVER_URL = /^https?:\/\/[\w.:[\]-]+(\/[\w.~%+=,:/-]*)?$/;

const nodeCondition = z.strictObject({
  type: labelKey.describe("The condition's type, such as KernelDeadlock."),
  status: checkedText(
    /^(true|false|unknown)$/i,
    'the status of a condition',
    'Write "True", "False" or "Unknown".',
  ).describe('The status that it must have: "True", "False" or "Unknown".'),
});

const podsReady = z.strictObject({
  namespace: checkedText(
    /^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/,
    'the name of a namespace',
    'Write a name such as kube-system.',
  ).describe("The pods' namespace."),
  selector: podSelector.describe('Which of its pods.'),
});

const prometheus = z.strictObject({
  url: checkedText(
    (text) => SERVER_URL.test(text) && URL.canParse(text),
    'the URL of a server',
    'Write http://host:9090 or https://host, with an optional path, and no login or query. A token goes into tokenFrom.',
  ).describe("The server's address, without /api/v1/query."),
  query: anyText.describe('PromQL that returns series only while something is wrong.'),
  tokenFrom: z
    .strictObject({ secretKeyRef: keyReference.describe('A key of a Secret.') })
    .optional()
    .describe('Where a bearer token is kept. It needs https://.'),
  caFrom: valueSource.optional().describe("Where the certificate of the authority that signed the server's is kept."),
});

export const gateSchema = z.strictObject({
  nodeCondition: nodeCondition.optional().describe('Passes while the node has this condition with this status.'),
  podsReady: podsReady.optional().describe('Passes while those of these pods that are on the node are Ready.'),
  prometheus: prometheus.optional().describe('Passes while the query returns nothing.'),
});

export type GateSpec = z.infer<typeof gateSchema>;
export type PodsGate = z.infer<typeof podsReady>;
export type PrometheusGate = z.infer<typeof prometheus>;
