// Turns the manifests of `install` into Helm templates: they are built with markers, and each marker becomes a value.
import { writeYaml } from '../../../core/formats/yaml-write.ts';
import { NAMESPACE } from '../../../core/k8s/kinds.ts';
import { WEBHOOK_PORT } from '../../../webhook/names.ts';
import { ADMISSION_GROUP, POLICY_REQUIREMENTS, POLICY_VERSIONS } from '../../shared/policy-api.ts';
import { ACCOUNT_PATH } from '../../shared/removal-access.ts';
import { pathOf, type Manifest } from '../manifests/common.ts';
import type { InstallSettings } from '../manifests/settings.ts';
import { isPolicyPart } from '../manifests/toleration-policy.ts';

export interface Template {
  manifest: Manifest;
  text: string;
}

/** The port is beyond the range of real ones. */
const MARKERS = { image: 'IMAGE-MARKER', taint: 'TAINT-MARKER', port: 987_654_321 };
const MARKED: InstallSettings = {
  image: MARKERS.image,
  tolerate: [MARKERS.taint],
  admission: 'both',
  webhook: true,
  webhookPort: MARKERS.port,
};

/** A release that reuses the values of an earlier chart has no `admission`. */
const HAS_WEBHOOK = 'and .Values.webhook (not (has .Values.admission (list "policy" "none")))';
const HAS_POLICY = 'has .Values.admission (list "policy" "both")';

export function templatesOf(manifestsFor: (settings: InstallSettings) => Manifest[]): Template[] {
  const textsWith = (settings: Partial<InstallSettings>): Map<string, string> =>
    new Map(manifestsFor({ ...MARKED, ...settings }).map((each) => [pathOf(each), textOf(each)]));
  // These values change the shape of the manifests.
  const [withoutWebhook, onOldPort] = [textsWith({ webhook: false }), textsWith({ webhookPort: WEBHOOK_PORT })];
  return manifestsFor(MARKED).map((manifest) => {
    if (isPolicyPart(manifest)) return { manifest, text: choice(HAS_POLICY, inServedVersion(manifest)) };
    const path = pathOf(manifest);
    const served = choice(`eq (int .Values.webhookPort) ${WEBHOOK_PORT}`, onOldPort.get(path), textOf(manifest));
    const text = choice(HAS_WEBHOOK, served, withoutWebhook.get(path));
    // Helm cannot own the namespace that holds its release.
    const isNamespace = manifest.kind === 'Namespace';
    return { manifest, text: isNamespace ? choice(`ne .Release.Namespace "${NAMESPACE}"`, text) : text };
  });
}

function inServedVersion(manifest: Manifest): string {
  const fault = `This cluster serves no MutatingAdmissionPolicies. ${POLICY_REQUIREMENTS}. Give helm template --api-versions.`;
  let text = `{{- fail "${fault}" }}\n`;
  for (const version of POLICY_VERSIONS.toReversed()) {
    const apiVersion = `${ADMISSION_GROUP}/${version}`;
    const isServed = `.Capabilities.APIVersions.Has "${apiVersion}/MutatingAdmissionPolicy"`;
    text = choice(isServed, textOf({ ...manifest, apiVersion }), text);
  }
  return text;
}

function choice(condition: string, ifTrue = '', ifFalse = ''): string {
  if (ifTrue === ifFalse) return ifTrue;
  return `{{- if ${condition} }}\n${ifTrue}${ifFalse && `{{- else }}\n${ifFalse}`}{{- end }}\n`;
}

function textOf(manifest: Manifest): string {
  const toleration = new RegExp(`^( *)- key: ${MARKERS.taint}\n((?:\\1 .*\n)*)`, 'gm');
  return writeYaml(ownedByHelm(manifest))
    .replaceAll('{{', '{{ "{{" }}')
    .replaceAll(MARKERS.image, '{{ toJson .Values.image }}')
    .replaceAll(`: ${MARKERS.port}\n`, ': {{ int .Values.webhookPort }}\n')
    .replaceAll(`: "${MARKERS.port}"\n`, ': "{{ int .Values.webhookPort }}"\n')
    .replace(toleration, '{{- range .Values.tolerate }}\n$1- key: {{ toJson . }}\n$2{{- end }}\n');
}

function ownedByHelm(manifest: Manifest): Manifest {
  const labels = { ...manifest.metadata.labels, 'app.kubernetes.io/managed-by': 'Helm' };
  // On the namespace this replaces the options of `install`, for which a release has its values.
  const kept = outlastsRelease(manifest) && { annotations: { 'helm.sh/resource-policy': 'keep' } };
  return { ...manifest, metadata: { ...manifest.metadata, labels, ...kept } };
}

/**
 * Every profile would go with the CRDs, and the users' Secrets with the namespace. A controller that saw its account
 * deleted would take its taints and cordons off the nodes, or not, depending on how soon its pod was stopped.
 */
function outlastsRelease(manifest: Manifest): boolean {
  return ['CustomResourceDefinition', 'Namespace'].includes(manifest.kind) || pathOf(manifest) === ACCOUNT_PATH;
}
