import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import mysql from "mysql2";

// The digests in `sg_keys`, as SQL. They are keyed by the database's secret, so nobody can aim for another's. Two that
// agree in their first 4 bytes only share a page. All 12 agreeing is not to be expected in 10^12 rows.

const SALT = "(select hex(left(secret, 12)) from sg_secrets where name = 'keys')";

const saltedHex = (text: string, bytes: number): string => `left(sha2(concat(${SALT}, ${text}), 256), ${2 * bytes})`;

export const totalDigest = (userId: string): string => `unhex(${saltedHex(userId, 12)})`;

export const keyDigest = (userId: string, key: string): string =>
  `unhex(concat(${saltedHex(userId, 4)}, ${saltedHex(`${userId}, '\\n', ${key}`, 8)}))`;

/** True of the `digest` of all the user's rows, and of a few other users'. */
export function isNearUser(userId: string): SQL {
  const bound = (filler: string): string =>
    `unhex(concat(${saltedHex(mysql.escape(userId), 4)}, '${filler.repeat(16)}'))`;
  return sql.raw(`digest between ${bound("0")} and ${bound("f")}`);
}
