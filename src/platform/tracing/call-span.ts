import { context, createContextKey, type Span, SpanStatusCode, trace } from "@opentelemetry/api";
import type { Followed, Follower } from "../../engine/ports.js";
import { StockgateError } from "../../ledger/errors.js";
import type { LockRecord } from "../metrics/lock-record.js";
import { readThrown } from "../mysql/user/thrown.js";
import { isTracing } from "./registry.js";
import { currentRequestId } from "./remote-caller.js";
import { guarded, startSpan } from "./spans.js";

const CALL = createContextKey("stockgate call");

type Sum = "wait_ms" | "lock_wait_ms" | "hold_ms" | "rounds";

/** The span of one call. It takes only codes, counts and times: any input, result or message may hold a secret. */
export class CallSpan implements Follower {
  private readonly sums = new Map<Sum, number>();
  private lastRound: string | undefined;
  private answeredAt = Number.NEGATIVE_INFINITY;

  constructor(readonly span: Span) {}

  /** Lets `currentCall` find it from `work`, but does not make it the parent of the statements that `work` sends. */
  follow<Result>(work: () => Result): Result {
    return context.with(context.active().setValue(CALL, this), work);
  }

  /** Long work sends many commands at once, and the time and the round that they share count once. */
  onAnswer({ turns, hasTravelled }: Followed, elapsedMs: number): void {
    const now = performance.now();
    this.add("wait_ms", Math.min(elapsedMs, now - this.answeredAt));
    this.answeredAt = now;
    if (hasTravelled) this.span.setAttribute("stockgate.forwarded", true);
    if (!turns || turns.round.spanId === this.lastRound) return;
    this.lastRound = turns.round.spanId;
    this.add("wait_ms", -turns.holdMs);
    this.add("lock_wait_ms", turns.waitMs);
    this.add("hold_ms", turns.holdMs);
    this.add("rounds", turns.count);
    guarded(() => this.span.addLink({ context: turns.round }));
  }

  /** For a call in its caller's transaction, which locks its rows itself. */
  async waitFor<Result>(locking: () => Promise<Result>): Promise<Result> {
    const startedAt = performance.now();
    try {
      return await locking();
    } finally {
      const waitMs = performance.now() - startedAt;
      this.add("wait_ms", waitMs);
      this.add("lock_wait_ms", waitMs);
    }
  }

  onLock({ name, mode, gate, waitMs, holdMs }: LockRecord): void {
    this.span.setAttributes({ "stockgate.lock.name": name, "stockgate.lock.mode": mode, "stockgate.lock.gate": gate });
    this.add("wait_ms", waitMs);
    if (holdMs !== null) this.add("hold_ms", holdMs);
  }

  end(outcome: string, hasFailed: boolean): void {
    const { span } = this;
    for (const [name, sum] of this.sums) span.setAttribute(`stockgate.${name}`, Math.max(0, sum));
    span.setAttribute("stockgate.outcome", outcome);
    if (hasFailed) span.setAttribute("error.type", outcome).setStatus({ code: SpanStatusCode.ERROR });
    guarded(() => span.end());
  }

  private add(name: Sum, amount: number): void {
    this.sums.set(name, (this.sums.get(name) ?? 0) + amount);
  }
}

/** The call that is being followed here, if its span is recorded. */
export function currentCall(): CallSpan | undefined {
  const call = isTracing() ? (context.active().getValue(CALL) as CallSpan | undefined) : undefined;
  return call?.span.isRecording() ? call : undefined;
}

/** Not for a result that the user's code has made, whose `code` could be anything. */
export function outcomeOfAnswer(result: unknown): string {
  const { ok, code, replayed } = Object(result);
  if (ok === false && code) return code;
  return replayed ? "replayed" : "ok";
}

/** Gives `work` a span in the caller's trace. `work` passes what it does through `follow`. */
export async function traceCall<Result>(
  name: string,
  work: (follow: CallSpan["follow"]) => Promise<Result>,
  outcomeOf: (result: Result) => string = () => "ok",
): Promise<Result> {
  const span = guarded(() => startSpan(name, { attributes: { "stockgate.request_id": currentRequestId() } }));
  if (!span) return work((inner) => inner());
  const call = new CallSpan(span);
  try {
    const result = await context.with(trace.setSpan(context.active(), span), () => work((inner) => call.follow(inner)));
    call.end(outcomeOf(result), false);
    return result;
  } catch (error) {
    const code = readThrown(error, (thrown) => (thrown instanceof StockgateError ? thrown.code : undefined));
    call.end(code ?? "callback_failed", true);
    throw error;
  }
}
