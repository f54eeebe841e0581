import type { Clock } from "../ports.js";

/** A gateway that had fewer calls in a round may well have none for the next. */
const LEAST_CALLS_OF_A_REGULAR = 4;

/** `leastCalls` is how many the regulars must have had between them, for the wait to be worth it. */
export type WaitTerms = { leastCalls: number; atMostMs: number };

type Wait = { away: Set<string>; end(): void };

/**
 * A busy gateway sends its next calls as soon as it has its answers, but the owner's own callers are nearer. If those
 * began a round alone, the whole fleet would arrive during it and have to sit it out.
 */
export class Regulars {
  /** How many calls of each sender are here and have no answer yet. */
  private readonly unanswered = new Map<string, number>();
  private readonly waits = new Set<Wait>();

  constructor(private readonly clock: Clock) {}

  /** Every sender counts here, however few calls it has. */
  get areAllAnswered(): boolean {
    return this.unanswered.size === 0;
  }

  noteCall(sender: string): void {
    const count = this.unanswered.get(sender) ?? 0;
    this.unanswered.set(sender, count + 1);
    if (count > 0) return;
    for (const wait of this.waits) if (wait.away.delete(sender) && wait.away.size === 0) wait.end();
  }

  noteAnswer(sender: string): void {
    const count = (this.unanswered.get(sender) ?? 0) - 1;
    if (count > 0) this.unanswered.set(sender, count);
    else this.unanswered.delete(sender);
  }

  stopWaiting(): void {
    for (const wait of this.waits) wait.end();
  }

  /** Waits for the senders of these answers. In a steady stream each has sent more by now, so nobody waits. */
  async waitFor(answered: ReadonlyMap<string, readonly unknown[]>, { leastCalls, atMostMs }: WaitTerms): Promise<void> {
    const away = new Set<string>();
    let expected = 0;
    for (const [sender, { length }] of answered) {
      if (length < LEAST_CALLS_OF_A_REGULAR || this.unanswered.has(sender)) continue;
      away.add(sender);
      expected += length;
    }
    if (away.size === 0 || expected < leastCalls) return;
    await new Promise<void>((resolve) => {
      const end = (): void => {
        this.clock.clearTimer(timer);
        this.waits.delete(wait);
        resolve();
      };
      const [wait, timer] = [{ away, end }, this.clock.setTimer(end, atMostMs)];
      this.waits.add(wait);
    });
    // The last of their calls are still in the intake.
    await this.clock.nextTurn();
  }
}
