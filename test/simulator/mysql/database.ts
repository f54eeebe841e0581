import { EVENT_BATCHES } from "../../../src/features/feed/tables.js";
import { ITEMS, SHARDS } from "../../../src/features/items/tables.js";
import { toReservation } from "../../../src/features/sales/reservation.js";
import { RESERVATIONS } from "../../../src/features/sales/storage/rows.js";
import { UNIT_STATES, UNITS } from "../../../src/features/seats/tables.js";
import { StoreFailure } from "../../../src/ledger/failure.js";
import { evenShards } from "../../../src/ledger/stock.js";
import { copy, Slots } from "./tables.js";

const compare = (a, b) => Number(a > b) - Number(a < b);
const byDeadline = (a, b) => compare(a.expiresAt, b.expiresAt) || compare(a.id, b.id);

/** The MySQL server's twin: its rows, its clock, and the reads that take no lock. */
export class Database {
  slots = new Slots();
  open = new Set();
  orders = [];
  downUntil = 0;
  /** The addresses whose named locks are held. */
  present = new Set();
  /** Committed holds by id, in place of the index on deadlines. */
  holds = new Map();
  /** By sku, each item as it was created. */
  created = new Map();
  /** By item id. */
  skus = new Map();
  /** By id, each reservation's first and last committed row, which outlast its erasure and its pruning. */
  reservations = new Map();
  #lastIds = new Map();
  #clock = { date: 0, text: "" };

  constructor(world) {
    this.world = world;
    this.scheduler = world.scheduler;
  }

  get now() {
    const { date } = this.scheduler;
    if (date !== this.#clock.date) this.#clock = { date, text: new Date(date).toISOString() };
    return this.#clock.text;
  }

  /** A rollback does not give an id back. */
  nextId(table) {
    this.#lastIds.set(table, (this.#lastIds.get(table) ?? 0) + 1);
    return this.#lastIds.get(table);
  }

  addItem({ units, ...added }) {
    const item = {
      ...added,
      pools: added.pools.map(({ sku, quantity }) => ({ itemId: this.created.get(sku).id, sku, each: quantity })),
      allocations: [],
      id: this.nextId(ITEMS),
      version: 1,
      ended: null,
      endedAt: null,
      short: 0,
      shortOf: null,
      shortSince: null,
      planToken: units && this.nextId("plans"),
    };
    const rows = [[ITEMS, item], ...evenShards(item, item.stock).map((shard) => [SHARDS, shard])];
    if (units) {
      const free = Buffer.alloc(Math.ceil(units.length / 8));
      for (const ordinal of units.keys()) free[ordinal >> 3] |= 1 << (ordinal & 7);
      rows.push([UNIT_STATES, { itemId: item.id, free: free.toString("base64"), removed: "" }]);
      rows.push(...units.map((unit, ordinal) => [UNITS, { ...unit, itemId: item.id, ordinal }]));
    }
    for (const [table, row] of rows) Object.assign(this.slots.findOrAdd(table, row), { committed: row, latest: row });
    this.created.set(item.sku, item);
    this.skus.set(item.id, item.sku);
    return item.id;
  }

  /** `slots` are those that a transaction has changed, just before they count as committed. */
  onCommit(slots) {
    const freed = new Map();
    for (const { index, latest: row, committed: before } of slots) {
      if (index === EVENT_BATCHES) this.world.history.noteCommit(row, freed);
      else if (index === RESERVATIONS) this.#noteReservation(row, before);
      else if (index === SHARDS) {
        const sku = this.skus.get((row ?? before).itemId);
        freed.set(sku, (freed.get(sku) ?? 0) + (row?.available ?? 0) - (before?.available ?? 0));
      }
    }
  }

  /** `row` is undefined where `before` has been deleted. */
  #noteReservation(row, before) {
    const { id } = row ?? before;
    if (row?.status === "held") this.holds.set(id, row);
    else this.holds.delete(id);
    this.reservations.set(id, { first: this.reservations.get(id)?.first ?? row, last: row ?? before, isPruned: !row });
  }

  /** As callers see them, oldest first. Each has the user and the key that it was made with, and may have an `alias`. */
  shownReservations() {
    return Array.from(this.reservations.values(), ({ first: { userId, idempotencyKey }, last, isPruned }) => ({
      ...toReservation(last),
      userId,
      key: idempotencyKey,
      alias: last.userId === userId ? null : last.userId,
      storedIdentities: last.identities,
      isPruned,
    }));
  }

  crash(downMs) {
    this.downUntil = this.scheduler.now + downMs;
    for (const tx of this.open) tx.rollBack(new StoreFailure("connection", "MySQL has crashed."));
  }

  /** The committed rows with these keys, or for `tx`, those that it sees. */
  peek(index, keys, tx = null) {
    const { table } = index;
    const seenIn = (slot) => (tx && (tx.dirty || slot?.holder === tx.locks) ? slot?.latest : slot?.committed);
    const rows = [];
    for (const key of keys) {
      const entry = seenIn(this.slots.find(index, key));
      const row = entry && index !== table ? seenIn(this.slots.find(table, entry)) : entry;
      if (row) rows.push(copy(row));
    }
    return rows;
  }

  /** One read that takes no lock. */
  find({ index, keys, scan }, tx = null) {
    if (!scan) return { index, rows: this.peek(index, keys, tx) };
    const { equal, atLeast = {}, atMost = {}, orderBy, limit } = scan;
    const all = (conditions, test) => Object.entries(conditions).every(([field, value]) => test(field, value));
    const matches = (row) =>
      all(equal, (field, values) => values.includes(row[field])) &&
      all(atLeast, (field, least) => row[field] !== null && row[field] >= least) &&
      all(atMost, (field, most) => row[field] !== null && row[field] <= most);
    const rows = this.peek(index, this.slots.latestRows(index), tx).filter(matches);
    rows.sort((a, b) => orderBy.reduce((order, field) => order || compare(a[field], b[field]), 0));
    return { index, scan, rows: rows.slice(0, limit) };
  }

  findItems(refs) {
    const idOf = (ref) => (typeof ref === "number" ? ref : this.created.get(ref)?.id);
    const found = this.peek(
      ITEMS,
      Array.from(new Set(refs.map(idOf)), (id) => ({ id })),
    );
    return found
      .filter(({ id, ended }) => ended !== "archived" || refs.includes(id))
      .map(({ stock, ...settings }) => {
        const keys = Array.from({ length: settings.shards }, (_, shard) => ({ itemId: settings.id, shard }));
        return { settings, stock, shards: this.peek(SHARDS, keys) };
      });
  }

  /** In place of the hand-back's query. */
  findDueAllocations() {
    const allocations = [...this.created.values()].filter(({ source }) => source);
    return this.findItems(allocations.map(({ sku }) => sku)).flatMap(
      ({ settings: { sku, source, closesAt }, shards }) => {
        const isDue =
          (closesAt !== null && closesAt <= this.now) || this.peek(ITEMS, [{ id: source.itemId }])[0].short > 0;
        return isDue && shards.some(({ available }) => available > 0) ? { sku, sourceId: source.itemId } : [];
      },
    );
  }

  findOverdueHolds(page) {
    const { now } = this;
    const overdue = [...this.holds.values()].filter(({ expiresAt }) => expiresAt <= now).sort(byDeadline);
    const holds =
      "after" in page
        ? overdue.filter((hold) => !page.after || byDeadline(hold, page.after) > 0)
        : overdue.filter(({ expiresAt }) => page.since === null || expiresAt > page.since).reverse();
    return holds.slice(0, page.limit).map(({ id, userId, lines, expiresAt }) => copy({ id, userId, lines, expiresAt }));
  }
}
