import { randomBytes } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { Engine } from "../../engine/engine.js";
import { byOf } from "../../ledger/events.js";
import type { RefusalOf } from "../../ledger/refusals.js";
import { DEFAULT_WAIT_MS } from "../../ledger/values.js";
import { changeReservation } from "../sales/change-reservation.js";
import type { Line } from "../sales/inputs.js";
import type { Holder } from "../sales/limits.js";
import type { PlacedEntry } from "./entry-queries.js";
import type { CreateQueueInput, JoinInput, UpdateQueueInput } from "./inputs.js";
import { refusalByTotals, refusalOfLines, refusalOfUnits } from "./join-checks.js";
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
    for (let skus = before && !hasEnded(before.queue, before.now) ? before.queue.skus : []; ; ) {
      const result = await this.engine.submit(
        { kind: "updateQueue", skus, queue: name, changes, by: byOf(changes) },
        DEFAULT_WAIT_MS,
      );
      if (!("needs" in result)) {
        this.serveSoon(name);
        return this.withQueue(name, result);
      }
      skus = [...new Set([...skus, ...result.needs])];
    }
  }

  async join(name: string, input: JoinInput, identities: string[] | null): Promise<EntryResult> {
    const overview = await this.reads.overview(name);
    if (!overview) return unknownQueue(name);
    const [userId, wanted] = [String(input.userId), input.lines ?? null];
    const refusal =
      refusalOfLines(overview, wanted) ??
      (wanted &&
        ((await this.refusalByLimits(overview, { userId, identities }, wanted)) ??
          (await refusalOfUnits(this.engine, overview, wanted))));
    if (refusal) return refusal;
    const token = randomBytes(TOKEN_BYTES).toString("base64url");
    const limits = [...overview.items.values()].flatMap(({ sku, limits }) =>
      limits.map((limit) => ({ ...limit, sku })),
    );
    const result = await this.engine.submit(
      { kind: "join", skus: [], queue: name, userId, token, wanted, identities, limits },
      JOIN_WAIT_MS,
    );
    if (!result.ok) return result;
    const { entry, ahead, replayed } = result;
    if (!replayed && !awaitsDraw(overview.queue)) this.serveSoon(name);
    // An entry from before is not at the back, so its place has to be read.
    const current =
      replayed || (entry.token !== token && (wanted || identities)) ? await this.entry(name, userId) : null;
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
    // Only a new read has what became of its reservation.
    const current = entry.reservationId === null ? null : await this.entry(name, userId, true);
    return { ok: true, entry: current?.state === entry.state ? current : overview.toEntry(entry, 0), replayed };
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
    const { grants, startsAt, drawAt, absentAfterMs, returnUrl, locale, title } = overview.queue;
    return { ...entry, grants, startsAt, drawAt, absentAfterMs, returnUrl, locale, title, now: overview.now };
  }

  /** A retry of a join is a replay, though the hold that it was granted counts towards the limit. */
  private async refusalByLimits(
    overview: Overview,
    holder: Holder,
    lines: readonly Line[],
  ): Promise<RefusalOf<"limit_reached"> | null> {
    const refusal = await refusalByTotals(this.engine, overview, holder, lines);
    const entry = refusal && (await this.reads.entry(overview.queue.name, holder.userId))?.entry;
    const isRetry =
      entry?.state === "granted" || (entry?.state === "waiting" && isDeepStrictEqual(entry.wanted, lines));
    return isRetry ? null : refusal;
  }

  /** A poll is a sign of life, unless it only peeks. It is noted only when the last is about to run out. */
  private async poll(overview: Overview, { entry, aheadInBucket, order }: PlacedEntry, peek: boolean): Promise<Entry> {
    const { queue } = overview;
    const ahead = awaitsDraw(queue) ? queue.tally.counts.waiting : overview.aheadOfBucket(entry.bucket) + aheadInBucket;
    if (peek || !needsVisit(overview, entry, ahead)) return overview.toEntry(entry, ahead, order);
    const key = { queue: queue.name, userId: entry.userId };
    const visited = await this.engine.submit(
      { kind: "visit", skus: [], ...key, presentForMs: presenceMs(queue, ahead) },
      DEFAULT_WAIT_MS,
    );
    if (entry.state === "absent") this.serveSoon(queue.name);
    // A turn is shown only once it is known to have been seen, since until then it can be taken away.
    const unseen: StoredEntry = { ...entry, state: "waiting", grantedUntil: null };
    return visited.ok
      ? { ...overview.toEntry(visited.entry, ahead), missedTurn: entry.state === "absent" }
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
