import { batchLength } from "../../engine/batcher.js";
import type { Engine } from "../../engine/engine.js";
import { type Ports, sleep } from "../../engine/ports.js";
import type { Answer } from "../../ledger/command.js";
import { groupBy } from "../../ledger/group-by.js";
import { homeShard } from "../../ledger/routing.js";
import { pairKey } from "../../ledger/tables.js";
import type { Route } from "./on-reservation.js";
import { changeOf } from "./on-reservation.js";
import type { StoredReservation } from "./reservation.js";
import { itemIdsOf } from "./reservation.js";

export type OverdueHold = Route & Pick<StoredReservation, "expiresAt">;
/** In order of deadline and id: from just past `after`, or backwards for as long as the deadline is past `since`. */
export type OverduePage = { limit: number } & ({ after: OverdueHold | undefined } | { since: string | null });

export type HoldFinder = { findOverdueHolds(page: OverduePage): Promise<OverdueHold[]> };

declare module "../../engine/ports.js" {
  interface Store extends HoldFinder {}
}

/** From the end of one sweep to the start of the next. */
export const SWEEP_PAUSE_MS = 250;
const PAGE_SIZE = 1000;
/** Short, so that holds on a locked shard delay those behind them only once in a sweep. */
const WAIT_MS = 500;
/** In an overload a round takes as long as several reads. A wait that ran out before it would only make the holds later. */
const READS_PER_ROUND = 6;
const LONGEST_WAIT_MS = 1500;
/** A long sweep looks this often at the holds that have lapsed last, so that a flood of older ones does not delay them. */
const LATEST_EVERY_MS = 400;
/** With no flood behind it, a hold can outwait the large rounds that have its rows. */
const PATIENT_WAIT_MS = 2000;
const PROGRESS_EVERY_MS = 700;

/** One sweep over the overdue holds. What it has to skip, the next sweep finds again. */
export async function expireHolds(engine: Engine, signal: AbortSignal): Promise<void> {
  const { store, clock } = engine.ports;
  const limit = Math.min(engine.maxWaiting, PAGE_SIZE);
  const startedAt = clock.now();
  const page = await store.findOverdueHolds({ after: undefined, limit });
  const waitMs = Math.min(WAIT_MS + READS_PER_ROUND * (clock.now() - startedAt), LONGEST_WAIT_MS);
  const sweep = new Sweep(engine, limit, Math.round(waitMs), signal);
  try {
    await expireFlood(engine, sweep, await sweep.expireAsTheyLapse(page), signal);
    // Some from before the flood may still be waiting.
    await sweep.expireAsTheyLapse([]);
  } finally {
    await Promise.all(sweep.underWay.values());
  }
  if (sweep.failure) throw sweep.failure;
}

async function expireFlood(engine: Engine, sweep: Sweep, first: OverdueHold[], signal: AbortSignal): Promise<void> {
  const [{ store }, { limit }, oldestId] = [engine.ports, sweep, first[0]?.id];
  let page = first;
  while (page.length > 0 && !signal.aborted) {
    const [expired, next] = await Promise.all([
      sweep.expirePage(page),
      page.length < limit ? [] : store.findOverdueHolds({ after: page.at(-1), limit }),
    ]);
    if (next.length > 0 && expired < limit / 2 && (await giveWay(engine.ports, oldestId, signal))) break;
    page = next;
  }
}

/**
 * While the oldest overdue hold keeps changing, another process is working through the flood, and two would only queue
 * for the same rows. Returns whether it has waited.
 */
async function giveWay({ store, clock }: Ports, oldestId: string | undefined, signal: AbortSignal): Promise<boolean> {
  let previous = oldestId;
  while (!signal.aborted) {
    const [oldest] = await store.findOverdueHolds({ after: undefined, limit: 1 });
    if (!oldest || oldest.id === previous) break;
    previous = oldest.id;
    await sleep(clock, PROGRESS_EVERY_MS, signal);
  }
  return previous !== oldestId;
}

/** `homes` names the rows that a hold needs, and `weight` counts them. */
type Due = { hold: OverdueHold; homes: string; weight: number; turn: number };

class Sweep {
  failure: unknown;
  /** By id, the holds that it has not waited for. */
  readonly underWay = new Map<string, Promise<unknown>>();
  private readonly lockedHomes = new Set<string>();
  private latest: { lookedAt: number; deadline: string | null };

  constructor(
    private readonly engine: Engine,
    readonly limit: number,
    private readonly waitMs: number,
    private readonly signal: AbortSignal,
  ) {
    this.latest = { lookedAt: this.now, deadline: null };
  }

  private get now(): number {
    return this.engine.ports.clock.now();
  }

  /**
   * Goes on looking while earlier holds wait for their rows, since in a crowd one round can take a second.
   * Returns the first page of a flood, if it meets one.
   */
  async expireAsTheyLapse(first: OverdueHold[]): Promise<OverdueHold[]> {
    const { store, clock } = this.engine.ports;
    const { underWay } = this;
    for (let page = first; !this.signal.aborted; ) {
      if (page.length === this.limit) return page;
      const due = await this.inFairOrder(page);
      if (batchLength(due) < due.length) return page;
      for (const { hold } of due) {
        if (underWay.has(hold.id) || underWay.size === this.limit) continue;
        const answered = this.submit(hold, PATIENT_WAIT_MS).then(() => underWay.delete(hold.id));
        underWay.set(hold.id, answered);
      }
      if (underWay.size === 0) break;
      const allAnswered = new AbortController();
      void Promise.all(underWay.values()).then(() => allAnswered.abort());
      await sleep(clock, SWEEP_PAUSE_MS, allAnswered.signal);
      if (underWay.size === 0 || this.failure) break;
      page = await store.findOverdueHolds({ after: undefined, limit: this.limit });
    }
    return [];
  }

  /** A round's worth at a time. Returns how many of the page's holds this call has ended. */
  async expirePage(page: readonly OverdueHold[]): Promise<number> {
    const due = await this.inFairOrder(page);
    let expired = 0;
    while (due.length > 0 && !this.signal.aborted) {
      expired += await this.expire(due.splice(0, batchLength(due)));
      if (this.now - this.latest.lookedAt > LATEST_EVERY_MS) await this.expireLatest();
    }
    return expired;
  }

  private async expireLatest(): Promise<void> {
    const holds = await this.engine.ports.store.findOverdueHolds({ since: this.latest.deadline, limit: this.limit });
    const due = await this.inFairOrder(holds);
    await this.expire(due.slice(0, batchLength(due)));
    this.latest = { lookedAt: this.now, deadline: holds[0]?.expiresAt ?? this.latest.deadline };
  }

  /** Items take turns by the work that their holds make, so that one item's flood does not delay another's few. */
  private async inFairOrder(holds: readonly OverdueHold[]): Promise<Due[]> {
    const items = await this.engine.catalog.settingsOf(
      new Set(holds.flatMap((hold) => hold.lines.map((line) => line.itemId))),
    );
    const workBefore = new Map<number, number>();
    const due = holds.map((hold): Due => {
      const ids = hold.lines.map((line) => line.itemId);
      const weight = new Set(itemIdsOf(hold.lines)).size;
      const turn = weight + Math.max(...ids.map((id) => workBefore.get(id) ?? 0));
      for (const id of ids) workBefore.set(id, turn);
      const homes = ids.map((id) => pairKey(id, homeShard(hold.userId, items.get(id)?.shards ?? 1))).join("\n");
      return { hold, homes, weight, turn };
    });
    return due.sort((a, b) => a.turn - b.turn);
  }

  private async expire(due: readonly Due[]): Promise<number> {
    let expired = 0;
    const expiring = Array.from(
      groupBy(due, ({ homes }) => homes),
      async ([homes, alike]) => {
        if (this.lockedHomes.has(homes)) return;
        const results = await Promise.all(alike.map(({ hold }) => this.submit(hold, this.waitMs)));
        if (results.every((result) => result && !result.ok && result.code === "busy")) this.lockedHomes.add(homes);
        expired += results.filter((result) => result?.ok).length;
      },
    );
    await Promise.all(expiring);
    return expired;
  }

  private submit(hold: OverdueHold, waitMs: number): Promise<Answer | null> {
    return this.engine.submit(changeOf(hold, { kind: "expire" }), waitMs).catch((error: unknown) => {
      this.failure = error;
      return null;
    });
  }
}
