import { binary, mysqlTable } from "drizzle-orm/mysql-core";
import { exact, NAME } from "../../platform/mysql/columns.js";
/** An erasure that has begun, so that another run can finish it. */
export const erasures = mysqlTable("sg_erasures", {
  userDigest: binary("user_digest", { length: 16 }).primaryKey(),
  alias: exact("alias", NAME).notNull(),
});
