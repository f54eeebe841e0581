import { StoreFailure } from "../../ledger/failure.js";
import { type Query, query, toIsoTime } from "../../platform/mysql/query.js";

const SALT = "(select hex(left(secret, 12)) from sg_secrets where name = 'keys') as salt";

/** What the database's digests of users and keys are salted with. */
export const readSalt: Query<string> = query(`select ${SALT}`, (rows) => (rows as [{ salt: string }])[0].salt);

/** As `readClock`. It fails in a database that has another salt, where this process would find no key and store wrong ones. */
export function readClockUnder(salt: string): Query<string> {
  return query(`select utc_timestamp(3) as now, ${SALT}`, (rows) => {
    const [row] = rows as [{ now: string; salt: string }];
    if (row.salt === salt) return toIsoTime(row.now);
    throw new StoreFailure(
      "statement",
      "The database has been replaced since this gateway started. Restart the gateway.",
    );
  });
}
