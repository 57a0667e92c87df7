// Progress on the last line of a terminal, and nowhere else. Its clock ticks, so a long wait never looks like a hang.
import { SingleBar, type Params } from 'cli-progress';
import { formatClock, formatEstimate } from '../../core/values/time.ts';
import { printable, setProgressInterrupter } from './terminal.ts';

/** Work that is over by then shows nothing. */
const DELAY_MS = 500;
const BAR_WIDTH = 20;
const NARROW_BAR_WIDTH = 10;
const USUAL_COLUMNS = 80;

/** The work changes these fields as it goes on. */
export interface Progress {
  label: string;
  done: number;
  /** With 0, there is no bar. */
  total: number;
  detail?: string;
}

/** The innermost work is shown. The clock counts from the start of the outermost. */
const running: Progress[] = [];
let bar: SingleBar | undefined;
let endDisplay: (() => void) | undefined;

export function showsProgress(): boolean {
  return process.stderr.isTTY === true && process.env.TERM !== 'dumb';
}

/** Until the returned function is called, lines may be printed only through `say` or `aboveProgress`. */
export function showProgress(progress: Progress): () => void {
  if (!showsProgress()) return () => undefined;
  if (running.push(progress) === 1) endDisplay = beginDisplay();
  return () => {
    if (running.length === 1) endDisplay?.();
    running.splice(running.indexOf(progress), 1);
  };
}

export async function withProgress<T>(label: string, work: (progress: Progress) => Promise<T>): Promise<T> {
  const progress: Progress = { label, done: 0, total: 0 };
  const end = showProgress(progress);
  try {
    return await work(progress);
  } finally {
    end();
  }
}

/** For a wait that is worth a line only if nothing says more. */
export function withProgressIfNone<T>(label: string, work: () => Promise<T>): Promise<T> {
  return running.every((each) => each.label === label) ? withProgress(label, work) : work();
}

/** Runs `work`, which calls `count` as it finishes each of `total` things. */
export function counting<T>(label: string, total: number, work: (count: () => void) => T | Promise<T>): Promise<T> {
  return withProgress(label, async (progress) => {
    const startedAt = Date.now();
    progress.total = total;
    return work(() => {
      progress.done++;
      if (!bar) return;
      progress.detail = `about ${formatEstimate(((Date.now() - startedAt) / progress.done) * (total - progress.done))} left`;
      // This also draws, for work that leaves no room for a timer.
      bar.update({});
    });
  });
}

/** The most important comes first, since a narrow terminal cuts the line. */
export function formatProgress({ label, done, total, detail }: Progress, elapsedMs: number, columns: number): string {
  const width = columns < USUAL_COLUMNS ? NARROW_BAR_WIDTH : BAR_WIDTH;
  const filled = Math.floor((width * Math.min(done, total)) / total);
  const gauge = total > 0 && `[${'='.repeat(filled).padEnd(width)}] ${done}/${total}`;
  const parts = [formatClock(elapsedMs).padStart(5), gauge, total > 0 && detail, label].filter(Boolean);
  return printable(parts.join('  ')).slice(0, columns - 1);
}

function beginDisplay(): () => void {
  const startedAt = Date.now();
  const format = (_options: unknown, { maxWidth }: Params): string => {
    const progress = running.at(-1);
    return progress ? formatProgress(progress, Date.now() - startedAt, maxWidth) : '';
  };
  // The cursor and line wrapping stay as they are, so that a signal cannot leave the terminal changed.
  const shown = new SingleBar({ format, fps: 5, clearOnComplete: true, linewrap: true });
  const timer = setTimeout(() => {
    bar = shown;
    shown.start(1, 0);
    setProgressInterrupter((print) => {
      shown.stop();
      print();
      shown.start(1, 0);
    });
  }, DELAY_MS);
  const end = (): void => {
    clearTimeout(timer);
    shown.stop();
    bar = undefined;
    setProgressInterrupter(undefined);
    process.off('exit', end);
  };
  process.on('exit', end);
  return end;
}
