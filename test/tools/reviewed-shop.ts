import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, inject } from "vitest";
import { ConnectionPool } from "../../src/platform/mysql/connection-pool.js";
import { toDriverOptions } from "../../src/platform/mysql/target.js";
import { splitStatements, textOf } from "../../src/tools/common/sql-tokens.js";
import { reviewSql } from "../../src/tools/sql-review/review-sql.js";
import { createScratchDatabase } from "../support/scratch-database.js";

export const LEVELS = ["repeatable read", "read committed"];

export const pathOfSample = (name) => join(import.meta.dirname, "sql", name);
export const sample = (name) => readFileSync(pathOfSample(name), "utf8");
export const statementsIn = (text) => splitStatements(text).map(({ tokens }) => textOf(tokens));
export const verdictOf = ({ status, findings, reason }) =>
  reason ?? (findings.map(({ rule }) => rule).join(" ") || status);

/** The tables of `sql/schema.sql`, most with 2,000 rows. */
export function useReviewedShop() {
  let pool: ConnectionPool;
  const shop = {
    /** Reviews each text as a file of its own, and returns the statements. */
    async review(texts, isolation = "repeatable read") {
      const files = [texts].flat().map((text, position) => ({ name: `${position + 1}.sql`, text }));
      return (await reviewSql(pool, files, isolation)).statements;
    },
  };
  beforeAll(async () => {
    Object.assign(shop, await createScratchDatabase(inject("servers")));
    const connection = await shop.pool.getConnection();
    for (const statement of statementsIn(sample("schema.sql"))) await connection.query(statement);
    connection.release();
    pool = new ConnectionPool(toDriverOptions(shop.urls.mysql), 2);
  });
  afterAll(async () => {
    await pool?.close();
    await shop.drop?.();
  });
  return shop;
}
