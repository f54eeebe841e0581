import { sql } from "drizzle-orm";
import type { Engine } from "../../engine/engine.js";
import { playAlone } from "../../engine/play-alone.js";
import type { Routed } from "../../ledger/command.js";
import { invalidRequest } from "../../ledger/errors.js";
import { byOf } from "../../ledger/events.js";
import { isFailure } from "../../ledger/failure.js";
import type { Item, ItemSettings } from "../../ledger/item.js";
import { liveAllocationsOf, showPools, toItem, toPoolUnits, withPools } from "../../ledger/item.js";
import { busy, unknownItem } from "../../ledger/refusals.js";
import { itemsBy } from "../../ledger/routing.js";
import { DEFAULT_WAIT_MS } from "../../ledger/values.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { select } from "../../platform/mysql/query.js";
import { transact } from "../../platform/mysql/transaction.js";
import { Plan } from "../seats/plan.js";
import { planCacheOf } from "../seats/plan-cache.js";
import { replayOfMove } from "./archived-move.js";
import { poolsOf } from "./change-item.js";
import type { Move, Moved, MoveResult } from "./commands/move.js";
import { storeItems } from "./create-item.js";
import { relativesOf } from "./family.js";
import type { AllocateInput, MoveInput } from "./inputs.js";
import { MAX_UNITS_ADJUSTED } from "./inputs.js";
import { bySku } from "./item-reads.js";
import { defaultShards, toNewItem } from "./new-item.js";
import { faultInPools, resolvePools } from "./pools.js";
import { statementsOn } from "./shard-queries.js";
import { items, shards } from "./tables.js";
import { itemExists } from "./types.js";

/** From the end of one pass to the start of the next. */
export const HAND_BACK_PAUSE_MS = 400;
export const MAX_ALLOCATIONS = 500;
const TIMEOUT_MS = 10_000;

export type AllocateResult = { ok: true; item: Item; source: Item; replayed: false } | Exclude<MoveResult, Moved>;

/** Ends the transaction, and carries why. */
class Refused {
  constructor(readonly refusal: Exclude<MoveResult, Moved> | null) {}
}

/** The item and the move that fills it commit together. */
export async function allocate(
  pool: ConnectionPool,
  engine: Engine,
  sourceSku: string,
  input: AllocateInput,
): Promise<AllocateResult> {
  const { quantity, units, override: _override, actor: _actor, reason: _reason, ...own } = input;
  for (const giveUpAt = performance.now() + DEFAULT_WAIT_MS; performance.now() < giveUpAt; ) {
    const {
      settings: known,
      items: states,
      now,
    } = await engine.catalog.read([sourceSku, ...(own.pools ?? []).map((each) => toPoolUnits(each).sku)]);
    const source = known.get(sourceSku);
    if (!source) return unknownItem(sourceSku);
    if (source.source)
      throw invalidRequest("sku", `is an allocation itself. Allocate from "${source.source.sku}", or move its units`);
    if (source.unlimited) throw invalidRequest("sku", "is unlimited, so it has no units to set aside");
    if (liveAllocationsOf(source).length >= MAX_ALLOCATIONS)
      throw invalidRequest("sku", `has ${MAX_ALLOCATIONS} allocations. Archive some first`);
    const supply =
      source.unitCount === null
        ? { stock: 0, shards: own.shards ?? defaultShards(quantity ?? 0) }
        : { units: [], secret: source.secret };
    const added = {
      ...toNewItem({ ...own, ...supply, pools: own.pools ?? showPools(source.pools) }),
      source: { itemId: source.id, sku: sourceSku },
    };
    const pools = resolvePools(added.pools, known);
    if (!Array.isArray(pools)) return pools;
    const fault = faultInPools({ ...added, pools }, known);
    if (fault) throw invalidRequest("pools", fault);
    const plans = new Map<number, object>(
      source.unitCount === null ? [] : [[source.id, await planCacheOf(engine).of(source)]],
    );
    try {
      const { from, to } = await transact(pool, { timeoutMs: TIMEOUT_MS }, async (session) => {
        const made = (await storeItems(session, [added], undefined, () => byOf(input)))[0]?.settings as ItemSettings;
        const command: Move = {
          kind: "move",
          sku: sourceSku,
          also: [made.id],
          idempotencyKey: null,
          quantity: quantity ?? (units as string[]).length,
          units: units ?? null,
          by: byOf(input),
        };
        const routed = engine.route(command, itemsBy([source, made])) as Routed;
        const played = await playAlone(engine, statementsOn(session), [routed], {
          waitMs: DEFAULT_WAIT_MS,
          plans: plans.set(made.id, new Plan([])),
        });
        const answer = "answers" in played ? (played.answers[0] as MoveResult) : null;
        if (!answer?.ok) throw new Refused(answer);
        return answer;
      });
      engine.catalog.forget(source.id);
      const others = bySku(states.map((state) => toItem(state, now)));
      return { ok: true, item: withPools(to, others), source: withPools(from, others), replayed: false };
    } catch (error) {
      if (isFailure(error, "duplicate")) return itemExists(input.sku);
      if (!(error instanceof Refused)) throw error;
      if (error.refusal) return error.refusal;
    }
  }
  return busy("The item keeps being changed.");
}

export async function moveStock(pool: ConnectionPool, engine: Engine, input: MoveInput): Promise<MoveResult> {
  const { idempotencyKey, from, to, quantity, units } = input;
  const pools = new Map([...(await poolsOf(pool, engine, from)), ...(await poolsOf(pool, engine, to))]);
  const relatives = await relativesOf(engine, to, from);
  const some = { quantity: quantity ?? (units as string[]).length, units: units ?? null };
  const result = await engine.submit(
    { kind: "move", sku: from, also: [to, ...relatives], idempotencyKey, ...some, by: byOf(input) },
    DEFAULT_WAIT_MS,
  );
  if (!result.ok && result.code === "unknown_item") return (await replayOfMove(engine, input, some)) ?? result;
  return result.ok ? { ...result, from: withPools(result.from, pools), to: withPools(result.to, pools) } : result;
}

const findDue = select(
  sql`select sku, source_id as sourceId from ${items} as allocation force index (sg_items_source)
    where source_id is not null and live_sku is not null
      and (closes_at <= utc_timestamp(3) or (select short from ${items} where id = allocation.source_id) > 0)
      and exists (select 1 from ${shards} where item_id = allocation.id and available > 0) limit 1000`,
  (row: { sku: string; sourceId: number }) => row,
);

/**
 * Gives back the free units of closed allocations, and those that a source is short of. What it has to skip, the next
 * pass finds again.
 */
export async function handBack(pool: ConnectionPool, engine: Engine, signal: AbortSignal): Promise<void> {
  for (let hasMore = true; hasMore && !signal.aborted; ) {
    const results = await Promise.allSettled(
      (await pool.one(findDue)).map(({ sku, sourceId }) =>
        engine.submit(
          { kind: "move", sku, also: [sourceId], idempotencyKey: null, quantity: null, units: null, by: {} },
          DEFAULT_WAIT_MS,
        ),
      ),
    );
    for (const result of results) if (result.status === "rejected") throw result.reason;
    hasMore = results.some(
      (result) => "value" in result && result.value.ok && result.value.moved === MAX_UNITS_ADJUSTED,
    );
  }
}
