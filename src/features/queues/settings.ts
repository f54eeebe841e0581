import { invalidRequest, type StockgateError } from "../../ledger/errors.js";
import type { RefusalOf } from "../../ledger/refusals.js";
import type { UpdateQueueInput } from "./inputs.js";
import { itemInQueue } from "./refusals.js";
import type { Changeable, QueueSettings, StoredQueue } from "./types.js";

const DEFAULT_GRANT_MS = { turn: 300_000, hold: 3_600_000 };
const DEFAULT_MAX_ACTIVE = 1000;
const DEFAULT_ABSENT_AFTER_MS = 15_000;

/** Each setting as it is stored, where `null` and an absent field both give the default. */
export function withDefaults(grants: QueueSettings["grants"], input: UpdateQueueInput): Changeable {
  return {
    startsAt: input.startsAt ? new Date(input.startsAt).toISOString() : null,
    drawAt: input.drawAt ? new Date(input.drawAt).toISOString() : null,
    endsAt: input.endsAt ? new Date(input.endsAt).toISOString() : null,
    grantMs: input.grantMs ?? DEFAULT_GRANT_MS[grants],
    maxActive: input.maxActive ?? DEFAULT_MAX_ACTIVE,
    strict: input.strict ?? false,
    absentAfterMs: input.absentAfterMs ?? (grants === "turn" ? DEFAULT_ABSENT_AFTER_MS : 0),
    returnUrl: input.returnUrl ?? null,
    locale: input.locale ?? null,
    title: input.title ?? null,
  };
}

export function settingsOf(queue: QueueSettings): QueueSettings {
  const { name, skus, grants, startsAt, drawAt, endsAt, grantMs, maxActive, strict, absentAfterMs } = queue;
  const page = { returnUrl: queue.returnUrl, locale: queue.locale, title: queue.title };
  return {
    name,
    skus: [...skus],
    grants,
    startsAt,
    drawAt,
    endsAt,
    grantMs,
    maxActive,
    strict,
    absentAfterMs,
    ...page,
  };
}

export function faultIn(settings: QueueSettings, now: string): StockgateError | null {
  const { grants, startsAt, drawAt, endsAt, strict, absentAfterMs } = settings;
  // A queue may be ended before it has started.
  if (startsAt !== null && endsAt !== null && endsAt <= startsAt && endsAt > now)
    return invalidRequest("endsAt", "must be later than startsAt");
  if (drawAt !== null && endsAt !== null && endsAt <= drawAt)
    return invalidRequest("endsAt", "must be later than drawAt");
  if (grants === "turn" && strict) return invalidRequest("strict", 'is only for grants: "hold"');
  return grants === "hold" && absentAfterMs > 0 ? invalidRequest("absentAfterMs", 'is only for grants: "turn"') : null;
}

export function hasEnded({ endsAt }: QueueSettings, now: string): boolean {
  return endsAt !== null && endsAt <= now;
}

export function hasStarted({ startsAt }: QueueSettings, now: string): boolean {
  return startsAt === null || startsAt <= now;
}

export function isGuarding(queue: QueueSettings, now: string): boolean {
  return hasStarted(queue, now) && !hasEnded(queue, now);
}

/** Two queues of a kind may not guard an item at the same time, from now on. */
export function refusalOfOverlap(
  queue: QueueSettings,
  others: readonly QueueSettings[],
  now: string,
): RefusalOf<"item_in_queue"> | null {
  for (const other of others) {
    if (other.name === queue.name || other.grants !== queue.grants) continue;
    const bothFrom = [now, queue.startsAt ?? now, other.startsAt ?? now].sort().at(-1) as string;
    const shared = queue.skus.find((sku) => other.skus.includes(sku));
    if (shared && !hasEnded(queue, bothFrom) && !hasEnded(other, bothFrom)) return itemInQueue(shared, other.name);
  }
  return null;
}

export function awaitsDraw({ drawAt, isDrawn }: StoredQueue): boolean {
  return drawAt !== null && !isDrawn;
}
