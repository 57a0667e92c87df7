// No wait of a test is silent. Its lines are plain, so they read the same in a terminal and in a CI log.
import { formatClock } from '../core/values/time.ts';

/** A wait that is over by then says nothing. */
const FIRST_WORD_MS = 3000;
const NEXT_WORD_MS = 10_000;

/** What is being waited for and how long is left, as it stands after `elapsedMs`. */
export type Wait = (elapsedMs: number) => string[];

export function timeLeft(leftMs: number): string {
  return `about ${formatClock(Math.max(leftMs, 1000))} left`;
}

export function timeAllowed(leftMs: number): string {
  return `at most ${formatClock(Math.max(leftMs, 1000))} left`;
}

/** For something that may happen at any moment up to a limit. */
export function waitingFor(what: string, limitMs: number): Wait {
  return (elapsedMs) => [`waiting for ${what}; ${timeAllowed(limitMs - elapsedMs)}`];
}

export async function announcing<T>(report: (line: string) => void, wait: Wait, work: () => Promise<T>): Promise<T> {
  const startedAt = Date.now();
  const announce = (): void => {
    const elapsedMs = Date.now() - startedAt;
    for (const line of wait(elapsedMs)) report(`${`${Math.round(elapsedMs / 1000)}s`.padStart(5)}  ${line}`);
    timer = setTimeout(announce, NEXT_WORD_MS);
  };
  let timer = setTimeout(announce, FIRST_WORD_MS);
  try {
    return await work();
  } finally {
    clearTimeout(timer);
  }
}
