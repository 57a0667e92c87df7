// What an agent can find out about its own node without a controller.
import { isIP } from 'node:net';
import type { EffectiveConfig } from '../core/kubelet/layers.ts';
import type { Observation } from '../core/plan/facts.ts';
import type { JsonObject } from '../core/values/json.ts';
import type { Host } from '../host/host.ts';
import type { Witness } from '../host/trial.ts';
import { hasStatus, type Client } from '../kube/client.ts';
import { send } from '../kube/http.ts';
import { accountHeaders, clusterAuthority } from '../kube/in-cluster.ts';
import { lastHeartbeat, observeNode } from '../kube/node.ts';

/** For a container or a pod that it has not caught up with, and with its debugging handlers off. */
const KUBELET_ANSWERS = [400, 404, 405];

export class OwnWitness implements Witness {
  constructor(
    protected readonly client: Client,
    protected readonly host: Host,
    private readonly node: string,
    private readonly pod: { namespace: string; name: string; container: string },
  ) {}

  observe(freshness?: 'cached'): Promise<Observation> {
    return observeNode(this.client, this.node, freshness);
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

  /** Our own log comes through the API server from the kubelet, and needs no `nodes/proxy`. */
  isReachable(): Promise<boolean> {
    const path = `/api/v1/namespaces/${this.pod.namespace}/pods/${this.pod.name}/log?container=${this.pod.container}&limitBytes=1`;
    return this.client.text('GET', path).then(
      () => true,
      (error: unknown) => KUBELET_ANSWERS.some((status) => hasStatus(error, status)),
    );
  }

  async readConfigz({ config, flags }: EffectiveConfig): Promise<JsonObject | string> {
    const certificateFolder = (flags.get('cert-dir')?.value as string | undefined) ?? '/var/lib/kubelet/pki';
    const ownCertificate = this.host.readBytes(
      (config.tlsCertFile as string | undefined) || `${certificateFolder}/kubelet.crt`,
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
      return (JSON.parse(body) as { kubeletconfig: JsonObject }).kubeletconfig;
    } catch (error) {
      return (error as Error).message;
    }
  }
}

function localAddress(bound: unknown): string {
  return typeof bound === 'string' && isIP(bound) && bound !== '0.0.0.0' && bound !== '::' ? bound : '127.0.0.1';
}
