import type { Duplex } from "node:stream";
import { MySqlDialect } from "drizzle-orm/mysql-core";
import type { PoolConnection } from "mysql2";
import { MysqlFailure } from "./failure.js";
import type { Query } from "./query.js";

type Results<Queries> = { -readonly [Index in keyof Queries]: Queries[Index] extends Query<infer R> ? R : never };

const dialect = new MySqlDialect();

/** One checked-out connection. */
export class Session {
  private failure: MysqlFailure | null = null;
  private interrupt: ((failure: MysqlFailure) => void) | null = null;
  private preamble: readonly Query<unknown>[] = [];

  constructor(private readonly connection: PoolConnection) {}

  get broken(): boolean {
    return this.failure !== null;
  }

  /** Sends these with the next statement, which saves them a round trip of their own. */
  sendWithNext(queries: readonly Query<unknown>[]): void {
    this.preamble = queries;
  }

  async one<Result>(query: Query<Result>): Promise<Result> {
    const [result] = await this.all([query]);
    return result;
  }

  /** Runs the queries in order in one round trip. MySQL stops at the first that fails. */
  async all<const Queries extends readonly Query<unknown>[]>(queries: Queries): Promise<Results<Queries>> {
    const skipped = this.preamble.filter(({ sql }) => sql).length;
    const statements = [...this.preamble, ...queries].flatMap(({ sql }) => (sql ? [dialect.sqlToQuery(sql)] : []));
    this.preamble = [];
    const text = statements.map(({ sql, params }) => this.connection.format(sql, params)).join(";\n");
    const reply = statements.length === 0 ? [] : await this.send(text);
    const results = (statements.length === 1 ? [reply] : (reply as unknown[])).slice(skipped);
    return queries.map((query) => query.read(query.sql ? results.shift() : [])) as Results<Queries>;
  }

  /** Drops the connection, which makes the server roll back, and fails the statement in flight. */
  abandon(failure: MysqlFailure): void {
    if (this.failure) return;
    this.failure = failure;
    dropConnection(this.connection);
    this.interrupt?.(failure);
  }

  private send(text: string): Promise<unknown> {
    return new Promise((resolve, reject) => {
      if (this.failure) return reject(this.failure);
      this.interrupt = reject;
      this.connection.query(text, (error, result) => {
        if (!error) return resolve(result);
        const failure = MysqlFailure.ofStatement(error);
        if (failure.kind === "connection") this.abandon(failure);
        reject(failure);
      });
    });
  }
}

/** mysql2's `destroy` only half-closes the socket, which stays open for as long as the other end is silent. */
export function dropConnection(connection: PoolConnection): void {
  connection.destroy();
  (connection as unknown as { stream: Duplex }).stream.destroy();
}
