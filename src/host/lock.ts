// The lock that lets one agent at a time work on a host.
import { once } from 'node:events';
import type { Host } from './host.ts';

const BUSY = 75;

// The shell holds the lock until its input closes, which it also does when this process is killed.
// The holder removes the file, so whoever locks it next must check that it is still the one at that path.
const HOLD = `
lock=\${NODETAILOR_ROOT:-}/run/nodetailor.lock
exec 9>>"$lock"
command -v flock >/dev/null || { echo "flock is not installed" >&2; exit 1; }
flock -n 9 && [ "$lock" -ef /dev/fd/9 ] || exit ${BUSY}
echo locked
read -r _
rm -f "$lock"
`;

/** Takes the host's one lock and returns its release, or `undefined` while another agent has it. */
export async function tryLock(host: Host): Promise<(() => Promise<void>) | undefined> {
  const holder = host.start('sh', '-c', HOLD);
  let complaint = '';
  holder.stderr.on('data', (text: Buffer) => (complaint += text.toString()));
  const ended = once(holder, 'close');
  const isHeld = await Promise.race([once(holder.stdout, 'data').then(() => true), ended.then(() => false)]);
  if (isHeld) {
    return async () => {
      holder.stdin.end();
      await ended;
    };
  }
  if (holder.exitCode === BUSY) return undefined;
  throw new Error(`cannot lock the host: ${complaint.trim()}`);
}
