// What a server's answer to a query means for a prometheus gate. Only a whole, empty result passes.
import * as z from 'zod';
import { parseJson } from '../../values/json.ts';
import type { GateFault } from './reading.ts';

export interface Answer {
  status: number;
  /** `undefined` if it was too long to keep. */
  body: string | undefined;
}

const MOST_SERIES = 3;
/** Some releases put these hints on style among the warnings. */
const HINT = 'PromQL info:';

const rejection = z.object({ status: z.literal('error'), errorType: z.string(), error: z.string() });
const success = z.object({
  status: z.literal('success'),
  data: z.object({ resultType: z.enum(['vector', 'matrix', 'scalar', 'string']), result: z.array(z.unknown()) }),
  warnings: z.array(z.string()).nullish(),
  // VictoriaMetrics says it so, where Thanos gives a warning.
  isPartial: z.boolean().optional(),
});
const series = z.object({
  metric: z.record(z.string(), z.string()),
  value: z.tuple([z.number(), z.string()]).optional(),
});

/** Nothing is quoted from an answer that is not Prometheus's, since the URL could be that of any service. */
export function findingIn({ status, body }: Answer): GateFault | undefined {
  if (status >= 300 && status < 400) return unreadable(`HTTP ${status}, a redirect, which is not followed`);
  if (status === 401 || status === 403) return unreadable(`HTTP ${status}: the server wants a token, or another one`);
  if (body === undefined) return unreadable('the answer is too long. Narrow the query, or wrap it in count()');
  const document = parseJson(body);
  const { data: rejected } = rejection.safeParse(document);
  if (rejected) return { kind: rejected.errorType === 'bad_data' ? 'invalid' : 'unreadable', message: rejected.error };
  const { data: answer } = success.safeParse(document);
  if (status !== 200 || !answer) return unreadable(`HTTP ${status}, and no answer of the Prometheus API`);

  const { resultType, result } = answer.data;
  if (resultType === 'scalar' || resultType === 'string') {
    return { kind: 'invalid', message: `it returns a ${resultType}, so it can never return nothing` };
  }
  if (result.length > 0) return { kind: 'failing', message: describeResult(result) };
  const warning = answer.warnings?.find((each) => !each.startsWith(HINT));
  if (warning !== undefined) return unreadable(`the answer may be incomplete: ${warning}`);
  return answer.isPartial ? unreadable('the answer is incomplete') : undefined;
}

function unreadable(message: string): GateFault {
  return { kind: 'unreadable', message };
}

/** Sorted, since the server's order changes, and each new message is a write. */
function describeResult(result: readonly unknown[]): string {
  const shown = result.map(describeSeries).sort().slice(0, MOST_SERIES);
  return `it returns ${result.length} series: ${shown.join(', ')}${result.length > MOST_SERIES ? ', ...' : ''}`;
}

function describeSeries(item: unknown): string {
  const { metric = {}, value } = series.safeParse(item).data ?? {};
  const { __name__: name = '', ...labels } = metric;
  const pairs = Object.entries(labels).map(([key, text]) => `${key}=${JSON.stringify(text)}`);
  const described = `${name}{${pairs.join(',')}}`;
  if (!value) return described;
  const figure = Number(value[1]);
  return `${described} = ${Number.isFinite(figure) ? Number(figure.toPrecision(3)) : value[1]}`;
}
