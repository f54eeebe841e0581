import { AsyncResource } from "node:async_hooks";
import { EventEmitter } from "node:events";
import type { Connection } from "mysql2";

export type Send = (text: string) => Promise<unknown>;

type Method = (...args: unknown[]) => unknown;
type Hold = { turns: (() => Promise<void> | undefined)[]; query: Method; execute: Method };

const ENDS_TRANSACTION = /^\s*(?:commit|rollback|begin|start)\b/i;

const holds = new WeakMap<Connection, Hold>();

/**
 * Gives `work` a connection of the user's to itself. What others send on it meanwhile waits, in order: a COMMIT or
 * ROLLBACK between two of our statements would leave the rest to run without their locks.
 */
export function holdConnection<Result>(connection: Connection, work: (send: Send) => Promise<Result>): Promise<Result> {
  const earlier = holds.get(connection);
  const hold = earlier ?? { turns: [], query: connection.query as Method, execute: connection.execute as Method };
  const send: Send = (text) =>
    new Promise((resolve, reject) => {
      hold.query.call(connection, text, (error: Error | null, rows: unknown) =>
        error ? reject(error) : resolve(rows),
      );
    });
  const result = new Promise<Result>((resolve, reject) => {
    const turn = (): Promise<void> => work(send).then(resolve, reject);
    // A turn that waits would otherwise run in the async context of the first.
    hold.turns.push(earlier ? AsyncResource.bind(turn) : turn);
  });
  if (!earlier) void takeTurns(connection, hold);
  return result;
}

async function takeTurns(connection: Connection, hold: Hold): Promise<void> {
  const { turns, query, execute } = hold;
  const deferred =
    (method: Method): Method =>
    (...args) => {
      const callback = args.at(-1);
      const hasCallback = typeof callback === "function";
      // A stream has to be returned now. `commit()` and `rollback()` may have no callback either, and must wait.
      if (!hasCallback && !ENDS_TRANSACTION.test(Object(args[0]).sql ?? args[0])) return method.apply(connection, args);
      turns.push(
        AsyncResource.bind(() => {
          try {
            method.apply(connection, args);
          } catch (error) {
            if (hasCallback) callback(error);
          }
          return undefined;
        }),
      );
      // Sequelize calls an emitter's method on what a query returns.
      return new EventEmitter();
    };
  holds.set(connection, hold);
  Object.assign(connection, { query: deferred(query), execute: deferred(execute) });
  for (let turn = turns.shift(); turn; turn = turns.shift()) await turn();
  Object.assign(connection, { query, execute });
  holds.delete(connection);
}
