// Wakes a loop that is waiting for something to change.
/** Lets a loop sleep until there is news. News that came while it was awake is not lost. */
export class Notifier {
  private isNotified = false;
  private wake: (() => void) | undefined;

  readonly notify = (): void => {
    this.isNotified = true;
    this.wake?.();
  };

  /** True if there was news. */
  async wait(atMostMs: number): Promise<boolean> {
    if (!this.isNotified) {
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => {
        this.wake = resolve;
        timer = setTimeout(resolve, atMostMs);
      });
      clearTimeout(timer);
    }
    const { isNotified } = this;
    this.isNotified = false;
    return isNotified;
  }
}
