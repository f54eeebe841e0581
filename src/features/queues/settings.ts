import { invalidRequest, type StockgateError } from "../../ledger/errors.js";
import type { UpdateQueueInput } from "./inputs.js";
import type { Changeable, QueueSettings, StoredQueue } from "./types.js";

const DEFAULT_GRANT_MS = { turn: 300_000, hold: 3_600_000 };
const DEFAULT_MAX_ACTIVE = 1000;
const DEFAULT_ABSENT_AFTER_MS = 15_000;

/** Each setting as it is stored, where `null` and an absent field both give the default. */
export function withDefaults(grants: QueueSettings["grants"], input: UpdateQueueInput): Changeable {
  return {
    drawAt: input.drawAt ? new Date(input.drawAt).toISOString() : null,
    endsAt: input.endsAt ? new Date(input.endsAt).toISOString() : null,
    grantMs: input.grantMs ?? DEFAULT_GRANT_MS[grants],
    maxActive: input.maxActive ?? DEFAULT_MAX_ACTIVE,
    strict: input.strict ?? false,
    absentAfterMs: input.absentAfterMs ?? (grants === "turn" ? DEFAULT_ABSENT_AFTER_MS : 0),
    returnUrl: input.returnUrl ?? null,
  };
}

export function settingsOf(queue: QueueSettings): QueueSettings {
  const { name, skus, grants, drawAt, endsAt, grantMs, maxActive, strict, absentAfterMs, returnUrl } = queue;
  return { name, skus: [...skus], grants, drawAt, endsAt, grantMs, maxActive, strict, absentAfterMs, returnUrl };
}

export function faultIn({ grants, drawAt, endsAt, strict, absentAfterMs }: QueueSettings): StockgateError | null {
  if (drawAt !== null && endsAt !== null && endsAt <= drawAt)
    return invalidRequest("endsAt", "must be later than drawAt");
  if (grants === "turn" && strict) return invalidRequest("strict", 'is only for grants: "hold"');
  return grants === "hold" && absentAfterMs > 0 ? invalidRequest("absentAfterMs", 'is only for grants: "turn"') : null;
}

export function hasEnded({ endsAt }: QueueSettings, now: string): boolean {
  return endsAt !== null && endsAt <= now;
}

export function awaitsDraw({ drawAt, isDrawn }: StoredQueue): boolean {
  return drawAt !== null && !isDrawn;
}
