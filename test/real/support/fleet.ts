// Drives apply, status and the rest in the lab, as a user would.
import { beforeAll, expect, onTestFailed } from 'vitest';
import { output, type Ran } from '../../support/run.ts';
import { eventually, get, kubectl, nodetailorInLab, useLab } from './lab.ts';

export const IMAGE = ['--image', 'lab.local/node:1'];
const QUICK = { soak: '2s', stableFor: '2s', verifyTimeout: '45s', maxUnavailable: 1 };

/** A cluster whose nodes have the Node.js image. The first `selected` are labelled `pool=a`. */
export function useFleetLab(nodes: number, selected: number, env: Record<string, string> = {}): void {
  useLab(nodes, env);
  beforeAll(async () => {
    await output('lab/node-image.sh', []);
    for (let n = 1; n <= selected; n++) await kubectl(`label node node${n} pool=a`);
  });
}

export function profile(spec: any, name = 'workers') {
  const whole = { nodeSelector: { matchLabels: { pool: 'a' } }, ...spec, rollout: { ...QUICK, ...spec.rollout } };
  return { apiVersion: 'nodetailor.dev/v1alpha1', kind: 'NodeProfile', metadata: { name }, spec: whole };
}

export function kubeletConfig(config: object, rest: object = {}) {
  return profile({ kubelet: { config }, ...rest });
}

/** With SHOW set, everything that the commands print is shown. */
export async function cli(args: string, input?: object, command?: string): Promise<Ran & { all: string }> {
  const ran = await nodetailorInLab(args.split(' '), { input: input && JSON.stringify(input) }, command);
  const all = `$ nodetailor ${args}\n${ran.stdout}${ran.stderr}[exit ${ran.status}]`;
  if (process.env.SHOW) process.stderr.write(`${all.slice(0, 3500)}\n\n`);
  return { ...ran, all };
}

export function tryApply(document: object, options = ''): ReturnType<typeof cli> {
  return cli(`apply - --yes --timeout 4m ${IMAGE.join(' ')} ${options}`.trim(), document);
}

export async function succeeds(running: ReturnType<typeof cli>): ReturnType<typeof cli> {
  const ran = await running;
  expect(ran.status, ran.all).toBe(0);
  return ran;
}

export function apply(document: object, options = ''): ReturnType<typeof cli> {
  return succeeds(tryApply(document, options));
}

export async function nodeStatus(node: string): Promise<any> {
  return JSON.parse((await nodetailorInLab(['status', '--node', node, '-o', 'json'])).stdout).node;
}

export function awaitPhase(node: string, phase: string, seconds?: number): Promise<any> {
  return eventually(async () => {
    const status = await nodeStatus(node);
    expect(status).toMatchObject({ phase });
    return status;
  }, seconds);
}

export async function awaitCondition(name: string, type: string, reason?: string): Promise<any> {
  await kubectl(`wait nodeprofile/${name} --for=condition=${type} --timeout=100s`);
  const condition = (await get(`nodeprofile ${name}`)).status.conditions.find((each: any) => each.type === type);
  if (reason) expect(condition).toMatchObject({ reason });
  return condition;
}

export async function ownPods(component: string): Promise<any[]> {
  return (await get(`pods -n nodetailor -l app.kubernetes.io/component=${component}`)).items;
}

/** The logs are gone with the lab, so a test that fails prints them. */
export function showLogsOnFailure(): void {
  onTestFailed(async () => {
    const commands = [
      'get nodes,nodeprofiles,nodestates,pods -A -o wide',
      'logs -n nodetailor -l app.kubernetes.io/name=nodetailor --prefix --tail 25 --ignore-errors',
    ];
    for (const command of commands) process.stderr.write(await kubectl(command).catch(String));
  });
}

/** Runs `work`, and returns every state of the Ready condition that these nodes were seen in meanwhile. */
export async function readinessDuring(work: () => Promise<unknown>): Promise<string[]> {
  const seen = new Set<string>();
  let isOver = false;
  const watching = (async () => {
    while (!isOver) {
      for (const { status } of (await get('nodes')).items) {
        seen.add(status.conditions.find(({ type }: any) => type === 'Ready').status);
      }
      await new Promise((resolve) => setTimeout(resolve, 1000));
    }
  })();
  await work().finally(() => (isOver = true));
  await watching;
  return [...seen];
}
