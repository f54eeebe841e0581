import type { Duplex } from "node:stream";
import type { FieldPacket, PoolConnection, QueryOptions } from "mysql2";
import { StoreFailure } from "../../ledger/failure.js";
import { failureOf } from "./failure.js";
import type { Query } from "./query.js";
import type { ReadLimit } from "./read-limit.js";

const PACKET_HEAD_BYTES = 16;

type Results<Queries> = { -readonly [Index in keyof Queries]: Queries[Index] extends Query<infer R> ? R : never };

/** One checked-out connection. */
export class Session {
  /** The server's `max_allowed_packet`. */
  packetLimit = Number.POSITIVE_INFINITY;
  readLimit: ReadLimit | undefined;
  private failure: StoreFailure | null = null;
  private readonly interrupts = new Set<(failure: StoreFailure) => void>();
  private deadline: { at: number; failure: () => StoreFailure } | undefined;
  private timer: NodeJS.Timeout | undefined;
  private timerAt = Number.POSITIVE_INFINITY;
  private reusable = true;
  private preamble: readonly Query<unknown>[] = [];

  constructor(
    readonly connection: PoolConnection,
    private readonly noReply: () => StoreFailure,
  ) {}

  get broken(): boolean {
    return this.failure !== null;
  }

  /** Abandons the session in `timeoutMs`, in place of any earlier deadline. */
  setDeadline(timeoutMs: number, failure = this.noReply): void {
    const at = performance.now() + timeoutMs;
    const isSooner = at < this.timerAt;
    this.deadline = { at, failure };
    // Most deadlines are later than the last and are never reached, so they share its timer.
    if (isSooner) this.watchDeadline(timeoutMs);
  }

  /** The connection has been changed in a way that its next user must not meet. */
  closeAfterUse(): void {
    this.reusable = false;
  }

  end(): void {
    clearTimeout(this.timer);
    if (!this.reusable) this.abandon(new StoreFailure("connection", "The connection was closed after use."));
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
    const { preamble } = this;
    const all = [...preamble, ...queries];
    const { readLimit } = this;
    const renewals = all.map(({ sql }) => sql && readLimit?.renewalFor(sql));
    const statements = all.flatMap(({ sql }, index) => (renewals[index] ? [renewals[index], sql] : (sql ?? [])));
    this.preamble = [];
    const text = statements.join(";\n");
    // The server would close the connection, which looks the same as its going away.
    if (Buffer.byteLength(text) + PACKET_HEAD_BYTES > this.packetLimit) {
      throw new StoreFailure("statement", "A statement is larger than MySQL's max_allowed_packet. Raise that.");
    }
    const [reply] = statements.length === 0 ? [[]] : await this.exchange(text, this.explain);
    const results = statements.length === 1 ? [reply] : (reply as unknown[]);
    const values = all.map((query, index) => {
      if (renewals[index]) results.shift();
      return query.read(query.sql ? results.shift() : []);
    });
    return values.slice(preamble.length) as Results<Queries>;
  }

  /** A user's statement, with the driver's own reply and error. */
  passThrough(statement: QueryOptions, values: unknown[]): Promise<[unknown, FieldPacket[]]> {
    return this.exchange({ ...statement, values }, (error) => error);
  }

  /** Between statements nothing else notices a lost connection. Returns the function that ends the watch. */
  watchForLoss(onLost?: (failure: StoreFailure) => void): () => void {
    const lose = (): void => {
      const failure = new StoreFailure("connection", "MySQL closed the connection.");
      this.abandon(failure);
      onLost?.(failure);
    };
    this.connection.on("error", lose).on("end", lose);
    return () => void this.connection.off("error", lose).off("end", lose);
  }

  /** Waits for something other than MySQL, and throws if the connection was lost meanwhile. */
  async idleUntil<Value>(other: Promise<Value>): Promise<Value> {
    const value = await other.finally(this.watchForLoss());
    if (this.failure) throw this.failure;
    return value;
  }

  /** Drops the connection, which makes the server roll back, and fails the statement in flight. */
  abandon(failure: StoreFailure): void {
    if (this.failure) return;
    this.failure = failure;
    dropConnection(this.connection);
    for (const interrupt of this.interrupts) interrupt(failure);
  }

  private readonly explain = (_error: Error, failure: StoreFailure): Error =>
    (failure.code === "ER_QUERY_TIMEOUT" && this.readLimit?.overrun()) || failure;

  private watchDeadline(inMs: number): void {
    clearTimeout(this.timer);
    this.timerAt = performance.now() + inMs;
    const watched = this.deadline;
    this.timer = setTimeout(
      () => {
        if (!this.deadline) return;
        if (this.deadline === watched) this.abandon(this.deadline.failure());
        else this.watchDeadline(this.deadline.at - performance.now());
      },
      Math.max(0, inMs),
    );
  }

  private exchange(
    statement: QueryOptions | string,
    toThrow: (error: Error, failure: StoreFailure) => Error,
  ): Promise<[unknown, FieldPacket[]]> {
    return new Promise((resolve, reject) => {
      if (this.failure) return reject(this.failure);
      this.interrupts.add(reject);
      this.connection.query(statement as QueryOptions, (error, result, fields) => {
        this.interrupts.delete(reject);
        if (!error) return resolve([result, fields]);
        const failure = failureOf(error);
        if (failure.kind === "connection") this.abandon(failure);
        reject(toThrow(error, failure));
      });
    });
  }
}

/** mysql2's `destroy` only half-closes the socket, which stays open for as long as the other end is silent. */
export function dropConnection(connection: PoolConnection): void {
  connection.destroy();
  (connection as unknown as { stream: Duplex }).stream.destroy();
}
