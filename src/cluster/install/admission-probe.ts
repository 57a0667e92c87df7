// Finds out, with pods that are never stored, whether the webhook or the policy really adds tolerations.
import type { Pod } from 'kubernetes-types/core/v1.js';
import { API_GROUP } from '../../core/k8s/kinds.ts';
import { ApiError, withQuery, type Client } from '../../kube/client.ts';
import { until } from '../../kube/retry.ts';
import { UNPRIVILEGED } from '../shared/code-bundle.ts';
import { CONTROLLER_NAME } from '../shared/names.ts';
import { NAMESPACE_PATH } from '../shared/removal-access.ts';
import { probeName, type Mutator } from './manifests/admission.ts';

const DEVICE = `${API_GROUP}/probe`;
const WAIT_MS = 45_000;
/** Each API server reads a new policy or registration in its own time, and each replica has to answer. */
const PASSES_IN_A_ROW = 8;
const PAUSE_MS = 400;

/** Why it does not work, or `undefined` once it does. */
export async function findAdmissionFault(client: Client, mutator: Mutator, image: string): Promise<string | undefined> {
  let passes = 0;
  let lastFault = 'it answered too slowly';
  const isSteady = async (): Promise<boolean> => {
    const fault = await probe(client, mutator, image);
    passes = fault === undefined ? passes + 1 : 0;
    lastFault = fault ?? lastFault;
    return passes === PASSES_IN_A_ROW;
  };
  return (await until(isSteady, WAIT_MS, { pauseMs: PAUSE_MS, longestPauseMs: PAUSE_MS })) ? undefined : lastFault;
}

async function probe(client: Client, mutator: Mutator, image: string): Promise<string | undefined> {
  const resources = { requests: { cpu: '10m', memory: '64Mi' }, limits: { [DEVICE]: '1' } };
  const pod: Pod = {
    metadata: { name: probeName(mutator) },
    spec: {
      serviceAccountName: CONTROLLER_NAME,
      containers: [{ name: 'probe', image, resources, securityContext: UNPRIVILEGED }],
    },
  };
  try {
    const { spec } = await client.create<Pod>(withQuery(`${NAMESPACE_PATH}/pods`, { dryRun: 'All' }), pod);
    const isTolerated = spec?.tolerations?.some(({ key }) => key === DEVICE);
    return isTolerated ? undefined : 'a pod in a dry run got no toleration';
  } catch (error) {
    if (error instanceof ApiError) return `a pod in a dry run was rejected (${error.message})`;
    throw error;
  }
}
