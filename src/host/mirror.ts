// Verifies new and changed mirrors from the node, while their files are on trial.
import { setMaxListeners } from 'node:events';
import PQueue from 'p-queue';
import { ABSENT_IMAGE, imageIn, imageName, type Image } from '../core/containerd/registry-api.ts';
import { CONTAINERD_HOSTS, hostsPath, hostsText } from '../core/ensure/registries.ts';
import type { EffectiveConfig } from '../core/kubelet/layers.ts';
import { fewOf, reasonOf } from '../core/values/wording.ts';
import { pullImage } from './cri-images.ts';
import { NOT_FOUND, RuntimeError, RuntimeSocket } from './cri-socket.ts';
import { runtimeVersion } from './cri.ts';
import type { Host } from './host.ts';
import { addAlias, removeAliases, removeAliasImages } from './mirror-alias.ts';
import { namespaceOf, type MirrorCheck } from './mirror-checks.ts';
import { MirrorClient, MirrorFault } from './mirror-client.ts';
import { DaemonNetwork } from './mirror-network.ts';
import { fetchImage, probeApi, servesAs } from './mirror-probe.ts';

export { removeAliases as removeMirrorTests };

const AT_ONCE = 8;
/** A mirror may ask its upstream about an image that it lacks, and wait long for that. */
const ABSENT_IMAGE_TIMEOUT_MS = 10_000;
/** containerd's words for a request that got no answer, or that it could not prepare. */
const NO_ANSWER = /failed to do request|unable to (read|load) CA cert/;

type Kubelet = Pick<EffectiveConfig, 'config'>;

export interface MirrorVerdict {
  /** Reads after "because". */
  fault?: string;
  unchecked: string[];
}

interface Limits {
  /** By `Date.now()`. */
  deadline: number;
  signal?: AbortSignal | undefined;
}

/** One mirror's verification. */
interface Test {
  client: MirrorClient;
  socket: RuntimeSocket;
  alias: string;
  signal: AbortSignal;
}

/** Never throws. Wait for it even after its signal, since it has files to remove. */
export async function verifyMirrors(
  host: Host,
  kubelet: Kubelet,
  checks: readonly MirrorCheck[],
  limits: Limits,
): Promise<MirrorVerdict> {
  const gaps = new Gaps();
  try {
    const wanted = checks.filter(({ mirror }) => mirror.verify !== false);
    const exempt = checks.filter(({ mirror }) => mirror.verify === false);
    for (const check of exempt) {
      gaps.add(check, `answers, since it has ${check.isServer ? 'no testImage' : 'verify: false'}`);
    }
    if (wanted.length === 0) return { unchecked: gaps.lines() };

    const { name, version } = await runtimeVersion(host, kubelet);
    const due = wanted.filter((check) => {
      const excuse = name === 'containerd' ? keptFileExcuse(host, check) : `the runtime is ${name}`;
      if (excuse) gaps.add(check, `answers, since ${excuse}`);
      return !excuse;
    });
    const fault = due.length > 0 ? await verifyAll(host, kubelet, version, due, limits, gaps) : undefined;
    return { ...(fault !== undefined && { fault }), unchecked: gaps.lines() };
  } catch (error) {
    return { fault: `the mirrors could not be verified (${reasonOf(error)})`, unchecked: [] };
  }
}

function keptFileExcuse(host: Host, { registry }: MirrorCheck): string | undefined {
  const isKept = registry.ifExists === 'Keep' && host.read(hostsPath(registry.host)) !== hostsText(registry);
  return isKept ? 'the node keeps its own hosts.toml' : undefined;
}

/** Stops at the first fault. */
async function verifyAll(
  host: Host,
  kubelet: Kubelet,
  version: string,
  checks: readonly MirrorCheck[],
  limits: Limits,
  gaps: Gaps,
): Promise<string | undefined> {
  const shadowed = checks.map((check) => shadowOf(host, check)).find(Boolean);
  if (shadowed) return shadowed;

  const [socket, network, ending] = [new RuntimeSocket(host, kubelet), new DaemonNetwork(host), new AbortController()];
  const timer = setTimeout(() => ending.abort(), Math.max(0, limits.deadline - Date.now()));
  const signal = AbortSignal.any([ending.signal, ...(limits.signal ? [limits.signal] : [])]);
  setMaxListeners(0, signal);
  let fault: string | undefined;
  const verify = async (check: MirrorCheck, index: number): Promise<void> => {
    const client = new MirrorClient(network, check, version, signal);
    try {
      signal.throwIfAborted();
      const test = { client, socket, signal, alias: addAlias(host, check, index + 1) };
      const gap = await verifyOne(test);
      if (gap) gaps.add(check, gap);
    } catch (error) {
      fault ??= `the ${kindOf(check)} ${check.mirror.url} of ${check.registry.host} ${whatFailed(client, error, signal)}`;
      ending.abort();
    }
  };
  try {
    removeAliases(host);
    const queue = new PQueue({ concurrency: AT_ONCE });
    await queue.addAll(checks.map((check, index) => () => verify(check, index)));
    return fault;
  } finally {
    clearTimeout(timer);
    removeAliases(host);
    // After a fault, the runtime may be gone. The next verification then removes them.
    await removeAliasImages(socket).catch((error: unknown) => {
      if (fault === undefined) throw error;
    });
  }
}

/** For a registry with a port, containerd looks for a folder with another spelling first. */
function shadowOf(host: Host, { registry }: MirrorCheck): string | undefined {
  const other = `${CONTAINERD_HOSTS}/${registry.host.replace(/:(\d+)$/, '_$1_')}`;
  const isShadowed = /:\d+$/.test(registry.host) && host.stat(other);
  return isShadowed ? `containerd reads ${other} in place of the mirrors of ${registry.host}` : undefined;
}

function kindOf({ isServer }: MirrorCheck): string {
  return isServer ? 'server' : 'mirror';
}

function whatFailed(client: MirrorClient, error: unknown, signal: AbortSignal): string {
  if (signal.aborted) {
    const advice = client.check.testImage ? ', or choose a smaller testImage' : '';
    return `was not verified in time. If it is only slow, raise rollout.verifyTimeout${advice}`;
  }
  return error instanceof MirrorFault ? error.message : `could not be verified (${client.quote(reasonOf(error))})`;
}

/**
 * Our own requests get the registry's words, and go past the node's cache. containerd's pull shows that the daemon reads
 * the files and gets through too. Returns what is left unverified, if anything.
 */
async function verifyOne(test: Test): Promise<string | undefined> {
  const { client, alias } = test;
  const { testImage, mirror } = client.check;
  if (testImage !== undefined && mirror.capabilities?.includes('pull') === false) {
    throw new MirrorFault('lacks the capability pull, so the test image cannot come through it');
  }
  const image = testImage === undefined ? undefined : imageIn(namespaceOf(client.check), testImage);
  let gap: string | undefined;
  try {
    if (image) await fetchImage(client, image);
    else gap = await probeApi(client).then((open) => open && `${open}, which only a testImage can show`);
  } catch (error) {
    const mayHaveOwnLogin = error instanceof MirrorFault && error.isDenial && !client.hasLogin;
    if (!mayHaveOwnLogin || !(await hasOwnLogin(test, image))) throw error;
    return 'serves images that the node lacks. It refused the agent, which has no login for it, but not containerd';
  }

  if (image && (await servesAs(client, alias, image))) {
    const refusal = await pull(test, image, test.signal);
    if (refusal) throw pullFault(test, refusal);
    return undefined;
  }
  if (image) gap = "serves containerd's own pull. It sent the agent the whole test image, but only under its real name";
  const refusal = await pullAbsentImage(test);
  if (refusal === 'slow') return gap ?? 'answers containerd itself. It answered the agent, but kept containerd waiting';
  if (refusal && NO_ANSWER.test(refusal.message)) throw pullFault(test, refusal);
  return gap;
}

async function hasOwnLogin(test: Test, image: Image | undefined): Promise<boolean> {
  if (image) return (await pull(test, image, test.signal)) === undefined;
  const refusal = await pullAbsentImage(test);
  return refusal instanceof RuntimeError && refusal.status === NOT_FOUND;
}

async function pullAbsentImage(test: Test): Promise<RuntimeError | 'slow' | undefined> {
  const patience = AbortSignal.timeout(ABSENT_IMAGE_TIMEOUT_MS);
  try {
    return await pull(test, ABSENT_IMAGE, AbortSignal.any([test.signal, patience]));
  } catch (error) {
    if (patience.aborted && !test.signal.aborted) return 'slow';
    throw error;
  }
}

/** Returns containerd's refusal, and throws if it gave no answer. */
async function pull({ socket, alias }: Test, image: Image, signal: AbortSignal): Promise<RuntimeError | undefined> {
  try {
    await pullImage(socket, imageName(alias, image), signal);
    return undefined;
  } catch (error) {
    if (error instanceof RuntimeError && !Number.isNaN(error.status) && !signal.aborted) return error;
    throw error;
  }
}

function pullFault({ client, alias }: Test, { message }: RuntimeError): MirrorFault {
  if (message.includes(`//${alias}/`)) {
    return new MirrorFault(`would not be used: the running containerd does not read ${CONTAINERD_HOSTS}`);
  }
  // The cause comes last, after the image's name has been repeated at each level.
  const cause = message.replace(/^(failed to [a-z ]+ "[^"]*": )+/, '').replaceAll(alias, namespaceOf(client.check));
  return new MirrorFault(`answers the agent, but not containerd ("${client.quote(cause)}")`);
}

/** What was not verified, with the mirrors that share a reason on one line. */
class Gaps {
  private readonly groups = new Map<string, { kind: string; what: string; urls: Set<string> }>();

  /** `what` reads after "that the mirror". */
  add(check: MirrorCheck, what: string): void {
    const kind = kindOf(check);
    const group = this.groups.get(kind + what) ?? { kind, what, urls: new Set<string>() };
    group.urls.add(check.mirror.url);
    this.groups.set(kind + what, group);
  }

  lines(): string[] {
    return [...this.groups.values()].map(
      ({ kind, what, urls }) => `Not verified: that the ${kind} ${fewOf([...urls].sort())} ${what}.`,
    );
  }
}
