import { hash } from "node:crypto";
import type { StockgateError } from "../../ledger/errors.js";
import type { Claim } from "../../ledger/item.js";
import type { Ledger } from "../../ledger/ledger.js";
import type { OnItem } from "../../ledger/routing.js";
import type { Rows } from "../../ledger/rows.js";
import type { Stock } from "../../ledger/stock.js";
import type { StoredRequest } from "./tables.js";
import { REQUESTS } from "./tables.js";
import type { AdjustResult } from "./types.js";
import { adjustmentKeyReused } from "./types.js";

/** An idempotency key. Each `kind` of request has its own keys, for each item or reservation. */
export type RequestKey = { kind: string; subject: string | number; idempotencyKey: string };

type Outcomes<Answer, Kept> = {
  /** Decides the request. Its key is used up only if it succeeds. */
  first(): Answer | StockgateError;
  /** What a replay must be able to say of the first answer. */
  keep?(): Kept;
  replay(kept: Kept): Answer;
  /** The key has won a different request. */
  reused(): Answer;
};

// Only digests are stored, so a user's erasure leaves these rows alone, and a retry still changes nothing.
export function rowKeyOf({ kind, subject, idempotencyKey }: RequestKey): Pick<StoredRequest, "subject" | "keyDigest"> {
  return { subject: String(subject), keyDigest: hash("sha256", `${kind} ${hash("sha256", idempotencyKey)}`) };
}

export function wantRequest(rows: Rows, key: RequestKey): void {
  rows.want(REQUESTS, rowKeyOf(key));
}

/** What the first answer to the key has kept, if there has been one. */
export function keptFor<Kept>(rows: Rows, key: RequestKey): Kept | undefined {
  return rows.find(REQUESTS, rowKeyOf(key))?.result as Kept | undefined;
}

export const requestDigestOf = (request: string): string => hash("sha256", request);

/** Decides a request once for each key. `request` is compared with retries by its digest, so its form must never change. */
export function decideOnce<Answer extends { ok: boolean }, Kept extends object = object>(
  { rows, now }: Ledger,
  key: RequestKey,
  request: string,
  outcomes: Outcomes<Answer, Kept>,
): Answer | StockgateError {
  const [rowKey, requestDigest] = [rowKeyOf(key), requestDigestOf(request)];
  const earlier = rows.find(REQUESTS, rowKey);
  if (earlier)
    return earlier.requestDigest === requestDigest ? outcomes.replay(earlier.result as Kept) : outcomes.reused();
  const answer = outcomes.first();
  if ("ok" in answer && answer.ok)
    rows.insert(REQUESTS, { ...rowKey, requestDigest, result: outcomes.keep?.() ?? null, at: now });
  return answer;
}

export type OnStock = OnItem & { idempotencyKey: string };

/** Every way of changing an item's stock shares the item's keys. */
export const adjustmentKeyOf = ({ idempotencyKey }: OnStock, [claim]: readonly Claim[]): RequestKey => {
  return { kind: "adjust", subject: (claim as Claim).item.id, idempotencyKey };
};

export function adjustOnce(
  ledger: Ledger,
  command: OnStock,
  claims: readonly Claim[],
  request: string,
  change: (stock: Stock) => Extract<AdjustResult, { ok: false }> | StockgateError | null,
): AdjustResult | StockgateError {
  const stock = ledger.wholeStockOf(claims);
  const done = (replayed: boolean): AdjustResult => ({ ok: true, item: stock.toItem(ledger.now), replayed });
  return decideOnce<AdjustResult>(ledger, adjustmentKeyOf(command, claims), request, {
    first: () => change(stock) ?? done(false),
    replay: () => done(true),
    reused: () => adjustmentKeyReused(command.sku),
  });
}
