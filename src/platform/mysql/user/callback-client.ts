import { Readable } from "node:stream";
import type { QueryOptions } from "mysql2";
import { codeOf, invalidRequest, StockgateError } from "../../../ledger/errors.js";
import { StoreFailure } from "../../../ledger/failure.js";
import { failureOf } from "../failure.js";
import type { Session } from "../session.js";
import type { Send } from "./hold-connection.js";

/** MySQL runs what is in a comment that starts with an exclamation mark. */
const LEADING_COMMENTS = /^(?:\s|\/\*!\d*|\/\*.*?\*\/|(?:--|#)[^\n]*)*/s;
const ENDS_TRANSACTION =
  /^(?:begin|start|commit|rollback(?!\s+(?:work\s+)?to\b)|(?:create|drop)(?!\s+temporary\b)|alter|truncate|rename|lock|unlock|analyze|optimize|repair|check|flush|grant|revoke|set\b.*\bautocommit)\b/is;
const QUOTED = /'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`|\/\*(?!!).*?\*\/|(?:--\s|#)[^\n]*/gs;
const SECOND_STATEMENT = /;\s*\S/;
const CHANGES_SESSION = /^(?:set|use|create)\b/i;
/** Their text does not show what they do. */
const RUNS_STORED_SQL = /^(?:call|execute)\b/i;
/** After these InnoDB has rolled back everything, or has if `innodb_rollback_on_timeout` is on. */
const ROLLS_BACK = new Set(["ER_LOCK_DEADLOCK", "ER_LOCK_WAIT_TIMEOUT", "ER_LOCK_TABLE_FULL"]);

/** What Drizzle takes for a mysql2 connection. It lets statements through only while the transaction lasts. */
export class CallbackClient {
  private last: Promise<unknown> = Promise.resolve();
  private pending = 0;
  private accepting = true;
  private stoppedBy: Error | null = null;
  private endWatch: (() => void) | undefined;

  /** `onEnded` hears that MySQL has ended the transaction, and must call `stop`. */
  constructor(
    private readonly session: Session,
    private readonly onEnded: (failure: StoreFailure | StockgateError) => void,
  ) {}

  /** Must be followed by `stop`. */
  start(): void {
    this.endWatch = this.session.watchForLoss(this.onEnded);
  }

  showLife(): void {
    if (!this.busy) this.query("do 0").catch(() => {});
  }

  get busy(): boolean {
    return this.pending > 0;
  }

  /** One at a time, so that a statement which was queued behind a deadlock is never sent. */
  query(statement: QueryOptions | string, values?: unknown[]): Promise<[unknown, unknown]> {
    const options = typeof statement === "string" ? { sql: statement } : statement;
    return this.inTurn(() => this.send(options, values ?? (options.values as unknown[])));
  }

  /** As `holdConnection`: nothing else is sent, not even the COMMIT, until `work` has ended. */
  hold<Result>(work: (send: Send) => Promise<Result>): Promise<Result> {
    return this.inTurn(() => work(async (sql) => (await this.send({ sql }, []))[0]));
  }

  execute(statement: string, values: unknown[]): Promise<[unknown, unknown]> {
    return this.query(statement, values);
  }

  /** For `iterator()`. The rows are read whole, since a stream left half read would block the COMMIT. */
  get connection(): { query(statement: QueryOptions, values: unknown[]): { stream(): Readable } } {
    const client = this;
    async function* rowsOf(statement: QueryOptions, values: unknown[]): AsyncGenerator<unknown> {
      yield* (await client.query(statement, values))[0] as unknown[];
    }
    return { query: (statement, values) => ({ stream: () => Readable.from(rowsOf(statement, values)) }) };
  }

  /** Takes no more statements, and waits for those that the callback began without awaiting them. */
  async finish(): Promise<void> {
    this.accepting = false;
    if (this.busy) await this.last.catch(() => {});
  }

  /** Sends nothing more. Statements fail with the first `reason` given. */
  stop(reason?: Error): void {
    this.accepting = false;
    this.stoppedBy ??= reason ?? (this.busy ? usedTooLate() : null);
    this.endWatch?.();
  }

  private inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    if (!this.accepting) return Promise.reject(this.stoppedBy ?? usedTooLate());
    const run = (): Promise<Result> => work().finally(() => this.pending--);
    this.pending += 1;
    const result = this.pending === 1 ? run() : this.last.then(run, run);
    this.last = result;
    return result;
  }

  private async send(statement: QueryOptions, values: unknown[]): Promise<[unknown, unknown]> {
    try {
      if (this.stoppedBy) throw this.stoppedBy;
      const text = statement.sql.replace(LEADING_COMMENTS, "");
      if (ENDS_TRANSACTION.test(text)) {
        throw invalidRequest("tx", "cannot run a statement that ends the transaction, since that would free the lock");
      }
      // A writer's connection would run them all.
      if (
        text.includes(";") &&
        this.session.connection.config.multipleStatements &&
        SECOND_STATEMENT.test(text.replace(QUOTED, ""))
      ) {
        throw invalidRequest("tx", "takes one statement at a time");
      }
      if (CHANGES_SESSION.test(text)) this.session.closeAfterUse();
      if (RUNS_STORED_SQL.test(text)) return await this.sendWatched(statement, values);
      return await this.session.passThrough(statement, values);
    } catch (error) {
      if (error instanceof StoreFailure) this.onEnded(error);
      else if (this.session.broken || ROLLS_BACK.has(codeOf(error) ?? "")) {
        this.onEnded(failureOf(error as Error));
      }
      throw error;
    }
  }

  /** A savepoint lasts as long as its transaction, so it shows whether a procedure has ended that and freed the lock. */
  private async sendWatched(statement: QueryOptions, values: unknown[]): Promise<[unknown, unknown]> {
    const { session } = this;
    await session.passThrough({ sql: "savepoint sg_call" }, []);
    const reply = session.passThrough(statement, values);
    const failure = await reply.then(() => null, codeOf);
    if (session.broken || ROLLS_BACK.has(failure ?? "")) return reply;
    try {
      await session.passThrough({ sql: "release savepoint sg_call" }, []);
    } catch (error) {
      if (codeOf(error) !== "ER_SP_DOES_NOT_EXIST") throw error;
      // It may have turned autocommit on, after which no lock on this connection would hold.
      session.closeAfterUse();
      const message = "A stored procedure ended the transaction and freed the lock. Earlier writes may be committed.";
      const ended = new StockgateError("outcome_unknown", message);
      this.onEnded(ended);
      throw ended;
    }
    return reply;
  }
}

function usedTooLate(): Error {
  return invalidRequest("tx", "was used after its callback had ended. Await every statement inside the callback");
}
