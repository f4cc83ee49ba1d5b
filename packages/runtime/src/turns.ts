import { checkLimits, type Limits, onLimits } from "@rt/hal/internal";

/** Lets one caller at a time through, in the order of arrival. */
export class Turns {
  private taken = false;
  private readonly line = new Set<() => void>();

  get isFree(): boolean {
    return !this.taken;
  }

  /** Gives a promise only where the caller has to wait. One who gives up leaves the line at once. */
  take(limits: Limits): Promise<void> | undefined {
    checkLimits(limits);
    if (!this.taken) {
      this.taken = true;
      return undefined;
    }
    return new Promise((resolve, reject) => {
      const admit = (): void => {
        forgetLimits();
        resolve();
      };
      const forgetLimits = onLimits(limits, (error) => {
        this.line.delete(admit);
        forgetLimits();
        reject(error);
      });
      this.line.add(admit);
    });
  }

  pass(): void {
    this.taken = this.line.size > 0;
    if (!this.taken) return;
    const [next] = this.line;
    this.line.delete(next);
    next();
  }
}
