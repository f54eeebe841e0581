import { type SQL, sql } from "drizzle-orm";
import type { Presence } from "../../engine/ports.js";
import type { ConnectionPool } from "./connection-pool.js";
import { type Query, query, write } from "./query.js";

const TIMEOUT_MS = 1000;

/**
 * Differs between a server and a copy of its data folder, which has the same `server_uuid`, by the machine, its network
 * card and the second in which the server started. It only keeps Redis's keys apart, so a clash would cost only speed.
 */
export const SERVER_RUN = `left(sha2(concat_ws(' ', @@server_uuid, database(), @@hostname, @@port, hex(@@datadir),
  right(uuid(), 12), uuid_short() >> 24), 256), 12)`;

const readServerRun: Query<string> = query(`select ${SERVER_RUN} as run`, (rows) => (rows as [{ run: string }])[0].run);

/** Named locks belong to the whole server, and a copy of the database may be on the same one. */
const lockOf = (address: string): SQL => sql`concat('stockgate:', left(sha2(concat(database(), ${address}), 256), 48))`;

/** Presence is a named lock, which lives only in the server's memory: no snapshot, dump or replica has it. */
export class MysqlPresence implements Presence {
  private readonly shown = new Set<string>();

  /** The locks last as long as the pool's connection. */
  constructor(private readonly pool: ConnectionPool) {}

  async show(address: string): Promise<void> {
    this.shown.add(address);
    await this.renew();
  }

  isHere(address: string): Promise<boolean> {
    const read = (rows: unknown): boolean => (rows as [{ holder: number | null }])[0].holder !== null;
    const ask = query(sql`select is_used_lock(${lockOf(address)}) as holder`, read);
    return this.pool.read((session) => session.one(ask), TIMEOUT_MS);
  }

  /** Takes the locks again if their connection was lost. Returns `SERVER_RUN`. */
  async renew(): Promise<string> {
    const takes = Array.from(this.shown, lockOf).map((lock) =>
      write(sql`do coalesce(is_used_lock(${lock}), get_lock(${lock}, 0))`),
    );
    const [run] = await this.pool.read((session) => session.all([readServerRun, ...takes]), TIMEOUT_MS);
    return run;
  }
}
