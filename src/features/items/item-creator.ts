import { Batcher } from "../../engine/batcher.js";
import type { Engine } from "../../engine/engine.js";
import type { By } from "../../ledger/events.js";
import { isFailure } from "../../ledger/failure.js";
import { withPools } from "../../ledger/item.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { transact } from "../../platform/mysql/transaction.js";
import { CREATE_TIMEOUT_MS, createItem, storeItems } from "./create-item.js";
import type { NewItem } from "./new-item.js";
import type { ItemResult } from "./types.js";

const MAX_WAITING = 10_000;

type Creation = {
  weight: number;
  added: NewItem;
  by: By;
  resolve(result: ItemResult | Promise<ItemResult>): void;
  reject(error: unknown): void;
};

/** Stores the plain items that are asked for at the same time in one transaction. */
export class ItemCreator {
  private readonly queue: Batcher<Creation>;

  constructor(
    private readonly pool: ConnectionPool,
    private readonly engine: Engine,
  ) {
    this.queue = new Batcher(
      engine.ports.clock,
      (batch) => this.store(batch),
      (batch, error) => this.fail(batch, error),
    );
  }

  create(added: NewItem, by: By): Promise<ItemResult> {
    const isPlain = !added.units && added.pools.length === 0;
    if (!isPlain || this.queue.waiting.length >= MAX_WAITING) return createItem(this.pool, this.engine, added, by);
    const weight = Math.ceil(added.shards / 4);
    return new Promise((resolve, reject) => this.queue.push({ weight, added, by, resolve, reject }));
  }

  private async store(batch: Creation[]): Promise<void> {
    const bySku = new Map(batch.map((creation) => [creation.added.sku, creation]));
    const added = batch.map((creation) => creation.added);
    const stored = await transact(this.pool, { timeoutMs: CREATE_TIMEOUT_MS }, (session) =>
      storeItems(session, added, undefined, (sku) => bySku.get(sku)?.by ?? {}),
    );
    for (const { item } of stored)
      bySku.get(item.sku)?.resolve({ ok: true, item: withPools(item, new Map()), replayed: false });
  }

  private fail(batch: Creation[], error: unknown): void {
    // Nothing was written, and one item may be to blame, so each gets an answer of its own.
    if (isFailure(error, "duplicate", "lock_wait", "deadlock", "statement")) {
      for (const { added, by, resolve } of batch) resolve(createItem(this.pool, this.engine, added, by));
      return;
    }
    // Those behind would each wait out the same failure in turn.
    const behind = isFailure(error, "connection", "deadline", "overload") ? this.queue.takeAll() : [];
    for (const { reject } of [...batch, ...behind]) reject(error);
  }
}
