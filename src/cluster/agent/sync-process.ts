// The short-lived process that runs one sync, and tells the supervisor when the next is due.
import { writeFileSync } from 'node:fs';
import { NAMESPACE } from '../../core/k8s/kinds.ts';
import { Host } from '../../host/host.ts';
import { Client } from '../../kube/client.ts';
import { inClusterEndpoint } from '../../kube/in-cluster.ts';
import { HOST_ROOT } from '../shared/mounts.ts';
import { ControllerObserver } from './controller-observer.ts';
import { REQUEUE_DESCRIPTOR, SYNC_VARIABLE } from './protocol.ts';
import { StateRecord } from './state-record.ts';
import { AgentSync } from './sync.ts';

const WITHOUT_STATE_MS = 60_000;

export async function run(): Promise<void> {
  const { NODE_NAME: node = '', POD_NAME: name = '' } = process.env;
  const [client, host] = [new Client(inClusterEndpoint()), new Host(HOST_ROOT)];
  const pod = { namespace: NAMESPACE, name };

  const record = await StateRecord.open(client, node);
  const sync = record && new AgentSync(record, host, new ControllerObserver(record, client, host, node, pod));
  const requeue = await sync?.run(process.env[SYNC_VARIABLE] === 'resume');
  writeFileSync(REQUEUE_DESCRIPTOR, JSON.stringify(requeue ?? { files: [], values: [], againInMs: WITHOUT_STATE_MS }));
}
