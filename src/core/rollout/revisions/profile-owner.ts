// Which deployment tool manages a profile, by the marks that each leaves on what it applies.
import { API_GROUP } from '../../k8s/kinds.ts';
import type { Labels } from '../../k8s/selector.ts';

export interface OwnedMetadata {
  name: string;
  labels?: Labels;
  annotations?: Labels;
  managedFields?: { manager?: string }[];
}

export interface ProfileOwner {
  tool: 'Flux' | 'Argo CD' | 'Helm';
  /** The tool's own object, such as `Kustomization flux-system/nodes`. */
  source: string;
}

const KUSTOMIZATION = 'kustomize.toolkit.fluxcd.io';
const HELM_RELEASE = 'helm.toolkit.fluxcd.io';
const ARGO_MANAGERS = ['argocd-controller', 'argocd-application-controller'];

/** Helm comes last, since the other two also install charts. */
export function ownerOf(metadata: OwnedMetadata): ProfileOwner | undefined {
  return fluxOwner(metadata) ?? argoOwner(metadata) ?? helmOwner(metadata);
}

function fluxOwner({ labels = {}, annotations = {} }: OwnedMetadata): ProfileOwner | undefined {
  const ownerIn = (group: string, kind: string): ProfileOwner | undefined => {
    const name = labels[`${group}/name`];
    return name ? { tool: 'Flux', source: `${kind} ${qualified(labels[`${group}/namespace`], name)}` } : undefined;
  };
  const says = (key: string, value: string): boolean =>
    [labels, annotations].some((marks) => marks[`${KUSTOMIZATION}/${key}`]?.toLowerCase() === value);
  const isLeftAlone = says('reconcile', 'disabled') || says('ssa', 'ignore') || says('ssa', 'ifnotpresent');
  return ownerIn(HELM_RELEASE, 'HelmRelease') ?? (isLeftAlone ? undefined : ownerIn(KUSTOMIZATION, 'Kustomization'));
}

function argoOwner({
  name,
  labels = {},
  annotations = {},
  managedFields = [],
}: OwnedMetadata): ProfileOwner | undefined {
  const [tracker, kind, place] = annotations['argocd.argoproj.io/tracking-id']?.split(':') ?? [];
  // An id that names another object came with a copy, and Argo CD ignores it.
  const isTracked = kind === `${API_GROUP}/NodeProfile` && place?.split('/').at(-1) === name;
  // Argo CD 2 tracks by a label that many other tools set too.
  const hasWritten = managedFields.some(({ manager = '' }) => ARGO_MANAGERS.includes(manager));
  const byLabel =
    labels['argocd.argoproj.io/instance'] ?? (hasWritten ? labels['app.kubernetes.io/instance'] : undefined);
  const application = isTracked ? tracker : byLabel;
  if (application) return { tool: 'Argo CD', source: `Application ${application}` };
  // Its tracking label can be given any key.
  return hasWritten ? { tool: 'Argo CD', source: 'listed in managedFields' } : undefined;
}

/** The label `managed-by` is no sign of a release: `helm template` prints it too. */
function helmOwner({ annotations = {} }: OwnedMetadata): ProfileOwner | undefined {
  const release = annotations['meta.helm.sh/release-name'];
  if (!release) return undefined;
  return { tool: 'Helm', source: `release ${qualified(annotations['meta.helm.sh/release-namespace'], release)}` };
}

function qualified(namespace: string | undefined, name: string): string {
  return namespace ? `${namespace}/${name}` : name;
}
