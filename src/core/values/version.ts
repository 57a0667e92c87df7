// Kubernetes minor versions, and values that change with them.

/** A Kubernetes release, by its minor number: 34 is 1.34. */
export type Minor = number;

/** Reads `1.34`, `v1.34.2` or `v1.34.2-eks-abc`. */
export function parseVersion(text: string): Minor | undefined {
  const match = /^v?1\.(\d{1,3})(?:\.\d+(?:[-+][\w.+-]*)?)?$/.exec(text);
  return match ? Number(match[1]) : undefined;
}

export function formatVersion(minor: Minor): string {
  return `1.${minor}`;
}

/** A fact that changes between releases. Each entry holds from its minor version until the next entry. */
export type Timeline<T> = Readonly<Record<Minor, T>>;

/** The entry in force at a version; `undefined` before the first. */
export function valueAt<T>(timeline: Timeline<T>, minor: Minor): T | undefined {
  let value: T | undefined;
  // Integer keys are always listed in rising order.
  for (const since in timeline) {
    if (Number(since) > minor) break;
    value = timeline[since];
  }
  return value;
}
