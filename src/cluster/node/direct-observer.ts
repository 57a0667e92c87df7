// What an agent can find out about its own node without a controller.
import { isIP } from 'node:net';
import type { EffectiveConfig } from '../../core/kubelet/layers.ts';
import type { Observation } from '../../core/change/facts.ts';
import type { PodTestStage, PodVerdict } from '../../core/change/pods/pod-verdict.ts';
import type { JsonObject } from '../../core/values/json.ts';
import type { Host } from '../../host/host.ts';
import type { NodeObserver } from '../../host/trial.ts';
import type { Client } from '../../kube/client.ts';
import { parseConfigz } from '../../kube/configz.ts';
import { send } from '../../kube/http.ts';
import { accountHeaders, clusterAuthority } from '../../kube/in-cluster.ts';
import { lastHeartbeat, observeNode, readHold } from '../../kube/node.ts';
import { certificateFolderOf, KubeletAccount } from './kubelet-account.ts';
import { reachesKubelet, type OwnPod } from './reachability.ts';

export class DirectObserver implements NodeObserver {
  private readonly kubelet: KubeletAccount;
  private lastComplaint = '';

  constructor(
    protected readonly client: Client,
    protected readonly host: Host,
    private readonly node: string,
    private readonly pod: OwnPod,
  ) {
    this.kubelet = new KubeletAccount(host);
  }

  observe(freshness?: 'cached'): Promise<Observation> {
    return this.kubelet.use((kubelet) => observeNode(kubelet, this.node, freshness));
  }

  hold(): Promise<string | undefined> {
    return this.kubelet.use((kubelet) => readHold(kubelet, this.node));
  }

  heartbeat(): Promise<number> {
    return lastHeartbeat(this.client, this.node);
  }

  /** With the health port off, the host's watch on the process and the kubelet's heartbeat have to do. */
  async isHealthy({ config }: EffectiveConfig): Promise<boolean> {
    if (!config.healthzPort) return true;
    const address = { host: localAddress(config.healthzBindAddress), port: Number(config.healthzPort) };
    const reply = await send({ protocol: 'http:', ...address, path: '/healthz', agent: false }).catch(() => undefined);
    return reply?.status === 200;
  }

  async isReachable(): Promise<boolean> {
    try {
      return await this.kubelet.use((kubelet) => reachesKubelet(this.client, kubelet, this.node, this.pod));
    } catch (error) {
      const line = `Cannot ask whether the API server reaches the kubelet: ${(error as Error).message}`;
      if (line !== this.lastComplaint) console.log(line);
      this.lastComplaint = line;
      return false;
    }
  }

  /** Only a controller may start pods: an account on a node that could would reach every other node. */
  testPod(_stage: PodTestStage): Promise<PodVerdict> {
    const caveat = 'Not verified: that a new pod starts on this node and reaches the API Service.';
    return Promise.resolve({ result: 'unverified', caveat });
  }

  runningConfig(kubelet: EffectiveConfig, _fields: string[]): Promise<JsonObject | string> {
    return this.readConfigz(kubelet);
  }

  async readConfigz(kubelet: EffectiveConfig): Promise<JsonObject | string> {
    const { config } = kubelet;
    const ownCertificate = this.host.readBytes(
      (config.tlsCertFile as string | undefined) || `${certificateFolderOf(kubelet)}/kubelet.crt`,
    );
    try {
      const { status, body } = await send({
        host: localAddress(config.address),
        port: Number(config.port),
        path: '/configz',
        // The token goes only to a server that proves to be this node's kubelet.
        ca: ownCertificate ? [ownCertificate, clusterAuthority()] : clusterAuthority(),
        servername: isIP(this.node) ? '' : this.node,
        headers: accountHeaders(),
        agent: false,
      });
      if (status !== 200) return `the kubelet answered ${status}`;
      return parseConfigz(body);
    } catch (error) {
      return (error as Error).message;
    }
  }
}

function localAddress(bound: unknown): string {
  return typeof bound === 'string' && isIP(bound) && bound !== '0.0.0.0' && bound !== '::' ? bound : '127.0.0.1';
}
