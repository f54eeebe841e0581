import { Column, noopEncoder, Param, SQL, type SQLChunk, StringChunk, sql, Table } from "drizzle-orm";
import { MySqlDialect } from "drizzle-orm/mysql-core";
import type { PoolConnection } from "mysql2";

const dialect = new MySqlDialect();
const names = new WeakMap<Table | Column, string>();

/**
 * A statement as it is sent, with its values escaped by the driver. Drizzle tests each part against a dozen classes,
 * which is a tenth of a lone sale's time, so it is asked only about the rarer kinds of part.
 */
export function statementText(statement: SQL, driver: Pick<PoolConnection, "format">): string {
  function byDrizzle(chunk: SQLChunk): string {
    const query = dialect.sqlToQuery(sql`${chunk}`);
    return driver.format(query.sql, query.params);
  }
  function textOf(chunk: SQLChunk): string {
    if (chunk === undefined) return "";
    if (chunk instanceof StringChunk) return chunk.value.join("");
    if (chunk instanceof SQL) return chunk.queryChunks.map(textOf).join("");
    if (typeof chunk !== "object" || Buffer.isBuffer(chunk)) return driver.format("?", [chunk]);
    if (chunk instanceof Param && chunk.encoder === noopEncoder) return driver.format("?", [chunk.value]);
    if (!(chunk instanceof Table || chunk instanceof Column)) return byDrizzle(chunk);
    const name = names.get(chunk) ?? byDrizzle(chunk);
    names.set(chunk, name);
    return name;
  }
  return textOf(statement);
}
