// `pressure run --profile`: a measurement without a profile, and one with it, on the same nodes.
import { EXPIRY_ANNOTATION, PATHS } from '../../core/rollout/names.ts';
import { viewOf, type NodeObject, type ProfileObject } from '../../core/rollout/objects.ts';
import { withValue } from '../../core/formats/located.ts';
import { experimentName } from '../../core/pressure/claim.ts';
import type { PressureResult } from '../../core/pressure/result.ts';
import type { Profile } from '../../core/profile/profile.ts';
import type { ProfileSpec } from '../../core/profile/schema.ts';
import type { SurveyedNode } from '../../core/inspect/node.ts';
import type { FleetPlan } from '../../core/preview/plan-types.ts';
import { sameJson } from '../../core/values/json.ts';
import { CONTROL_PLANE_ROLES, type Labels } from '../../core/k8s/selector.ts';
import { formatTime } from '../../core/values/time.ts';
import { listOf } from '../../core/values/wording.ts';
import { unless, type Client } from '../../kube/client.ts';
import { retryTransient } from '../../kube/retry.ts';
import type { Cordon } from '../../pressure/cordon.ts';
import { hasRecovered, wasCutShort } from '../../pressure/run.ts';
import { keepingController } from '../../pressure/stranded-controller.ts';
import { announcing, waitingFor } from '../../pressure/waits.ts';
import { findInstallation } from '../../cluster/install/install.ts';
import { STANDARD_TOLERATIONS } from '../../cluster/install/placement.ts';
import { storeProfile } from '../../cluster/client/store-profile.ts';
import { LONGEST_REMOVAL_MS, removeInstallation } from '../../cluster/install/uninstall.ts';
import { confirm } from '../common/confirm.ts';
import type { Cluster } from '../common/connect.ts';
import { EXIT, Failure } from '../common/exit.ts';
import { say } from '../common/terminal.ts';
import { DEFAULT_SETTINGS, install, manifestsFor, START_WAIT_MS } from '../rollout/installing.ts';
import { costNote } from '../rollout/rolling-out.ts';
import { makePlan } from '../plan/planning.ts';
import { printPlan } from '../plan/print-plan.ts';
import { readProfileFiles } from '../plan/profile-files.ts';
import { followAloud } from './follow-aloud.ts';

interface Terms {
  profile: Profile;
  nodes: readonly SurveyedNode[];
  expireAfterMs: number;
  install: { image?: string };
  signal: AbortSignal;
  cordon: Cordon;
  reportLeftover: (problem: string) => void;
  allowWorkloads: boolean;
  yes: boolean | undefined;
}

const HOST_NAME = 'kubernetes.io/hostname';
const HIGHEST_PRIORITY = 2 ** 31 - 1;
/** These say how one node changes. The others set the pace of a fleet. */
const KEPT_ROLLOUT_FIELDS = [
  'stableFor',
  'verifyTimeout',
  'testPod',
  'drain',
  'drainTimeout',
  'deleteEmptyDirData',
  'evictUnmanagedPods',
];

const NO_REBOOT =
  '. A test never reboots a node, so it ignores rollout.reboot: run one before and one after nodetailor apply, and compare them';

export function readExperiment(path: string): Profile {
  const [only, ...others] = readProfileFiles([path], 'any selector');
  if (!only || others.length > 0) throw new Failure('--profile takes a file with one NodeProfile', EXIT.usage);
  return only.profile;
}

/** Whatever the file selects, it goes to the test nodes alone, all at once, and over any other profile. */
export function temporary({ profile, nodes, cordon }: Pick<Terms, 'profile' | 'nodes' | 'cordon'>): Profile {
  const { rollout, ...spec } = profile.spec.value;
  const kept = Object.entries(rollout ?? {}).filter(([field]) => KEPT_ROLLOUT_FIELDS.includes(field));
  const roles = CONTROL_PLANE_ROLES.filter((role) => nodes.every(({ labels }) => role in labels));
  const matchExpressions = [
    { key: HOST_NAME, operator: 'In', values: nodes.map(({ name, labels }) => labels[HOST_NAME] ?? name) },
    ...roles.map((key) => ({ key, operator: 'Exists' })),
  ];
  const pace = { ...Object.fromEntries(kept), canary: 0, soak: '0s', maxUnavailable: '100%' };
  const whole = { ...spec, nodeSelector: { matchExpressions }, priority: HIGHEST_PRIORITY, rollout: pace };
  const name = experimentName(cordon.run);
  return { name, spec: withValue(profile.spec, JSON.parse(JSON.stringify(whole)) as ProfileSpec) };
}

export async function runExperiment(
  cluster: Cluster,
  terms: Terms,
  measure: (side: 'before' | 'after') => Promise<PressureResult>,
): Promise<[PressureResult, PressureResult]> {
  const { client } = cluster;
  const planned = temporary(terms);
  const plan = await makePlan(cluster, { put: [planned], remove: [] });
  printPlan(plan, process.stderr);
  const namesOf = (nodes: readonly { name: string }[]): string[] => nodes.map(({ name }) => name).sort();
  if (!sameJson(namesOf(plan.nodes), namesOf(terms.nodes))) {
    throw new Failure(
      `the label ${HOST_NAME} does not tell the test nodes from other nodes, so a profile cannot select only them`,
    );
  }
  if (plan.nodes.some(({ result }) => result === 'refused')) {
    const hasReboot = (terms.profile.spec.value.rollout?.reboot ?? 'Never') !== 'Never';
    throw new Failure(`nothing was run: a node would refuse the profile${hasReboot ? NO_REBOOT : ''}`);
  }
  const needs = new Set(plan.nodes.flatMap((node) => node.needs.map((field) => `rollout.${field}`)));
  if (needs.size > 0) {
    throw new Failure(`nothing was run: the drain would lose pods or data, and needs ${listOf([...needs])}`);
  }
  const profile = await withConsent(planned, plan, terms);

  // Before the baseline, so that both runs have the controller beside them.
  const presence = await findInstallation(client);
  const settings = { ...DEFAULT_SETTINGS, webhook: false, ...presence.settings, ...terms.install };
  try {
    if (!presence.isComplete) {
      // The cordon keeps the controller away from the load, unless it would then have nowhere to run.
      if (await hasRoomElsewhere(client, terms.nodes)) await terms.cordon.take(terms.nodes);
      await announcing(say, waitingFor('the controller to start', START_WAIT_MS), () => install(client, settings));
    }
    const before = await measure('before');
    if (!before.nodes.every(({ repeats }) => repeats.every(hasRecovered))) {
      throw new Failure('a node has not recovered from the baseline, so the profile was not applied');
    }
    if (wasCutShort(before)) throw new Failure('the baseline ended early, so the profile was not applied');
    const notes = costNote(plan, profile.spec.value);
    return [before, await withProfile(client, profile, notes, terms, () => measure('after'))];
  } finally {
    const isUnused = async (): Promise<boolean> => !(await unless(404, client.list(PATHS.profiles)))?.length;
    if (!presence.isComplete && (await retryTransient(isUnused))) {
      say('Removing nodetailor from the cluster again.');
      const left = await announcing(say, waitingFor('its pods and objects to go', LONGEST_REMOVAL_MS), () =>
        retryTransient(() => removeInstallation(client, manifestsFor(settings))),
      );
      if (left.length > 0) say(`Still being deleted: ${listOf(left)}. Run nodetailor uninstall to wait for that.`);
    }
  }
}

/** Consent to a drain goes into the profile, so that it also covers the removal, even one by expiry. */
async function withConsent(profile: Profile, plan: FleetPlan, { allowWorkloads, yes }: Terms): Promise<Profile> {
  const spec = profile.spec.value;
  if (spec.rollout?.drain !== undefined || !plan.nodes.some(({ cost }) => cost === 'drain')) return profile;
  // Otherwise the nodes have no pod that a drain would evict.
  if (allowWorkloads) await confirm('The profile drains the test nodes, and so may its removal. Go on?', yes);
  return { ...profile, spec: withValue(profile.spec, { ...spec, rollout: { ...spec.rollout, drain: 'Auto' } }) };
}

async function hasRoomElsewhere(client: Client, testNodes: readonly SurveyedNode[]): Promise<boolean> {
  const nodes = (await client.list<NodeObject>(PATHS.nodes, { labelSelector: 'kubernetes.io/os=linux' })).map(viewOf);
  return nodes.some(
    ({ metadata, isReady, isCordoned, taints }) =>
      isReady &&
      !isCordoned &&
      taints.every(({ key, effect }) => effect === 'PreferNoSchedule' || STANDARD_TOLERATIONS.includes(key)) &&
      !testNodes.some(({ name }) => name === metadata.name),
  );
}

/** The profile holds only while this command keeps putting its expiry off. */
async function withProfile<T>(
  client: Client,
  { name, spec }: Profile,
  notes: Labels,
  terms: Terms,
  work: () => Promise<T>,
): Promise<T> {
  const path = `${PATHS.profiles}/${name}`;
  const expiry = (): Labels => ({ [EXPIRY_ANNOTATION]: formatTime(Date.now() + terms.expireAfterMs) });
  const followRollout = (signal?: AbortSignal): Promise<string | undefined> =>
    keepingController(client, terms.nodes, say, () => followAloud(client, name, signal));
  const renewal = setInterval(
    () => void client.merge(path, { metadata: { annotations: expiry() } }).catch(() => undefined),
    terms.expireAfterMs / 5,
  );
  try {
    say(`Applying the profile as ${name}.`);
    await storeProfile(client, {
      metadata: { name },
      spec: spec.value,
      notes: { ...notes, ...expiry() },
      replaces: undefined,
    });
    const problem = await followRollout(terms.signal);
    if (problem !== undefined) throw new Failure(problem.split('\n')[0]!);
    const result = await work();
    const stored = await retryTransient(() => client.find<ProfileObject>(path));
    if (!stored || stored.metadata.deletionTimestamp) {
      throw new Failure(`${name} expired or was deleted during the run, so the second result is not valid`);
    }
    return result;
  } finally {
    clearInterval(renewal);
    say('Deleting the profile, and restoring the nodes.');
    await retryTransient(() => client.delete(path));
    const problem = await retryTransient(() => followRollout());
    if (problem !== undefined) terms.reportLeftover(`the nodes are not all back yet: ${problem.split('\n')[0]}`);
  }
}
