import type { Answer, Command } from "../../ledger/command.js";
import { StockgateError } from "../../ledger/errors.js";
import type { Fence } from "../../ledger/fence.js";
import type { Clock, Turns } from "../ports.js";
import type { Letter, Post } from "./post.js";
import { Regulars, type WaitTerms } from "./regulars.js";

/** Runs a call that another gateway has admitted. `settle` is called exactly once. */
export type RunForwarded = (
  forwarded: { command: Command; waitMs: number; fence: Fence; inAnyOrder: boolean; isCounted: boolean },
  settle: (outcome: Answer | StockgateError, turns: Turns | undefined) => void,
) => void;

/** The owner's side: runs other gateways' calls as its own, and sends their answers back. */
export class Receiver {
  private outbox = new Map<string, Extract<Letter, { type: "answers" }>["answers"]>();
  private onIdle: (() => void) | null = null;
  private readonly regulars: Regulars;

  constructor(
    private readonly clock: Clock,
    private readonly post: Post,
    private readonly run: RunForwarded,
  ) {
    this.regulars = new Regulars(clock);
  }

  hear(sender: string, { from, until, calls }: Extract<Letter, { type: "calls" }>, isNeighbour: boolean): void {
    for (const [tag, command, waitMs, inAnyOrder, isCounted] of calls) {
      if (!isNeighbour || this.onIdle) {
        this.reply(sender, tag, null);
        continue;
      }
      this.regulars.noteCall(sender);
      const fence: Fence = { tag, from, until, side: "owner" };
      this.run({ command, waitMs, inAnyOrder, isCounted, fence }, (outcome, turns) => {
        // With no word, the sender finds out for itself. After any other error, or `busy`, nothing was written.
        if (!(outcome instanceof StockgateError))
          this.reply(sender, tag, !outcome.ok && outcome.code === "busy" ? null : outcome, turns);
        else if (outcome.code !== "outcome_unknown") this.reply(sender, tag, null, turns);
        this.regulars.noteAnswer(sender);
        if (this.regulars.areAllAnswered) this.onIdle?.();
      });
    }
  }

  /** For the gateways that have been answered in this turn of the event loop. */
  async waitForRegulars(terms: WaitTerms): Promise<void> {
    if (!this.onIdle) await this.regulars.waitFor(this.outbox, terms);
  }

  /** Declines new calls, and resolves once the others' answers have been sent. */
  async close(): Promise<void> {
    this.regulars.stopWaiting();
    await new Promise<void>((resolve) => {
      this.onIdle = resolve;
      if (this.regulars.areAllAnswered) resolve();
    });
    this.flush();
  }

  private reply(to: string, tag: number, answer: Answer | null, turns?: Turns): void {
    if (this.outbox.size === 0) void this.clock.nextTurn().then(() => this.flush());
    const answers = this.outbox.get(to) ?? [];
    if (answers.length === 0) this.outbox.set(to, answers);
    answers.push(turns ? [tag, answer, turns] : [tag, answer]);
  }

  private flush(): void {
    const { outbox } = this;
    this.outbox = new Map();
    for (const [to, answers] of outbox) this.post.send(to, { type: "answers", answers });
  }
}
