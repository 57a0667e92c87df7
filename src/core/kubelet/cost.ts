// What changing each kubelet setting costs a running node.
import { own } from '../values/json.ts';

/** What it takes to change a setting on a running node. */
export interface ChangeCost {
  cost: 'restart' | 'drain' | 'new node';
  reason: string;
}

const drain = (reason: string): ChangeCost => ({ cost: 'drain', reason });
const newNode = (reason: string): ChangeCost => ({ cost: 'new node', reason });

const CPU_CHECKPOINT = drain("the CPU manager's checkpoint has to go, and with it the pods' pinned CPUs");
const MEMORY_CHECKPOINT = drain("the memory manager's checkpoint has to go, and with it the pods' pinned memory");
const READMITS = drain('running pods are admitted again under the new rules, and may be rejected');
const MOVES_CGROUPS = newNode('running pods would be left in cgroups that the kubelet no longer manages');
const CHANGES_IDENTITY = newNode('the node would register as another node, or lose its own');
const CUTS_OFF = newNode('the API server could no longer reach the kubelet');

/** By field, or by flag where there is no field. Anything else costs a restart. */
const COSTS: Readonly<Record<string, ChangeCost>> = {
  cpuManagerPolicy: CPU_CHECKPOINT,
  cpuManagerPolicyOptions: CPU_CHECKPOINT,
  reservedSystemCPUs: CPU_CHECKPOINT,
  memoryManagerPolicy: MEMORY_CHECKPOINT,
  reservedMemory: MEMORY_CHECKPOINT,
  topologyManagerPolicy: READMITS,
  topologyManagerPolicyOptions: READMITS,
  topologyManagerScope: READMITS,
  podLogsDir: drain('running containers keep writing to the old folder'),
  userNamespaces: drain('pods with a user namespace hold id ranges of the old size'),
  cgroupDriver: MOVES_CGROUPS,
  cgroupRoot: MOVES_CGROUPS,
  cgroupsPerQOS: MOVES_CGROUPS,
  containerRuntimeEndpoint: newNode('running pods would be left in the old runtime'),
  '--root-dir': newNode("running pods' volumes and state would be left in the old folder"),
  address: CUTS_OFF,
  enableServer: CUTS_OFF,
  port: CUTS_OFF,
  providerID: CHANGES_IDENTITY,
  '--hostname-override': CHANGES_IDENTITY,
  '--node-ip': CHANGES_IDENTITY,
  '--kubeconfig': CHANGES_IDENTITY,
  '--cert-dir': CHANGES_IDENTITY,
  '--cloud-provider': CHANGES_IDENTITY,
};

export function costOfChanging(name: string): ChangeCost {
  return own(COSTS, name) ?? { cost: 'restart', reason: 'the kubelet reads its configuration only as it starts' };
}
