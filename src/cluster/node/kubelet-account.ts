// Reaches the API server as this node's kubelet. RBAC cannot confine an account of ours to one node's pods.
import { readlinkSync } from 'node:fs';
import { resolve } from 'node:path';
import { layerConfig, type EffectiveConfig } from '../../core/kubelet/layers.ts';
import { releaseOf } from '../../core/kubelet/release.ts';
import { Refusal, type Host } from '../../host/host.ts';
import { discoverKubelet, kubeletUnitOf } from '../../host/kubelet.ts';
import { Client } from '../../kube/client.ts';
import { loadKubeconfig } from '../../kube/config/kubeconfig-files.ts';
import { connectionIn } from '../../kube/config/kubeconfig.ts';
import { HOST_ROOT } from '../shared/mounts.ts';

const PLUGIN_TIMEOUT_MS = 15_000;
/** Added to the kubelet's own, since `chroot` is looked up in the pod. */
const SYSTEM_PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';

/** How a kubelet logs in. Paths are the host's. */
export interface KubeletLogin {
  kubeconfig: string;
  /** A kubelet that rotates its certificate prefers this file to what its kubeconfig holds. */
  rotatedPair?: string | undefined;
  /** For its proxy and its credential plugin. */
  env: NodeJS.ProcessEnv;
}

export class KubeletAccount {
  private login: KubeletLogin | undefined;
  private client: Client | undefined;

  constructor(private readonly host: Host) {}

  /** The first use needs a running kubelet. After a failure the files are read again, since it replaces them. */
  async use<T>(work: (client: Client) => Promise<T>): Promise<T> {
    this.login ??= loginOn(this.host);
    this.client ??= kubeletClient(this.host, this.login, ['chroot', HOST_ROOT]);
    try {
      return await work(this.client);
    } catch (error) {
      this.client = undefined;
      throw error;
    }
  }
}

export function certificateFolderOf({ flags }: EffectiveConfig): string {
  return (flags.get('cert-dir')?.value as string | undefined) ?? '/var/lib/kubelet/pki';
}

function loginOn(host: Host): KubeletLogin {
  const { running, version } = discoverKubelet(host);
  const kubelet = layerConfig(running, releaseOf(version));
  const kubeconfig = kubelet.flags.get('kubeconfig')?.value;
  if (typeof kubeconfig !== 'string' || kubeconfig === '') {
    throw new Refusal('The kubelet has no --kubeconfig, so its pods cannot be listed.');
  }
  const kubeletProcess = `/proc/${host.show(kubeletUnitOf(host), 'MainPID').MainPID}`;
  const absolute = (path: string): string =>
    path.startsWith('/') ? path : resolve(readlinkSync(host.locate(`${kubeletProcess}/cwd`, false)), path);
  const variables = (host.read(`${kubeletProcess}/environ`) ?? '').matchAll(/([^\0=]+)=([^\0]*)\0/g);
  const pair = `${certificateFolderOf(kubelet)}/kubelet-client-current.pem`;
  return {
    kubeconfig: absolute(kubeconfig),
    rotatedPair: kubelet.config.rotateCertificates === true ? absolute(pair) : undefined,
    env: Object.fromEntries([...variables].map(([, name = '', value]) => [name, value])),
  };
}

/** `enter` goes in front of a credential plugin, to run it on the host. */
export function kubeletClient(host: Host, { kubeconfig, rotatedPair, env }: KubeletLogin, enter: string[]): Client {
  const config = loadKubeconfig(kubeconfig, {}, (path) => host.locate(path));
  if (rotatedPair !== undefined && host.stat(rotatedPair)) {
    const file = host.locate(rotatedPair);
    const pair = {
      'client-certificate': file,
      'client-key': file,
      'client-certificate-data': '',
      'client-key-data': '',
    };
    for (const user of config.users.values()) Object.assign(user, pair);
  }
  const pluginEnv = { ...env, PATH: env.PATH ? `${env.PATH}:${SYSTEM_PATH}` : SYSTEM_PATH };
  return new Client(connectionIn(config, pluginEnv, { enter, timeoutMs: PLUGIN_TIMEOUT_MS }).endpoint);
}
