import { sql } from "drizzle-orm";
import { StockgateError } from "../../domain/errors.js";
import { groupBy } from "../../domain/group-by.js";
import { toReservation } from "../../domain/records.js";
import { type WriterChange, WriterFailure, type WriterWork } from "../../domain/writers.js";
import { type ConnectionPool, OWN_CONVENTIONS } from "../connection-pool.js";
import { type Query, write } from "../query.js";
import type { Session } from "../session.js";
import { killTagged, takeTag } from "./connection-tags.js";
import { CallbackRun } from "./run-callback.js";
import { Thrown } from "./thrown.js";
import type { AnySchema, LockTransaction, NoSchema, UserDrizzle } from "./user-drizzle.js";

/** For all of a round's writers. Several calls get less, since finding the one that hangs takes several rounds. */
const LIMIT_MS = { oneCall: 1000, several: 500 };

/**
 * Writes your rows in the transaction of the calls that named it. It may run again after a rollback, and in any gateway
 * that has a writer of this name, so it must write only through `tx`.
 */
export type Writer<Data = unknown, Schema extends AnySchema = NoSchema> = {
  // As a method, a writer of any one kind of data counts as a `Writer<unknown>`.
  write(tx: LockTransaction<Schema>, changes: WriterChange<Data>[]): unknown;
}["write"];

const restoreConventions = write(`set ${OWN_CONVENTIONS}`);

export class Writers {
  readonly names: readonly string[];

  constructor(
    private readonly byName: ReadonlyMap<string, Writer<unknown, AnySchema>>,
    private readonly drizzle: UserDrizzle,
    private readonly control: ConnectionPool,
  ) {
    this.names = [...byName.keys()];
  }

  /** The user's tables are written as on the user's other connections. */
  prepare({ connection }: Session): Query<void> {
    return write(sql`set time_zone = @@global.time_zone, sql_mode = @@global.sql_mode, ${takeTag(connection)}`);
  }

  /** After `prepare`. It fails with `WriterFailure`, unless the fault is MySQL's. */
  async run(session: Session, work: WriterWork): Promise<void> {
    session.sendWithNext([restoreConventions]);
    const timeoutMs = work.length === 1 ? LIMIT_MS.oneCall : LIMIT_MS.several;
    let running = "";
    try {
      await new CallbackRun(session, this.drizzle, { name: "writers", timeoutMs }, (failure) => failure).start(
        async (tx) => {
          for (const [name, some] of inRuns(work)) {
            running = name;
            const changes = some.map(({ reservation, json }) => ({
              reservation: toReservation(reservation),
              data: JSON.parse(json),
            }));
            await this.byName.get(name)?.(tx as never, changes);
          }
        },
      );
    } catch (error) {
      if (session.broken) await killTagged(this.control, session.connection);
      if (error instanceof Thrown) throw new WriterFailure(error.error, false);
      if (!(error instanceof StockgateError)) throw error;
      if (error.code !== "timeout") throw new WriterFailure(error, false);
      const message = `The writer "${running}" ran for longer than ${timeoutMs} ms. Nothing was changed.`;
      throw new WriterFailure(new StockgateError("timeout", message), true);
    }
  }
}

/** One run for each writer, except that one reservation's changes keep their order from one writer to another. */
function inRuns(work: WriterWork): [name: string, work: WriterWork][] {
  const latest = new Map<string, { name: string; pass: number }>();
  const passes = groupBy(work, ({ name, reservation: { id } }) => {
    const before = latest.get(id) ?? { name, pass: 0 };
    const pass = before.pass + Number(before.name !== name);
    latest.set(id, { name, pass });
    return pass;
  });
  return [...passes.values()].flatMap((some) => [...groupBy(some, ({ name }) => name)]);
}
