// A pause that was set in the cluster, and not in the profile's file.
import { API_GROUP } from '../k8s/kinds.ts';
import type { ProfileSpec } from '../profile/schema.ts';
import { getAt, parseJson, type JsonObject } from '../values/json.ts';
import { LAST_APPLIED } from './names.ts';
import type { ProfileObject } from './objects.ts';
import { reasonText } from './reason-text.ts';

/** On a profile: the `pause` command has paused it, for this reason, which may be empty. */
export const PAUSE_ANNOTATION = `${API_GROUP}/pause-reason`;

export function pauseReasonOf({ metadata, spec }: ProfileObject): string | undefined {
  if (!spec?.rollout?.paused) return undefined;
  return reasonText(metadata.annotations?.[PAUSE_ANNOTATION] ?? '') || undefined;
}

/** With no `reason`, a profile that is paused already keeps the one that it has. */
export function pausePatch(profile: ProfileObject, reason: string | undefined): JsonObject {
  const annotations = { [PAUSE_ANNOTATION]: reason ?? pauseReasonOf(profile) ?? '' };
  return { metadata: { annotations }, spec: { rollout: { paused: true } } };
}

export const RESUME_PATCH: JsonObject = {
  metadata: { annotations: { [PAUSE_ANNOTATION]: null } },
  spec: { rollout: { paused: false } },
};

/** What to store for a file's `spec`. A file that does not name `paused` takes back only what a file has set. */
export function withStoredPause(spec: ProfileSpec, stored: ProfileObject | undefined): ProfileSpec {
  const paused = stored?.spec?.rollout?.paused;
  if (!stored || paused === undefined || spec.rollout?.paused !== undefined || isPauseFromFile(stored)) return spec;
  return { ...spec, rollout: { ...spec.rollout, paused } };
}

/** For a spec that has the stored `rollout`. Recorded as applied, a pause by hand would end with the next `kubectl apply`. */
export function withoutPauseByHand(spec: ProfileSpec, stored: ProfileObject): ProfileSpec {
  if (spec.rollout?.paused === undefined || isPauseFromFile(stored)) return spec;
  const { paused: _paused, ...rollout } = spec.rollout;
  return { ...spec, rollout };
}

function isPauseFromFile({ metadata: { annotations = {} }, spec }: ProfileObject): boolean {
  const paused = spec?.rollout?.paused;
  if (paused && PAUSE_ANNOTATION in annotations) return false;
  return getAt(parseJson(annotations[LAST_APPLIED] ?? ''), ['spec', 'rollout', 'paused']) === paused;
}
