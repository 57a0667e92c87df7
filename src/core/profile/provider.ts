// A GardenerProvider: what the control-plane ensurer puts in a shoot's objects.
import * as z from 'zod';
import { within, withValue, type Located } from '../formats/located.ts';
import { QUANTITY_FIX } from '../kubelet/decode.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import { asObject, type JsonObject } from '../values/json.ts';
import { parseQuantity } from '../values/quantity.ts';
import { API_VERSION } from '../k8s/kinds.ts';
import { requirementsOf } from '../k8s/selector.ts';
import { checkProfileRules } from './profile-rules.ts';
import { emptyKubeletValues, type Profile } from './profile.ts';
import { PROVIDER_KIND } from './provider-kind.ts';
import { checkedText, labelKey, nodeSelector, oneLine } from './schema-parts.ts';
import { describeReference, referencesOf } from './references.ts';
import { profileSchema, type UnitSpec } from './schema.ts';
import { validate } from './validate.ts';

export const GARDENER_KUBELET = { file: '/var/lib/kubelet/config/kubelet', unit: 'kubelet.service' } as const;
export const POOL_LABEL = 'worker.gardener.cloud/pool';

/** Each has to fit, with its prefix, in the 63 characters of a container's name or a label's. */
const providerName = checkedText(
  /^[a-z\d]([a-z\d-]{0,34}[a-z\d])?$/,
  "a provider's name",
  'Use up to 36 lower-case letters, digits and "-".',
);
const serviceName = checkedText(
  /^[a-z\d]([a-z\d-]{0,48}[a-z\d])?$/,
  "a Service's name",
  'Use up to 50 lower-case letters, digits and "-".',
);
const resources = z.record(
  labelKey,
  checkedText((text) => (parseQuantity(text) ?? -1n) >= 0n, 'a quantity', QUANTITY_FIX),
);
const flagName = checkedText(/^[a-z][a-z\d_-]*$/, "a flag's name", 'Write it without the leading dashes.');

const spec = z.strictObject({
  sidecar: z
    .strictObject({
      image: checkedText(/^[a-zA-Z\d][\w./:@-]*$/, 'an image name', 'Write a name with its tag.').describe(
        "The sidecar's image.",
      ),
      command: z
        .array(oneLine)
        .optional()
        .describe("The program to run, which the flags follow. Default, and with []: the image's entrypoint."),
      flags: z.record(flagName, oneLine).optional().describe("Flags to add to Gardener's, or to change."),
      removeFlags: z.array(flagName).optional().describe("Those of Gardener's flags that the image does not take."),
      requests: resources.optional().describe('Its resource requests. Default: 10m of cpu and 20Mi of memory.'),
      exposeMetrics: z.boolean().optional().describe('Declare the port providermetrics. Default: true.'),
      allowPrivilegeEscalation: z.boolean().optional().describe('As in a securityContext. Default: false.'),
      minAllowed: resources.optional().describe('The least that the autoscaler may give it.'),
      maxAllowed: resources.optional().describe('The most.'),
    })
    .optional()
    .describe("The provider's container in machine-controller-manager."),
  apiServerEgress: z
    .array(
      z.strictObject({
        service: serviceName.describe("A Service in the shoot's namespace."),
        port: z.int().min(1).max(65535).describe('Its TCP port.'),
      }),
    )
    .optional()
    .describe("What the shoot's API server may reach."),
  poolSelector: nodeSelector
    .optional()
    .describe(`Which worker pools get the profile, by the label ${POOL_LABEL}. Default: all.`),
  useNodeAgent: z.boolean().optional().describe('Give provision configs the registries too. Default: false.'),
  profile: profileSchema.shape.spec.describe("A NodeProfile's spec, for every reconcile OperatingSystemConfig."),
});

export const providerSchema = z.strictObject({
  apiVersion: z.literal(API_VERSION).describe('The version of this format.'),
  kind: z.literal(PROVIDER_KIND).describe('The kind of document.'),
  metadata: z.looseObject({ name: providerName.describe('The provider, as in a Shoot.') }).describe('Its name.'),
  spec: spec.optional().describe('Every part is optional.'),
});

export type GardenerProvider = z.infer<typeof providerSchema>;

export interface Provider {
  name: string;
  spec: z.infer<typeof spec>;
  profile: Profile;
}

const NOT_FOR_GARDENER = {
  bootstrap: "Gardener writes the kubelet's service itself",
  containerd: "Gardener's node agent writes containerd's configuration itself",
  hugepages: 'Gardener starts new units beside a running kubelet, which would not count the pages',
  kernelArguments: 'an OperatingSystemConfig cannot hold kernel arguments',
  openshift: 'a shoot is not OpenShift',
  tuning: 'an OperatingSystemConfig cannot hold kernel arguments',
};
const WITHOUT_EFFECT = ['nodeSelector', 'priority', 'rollout'];

export function readProvider(document: Located, diagnostics: Diagnostic[]): Provider {
  const valid = validate(providerSchema, document, diagnostics);
  const located = within(document, ['spec', 'profile']);
  const {
    bootstrap: _bootstrap,
    containerd: _containerd,
    hugepages: _hugepages,
    kernelArguments: _kernelArguments,
    openshift: _openshift,
    tuning: _tuning,
    ...usable
  } = valid?.spec?.profile ?? {};
  const name = valid?.metadata.name ?? 'unnamed';
  const profile = { name, spec: withValue(located, usable) };
  diagnostics.push(...emptyKubeletValues(within(located, ['kubelet'])), ...checkProfileRules(profile.spec));

  diagnostics.push(...kubeletTakeovers(profile));
  for (const { key } of requirementsOf(valid?.spec?.poolSelector ?? {})) {
    if (key === POOL_LABEL) continue;
    const message = `An OperatingSystemConfig does not have its nodes' labels, so ${key} cannot select a pool.`;
    diagnostics.push(diagnose('cannot-express', document.at(['spec', 'poolSelector']), message, `Use ${POOL_LABEL}.`));
  }
  if (usable.kubelet?.reserve) {
    const message = "A provider cannot use kubelet.reserve: an OperatingSystemConfig does not give its machines' size.";
    const at = located.at(['kubelet', 'reserve'], 'key');
    diagnostics.push(diagnose('cannot-express', at, message, "Set each worker pool's kubeReserved in the Shoot."));
  }
  for (const reference of referencesOf(usable)) {
    const message = `The webhook reads no Secret or ConfigMap, so it cannot supply ${describeReference(reference)}.`;
    diagnostics.push(diagnose('cannot-express', located.at(reference.path), message, 'Remove it.'));
  }
  const given: JsonObject = asObject(located.value);
  for (const [part, why] of Object.entries(NOT_FOR_GARDENER)) {
    if (!(part in given)) continue;
    diagnostics.push(
      diagnose('cannot-express', located.at([part]), `${part} cannot be used here: ${why}.`, 'Remove it.'),
    );
  }
  for (const part of WITHOUT_EFFECT.filter((each) => each in given)) {
    const message = `${part} has no effect: the profile reaches whole worker pools, at Gardener's own pace.`;
    // A selector is there to spare the other pools.
    const isSelector = part === 'nodeSelector';
    const fix = isSelector ? 'Use spec.poolSelector.' : 'Remove it.';
    diagnostics.push(diagnose(isSelector ? 'ignored-value' : 'left-out', located.at([part]), message, fix));
  }
  return { name, spec: valid?.spec ?? {}, profile };
}

/** They would replace Gardener's settings, and ours, after those have been checked. */
function kubeletTakeovers({ spec: located }: Profile): Diagnostic[] {
  const { files = [], units = [] } = located.value;
  const setsCommand = ({ content, dropIns = [] }: UnitSpec): boolean =>
    content !== undefined || dropIns.some((dropIn) => /^\s*ExecStart\s*=/m.test(dropIn.content));
  const places = [
    ...files.flatMap(({ path }, index) => (path === GARDENER_KUBELET.file ? [['files', index]] : [])),
    ...units.flatMap((unit, index) =>
      unit.name === GARDENER_KUBELET.unit && setsCommand(unit) ? [['units', index]] : [],
    ),
  ];
  const message = "This would replace the kubelet's own file or command, which are Gardener's.";
  return places.map((path) => diagnose('file-conflict', located.at(path), message, 'Put the settings under kubelet.'));
}

/** As it is stored in a cluster. */
export function providerDocument({ name, spec: value }: Provider): GardenerProvider {
  return { apiVersion: API_VERSION, kind: PROVIDER_KIND, metadata: { name }, spec: value };
}
