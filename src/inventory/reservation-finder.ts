import { validate as isUuid } from "uuid";
import { StockgateError } from "../domain/errors.js";
import type { StoredReservation } from "../domain/records.js";
import type { Pool } from "../mysql/pool.js";
import { findReservations } from "../mysql/reservation-queries.js";
import { Lane } from "./lane.js";

type Lookup = { weight: 1; id: string; resolve(found: StoredReservation | null): void; reject(error: unknown): void };

/** Finds reservations by id, with one statement for all who ask at once. */
export class ReservationFinder {
  private readonly lane = new Lane<Lookup>((lookups) => this.serve(lookups));
  private waiting = 0;

  constructor(
    private readonly pool: Pool,
    private readonly maxWaiting: number,
  ) {}

  async find(id: string): Promise<StoredReservation | null> {
    if (!isUuid(id)) return null;
    if (this.waiting >= this.maxWaiting) throw new StockgateError("busy", "Too many calls are waiting. Try again.");
    this.waiting += 1;
    try {
      return await new Promise((resolve, reject) => this.lane.push({ weight: 1, id, resolve, reject }));
    } finally {
      this.waiting -= 1;
    }
  }

  private async serve(lookups: Lookup[]): Promise<void> {
    try {
      const found = await this.pool.one(findReservations(lookups.map((lookup) => lookup.id)));
      const byId = new Map(found.map((stored) => [stored.id, stored]));
      for (const { id, resolve } of lookups) resolve(byId.get(id.toLowerCase()) ?? null);
    } catch (error) {
      // Those behind would each wait out the same failure in turn.
      for (const { reject } of [...lookups, ...this.lane.takeAll()]) reject(error);
    }
  }
}
