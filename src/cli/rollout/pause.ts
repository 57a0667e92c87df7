// The `pause` and `resume` commands: set `rollout.paused` on a stored profile, which makes no new revision.
import type { Command } from 'commander';
import { PATHS } from '../../core/rollout/names.ts';
import type { ProfileObject } from '../../core/rollout/objects.ts';
import { pausePatch, pauseReasonOf, RESUME_PATCH } from '../../core/rollout/pausing.ts';
import { withReason } from '../../core/rollout/reason-text.ts';
import { unless, type Client } from '../../kube/client.ts';
import { withCluster, type ClusterFlags } from '../common/connect.ts';
import { EXIT, type ExitCode } from '../common/exit.ts';
import type { OutputOption } from '../common/options.ts';
import { printable, printJson, say } from '../common/terminal.ts';
import { refuseIfOwned } from './ownership.ts';
import { profileNamed } from './rolling-out.ts';

interface Options extends ClusterFlags, OutputOption {
  reason?: string;
  force?: boolean;
}

export function run(name: string, options: Options, command: Command): Promise<ExitCode> {
  const pauses = command.name() === 'pause';
  return withCluster(options, async ({ client }) => {
    const before = await findProfile(client, name);
    const wasPaused = before.spec?.rollout?.paused === true;
    let after = before;
    if (pauses || wasPaused) {
      await refuseIfOwned(client, [name], pauses ? 'pause' : 'resume', options.force);
      const patch = pauses ? pausePatch(before, options.reason) : RESUME_PATCH;
      after = await client.merge<ProfileObject>(`${PATHS.profiles}/${name}`, patch);
    }
    report(after, pauses !== wasPaused, options);
    return EXIT.ok;
  });
}

/** It reads no node, since a pause must be quick in a fleet of any size. */
async function findProfile(client: Client, name: string): Promise<ProfileObject> {
  const all = (await unless(404, client.list<ProfileObject>(PATHS.profiles))) ?? [];
  return profileNamed(name, { profiles: new Map(all.map((profile) => [profile.metadata.name, profile])) });
}

function report(profile: ProfileObject, changed: boolean, { output }: OutputOption): void {
  const { name } = profile.metadata;
  const paused = profile.spec?.rollout?.paused === true;
  const reason = pauseReasonOf(profile);
  if (output === 'json') {
    printJson({ name, paused, reason: reason ?? null, changed });
  } else if (paused) {
    process.stdout.write(`${printable(withReason(`${name} is ${changed ? '' : 'already '}paused`, reason))}\n`);
    say(`A node that has begun to change still finishes. To go on: nodetailor resume ${name}`);
  } else {
    process.stdout.write(`${name} is ${changed ? 'resumed' : 'not paused'}\n`);
    if (changed) say(`Follow its rollout with: nodetailor status ${name} --wait`);
  }
}
