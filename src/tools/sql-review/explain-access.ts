import type { Session } from "../../platform/mysql/session.js";
import type { Table } from "../common/statement/column-tests.js";
import type { ResolvedSearch } from "../common/statement/resolve-statement.js";
import { type Access, accessTo, lookUp, scanOf } from "../common/statement/table-access.js";
import { buildProbe } from "./build-probe.js";
import { type ExplainRow, estimateRows, explain } from "./explain-queries.js";

/** Below this, MySQL scans because that is cheap, and its plan says nothing about the table once it has grown. */
const TELLING_ROW_COUNT = 1000;
/** InnoDB caps its estimate of a range at half of the table, so one near that can mean every row. */
const BROAD_SHARE = 0.45;
const NO_MATCH: ExplainRow = { type: null, key: null, rows: null };

export type ExplainedAccess = Access & {
  plan: ExplainRow;
  tableRows: number;
  /** False where the plan rests on a small table or on made-up values, and the indexes decide. */
  planDecides: boolean;
  /** It goes by an index, but through so much of the table that it counts as a scan. */
  isBroad: boolean;
  /** A LIMIT can end its walk. */
  mayStopEarly: boolean;
  /** The key that it spells out matches no row of a table of some size. */
  findsNothing: boolean;
};

type Evidence = { plan: ExplainRow; tableRows: number; isExact: boolean };

/** Asks MySQL how it would find the rows. It may pass over an index that fits, or join the tables in another order. */
export async function explainSearch(session: Session, resolved: ResolvedSearch): Promise<ExplainedAccess[]> {
  const sizes = new Map<Table, number>();
  for (const table of resolved.scope.tables) {
    // Even EXPLAIN waits for another engine's table lock.
    if (table.shape?.engine === "InnoDB") sizes.set(table, await session.one(estimateRows(table.shape)));
  }
  return (await explainJoin(session, resolved, sizes)) ?? explainEach(session, resolved, sizes);
}

/** Null unless the plan for the whole join can be trusted. */
async function explainJoin(
  session: Session,
  resolved: ResolvedSearch,
  sizes: ReadonlyMap<Table, number>,
): Promise<ExplainedAccess[] | null> {
  const { search, scope } = resolved;
  if (scope.tables.length < 2 || scope.tables.some((table) => (sizes.get(table) ?? 0) < TELLING_ROW_COUNT)) return null;
  const { probe, isExact } = buildProbe(resolved, scope.tables, []);
  const plans = isExact ? await session.one(explain(probe)) : null;
  if (plans?.size !== scope.tables.length) return null;
  const order = [...plans.keys()].flatMap((position) => scope.tables[position] ?? []);
  return order.map((table, step) => {
    const plan = plans.get(scope.tables.indexOf(table)) ?? NO_MATCH;
    const access = accessTo(table, search, order.slice(0, step), scope);
    return weigh(access, resolved, { plan, tableRows: sizes.get(table) ?? 0, isExact });
  });
}

async function explainEach(
  session: Session,
  resolved: ResolvedSearch,
  sizes: ReadonlyMap<Table, number>,
): Promise<ExplainedAccess[]> {
  const read = resolved.scope.tables.filter(({ shape }) => !shape);
  const explained: ExplainedAccess[] = [];
  for (const access of resolved.accesses) {
    const tableRows = sizes.get(access.table);
    const { probe, isExact } = buildProbe(resolved, [access.table], read);
    const plan = tableRows === undefined ? NO_MATCH : ((await session.one(explain(probe))).get(0) ?? NO_MATCH);
    explained.push(weigh(access, resolved, { plan, tableRows: tableRows ?? 0, isExact }));
    read.push(access.table);
  }
  return explained;
}

function weigh(access: Access, { search }: ResolvedSearch, { plan, tableRows, isExact }: Evidence): ExplainedAccess {
  const { table, branches, lookup } = access;
  const isTelling = tableRows >= TELLING_ROW_COUNT && isExact;
  const explained = {
    ...access,
    plan,
    tableRows,
    planDecides: isTelling && plan.type !== null,
    findsNothing: isTelling && plan.type === null && lookup.tests.every(({ column }) => lookup.used.includes(column)),
    mayStopEarly: search.limit !== null && !search.isAggregate,
    isBroad: false,
  };
  if (!explained.planDecides || branches.flat().every(({ obstacle }) => obstacle)) return explained;
  if (plan.type === "ALL" || plan.type === "index") return { ...explained, lookup: scanOf(lookup.tests) };
  if (search.limit === null && (plan.rows ?? 0) >= tableRows * BROAD_SHARE) {
    return { ...explained, isBroad: true, lookup: scanOf(lookup.tests) };
  }
  const chosen = table.shape?.indexes.find(({ name }) => name === plan.key);
  return chosen && branches.length === 1 ? { ...explained, lookup: lookUp(table, chosen, lookup.tests) } : explained;
}
