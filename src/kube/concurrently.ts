// Runs many requests with a bound on how many are under way.
import PQueue from 'p-queue';

/** How many requests one command or loop has under way at once. */
export const AT_ONCE = 16;

/** Like `map`. After a failure no further call starts, and it throws only once those under way have ended. */
export async function mapConcurrently<T, R>(items: readonly T[], work: (item: T) => Promise<R>): Promise<R[]> {
  const queue = new PQueue({ concurrency: AT_ONCE });
  const workOrStop = async (item: T): Promise<R> => {
    try {
      return await work(item);
    } catch (error) {
      queue.clear();
      throw error;
    }
  };
  try {
    return await queue.addAll(items.map((item) => () => workOrStop(item)));
  } finally {
    await queue.onIdle();
  }
}
