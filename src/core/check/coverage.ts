// Records what a check has judged, and what it has not.
import type { Skipped } from '../platforms/pool.ts';
import { isProviderDocument } from '../profile/provider-kind.ts';
import { withoutCredentials } from '../values/redact.ts';
import { formatVersion, type Minor } from '../values/version.ts';
import type { Part } from './gather.ts';

export interface CheckedItem {
  file: string;
  /** The format, such as `KubeletConfiguration`. */
  kind: string;
  /** Such as `1.34`. Absent where no kubelet reads the file. */
  kubeletVersion?: string;
}

export interface SkippedItem {
  file: string;
  /** Absent for a whole file. */
  line?: number;
  reason: string;
}

const FORMATS: Partial<Record<Part['kind'], string>> = {
  profile: 'NodeProfile',
  'performance-profile': 'PerformanceProfile',
  'kubermatic-machine': 'Kubermatic Machine',
  'kubelet-config': 'KubeletConfiguration',
  'drop-ins': 'kubelet drop-in',
  flags: 'kubelet flags',
  hosts: 'containerd hosts.toml',
  containerd: 'containerd config.toml',
  lscpu: 'lscpu output',
};

export function formatOf(part: Part): string {
  if (part.kind === 'checked') return part.format;
  if (part.kind === 'profile' && isProviderDocument(part.document)) return 'GardenerProvider';
  return FORMATS[part.kind] ?? part.kind;
}

export class Coverage {
  private readonly judged = new Map<string, CheckedItem>();
  private readonly passedOver = new Map<string, SkippedItem>();

  get checked(): CheckedItem[] {
    return [...this.judged.values()];
  }

  get skipped(): SkippedItem[] {
    return [...this.passedOver.values()];
  }

  add(file: string, kind: string, version?: Minor): void {
    const item = version === undefined ? { file, kind } : { file, kind, kubeletVersion: formatVersion(version) };
    this.judged.set([file, kind, version].join('\n'), item);
  }

  /** `fallback` names the file of a part that has no position, as an empty list of flags has none. */
  addPart(part: Part, fallback: string, version?: Minor): void {
    for (const file of filesOf(part, fallback)) this.add(file, formatOf(part), version);
  }

  skip(parts: readonly Skipped[]): void {
    for (const { at, reason } of parts) {
      const { file, line } = at;
      this.passedOver.set([file, line, reason].join('\n'), { file, line, reason: withoutCredentials(reason) });
    }
  }
}

function filesOf(part: Part, fallback: string): string[] {
  if (part.kind === 'drop-ins') return part.documents.map((document) => document.at([]).file);
  if (part.kind === 'flags') return [part.args[0]?.at.file ?? fallback];
  if (part.kind === 'pool') return [part.pool.at.file];
  return ['document' in part ? part.document.at([]).file : part.at.file];
}
