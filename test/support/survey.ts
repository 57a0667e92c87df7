// Fake nodes for the tests of inspect and plan. Their reports come from the fake host.
import { reportOf } from '../../src/core/rollout/report/report.ts';
import { layerConfig } from '../../src/core/kubelet/layers.ts';
import { releaseOf } from '../../src/core/kubelet/release.ts';
import { surveyedNodeOf } from '../../src/core/inspect/node.ts';
import type { JsonObject } from '../../src/core/values/json.ts';
import { discover } from '../../src/host/discover.ts';
import { FakeHost } from './fake-host/index.ts';

export const FLAG_FILE = '/etc/default/kubelet';

export function fakeNodeObject(name: string, { labels = {}, isReady = true, nodeInfo = {}, spec = {} } = {}) {
  return {
    metadata: {
      name,
      uid: name,
      resourceVersion: '1',
      creationTimestamp: '2020-01-01T00:00:00Z',
      labels: { pool: 'batch', ...labels },
    },
    spec,
    status: {
      capacity: { cpu: '4', memory: '8Gi', 'ephemeral-storage': '100Gi' },
      allocatable: { cpu: '4', memory: '8092Mi', 'ephemeral-storage': '90Gi' },
      addresses: [{ address: `address-of-${name}` }],
      conditions: [{ type: 'Ready', status: isReady ? 'True' : 'Unknown' }],
      nodeInfo: { kubeletVersion: 'v1.34.3', bootID: 'boot', ...nodeInfo },
    },
  };
}

export const fakeNode = (...args: Parameters<typeof fakeNodeObject>) => surveyedNodeOf(fakeNodeObject(...args));

/** A host whose extra flags stand in an environment file. */
export function fakeHostWith(flags: string[], files: Record<string, string> = {}): FakeHost {
  const flagFile = { [FLAG_FILE.slice(1)]: `# --max-pods=1\nKUBELET_FLAGS="${flags.join(' ')}"\n` };
  return FakeHost.create({ ...flagFile, ...files }, ['--config=/var/lib/kubelet/config.yaml', ...flags]);
}

/** As it comes back from the API server. The fake systemd knows no environment files, so that one is added here. */
export function reportFrom(fake: FakeHost): JsonObject {
  const facts = discover(fake.host);
  facts.kubelet.sources.push(FLAG_FILE);
  return JSON.parse(JSON.stringify(reportOf(facts)));
}

export function configzFrom(fake: FakeHost): JsonObject {
  return layerConfig(discover(fake.host).kubelet.running, releaseOf(34)).config;
}
