import { randomBytes } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { Engine } from "../../engine/engine.js";
import { invalidRequest } from "../../ledger/errors.js";
import { byOf } from "../../ledger/events.js";
import type { RefusalOf } from "../../ledger/refusals.js";
import { DEFAULT_WAIT_MS, MAX_UNITS_IN_A_LINE } from "../../ledger/values.js";
import { mergeLines } from "../sales/cart.js";
import { changeReservation } from "../sales/change-reservation.js";
import type { Line } from "../sales/inputs.js";
import { limitReached } from "../sales/refusals.js";
import { USER_TOTALS } from "../sales/storage/rows.js";
import { planCacheOf } from "../seats/plan-cache.js";
import { unitsRefusal } from "../seats/types.js";
import type { PlacedEntry } from "./entry-queries.js";
import { needsOf } from "./guard.js";
import type { CreateQueueInput, JoinInput, UpdateQueueInput } from "./inputs.js";
import { pollAfterMs, presenceMs } from "./places.js";
import { unknownQueue } from "./refusals.js";
import { awaitsDraw, hasEnded, withDefaults } from "./settings.js";
import type { Entry, EntryResult, PublicEntry, QueueResult, StoredEntry } from "./types.js";
import type { Overview } from "./views.js";

/** Whoever asks at the same time shares a query. */
export type QueueReads = {
  overview(name: string): Promise<Overview | null>;
  entry(name: string, userId: string): Promise<PlacedEntry | null>;
  entryByToken(token: string): Promise<PlacedEntry | null>;
};

/** A crowd that comes all at once would rather wait for its places than ask again. */
const JOIN_WAIT_MS = 30_000;
const TOKEN_BYTES = 18;

export class Queues {
  constructor(
    private readonly engine: Engine,
    private readonly reads: QueueReads,
    /** Has the queue's grants made now, and not only at the job's next pass. */
    private readonly serveSoon: (name: string) => void,
  ) {}

  async create({ name, skus, grants, ...input }: CreateQueueInput): Promise<QueueResult> {
    const settings = { name, skus, grants, ...withDefaults(grants, input) };
    const seed = randomBytes(32).toString("hex");
    return this.withQueue(
      name,
      await this.engine.submit({ kind: "createQueue", skus, settings, seed, by: byOf(input) }, DEFAULT_WAIT_MS),
    );
  }

  async update(name: string, changes: UpdateQueueInput): Promise<QueueResult> {
    const movesTimes = changes.startsAt !== undefined || changes.endsAt !== undefined;
    const before = movesTimes ? await this.reads.overview(name) : null;
    if (movesTimes && !before) return unknownQueue(name);
    const skus = before && !hasEnded(before.queue, before.now) ? before.queue.skus : [];
    const result = await this.engine.submit(
      { kind: "updateQueue", skus, queue: name, changes, by: byOf(changes) },
      DEFAULT_WAIT_MS,
    );
    this.serveSoon(name);
    return this.withQueue(name, result);
  }

  async join(name: string, input: JoinInput): Promise<EntryResult> {
    const overview = await this.reads.overview(name);
    if (!overview) return unknownQueue(name);
    checkLines(overview, input);
    const refusal =
      (await this.refusalByLimits(overview, String(input.userId), input.lines ?? [])) ??
      (input.lines?.some(({ units }) => units) && (await this.refusalOfUnits(input.lines)));
    if (refusal) return refusal;
    const [userId, wanted] = [String(input.userId), input.lines ?? null];
    const token = randomBytes(TOKEN_BYTES).toString("base64url");
    const result = await this.engine.submit(
      { kind: "join", skus: [], queue: name, userId, token, wanted },
      JOIN_WAIT_MS,
    );
    if (!result.ok) return result;
    const { entry, ahead, replayed } = result;
    if (!replayed && !awaitsDraw(overview.queue)) this.serveSoon(name);
    // An entry from before is not at the back, so its place has to be read.
    const current = replayed || (entry.token !== token && wanted) ? await this.entry(name, userId) : null;
    return { ok: true, entry: current ?? overview.toEntry(entry, ahead), replayed };
  }

  async leave(name: string, userId: string): Promise<EntryResult> {
    const overview = await this.reads.overview(name);
    if (!overview) return unknownQueue(name);
    const result = await this.engine.submit({ kind: "leave", skus: [], queue: name, userId }, JOIN_WAIT_MS);
    if (!result.ok) return result;
    let { entry, replayed } = result;
    if (entry.state === "granted") {
      const left = await changeReservation(
        this.engine,
        entry.reservationId as string,
        { kind: "leaveHold", queue: name },
        DEFAULT_WAIT_MS,
      );
      if (!left.ok) return left.code === "busy" ? left : this.leave(name, userId);
      // The hold has been paid, amended or ended meanwhile.
      if (!left.entry) return this.leave(name, userId);
      entry = left.entry;
    }
    this.serveSoon(name);
    return { ok: true, entry: overview.toEntry(entry, 0), replayed };
  }

  async entry(name: string, userId: string, peek = false): Promise<Entry | null> {
    const [placed, overview] = await Promise.all([this.reads.entry(name, userId), this.reads.overview(name)]);
    return placed && overview && this.poll(overview, placed, peek);
  }

  async entryByToken(token: string, peek = false): Promise<PublicEntry | null> {
    const placed = await this.reads.entryByToken(token);
    const overview = placed && (await this.reads.overview(placed.entry.queue));
    if (!placed || !overview) return null;
    const { userId: _userId, token: _token, ...entry } = await this.poll(overview, placed, peek);
    const { grants, startsAt, drawAt, returnUrl, locale, title } = overview.queue;
    return { ...entry, grants, startsAt, drawAt, returnUrl, locale, title, now: overview.now };
  }

  /** Such an entry would only lapse when its turn came. */
  private async refusalByLimits(
    overview: Overview,
    userId: string,
    lines: readonly Line[],
  ): Promise<RefusalOf<"limit_reached"> | null> {
    const limited = [...needsOf(overview.queue, lines)].flatMap(([{ id: itemId, sku }, units]) => {
      const limit = overview.items.get(sku)?.perUserLimit ?? null;
      return limit === null ? [] : { itemId, sku, units, limit };
    });
    if (limited.length === 0) return null;
    const keys = limited.map(({ itemId }) => ({ itemId, userId }));
    const { found } = await this.engine.ports.store.read([], [{ index: USER_TOTALS, keys }]);
    const totals = new Map(found.flatMap(({ rows }) => rows.map((row) => [row.itemId, row.units as number])));
    const over = limited.find(({ itemId, units, limit }) => (totals.get(itemId) ?? 0) + units > limit);
    if (!over) return null;
    const used = totals.get(over.itemId) ?? 0;
    // A retry of a join is a replay, though the hold that it was granted counts towards the limit.
    const entry = used > 0 ? (await this.reads.entry(overview.queue.name, userId))?.entry : null;
    const isRetry =
      entry?.state === "granted" || (entry?.state === "waiting" && isDeepStrictEqual(entry.wanted, lines));
    return isRetry ? null : limitReached(over.sku, { by: "user", max: over.limit }, used);
  }

  /** In a strict list, an entry for a seat that does not exist would hold up everybody. */
  private async refusalOfUnits(lines: readonly Line[]): Promise<RefusalOf<"unknown_unit"> | null> {
    const { catalog } = this.engine;
    for (const { sku, wishes = [] } of mergeLines(lines)) {
      const named = wishes.flatMap(({ units }) => units ?? []);
      catalog.forget(sku);
      const item = (await catalog.settingsOf([sku])).get(sku);
      if (named.length === 0 || !item) continue;
      if (item.secret || new Set(named).size < named.length)
        throw invalidRequest("lines", "may name a unit only once, and no secret one");
      const plan = item.unitCount === null ? null : await planCacheOf(this.engine).of(item);
      const unknown = named.filter((id) => plan?.ordinalOf(id) === undefined);
      if (unknown.length > 0) return unitsRefusal("unknown_unit", sku, unknown);
    }
    return null;
  }

  /** A poll is a sign of life, unless it only peeks. It is noted only when the last is about to run out. */
  private async poll(overview: Overview, { entry, aheadInBucket }: PlacedEntry, peek: boolean): Promise<Entry> {
    const { queue } = overview;
    const ahead = awaitsDraw(queue) ? queue.tally.counts.waiting : overview.aheadOfBucket(entry.bucket) + aheadInBucket;
    if (peek || !needsVisit(overview, entry, ahead)) return overview.toEntry(entry, ahead);
    const key = { queue: queue.name, userId: entry.userId };
    const visited = await this.engine.submit(
      { kind: "visit", skus: [], ...key, presentForMs: presenceMs(queue, ahead) },
      DEFAULT_WAIT_MS,
    );
    if (entry.state === "absent") this.serveSoon(queue.name);
    // A turn is shown only once it is known to have been seen, since until then it can be taken away.
    const unseen: StoredEntry = { ...entry, state: "waiting", grantedUntil: null };
    return visited.ok
      ? overview.toEntry(visited.entry, ahead)
      : { ...overview.toEntry(unseen, ahead), pollAfterMs: pollAfterMs(queue, 0) };
  }

  private async withQueue(
    name: string,
    result: { ok: true; replayed: boolean } | Exclude<QueueResult, { ok: true }>,
  ): Promise<QueueResult> {
    if (!result.ok) return result;
    const overview = await this.reads.overview(name);
    return overview ? { ...result, queue: overview.toQueue() } : unknownQueue(name);
  }
}

function needsVisit({ queue, now }: Overview, { state, dueAt, grantedUntil }: StoredEntry, ahead: number): boolean {
  if (queue.grants === "hold") return false;
  if (state !== "waiting") return state === "absent" || (state === "granted" && dueAt !== grantedUntil);
  const leftMs = Date.parse(dueAt ?? now) - Date.parse(now);
  return queue.absentAfterMs > 0 && leftMs < pollAfterMs(queue, ahead) + queue.absentAfterMs / 3;
}

/** Throws for lines that the queue could never serve. */
function checkLines({ queue, items }: Overview, { lines }: JoinInput): void {
  if (queue.grants === "turn" && lines) throw invalidRequest("lines", 'are only for a queue with grants: "hold"');
  if (queue.grants === "hold" && !lines) throw invalidRequest("lines", "must say what the user is waiting for");
  for (const { sku, quantity } of mergeLines(lines ?? [])) {
    if (!queue.skus.includes(sku)) throw invalidRequest("lines", "must name only the queue's items");
    if (items.get(sku)?.hasUnits && quantity > MAX_UNITS_IN_A_LINE)
      throw invalidRequest("lines", "may have at most 1,000 named units of an item");
  }
}
