// Reads a host for a change. Where a kubelet file was written and nobody saw it before, it asks the kubelet what it has.
import type { Actor, HostFacts } from '../core/change/facts.ts';
import { fieldsToCompare, runsWithItsFiles } from '../core/change/kubelet/touched-config.ts';
import { HOME } from '../core/ensure/host-layout.ts';
import { layerConfig, type EffectiveConfig } from '../core/kubelet/layers.ts';
import { releaseOf } from '../core/kubelet/release.ts';
import type { JsonObject } from '../core/values/json.ts';
import { recordContainerdStart, withReported } from './containerd.ts';
import { discover } from './discover.ts';
import type { Host } from './host.ts';
import { recordStart } from './kubelet-edits.ts';
import { kubeletStartOn } from './kubelet.ts';

export interface ConfigSource {
  /** These fields of the running kubelet's `/configz`, outside any trial; or why they cannot be had. */
  runningConfig?(kubelet: EffectiveConfig, fields: string[]): Promise<JsonObject | string>;
}

export async function examine(host: Host, actor: Actor, source: ConfigSource): Promise<HostFacts> {
  const facts = await withReported(host, discover(host, actor));
  const daemon = facts.containerd();
  // A node that has nothing of ours is left without a trace.
  if (daemon && !daemon.startedWith && host.stat(HOME)) {
    recordContainerdStart(host, layerConfig(facts.kubelet.running, releaseOf(facts.machine.kubeletVersion)));
  }
  const { writtenSinceStart: written = [], ...kubelet } = facts.kubelet;
  const isSame = written.length === 0 || (await runsAsWritten(facts, written, source));
  const changedSinceStart = [...kubelet.changedSinceStart, ...(isSame ? [] : written)];
  if (changedSinceStart.length === 0 && !kubelet.supervisor) {
    try {
      recordStart(host, kubeletStartOn(host));
    } catch {
      // Without the record, as when /run is full, the next look only has to ask again.
    }
  }
  return { ...facts, kubelet: { ...kubelet, changedSinceStart } };
}

async function runsAsWritten(facts: HostFacts, written: readonly string[], source: ConfigSource): Promise<boolean> {
  const release = releaseOf(facts.machine.kubeletVersion);
  const kubelet = layerConfig(facts.kubelet.running, release);
  const configz = await source.runningConfig?.(kubelet, fieldsToCompare(release));
  return typeof configz === 'object' && runsWithItsFiles(facts, written, configz);
}
