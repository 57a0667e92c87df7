// Wakes a loop that is waiting for something to change.
/** Lets a loop sleep until there is news. News that came while it was awake is not lost. */
export class Notifier {
  private hasRung = false;
  private wake: (() => void) | undefined;

  readonly ring = (): void => {
    this.hasRung = true;
    this.wake?.();
  };

  /** True if it rang. */
  async wait(atMostMs: number): Promise<boolean> {
    if (!this.hasRung) {
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => {
        this.wake = resolve;
        timer = setTimeout(resolve, atMostMs);
      });
      clearTimeout(timer);
    }
    const { hasRung } = this;
    this.hasRung = false;
    return hasRung;
  }
}
