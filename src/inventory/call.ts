import type { Answer, Command, Draw } from "../domain/commands.js";
import type { StockgateError } from "../domain/errors.js";
import { busy, OVERLOADED } from "../domain/refusals.js";
import { toStockgateError } from "../mysql/failure.js";

/** `waitMs: 0` asks for one attempt, which still has to reach the front of its lane. */
const ONE_ATTEMPT_MS = 1000;
/** A shorter backlog is too long only for callers who are in a hurry. */
const OVERLOAD_FROM_MS = 1000;

/** A command on its way to an answer, with its deadline. It is answered exactly once. */
export class Call<C extends Command = Command> {
  draws: readonly Draw[] = [];
  /** The ids of the items of which it needs every shard, because its home shard was short. */
  borrowsFrom: readonly number[] = [];
  /** What the Redis counter has set aside for this call. */
  admitted: readonly Draw[] = [];
  /** The counter had enough for this call, after all those before it. */
  covered = false;
  /** How many rounds have failed with this call in them. */
  failures = 0;
  /** The versions of its items by which it was last routed wrongly, and how often in a row. */
  staleRoutes = { versions: "", count: 0 };
  /** When it was last found to need a locked row. */
  stuckAt = 0;
  /** When a round last decided it. */
  takenAt = 0;
  readonly oneAttempt: boolean;
  private state: "waiting" | "taken" | "answered" = "waiting";
  private overdue = false;
  private readonly timer: NodeJS.Timeout;

  constructor(
    readonly command: C,
    private readonly waitMs: number,
    private readonly settle: (outcome: Answer | StockgateError) => void,
  ) {
    this.oneAttempt = waitMs === 0;
    this.timer = setTimeout(() => {
      this.overdue = true;
      if (this.state === "waiting") this.putBack();
    }, waitMs || ONE_ATTEMPT_MS);
  }

  get answered(): boolean {
    return this.state === "answered";
  }

  get undecided(): boolean {
    return this.state === "waiting";
  }

  get weight(): number {
    return this.draws.length || 1;
  }

  drawsOn(itemId: number): boolean {
    return this.draws.some((draw) => draw.item.id === itemId);
  }

  /** A round has decided this call, so its deadline may no longer answer it. */
  take(now: number): void {
    this.takenAt = now;
    if (this.state === "waiting") this.state = "taken";
  }

  /** The call waits again. Only for one that is known to have written nothing. */
  putBack(): void {
    if (this.answered) return;
    this.state = "waiting";
    if (this.overdue) this.answer(busy("The wait for the item ran out."));
  }

  /** Somebody else has the gate or the rows. */
  turnAway(): void {
    if (this.oneAttempt) this.answer(busy("The item is in use, and waitMs is 0."));
  }

  /**
   * A buyer hears of overload at once, and not after a wait that was hopeless. Other calls wait their turn.
   * Half of `waitMs`, since the backlog is an estimate. Returns whether the call was refused.
   */
  refuseIfBehind(backlogMs: number, itemIsLocked: boolean): boolean {
    if (backlogMs <= (this.waitMs || ONE_ATTEMPT_MS) / 2 || this.command.kind !== "reserve") return false;
    const isOverload = backlogMs > OVERLOAD_FROM_MS && !itemIsLocked;
    this.answer(isOverload ? { ...OVERLOADED } : busy("The queue is longer than waitMs allows."));
    return true;
  }

  answer(outcome: Answer | StockgateError): void {
    if (this.answered) return;
    this.state = "answered";
    clearTimeout(this.timer);
    this.settle(outcome);
  }
}

export function unanswered<C extends Call>(calls: readonly C[]): C[] {
  return calls.filter((call) => !call.answered);
}

/** Only for calls that no round has: failing one that is being committed would be a lie. */
export function failCalls(calls: readonly Call[], error: unknown): void {
  if (calls.length === 0) return;
  const failure = toStockgateError(error);
  for (const call of calls) call.answer(failure);
}
