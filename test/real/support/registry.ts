// The lab's registry as a mirror of docker.io, with its login and CA in the cluster.
import { randomUUID } from 'node:crypto';
import { output } from '../../support/run.ts';
import { kubectl, onNode } from './lab.ts';

export const MIRROR = {
  url: 'https://10.77.0.1:5000',
  auth: { secretRef: { name: 'login' } },
  caFrom: { configMapKeyRef: { name: 'ca', key: 'ca.crt' } },
};

export function createLogin(name: string, password: string): Promise<string> {
  const values = `--from-literal username=puller --from-literal password=${password}`;
  return kubectl(`create secret generic ${name} -n nodetailor --type kubernetes.io/basic-auth ${values}`);
}

/** nodetailor's namespace must exist. */
export async function startRegistry(): Promise<void> {
  const folder = (await output('lab/registry.sh', ['up'])).trim();
  await kubectl(`create configmap ca -n nodetailor --from-file ${folder}/ca.crt`);
  await createLogin('login', 'lab-password');
}

/** What a pod prints whose image only the mirror can give. */
export async function runFromMirror(node: string, seconds = 60): Promise<string> {
  const name = `pulled-${randomUUID().slice(0, 8)}`;
  const image = 'docker.io/library/busybox:1.37';
  const containers = [{ name: 'main', image, imagePullPolicy: 'Always', command: ['cat', '/version'] }];
  const spec = { containers, nodeName: node, restartPolicy: 'Never' };
  await kubectl('create -f -', { apiVersion: 'v1', kind: 'Pod', metadata: { name }, spec });
  await kubectl(`wait pod/${name} --for=jsonpath={.status.phase}=Succeeded --timeout=${seconds}s`);
  const printed = await kubectl(`logs ${name}`);
  await kubectl(`delete pod ${name}`);
  return printed;
}

export function imagesOn(node: string): Promise<string> {
  return onNode(node, 'ctr -n k8s.io images ls -q');
}
