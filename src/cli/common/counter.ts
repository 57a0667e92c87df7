// Progress on one line of a terminal, and nowhere else.
const REDRAW_MS = 100;
const CLEAR_LINE = '\r\u001B[K';

/** Runs `work`, which calls `count` as it finishes each of `total` things. */
export async function counting<T>(label: string, total: number, work: (count: () => void) => Promise<T>): Promise<T> {
  let done = 0;
  const count = (): void => {
    done++;
  };
  if (!process.stderr.isTTY || process.env.TERM === 'dumb' || total === 0) return work(count);
  const timer = setInterval(() => process.stderr.write(`${CLEAR_LINE}${label}: ${done} of ${total}`), REDRAW_MS);
  try {
    return await work(count);
  } finally {
    clearInterval(timer);
    process.stderr.write(CLEAR_LINE);
  }
}
