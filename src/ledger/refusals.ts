import { type Claim, type ItemSettings, type Shard, sumOf, whyNotOnSale } from "./item.js";

export function busy(reason: string): Busy {
  return { ok: false, code: "busy", message: `${reason} Nothing was changed; try again.` };
}

export function overloaded(retryAfterMs: number): Busy {
  return { ...busy("More buyers are waiting than can be served."), retryAfterMs };
}

export function unknownItem(sku: string): UnknownItem {
  return { ok: false, code: "unknown_item", message: `No item has the sku "${sku}".`, sku };
}

/** `shards` must be all of the item's shards. */
export function soldOut(sku: string, shards: readonly Shard[]): RefusalOf<"sold_out"> {
  const available = sumOf(shards, "available");
  const message = available === 0 ? `"${sku}" is sold out.` : `"${sku}" has only ${available} left.`;
  return { ok: false, code: "sold_out", message, sku, available, held: sumOf(shards, "held") };
}

function notOnSale(item: ItemSettings, now: string, skips?: readonly string[]): NotOnSale | null {
  const code = whyNotOnSale(item, now, skips);
  if (code === null) return null;
  const { sku, opensAt } = item as ItemSettings & { opensAt: string };
  const [closesAt = now] = [item.closesAt ?? [], item.endedAt ?? []].flat().sort();
  if (code === "paused") return { ok: false, code, message: `The sale of "${sku}" is paused.`, sku };
  return code === "not_open"
    ? { ok: false, code, message: `The sale of "${sku}" opens at ${opensAt}.`, sku, opensAt }
    : { ok: false, code, message: `The sale of "${sku}" closed at ${closesAt}.`, sku, closesAt };
}

export function anyNotOnSale(claims: readonly Claim[], now: string, skips?: readonly string[]): NotOnSale | null {
  for (const { item } of claims) {
    const refusal = notOnSale(item, now, skips);
    if (refusal) return refusal;
  }
  return null;
}

export type Refused<Code extends string, Details = object> = Code extends string
  ? { ok: false; code: Code; message: string } & Details
  : never;

/** In an overload, `retryAfterMs` says how long to stay away. */
export type Busy = Refused<"busy", { retryAfterMs?: number }>;

export type UnknownItem = Refused<"unknown_item", { sku: string }>;

/** The details of each refusal, by its code. Each feature adds its own to this interface. */
export interface Refusals {
  busy: { retryAfterMs?: number };
  unknown_item: { sku: string };
  sold_out: { sku: string; available: number; held: number };
  not_open: { sku: string; opensAt: string };
  closed: { sku: string; closesAt: string };
  paused: { sku: string };
}

/** An ordinary "no". The call moved no stock. */
export type Refusal = RefusalOf<keyof Refusals>;

export type RefusalOf<Code extends keyof Refusals> = Code extends unknown ? Refused<Code, Refusals[Code]> : never;

export type NotOnSale = RefusalOf<"paused" | "not_open" | "closed">;

/** The message says what is still live. */
export type StillLive = { ok: false; code: "invalid_state"; message: string };

export const stillLive = (message: string): StillLive => ({ ok: false, code: "invalid_state", message });
