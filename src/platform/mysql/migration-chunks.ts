import { type Query, select } from "./query.js";

const HEADING = /^-- (\d+) rows of (`\w+`) at a time\.$/m;
/** Sorts after every id of 16 bytes. */
const END = "ff".repeat(17);

type Chunk = { text: string; rowsBefore: number };

/**
 * A statement under such a heading runs once for each range of the table's binary `id`, from `@after` to `@last`, so
 * that no transaction grows with the table. It must be safe to repeat: after a kill it starts at the first range again.
 */
export async function* chunksOf(
  statement: string,
  send: (query: Query<string[]>) => Promise<string[]>,
): AsyncGenerator<Chunk> {
  const [, size, table] = HEADING.exec(statement) ?? [];
  if (!table) return yield { text: statement, rowsBefore: 0 };
  for (let after = "", rowsBefore = 0; after !== END; rowsBefore += Number(size)) {
    const findLast = `select hex(id) as last from ${table} where id > x'${after}' order by id limit ${Number(size) - 1}, 1`;
    const [last = END] = await send(select(findLast, (row: { last: string }) => row.last));
    yield { text: statement.replaceAll("@after", `x'${after}'`).replaceAll("@last", `x'${last}'`), rowsBefore };
    after = last;
  }
}
