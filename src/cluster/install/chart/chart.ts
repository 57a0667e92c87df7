// The files of the Helm chart.
import { quote, writeYaml } from '../../../core/formats/yaml-write.ts';
import { NAMESPACE } from '../../../core/k8s/kinds.ts';
import { PROVIDER } from '../../../webhook/names.ts';
import type { Program } from '../../shared/code-bundle.ts';
import { CODE_LABEL, PROBE_PORT, PROGRAM_VARIABLE } from '../../shared/names.ts';
import { pathOf, type Manifest } from '../manifests/common.ts';
import { installation, type InstallSettings } from '../manifests/installation.ts';
import { ADMISSIONS } from '../manifests/settings.ts';
import { templatesOf } from './templates.ts';

/** Helm stores a release in a Secret of at most 1 MiB, with the chart's own templates but without a subchart's. */
const SUBCHART = 'code';

const TAINT_KEY = '^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$';

const VALUES_SCHEMA = {
  type: 'object',
  additionalProperties: false,
  required: ['image', 'webhookPort'],
  properties: {
    image: { type: 'string', pattern: '^\\S+$' },
    tolerate: { type: 'array', items: { type: 'string', pattern: TAINT_KEY } },
    admission: { enum: ADMISSIONS },
    webhook: { type: 'boolean' },
    webhookPort: { type: 'integer', minimum: 1024, maximum: 65535, not: { const: PROBE_PORT } },
    // Helm adds the first two, and a parent chart's condition the third.
    [SUBCHART]: { type: 'object' },
    global: { type: 'object' },
    enabled: { type: 'boolean' },
  },
};

/** Its registration fails closed, and would stay behind with nothing to serve it. */
const PROVIDER_GUARD = `{{- if lookup "v1" "Secret" "${NAMESPACE}" "${PROVIDER.name}" }}
{{- fail "This cluster's nodetailor serves a GardenerProvider, which the chart cannot. Keep using nodetailor install." }}
{{- end }}
`;

const NOTES = `nodetailor runs in the namespace ${NAMESPACE}. It changes no node until a NodeProfile selects one.
{{- if eq .Release.Namespace "${NAMESPACE}" }}

Its agents are privileged. If your cluster enforces a Pod Security level by default, run:
  kubectl label namespace ${NAMESPACE} pod-security.kubernetes.io/enforce=privileged
{{- end }}
`;

/** By path. `bundle` is that of main.ts. */
export function chartFiles(version: string, defaults: InstallSettings, bundle: Program): Record<string, string> {
  const files: Record<string, string> = {
    'Chart.yaml': writeYaml({
      apiVersion: 'v2',
      name: 'nodetailor',
      description: 'Changes the configuration of Kubernetes nodes safely, from NodeProfiles.',
      version,
      appVersion: version,
      dependencies: [{ name: SUBCHART, version }],
    }),
    'values.yaml': valuesFile(defaults),
    'values.schema.json': `${JSON.stringify(VALUES_SCHEMA, null, 2)}\n`,
    'templates/NOTES.txt': NOTES,
    'templates/provider-guard.yaml': PROVIDER_GUARD,
    [`charts/${SUBCHART}/Chart.yaml`]: writeYaml({ apiVersion: 'v2', name: SUBCHART, version }),
  };
  for (const { manifest, text } of templatesOf((settings) => chartManifests(settings, bundle))) {
    const folder = CODE_LABEL in manifest.metadata.labels ? `charts/${SUBCHART}/templates` : 'templates';
    files[`${folder}/${fileNameOf(manifest)}`] = text;
  }
  return files;
}

/** Those of `install`, with both programs in the same ConfigMaps. */
function chartManifests(settings: InstallSettings, { loader, packed }: Program): Manifest[] {
  const program = (name: string): Program => ({
    loader: `process.env.${PROGRAM_VARIABLE} = "${name}";\n${loader}`,
    packed,
  });
  const manifests = installation(settings, { controller: program('controller'), agent: program('agent') });
  return [...new Map(manifests.map((manifest) => [pathOf(manifest), manifest])).values()];
}

function fileNameOf({ kind, metadata: { name, namespace } }: Manifest): string {
  const place = typeof namespace === 'string' && namespace !== NAMESPACE ? `-in-${namespace}` : '';
  return `${kind.toLowerCase()}-${name}${place}.yaml`;
}

function valuesFile({ image, webhook, webhookPort }: InstallSettings): string {
  return `# The Node.js image that the pods run.
image: ${quote(image)}

# The keys of further taints that the controller may run under.
tolerate: []

# What lets pods tolerate the taints of dedicatedTo: webhook, policy (a MutatingAdmissionPolicy), both or none.
# To change between the first two with no gap, upgrade to both first.
admission: webhook

# False leaves the admission webhook out, whatever admission says.
webhook: ${webhook}

# The webhook's port in its pods.
webhookPort: ${webhookPort}
`;
}
