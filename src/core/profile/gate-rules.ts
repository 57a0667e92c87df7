// Rules about health gates that their schema cannot state.
import type { Located } from '../formats/located.ts';
import { isCleartext } from '../values/cleartext.ts';
import { diagnose, type Diagnostic } from '../values/diagnostic.ts';
import type { Path } from '../values/json.ts';
import { listOf } from '../values/wording.ts';
import type { PrometheusGate } from './gate-schema.ts';
import { slipIn } from './query-syntax.ts';
import { checkSource, isOwnObject } from './reference-rules.ts';
import { keyTarget } from './references.ts';
import type { ProfileSpec } from './schema.ts';

type Spec = Located<ProfileSpec>;

const API_PATH = /\/api\/v1(\/query)?\/?$/;

export function* checkGates(spec: Spec): Iterable<Diagnostic> {
  for (const [index, gate] of (spec.value.rollout?.gates ?? []).entries()) {
    const path = ['rollout', 'gates', index];
    const at = spec.at(path);
    const kinds = Object.keys(gate);
    if (kinds.length === 0) {
      yield diagnose(
        'missing-setting',
        at,
        `${at.path} checks nothing.`,
        'Add nodeCondition, podsReady or prometheus.',
      );
    } else if (kinds.length > 1) {
      const fix = 'Make each an item of its own, with a "-" before it.';
      yield diagnose('conflicting-settings', at, `${at.path} has ${listOf(kinds)}, but a gate is of one kind.`, fix);
    }
    if (gate.prometheus) yield* checkPrometheus(spec, gate.prometheus, [...path, 'prometheus']);
  }
}

function* checkPrometheus(spec: Spec, gate: PrometheusGate, path: Path): Iterable<Diagnostic> {
  const { url, query, tokenFrom, caFrom } = gate;
  const slip = slipIn(query);
  if (slip) {
    const fix = `Write PromQL, as in query: 'ALERTS{severity="critical"}'.`;
    yield diagnose('invalid-value', spec.at([...path, 'query']), `The query ${slip}.`, fix);
  }
  if (API_PATH.test(url)) {
    const message = 'The URL ends in the path of the API, which nodetailor adds itself.';
    yield diagnose('invalid-value', spec.at([...path, 'url']), message, `Write ${url.replace(API_PATH, '')}.`);
  }
  if (tokenFrom && isCleartext(url)) {
    const message = `The token would go to ${new URL(url).host} over http://, where anyone on the network can read it.`;
    yield diagnose('cleartext-credential', spec.at([...path, 'url']), message, 'Use https://, or remove tokenFrom.');
  }
  if (caFrom && url.startsWith('http:')) {
    const message = 'caFrom has no effect, since the URL starts with http://.';
    yield diagnose('conflicting-settings', spec.at([...path, 'url']), message, 'Use https://, or remove caFrom.');
  }
  yield* checkSource(spec, caFrom, [...path, 'caFrom']);
  for (const field of ['tokenFrom', 'caFrom'] as const) {
    const target = keyTarget('content', gate[field]);
    if (!target || !isOwnObject(target.kind, target.name)) continue;
    const message = `The ${target.kind} ${target.name} is nodetailor's own, and no profile may read it.`;
    yield diagnose('invalid-value', spec.at([...path, field]), message, `Refer to a ${target.kind} of yours.`);
  }
}
