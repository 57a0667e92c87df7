// The names, ports and paths that the webhook and its manifests must agree on.
import { NAMESPACE } from '../core/k8s/kinds.ts';

export const SERVICE_NAME = 'webhook';
export const SERVICE_HOST = `${SERVICE_NAME}.${NAMESPACE}.svc`;
export const SECRET_NAME = 'webhook-tls';
/** Of the `webhook` command, and of the controller's pods in 0.1.0. */
export const WEBHOOK_PORT = 8443;
/** In the controller's pods. By default, the control plane of a private GKE cluster reaches only this port and 443. */
export const INSTALLED_PORT = 10250;
export const PORT_VARIABLE = 'WEBHOOK_LISTEN_PORT';
export const ROUTES = { tolerations: '/tolerations', controlPlane: '/controlplane' } as const;

/** Webhooks are called in the order of their names, and one that was skipped is not called again. So the pods' goes last. */
export const REGISTRATIONS = { pods: 'zz-nodetailor-tolerations', gardener: 'nodetailor-gardener' } as const;
export const REGISTRATIONS_PATH = '/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations';

/** The Secret, and its key, that holds the GardenerProvider. */
export const PROVIDER = { name: 'gardener-provider', key: 'provider.json', folder: '/provider' } as const;
