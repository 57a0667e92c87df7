// Judges containerd's configuration: for one release, or for all that could read it.
import { CODES } from '../values/codes.ts';
import { getAt, type JsonObject } from '../values/json.ts';
import { listOf } from '../values/wording.ts';
import { cgroupDriverFaults, driverOf, type KubeletDriver } from './cgroup-driver.ts';
import { RULES } from './cri-rules.ts';
import { decode } from './decode.ts';
import type { Circumstances, Finding } from './finding.ts';
import { nearestRelease, NEW_CRI_PLUGINS, RELEASES, type Release } from './keys.ts';
import { configVersionOf } from './versions.ts';

export type { Finding, KubeletDriver };

export interface JudgeOptions extends Circumstances {
  /** Such as `1.7` or `v2.1.4`. Without it, every release that reads the file's version counts. */
  release?: string | undefined;
  kubelet?: KubeletDriver | undefined;
}

/** `config` has the names of its own `version`. Unless it `isPartial`, it is all that the daemon gets. */
export function judgeConfig(config: JsonObject, options: JudgeOptions): Finding[] {
  const written = Object.entries(config).find(([key]) => key.toLowerCase() === 'version')?.[1] ?? 1;
  if (typeof written !== 'number' || !Number.isInteger(written) || written < 0) {
    return [
      {
        code: 'wrong-type',
        path: ['version'],
        message: 'version must be a number.',
        fix: 'Write version = 2, 3 or 4, without quotes.',
      },
    ];
  }
  const version = Math.max(written, 1);
  const known = options.release === undefined ? undefined : nearestRelease(options.release);
  const possible = known ? [known.release] : RELEASES;
  const readers = possible.filter(({ configVersion }) => configVersion >= version);
  if (readers.length === 0) {
    const { series, configVersion } = possible.reduce((_, last) => last);
    const message = `containerd ${series} exits on a version above ${configVersion}.`;
    const warnOnly = known?.isNewer === true && known.release === RELEASES.at(-1);
    return [
      {
        code: 'containerd-config',
        path: ['version'],
        message,
        fix: `Write the file in version ${configVersion}.`,
        warnOnly,
      },
    ];
  }

  // Some images for containerd 2 have its tables in a file of version 2.
  const hasNewTables = NEW_CRI_PLUGINS.some((name) => getAt(config, ['plugins', name]));
  const verdicts = readers.map((release): Verdict => {
    const context = { ...options, release, version };
    const { root, findings } = decode(config, context);
    const broken = RULES.flatMap((rule) => [...rule(root, context)]);
    const cgroups = options.kubelet ? [...cgroupDriverFaults(root, context, options.kubelet)] : [];
    const all = [...findings, ...broken, ...cgroups];
    const isUnlikely = hasNewTables && !release.isSecondGeneration;
    return { release, findings: isUnlikely ? all.map((finding) => ({ ifOnlySome: 'warn', ...finding })) : all };
  });
  return combine(verdicts).map((finding) =>
    known?.isNewer && finding.code === 'unknown-field' ? { ...finding, warnOnly: true } : finding,
  );
}

/** Whether it sets SystemdCgroup for its default runtime, and so overrides the files before it. */
export function namesCgroupDriver(config: JsonObject): boolean {
  const version = configVersionOf(config);
  return RELEASES.some((release) => {
    const context = { release, version, isPartial: true };
    return release.configVersion >= version && driverOf(decode(config, context).root, context) !== undefined;
  });
}

interface Verdict {
  release: Release;
  findings: Finding[];
}

function gravity({ code, warnOnly, ifOnlySome }: Finding): number {
  if (warnOnly || CODES[code].outcome === 'warning') return 0;
  if (ifOnlySome) return { drop: 1, warn: 2 }[ifOnlySome];
  return CODES[code].outcome === 'refuses' ? 4 : 3;
}

/** Keeps the gravest finding at each place, and names the releases if it does not hold for all. */
function combine(verdicts: readonly Verdict[]): Finding[] {
  if (verdicts.length === 1) return verdicts.flatMap(({ findings }) => findings);
  const places = new Map<string, { release: Release; finding: Finding }[]>();
  for (const { release, findings } of verdicts) {
    for (const finding of findings) {
      const place = JSON.stringify(finding.path);
      places.set(place, [...(places.get(place) ?? []), { release, finding }]);
    }
  }
  return [...places.values()].flatMap((found) => {
    const { finding } = found.reduce((worst, next) => (gravity(next.finding) >= gravity(worst.finding) ? next : worst));
    // A release that ignores the table around a key does not use the key either.
    const around = finding.path.flatMap((_, length) => places.get(JSON.stringify(finding.path.slice(0, length))) ?? []);
    const ignoring = around.filter((each) => each.finding.code === 'containerd-ignores');
    const failing = [...found.filter((each) => gravity(each.finding) > 0 || gravity(finding) === 0), ...ignoring];
    const holdsForAll = new Set(failing.map(({ release }) => release)).size === verdicts.length;
    if (holdsForAll) return [finding];
    if (finding.ifOnlySome === 'drop') return [];
    const series = found
      .filter((each) => each.finding.message === finding.message)
      .map(({ release }) => release.series);
    const message = `${finding.message} This holds for containerd ${listOf([...new Set(series)])}.`;
    return [{ ...finding, message, warnOnly: finding.warnOnly === true || finding.ifOnlySome === 'warn' }];
  });
}
