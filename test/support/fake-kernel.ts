// A fake host with a fake kernel's pools of huge pages, and a Node that shows what its kubelet found as it started.
import { sysctlPath } from '../../src/core/change/steps.ts';
import { latencySysctls, type TuningPlan } from '../../src/core/ensure/tuning/plan.ts';
import { bootableHost } from './fake-host/reboots.ts';
import type { FakeHost } from './fake-host/index.ts';

export const POOL = 'sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages';

/** A pool that is read holds no more than `fake/most-pages`. */
const CAT = `#!/bin/sh
most=$(/bin/cat "$NODETAILOR_ROOT/fake/most-pages" 2>/dev/null)
case $1 in */nr_hugepages) [ -z "$most" ] || [ "$(/bin/cat "$1")" -le "$most" ] || echo "$most" >"$1" ;; esac
exec /bin/cat "$@"
`;

const SYSCTLS = [...Object.keys(latencySysctls({ realTime: true } as TuningPlan)), 'net.core.rps_default_mask'];

export function hostWithPages(files: Record<string, string> = {}): FakeHost {
  const sysctls = Object.fromEntries(SYSCTLS.map((name) => [sysctlPath(name).slice(1), '0\n']));
  const fake = bootableHost({ [POOL]: '0\n', 'bin/cat': CAT, ...sysctls, ...files });
  let starts = 0;
  fake.observer.observe = async () => {
    if (fake.starts !== starts) {
      starts = fake.starts;
      fake.seen.allocatable = { ...fake.seen.allocatable, 'hugepages-2Mi': `${pagesOn(fake) * 2}Mi` };
    }
    return structuredClone(fake.seen);
  };
  return fake;
}

export function pagesOn(fake: FakeHost): number {
  return Number(fake.read(POOL));
}
