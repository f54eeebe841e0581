import type { Session } from "../../../platform/mysql/session.js";
import { readTableShape, type TableShape } from "../catalog-queries.js";
import type { Token } from "../sql-tokens.js";
import { columnOf, ownerOf, type Scope, type Table } from "./column-tests.js";
import type { Comparison } from "./sql-conditions.js";
import { findInsertion, type Insertion } from "./sql-inserts.js";
import { isConstant, type Operand } from "./sql-operands.js";
import { findSearches, type Isolation, type Search } from "./sql-searches.js";
import { parseStatement, Unreviewable } from "./sql-tree.js";
import { type Access, chooseAccesses } from "./table-access.js";

export type StatementContext = { database: string; isolation: Isolation; changingFunctions: ReadonlySet<string> };

/** `accesses` are the best that the indexes allow, in the order of reading. */
export type ResolvedSearch = { search: Search; scope: Scope; accesses: Access[] };
export type ResolvedStatement = { insertion: (Insertion & { shape: TableShape }) | null; searches: ResolvedSearch[] };

const READABLE_KINDS = ["Query", "Insert", "Update", "Delete", "Set"];

/** Fits a statement to its tables, or throws `Unreviewable`. It reads only the catalogue, so it waits for no lock. */
export async function resolveStatement(
  session: Session,
  tokens: readonly Token[],
  context: StatementContext,
): Promise<ResolvedStatement> {
  const tree = await parseStatement(tokens);
  if (!READABLE_KINDS.some((kind) => kind in tree)) {
    throw new Unreviewable("Only SELECT, INSERT, REPLACE, UPDATE and DELETE can be reviewed.");
  }
  const written = findInsertion(tree);
  const insertion = written && { ...written, shape: await shapeOf(session, written.path, context) };
  const searches: ResolvedSearch[] = [];
  for (const found of findSearches(tree, context.isolation)) {
    const tables: Table[] = [];
    for (const source of found.sources) {
      tables.push({ ...source, shape: source.path && (await shapeOf(session, source.path, context)) });
    }
    const { changingFunctions } = context;
    const scope = { tables: settleTargets(found, tables), isNested: found.isNested, changingFunctions };
    const search = { ...found, condition: found.condition.map((branch) => withImplied(branch, scope)) };
    const accesses = chooseAccesses(search, scope);
    refuseDoubtfulScan({ search, scope, accesses });
    searches.push({ search, scope, accesses });
  }
  return { insertion, searches };
}

async function shapeOf(session: Session, path: readonly string[], { database }: StatementContext): Promise<TableShape> {
  const [name = "", schema = database] = path.toReversed();
  const shape = await readTableShape(session, { schema, name });
  if (!shape) throw new Unreviewable(`There is no table ${name} in ${schema}, or the user lacks SELECT on it.`);
  if (shape.engine === null) throw new Unreviewable(`${name} is a view. Write the statement on the tables behind it.`);
  return shape;
}

export function assignmentsTo(table: Table, { assignments }: Search): Search["assignments"] {
  return assignments.filter((each) => (each.table ?? table.alias) === table.alias && columnOf(table, each.name));
}

/** Only the tables' columns tell which of them a joined UPDATE writes to. It share-locks the others. */
function settleTargets(search: Search, tables: Table[]): Table[] {
  const targets = tables.filter((table) => assignmentsTo(table, search).length > 0);
  if (targets.length === 0) return tables;
  return tables.map((table) => (table.lock && !targets.includes(table) ? { ...table, lock: "share" } : table));
}

function refuseDoubtfulScan({ search, scope, accesses }: ResolvedSearch): void {
  if (search.possible.length === 0) return;
  const scansIn = (all: Access[]): number =>
    all.filter(({ table, lookup }) => table.lock && lookup.match === "scan").length;
  const condition = search.condition.map((branch) => [...branch, ...search.possible]);
  if (scansIn(chooseAccesses({ ...search, condition }, { ...scope, isNested: true })) >= scansIn(accesses)) return;
  throw new Unreviewable(
    "Whether it scans a table depends on how MySQL joins its subquery. Write it as a JOIN, or check it with EXPLAIN.",
  );
}

const CARRIED = ["=", "in", "between", "<", "<=", ">", ">="];

/** MySQL passes values along equal columns: `a.id = b.a_id AND b.a_id = 3` lets it start from either table. */
function withImplied(branch: readonly Comparison[], scope: Scope): Comparison[] {
  const nameOf = ({ isColumn, columns: [column] }: Operand): string | null => {
    const owner = isColumn && column && ownerOf(column, { ...scope, isNested: true });
    return owner ? JSON.stringify([owner.alias, column.name]) : null;
  };
  const equalities = branch.filter(({ operator, values: [value] }) => operator === "=" && value && nameOf(value));
  const fixed = branch.filter(
    ({ operator, values, onlyFor }) => !onlyFor && CARRIED.includes(operator) && values.every(isConstant),
  );
  const implied = fixed.flatMap((origin) => {
    const carried: Comparison[] = [];
    const reached = new Set([nameOf(origin.subject)]);
    // The loop also visits what it adds to the set.
    for (const column of reached) {
      for (const { subject, values, onlyFor } of equalities) {
        const name = nameOf(subject);
        if (onlyFor || !name || reached.has(name) || !values.some((value) => nameOf(value) === column)) continue;
        reached.add(name);
        carried.push({ ...origin, subject, isImplied: true });
      }
    }
    return carried;
  });
  return [...branch, ...implied];
}
