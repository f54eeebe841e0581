import { DEFAULT_WAIT_MS } from "../ledger/default-wait.js";
import { type ErrorCode, invalidRequest, StockgateError } from "../ledger/errors.js";
import { toJson } from "../ledger/json.js";
import { type CallRules, ownArguments } from "../platform/operations/wire.js";
import { traceHeaders } from "../platform/tracing/registry.js";
import type { Attempt, Batches } from "./batches.js";

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 3000;
/** Beyond its `waitMs`, a write that has no answer by then is taken for lost. */
const OVERTIME_MS = 10_000;
const TRY_AGAIN = ["busy", "unavailable", "outcome_unknown"];

/** Sends the same call, and so the same idempotency key, until it has a real answer or its time is up. */
export async function callUntilAnswered(
  batches: Batches,
  call: string,
  rules: CallRules,
  given: unknown[],
  deadlineMs: number,
): Promise<unknown> {
  const { args: count, writes = false, long } = rules;
  const args = ownArguments(call, count, given);
  // Each call names its own trace, or that it has none, since its batch may leave in another caller's.
  const sent = { call, args: args.slice(0, count).map((arg) => arg ?? null), trace: traceHeaders() };
  const json = toJson(sent, Number.POSITIVE_INFINITY);
  if (json === null) throw invalidRequest("input", "must be plain JSON values");
  const deadline = performance.now() + deadlineMs;
  const askedWaitMs = Math.max(0, Number(Object(args[0]).waitMs)) || DEFAULT_WAIT_MS;
  const attemptMs = writes && !long ? askedWaitMs + OVERTIME_MS : deadlineMs;
  let isInDoubt = false;
  for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(pauseMs * 2, LONGEST_PAUSE_MS)) {
    const attempt = await batches.send(json, Math.min(deadline, performance.now() + attemptMs));
    const { code, retryAfterMs = attempt.retryAfterMs ?? 0 } = Object(
      "error" in attempt ? attempt.error : attempt.result,
    );
    if (!TRY_AGAIN.includes(code)) {
      // Only the call's own answer tells what an earlier attempt did. A withdrawn key or a proxy's 404 does not.
      const isItsAnswer = "result" in attempt || (code === "invalid_request" && !attempt.isForWholeBatch);
      return isInDoubt && !isItsAnswer ? giveUp(attempt, writes, isInDoubt) : outcomeOf(attempt);
    }
    isInDoubt ||= writes && code === "outcome_unknown";
    // Spread out, so that a crowd that was turned away together does not come back together.
    const waitMs = retryAfterMs + pauseMs * (0.5 + Math.random() / 2);
    if (performance.now() + waitMs + FIRST_PAUSE_MS >= deadline) return giveUp(attempt, writes, isInDoubt);
    await new Promise((resolve) => setTimeout(resolve, waitMs));
  }
}

function outcomeOf(attempt: Attempt): unknown {
  if ("result" in attempt) return attempt.result;
  const { code, message, field } = attempt.error;
  throw new StockgateError(code as ErrorCode, message, field === undefined ? {} : { field });
}

function giveUp(attempt: Attempt, writes: boolean, isInDoubt: boolean): unknown {
  // A later `busy` says nothing of what an earlier attempt did.
  if (isInDoubt) {
    throw new StockgateError("outcome_unknown", "The change may or may not have been made. Make the same call again.");
  }
  if ("result" in attempt) return attempt.result;
  const { code, message } = attempt.error;
  if (code === "busy" && writes) return { ok: false, code, message };
  throw new StockgateError(code === "busy" ? code : "unavailable", message);
}
