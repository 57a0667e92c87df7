// Label selectors, and which nodes a profile selects.
import { own } from '../values/json.ts';

export type Labels = Readonly<Record<string, string>>;

interface Requirement {
  key: string;
  /** Only a pod's node affinity has the last two. */
  operator: 'In' | 'NotIn' | 'Exists' | 'DoesNotExist' | 'Gt' | 'Lt';
  values?: string[] | undefined;
}

export interface LabelSelector {
  matchLabels?: Labels | undefined;
  matchExpressions?: Requirement[] | undefined;
}

export const CONTROL_PLANE_ROLES = ['node-role.kubernetes.io/control-plane', 'node-role.kubernetes.io/master'];

export function requirementsOf({ matchLabels = {}, matchExpressions = [] }: LabelSelector): Requirement[] {
  const equalities = Object.entries(matchLabels).map(([key, value]): Requirement => ({
    key,
    operator: 'In',
    values: [value],
  }));
  return [...equalities, ...matchExpressions];
}

function holds({ key, operator, values = [] }: Requirement, labels: Labels): boolean {
  const value = own(labels, key);
  const isListed = value !== undefined && values.includes(value);
  const outcomes = {
    In: isListed,
    NotIn: !isListed,
    Exists: value !== undefined,
    DoesNotExist: value === undefined,
    Gt: Number(value) > Number(values[0]),
    Lt: Number(value) < Number(values[0]),
  };
  return outcomes[operator];
}

export function matchesLabels(selector: LabelSelector, labels: Labels): boolean {
  return requirementsOf(selector).every((requirement) => holds(requirement, labels));
}

/** A label selector, except that Windows nodes never match and control-plane nodes match only by their role. */
export function selectsNode(selector: LabelSelector, labels: Labels): boolean {
  if (labels['kubernetes.io/os'] === 'windows') return false;
  const requirements = requirementsOf(selector);
  const isControlPlane = CONTROL_PLANE_ROLES.some((role) => Object.hasOwn(labels, role));
  if (isControlPlane && !requirements.some(namesRole)) return false;
  return requirements.every((requirement) => holds(requirement, labels));
}

/** As a selector on a command line or in a query: `a=b,c=d`. */
export function formatLabels(labels: Labels): string {
  const pairs = Object.entries(labels).map(([key, value]) => `${key}=${value}`);
  return pairs.join(',');
}

/** A pod selector in the same syntax. It is empty if it selects everything. */
export function formatSelector({ matchLabels = {}, matchExpressions = [] }: LabelSelector): string {
  const expressions = matchExpressions.map(({ key, operator, values = [] }) => {
    if (operator === 'Exists') return key;
    return operator === 'DoesNotExist' ? `!${key}` : `${key} ${operator.toLowerCase()} (${values.join(',')})`;
  });
  return [formatLabels(matchLabels), ...expressions].filter(Boolean).join(',');
}

/** Whether a profile with the selector `wide` selects every node that one with `narrow` does, whatever the nodes. */
export function containsSelector(wide: LabelSelector, narrow: LabelSelector): boolean {
  const wanted = requirementsOf(wide);
  const known: Requirement[] = [
    ...requirementsOf(narrow),
    { key: 'kubernetes.io/os', operator: 'In', values: ['linux'] },
  ];
  if (known.some(namesRole)) {
    if (!wanted.some(namesRole)) return false;
  } else {
    known.push(...CONTROL_PLANE_ROLES.map((key): Requirement => ({ key, operator: 'DoesNotExist' })));
  }
  return wanted.every((requirement) => known.some((fact) => implies(fact, requirement)));
}

function namesRole({ key, operator }: Requirement): boolean {
  return CONTROL_PLANE_ROLES.includes(key) && (operator === 'In' || operator === 'Exists');
}

function implies({ key, operator, values = [] }: Requirement, wanted: Requirement): boolean {
  if (key !== wanted.key) return false;
  if (operator === 'In') return values.every((value) => holds(wanted, { [key]: value }));
  if (operator === 'DoesNotExist') return holds(wanted, {});
  return operator === wanted.operator && (wanted.values ?? []).every((value) => values.includes(value));
}
