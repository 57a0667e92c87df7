// Names and labels by Kubernetes' rules, and paths.

const DNS_LABEL = '[a-z0-9]([-a-z0-9]*[a-z0-9])?';
const DNS_SUBDOMAIN = new RegExp(`^${DNS_LABEL}(\\.${DNS_LABEL})*$`);
const LABEL_NAME = /^[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$/;

export const LABEL_KEY_FIX =
  'Use an optional lower-case domain and a slash, then up to 63 letters, digits, "-", "_" or ".".';
export const LABEL_VALUE_FIX = 'Use up to 63 letters, digits, "-", "_" or ".", with a letter or digit at each end.';

export function isDnsSubdomain(text: string): boolean {
  return text.length <= 253 && DNS_SUBDOMAIN.test(text);
}

/** The form of label keys, taint keys and resource names. */
export function isQualifiedName(text: string): boolean {
  const slash = text.indexOf('/');
  if (slash < 0) return LABEL_NAME.test(text);
  return isDnsSubdomain(text.slice(0, slash)) && LABEL_NAME.test(text.slice(slash + 1));
}

export function isLabelValue(text: string): boolean {
  return text === '' || LABEL_NAME.test(text);
}

/** A resource that a device plugin or an operator advertises, such as `nvidia.com/gpu`. */
export function isExtendedResource(name: string): boolean {
  if (!name.includes('/') || name.includes('kubernetes.io/') || name.startsWith('requests.')) return false;
  return isQualifiedName(`requests.${name}`);
}

/** Absolute, with no `.`, `..` or empty step and no slash at the end. */
export function isCleanPath(path: string): boolean {
  if (path === '/') return true;
  const [root, ...steps] = path.split('/');
  return root === '' && steps.length > 0 && steps.every((step) => !['', '.', '..'].includes(step));
}

/** The clean path of `name`, which is read from `folder` unless it is absolute. Links are not followed. */
export function resolvePath(folder: string, name: string): string {
  const steps: string[] = [];
  for (const step of (name.startsWith('/') ? name : `${folder}/${name}`).split('/')) {
    if (step === '..') steps.pop();
    else if (step !== '' && step !== '.') steps.push(step);
  }
  return `/${steps.join('/')}`;
}

/** A path of Windows, spelt as elsewhere. */
export function withSlashes(path: string): string {
  return path.replaceAll('\\', '/');
}

export function hasControlCharacter(text: string): boolean {
  return /[\p{Cc}\u2028\u2029]/u.test(text);
}

/** A sysctl name with dots between its parts. Written with slashes first, its dots and slashes change places. */
export function normaliseSysctl(name: string): string {
  if (/[./]/.exec(name)?.[0] !== '/') return name;
  return name.replace(/[./]/g, (separator) => (separator === '/' ? '.' : '/'));
}
