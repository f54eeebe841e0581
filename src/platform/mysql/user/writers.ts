import { sql } from "drizzle-orm";
import { StockgateError } from "../../../ledger/errors.js";
import { groupBy } from "../../../ledger/group-by.js";

import { WriterFailure, type WriterWork } from "../../../ledger/writers.js";
import { type ConnectionPool, OWN_CONVENTIONS } from "../connection-pool.js";
import { type Query, write } from "../query.js";
import type { Session } from "../session.js";
import { killTagged, takeTag } from "./connection-tags.js";
import { CallbackRun } from "./run-callback.js";
import { Thrown } from "./thrown.js";
import type { UserDrizzle } from "./user-drizzle.js";

/** For all of a round's writers. Several calls get less, since finding the one that hangs takes several rounds. */
const LIMIT_MS = { oneCall: 1000, several: 500 };

type AnyWriter = (tx: never, changes: never[]) => unknown;

const restoreConventions = write(`set ${OWN_CONVENTIONS}`);

export class Writers {
  readonly names: readonly string[];

  constructor(
    private readonly byName: ReadonlyMap<string, AnyWriter>,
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
            const changes = some.map(({ subject, json }) => ({
              reservation: structuredClone(subject),
              data: JSON.parse(json),
            }));
            await this.byName.get(name)?.(tx as never, changes as never[]);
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
  const passes = groupBy(work, ({ name, subject: { id } }) => {
    const before = latest.get(id) ?? { name, pass: 0 };
    const pass = before.pass + Number(before.name !== name);
    latest.set(id, { name, pass });
    return pass;
  });
  return [...passes.values()].flatMap((some) => [...groupBy(some, ({ name }) => name)]);
}
