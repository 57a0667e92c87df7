// The last release's own command, built from its commit, for tests that upgrade from it.
import { output } from '../../support/run.ts';
import { cli } from './fleet.ts';

const RELEASE_COMMIT = 'e124486';

export async function releasedCli(args: string, input?: object): ReturnType<typeof cli> {
  const command = (await output('lab/release.sh', [RELEASE_COMMIT])).trim();
  return cli(args, input, command);
}
