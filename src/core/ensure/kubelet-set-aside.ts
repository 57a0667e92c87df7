// Which of our settings a node may do without when a kubelet rejects them, and how an error names each.
import { costOfChanging } from '../kubelet/cost.ts';
import { withoutHeader } from '../kubelet/decode.ts';
import { fieldOfFlag, flagOfField } from '../kubelet/flag-fields.ts';
import type { KubeletOverride } from '../kubelet/override.ts';
import { isObject, sortedEntries, type Json } from '../values/json.ts';

/** One line of the table that stopped.sh obeys. */
export interface SetAsideEntry {
  /** `named`: only if the error names it. `suspect`: also on trial, for an error that names nothing. */
  when: 'never' | 'named' | 'suspect';
  field?: string;
  key?: string;
  /** The start of the wrapper's rules that go with it. */
  flag?: string | undefined;
  /** Any one of these in the error names it. */
  words: string[];
}

/** Who can reach the kubelet, with which keys, and which pods may come. */
const PROTECTIVE =
  /^(authentication|authorization|tls.*|serverTLSBootstrap|rotateCertificates|readOnlyPort|registerWithTaints|address|enableServer|--cert-dir|--(bootstrap-)?kubeconfig)$/;
/** These harden a node too, or feed its pods, so a guess is not enough. */
const DELICATE =
  /^(featureGates|protectKernelDefaults|seccompDefault|enable.*|allowedUnsafeSysctls|podPidsLimit|healthz.*|imagePullCredentials.*|preloadedImages.*|staticPod.*|cluster.*|registerNode)$/;
/** Errors name the keys of these maps alone. */
const KEYS_STAND_ALONE = /^(featureGates|eviction.*|.*PolicyOptions)$/;
const PLAIN_NAME = /^[\w./-]+$/;

export function setAsideTable({ dropIn, rules }: KubeletOverride): SetAsideEntry[] {
  const fields = sortedEntries(withoutHeader(dropIn?.value ?? {})).flatMap(([field, value]) => entriesOf(field, value));
  const flags = rules
    .filter(({ action }) => action === 'add')
    .map(({ flag }): SetAsideEntry => {
      const name = fieldOfFlag(flag)?.[0] ?? `--${flag}`;
      return { when: PROTECTIVE.test(name) ? 'never' : 'named', flag: `--${flag}`, words: [`--${flag}`] };
    });
  return [...fields, ...flags];
}

function entriesOf(field: string, value: Json): SetAsideEntry[] {
  const flagOf = (...path: string[]): string | undefined => flagOfField(path)?.replace(/^/, '--');
  const flag = flagOf(field);
  const words = flag ? [field, flag] : [field];
  if (PROTECTIVE.test(field)) return [{ when: 'never', field, words }];

  const when = DELICATE.test(field) || costOfChanging(field).cost !== 'restart' ? 'named' : 'suspect';
  // The names of headers stay in kubelet.conf, which only root can read.
  const keys = isObject(value) && field !== 'staticPodURLHeader' ? Object.keys(value).sort() : [];
  if (keys.length === 0 || !keys.every((key) => PLAIN_NAME.test(key))) return [{ when, field, flag, words }];
  return keys.map((key) => {
    const keyFlag = flag ? `${flag}=${key}` : flagOf(field, key);
    const keyWords = [`${field}.${key}`, ...(KEYS_STAND_ALONE.test(field) ? [key] : [])];
    return { when, field, key, flag: keyFlag, words: keyWords };
  });
}

export function formatSetAsideTable(table: readonly SetAsideEntry[]): string {
  return table
    .map(({ when, field = '-', key = '-', flag = '-', words }) => [
      when,
      field,
      key,
      flag,
      words.join(' ').toLowerCase(),
    ])
    .map((columns) => columns.join(' '))
    .join('\n');
}
