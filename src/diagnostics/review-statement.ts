import { readTableShape, type TableShape } from "../mysql/catalog-queries.js";
import type { Plan } from "../mysql/explain-queries.js";
import type { Session } from "../mysql/session.js";
import type { Table } from "./column-tests.js";
import { explainAccess } from "./explain-access.js";
import { checkAccess, checkEngine, checkOrder, type SqlFinding } from "./review-rules.js";
import { findSearches, type Isolation, type LockMode } from "./sql-searches.js";
import type { Token } from "./sql-tokens.js";
import { parseStatement, Unreviewable } from "./sql-tree.js";
import { chooseAccesses, type Match } from "./table-access.js";

export type ReviewContext = { database: string; isolation: Isolation; changingFunctions: ReadonlySet<string> };

/** How a statement finds the rows that it locks in one table. */
export type TableReview = {
  schema: string;
  table: string;
  lock: LockMode;
  match: Match | "insert";
  index: string | null;
  /** What EXPLAIN said, and how many rows the table has. `decides` is false where the indexes were judged instead. */
  explain: (Plan & { tableRows: number; decides: boolean }) | null;
};

export type Verdict = { tables: TableReview[]; findings: SqlFinding[] };

const REVIEWED_KINDS = ["Query", "Insert", "Update", "Delete", "Set"];

export async function reviewStatement(
  session: Session,
  tokens: readonly Token[],
  context: ReviewContext,
): Promise<Verdict> {
  refuseHiddenMeaning(tokens);
  const tree = await parseStatement(tokens);
  if (!REVIEWED_KINDS.some((kind) => kind in tree)) {
    throw new Unreviewable("Only SELECT, INSERT, REPLACE, UPDATE and DELETE can be reviewed.");
  }
  const { searches, insertsInto } = findSearches(tree, context.isolation);
  const verdict: Verdict = { tables: [], findings: [] };

  for (const path of insertsInto) {
    const shape = await shapeOf(session, path, context);
    const { schema, name: table } = shape;
    verdict.tables.push({ schema, table, lock: "exclusive", match: "insert", index: null, explain: null });
    verdict.findings.push(...checkEngine(shape));
  }
  for (const search of searches) {
    const tables: Table[] = [];
    for (const source of search.sources) {
      tables.push({ ...source, shape: source.path && (await shapeOf(session, source.path, context)) });
    }
    const accesses = chooseAccesses(search, { ...context, tables, isNested: search.isNested });
    for (const access of accesses) {
      const { shape, lock } = access.table;
      if (!shape || !lock) continue;
      verdict.findings.push(...checkEngine(shape));
      // Even EXPLAIN waits for another engine's table lock.
      if (shape.engine !== "InnoDB") continue;
      const explained = await explainAccess(session, access, shape, search);
      const { lookup, plan, tableRows, planDecides: decides } = explained;
      const found = { match: lookup.match, index: lookup.index?.name ?? null };
      verdict.tables.push({
        schema: shape.schema,
        table: shape.name,
        lock,
        ...found,
        explain: { ...plan, tableRows, decides },
      });
      verdict.findings.push(...checkAccess(explained, shape, context.isolation));
    }
    verdict.findings.push(...checkOrder(search, accesses));
  }
  return verdict;
}

function refuseHiddenMeaning(tokens: readonly Token[]): void {
  if (tokens[0]?.text.toLowerCase() === "delimiter") {
    throw new Unreviewable("Stored programs are not read. Copy their statements out, with ? for each variable.");
  }
  for (const { kind, text } of tokens) {
    if (kind === "unclosed")
      throw new Unreviewable("A quote or comment in it never closes, and takes the rest of the file.");
    if (kind === "executable")
      throw new Unreviewable("MySQL runs what is inside /*! */. Write that part as plain SQL.");
    if (kind === "hint" && /index|join_/i.test(text)) {
      throw new Unreviewable("An optimiser hint steers its plan. Write that as FORCE INDEX or STRAIGHT_JOIN.");
    }
  }
}

async function shapeOf(session: Session, path: readonly string[], { database }: ReviewContext): Promise<TableShape> {
  const [name = "", schema = database] = path.toReversed();
  const shape = await readTableShape(session, { schema, name });
  if (!shape) throw new Unreviewable(`There is no table ${name} in ${schema}, or the user lacks SELECT on it.`);
  if (shape.engine === null) throw new Unreviewable(`${name} is a view. Write the statement on the tables behind it.`);
  return shape;
}
