import { spawnSync } from 'node:child_process';

/** One figure, beside the target that it is held to. */
export interface Figure {
  name: string;
  value: number;
  unit: string;
  atMost?: number;
  atLeast?: number;
}

export const CLI = 'dist/nodetailor.cjs';

// This variable alone can triple the start of any Node.js process.
const { NODE_EXTRA_CA_CERTS: _certificates, ...environment } = process.env;
export const CLEAN_ENVIRONMENT = environment;

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)]!;
}

/** The user and system CPU time of a command and its children, in milliseconds. */
function cpuTime(command: readonly string[]): number {
  const script = 'TIMEFORMAT="%3U %3S"; time "$@" >/dev/null 2>&1';
  const { stderr, status } = spawnSync('bash', ['-c', script, '_', ...command], {
    encoding: 'utf8',
    env: CLEAN_ENVIRONMENT,
  });
  if (status !== 0) throw new Error(`${command.slice(0, 4).join(' ')} exited with ${status}`);
  return stderr.split(' ').reduce((total, seconds) => total + Number(seconds) * 1000, 0);
}

/** The median CPU time of each command. They take turns, so that a busy moment hits them all. */
export function cpuTimes(commands: readonly (readonly string[])[], rounds: number): number[] {
  const samples = Array.from({ length: rounds }, () => commands.map(cpuTime));
  return commands.map((_, index) => median(samples.map((round) => round[index]!)));
}
