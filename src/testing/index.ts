import { randomBytes } from "node:crypto";
import { sql } from "drizzle-orm";
import { validate as isUuid } from "uuid";
import { changeReservation } from "../features/sales/change-reservation.js";
import { reservations } from "../features/sales/storage/tables.js";
import type { Reservation } from "../features/sales/types.js";
import type { NoWriters } from "../gateway/call-options.js";
import { startGateway } from "../gateway/create-gateway.js";
import type { Gateway } from "../gateway/gateway.js";
import { migrate } from "../gateway/migrate.js";
import type { DataOf, GatewayOptions, WritersFor } from "../gateway/options.js";
import { invalidRequest } from "../ledger/errors.js";
import { DEFAULT_WAIT_MS } from "../ledger/values.js";
import { ConnectionPool } from "../platform/mysql/connection-pool.js";
import { toStartupError } from "../platform/mysql/failure.js";
import { uuidBytes, write } from "../platform/mysql/query.js";
import { toDriverOptions } from "../platform/mysql/target.js";
import type { AnySchema, NoSchema } from "../platform/mysql/user/user-drizzle.js";

const DDL_TIMEOUT_MS = 60_000;

/** As for `createGateway`. `redis` is left out, since it changes no answer and would keep keys after the test. */
export type TestGatewayOptions<Schema extends AnySchema, Writers> = Omit<GatewayOptions<Schema, Writers>, "mysql"> & {
  /** A URL whose user may create databases. The database that it names is not touched. Default: `MYSQL_URL`. */
  mysql?: string | undefined;
};

export type TestGateway<Schema extends AnySchema = NoSchema, Data = NoWriters> = Gateway<Schema, Data> & {
  /** The throwaway database, for your own tables and connections. */
  mysqlUrl: string;
  /** Expires a hold now, as its deadline would. */
  lapse(id: string): Promise<Reservation>;
  /** Also drops the database. */
  close(): Promise<void>;
};

/** A gateway on a new, migrated database. */
export async function createTestGateway<
  Schema extends AnySchema = NoSchema,
  Writers extends WritersFor<Schema> = WritersFor<Schema>,
>(options: TestGatewayOptions<Schema, Writers> = {}): Promise<TestGateway<Schema, DataOf<Writers>>> {
  const serverUrl = options.mysql ?? process.env.MYSQL_URL;
  if (typeof serverUrl !== "string") {
    throw invalidRequest("mysql", "or MYSQL_URL must be a URL. `stockgate dev` starts a server and prints one");
  }
  const server = new ConnectionPool(toDriverOptions(serverUrl), 1);
  const database = `stockgate_test_${randomBytes(8).toString("hex")}`;
  const mysqlUrl = serverUrl.replace(/(?<=\/\/[^/]*\/)[^?#]*/, database);
  const run = (statement: Parameters<typeof write>[0]): Promise<void> =>
    server.use(DDL_TIMEOUT_MS, (session) => session.one(write(statement)));
  const drop = (): Promise<void> => run(`drop database if exists ${database}`).finally(() => server.close());

  try {
    await run(`create database ${database}`);
    await migrate({ mysql: mysqlUrl });
    const { gateway, engine } = await startGateway<Schema, Writers>({ ...options, mysql: mysqlUrl, redis: null });
    let closed: Promise<void> | undefined;
    return {
      ...gateway,
      mysqlUrl,
      async lapse(id) {
        if (!isUuid(id)) throw invalidRequest("id", "must be the id of a hold");
        await run(sql`update ${sql.identifier(database)}.${reservations} set expires_at = utc_timestamp(3)
          where id = ${uuidBytes(id)} and status = 'held'`);
        const result = await changeReservation(engine, id, { kind: "expire" }, DEFAULT_WAIT_MS);
        // The sweep may have been first.
        if ("reservation" in result && result.reservation.status === "expired") return result.reservation;
        throw invalidRequest("id", "must be the id of a hold");
      },
      close: () => {
        closed ??= gateway.close().finally(drop);
        return closed;
      },
    };
  } catch (error) {
    await drop().catch(() => {});
    throw toStartupError(error);
  }
}
