// AdmissionReview v1: from a request to its answer.
import { toJsonPatch, type Edit } from '../core/formats/edit.ts';
import { locateInCluster } from '../core/formats/located.ts';
import {
  ensureControlPlane,
  ENSURED_TYPES,
  isLeaving,
  needsCluster,
  SYSTEM_CONFIG,
} from '../core/mutate/control-plane.ts';
import { typeOf } from '../core/mutate/manifests.ts';
import { tolerationEdits } from '../core/mutate/tolerations.ts';
import type { Provider } from '../core/profile/provider.ts';
import { errorsIn, type Diagnostic } from '../core/values/diagnostic.ts';
import { getAt, isObject, type Json, type JsonObject } from '../core/values/json.ts';
import { listOf } from '../core/values/wording.ts';
import { ROUTES } from './names.ts';

export type AdmissionRequest = JsonObject & { uid: string };

export interface Verdict {
  edits: readonly Edit[];
  warnings?: string[];
  refusal?: { code: number; message: string };
}

/** `token` is what the caller gave as proof of who it is. */
export type Reviewer = (request: AdmissionRequest, token?: string) => Verdict | Promise<Verdict>;
export type CallerCheck = (token: string | undefined) => boolean | Promise<boolean>;
/** `undefined` if there is no such object. */
type ClusterReader = (name: string) => Promise<Json | undefined>;

const HEADER = { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview' };
const UNCHANGED: Verdict = { edits: [] };
const POD_SPEC = ['spec'];
/** An API server may cut a longer one short. */
const LONGEST_WARNING = 256;
const NEEDS_TOKEN =
  `the provider's profile is given only to a caller with a current token, as in ${ROUTES.controlPlane}/TOKEN. ` +
  'The controller keeps one in its registration, and `nodetailor webhook` reads them from --token-file';
/** The code of a refusal whose message may quote the profile. */
export const CANNOT_APPLY = 422;

/** The request in a review, or what is wrong with it. */
export function requestIn(review: unknown): AdmissionRequest | string {
  if (!isObject(review) || review.kind !== HEADER.kind || review.apiVersion !== HEADER.apiVersion) {
    return `the body is not an ${HEADER.kind} of ${HEADER.apiVersion}`;
  }
  const { request } = review;
  return isObject(request) && typeof request.uid === 'string'
    ? (request as AdmissionRequest)
    : 'the review has no request with a uid';
}

/** The fixed parts are written as text: JSON.stringify of the whole is the largest cost after parsing. */
export function answerTo({ uid }: AdmissionRequest, { edits, warnings, refusal }: Verdict): string {
  let response = `"uid":${JSON.stringify(uid)},"allowed":${!refusal}`;
  if (refusal) response += `,"status":${JSON.stringify(refusal)}`;
  if (warnings) response += `,"warnings":${JSON.stringify(warnings)}`;
  if (edits.length > 0) {
    const patch = Buffer.from(JSON.stringify(toJsonPatch(edits))).toString('base64');
    response += `,"patchType":"JSONPatch","patch":"${patch}"`;
  }
  return `{"apiVersion":"${HEADER.apiVersion}","kind":"${HEADER.kind}","response":{${response}}}`;
}

function isWrite({ operation, subResource }: AdmissionRequest): boolean {
  return (operation === 'CREATE' || operation === 'UPDATE') && !subResource;
}

/** What the request says that its object is must agree with the object itself. */
function typeIn({ kind, object }: AdmissionRequest): string | undefined {
  const announced =
    isObject(kind) && typeof kind.kind === 'string' ? `${(kind.group ?? '') as string}/${kind.kind}` : undefined;
  const actual = typeOf(object) ?? announced;
  return isObject(object) && actual === (announced ?? actual) ? actual : undefined;
}

function refuse(code: number, message: string): Verdict {
  return { edits: [], refusal: { code, message } };
}

export function reviewPod(request: AdmissionRequest): Verdict {
  if (!isWrite(request)) return UNCHANGED;
  const { object } = request;
  if (!isObject(object) || typeIn(request) !== '/Pod') return refuse(400, `${ROUTES.tolerations} takes only Pods`);
  return { edits: tolerationEdits(object, POD_SPEC) };
}

export function controlPlaneReviewer(
  provider: Provider,
  readCluster: ClusterReader,
  maySeeProfile: CallerCheck,
): Reviewer {
  return async (request, token) => {
    if (!isWrite(request)) return UNCHANGED;
    const type = typeIn(request) ?? '';
    const { object } = request;
    if (!isObject(object) || !ENSURED_TYPES.includes(type)) {
      return refuse(
        400,
        `${ROUTES.controlPlane} takes only ${listOf(ENSURED_TYPES.map((each) => `${each.split('/')[1]}s`))}`,
      );
    }
    // Before anything else: even "nothing to change" would confirm a guess at a file's content.
    if (type === SYSTEM_CONFIG && !isLeaving(object) && !(await maySeeProfile(token))) {
      return refuse(401, NEEDS_TOKEN);
    }
    const namespace = [request.namespace, getAt(object, ['metadata', 'namespace'])].find(
      (each) => typeof each === 'string',
    );
    let cluster: Json | undefined;
    try {
      if (namespace && needsCluster(type, object, provider)) cluster = await readCluster(namespace);
    } catch (error) {
      return refuse(
        500,
        `cannot read the Cluster ${namespace}, which describes the shoot: ${(error as Error).message}`,
      );
    }

    const old = isObject(request.oldObject) ? request.oldObject : object;
    const stored = request.operation === 'CREATE' ? null : old;
    const { edits, diagnostics } = ensureControlPlane(
      { object: locateInCluster(type, object), type, namespace, cluster, stored },
      provider,
    );
    const errors = errorsIn(diagnostics);
    const describe = ({ message, fix }: Diagnostic): string => `${message} ${fix}`;
    if (errors.length > 0) {
      return refuse(CANNOT_APPLY, `the provider ${provider.name} cannot be applied: ${errors.map(describe).join(' ')}`);
    }
    const warnings = diagnostics.map(({ message }) => message.replace(/\p{Cc}/gu, ' ').slice(0, LONGEST_WARNING));
    return warnings.length > 0 ? { edits, warnings } : { edits };
  };
}
