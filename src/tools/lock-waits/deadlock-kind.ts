import type { Session } from "../../platform/mysql/session.js";
import { findChangingFunctions } from "../common/catalog-queries.js";
import { tokenize } from "../common/sql-tokens.js";
import { findObstructions, type Obstruction } from "../common/statement/obstacles.js";
import { type ResolvedStatement, resolveStatement } from "../common/statement/resolve-statement.js";
import { insertedValues } from "../common/statement/sql-inserts.js";
import { Unreviewable } from "../common/statement/sql-tree.js";
import type { DeadlockSide, RecordLock } from "./parse-deadlock.js";

const KINDS = {
  missing_index: {
    cause: "No index fits a statement's condition, so it scanned the table and ran into rows that it did not want.",
    remedy: "Add an index for the condition. `stockgate review-sql` suggests one.",
  },
  gap_lock: {
    cause:
      "An insert waited for a gap that the other transaction had locked, usually by locking a row that is not there.",
    remedy: "Insert first and handle the duplicate key, lock a row that exists, or use READ COMMITTED.",
  },
  duplicate_key: {
    cause: "Several transactions inserted the same unique value, and the locks of their duplicate checks met.",
    remedy: "Retry the transaction, and insert several keys in sorted order. It happens at every isolation level.",
  },
  share_upgrade: {
    cause: "A transaction held a share lock on a row, and wanted to write to it while another did too.",
    remedy: "Lock the row with FOR UPDATE from the start. A foreign key share-locks its parent row too.",
  },
  crossed_order: {
    cause: "The transactions locked the same rows in different orders.",
    remedy: "Lock in one order everywhere: tables in a fixed order, and rows by primary key in one statement.",
  },
  unknown: {
    cause: "InnoDB records only each side's last statement, and those do not show the cause.",
    remedy: "Retry the transaction, and put the whole of each through `stockgate review-sql`.",
  },
};

export type Diagnosis = { kind: keyof typeof KINDS | Obstruction["rule"]; cause: string; remedy: string };

/** `resolved` is null for a statement that cannot be read, or whose tables the user may not see. */
type Side = DeadlockSide & { resolved: ResolvedStatement | null };

/** InnoDB cuts a long statement short, and what is left can have lost its condition. */
const WHOLE_STATEMENT_BYTES = 900;

export async function diagnose(session: Session, reported: readonly DeadlockSide[]): Promise<Diagnosis> {
  const changingFunctions = await session.one(findChangingFunctions);
  const sides: Side[] = [];
  for (const side of reported) sides.push({ ...side, resolved: await resolve(session, side, changingFunctions) });
  return sides.map(diagnoseScan).find(Boolean) ?? ofKind(kindByLocks(sides));
}

function ofKind(kind: keyof typeof KINDS): Diagnosis {
  return { kind, ...KINDS[kind] };
}

async function resolve(
  session: Session,
  { statement, wants }: DeadlockSide,
  changingFunctions: ReadonlySet<string>,
): Promise<ResolvedStatement | null> {
  if (!wants || Buffer.byteLength(statement) > WHOLE_STATEMENT_BYTES) return null;
  // The report does not give the isolation level. In this one, every table that a statement reads counts.
  const context = { database: wants.schema, isolation: "serializable" as const, changingFunctions };
  return resolveStatement(session, tokenize(statement), context).catch((error) => {
    if (error instanceof Unreviewable) return null;
    throw error;
  });
}

/** For a side that waited in a table that no index lets it search. */
function diagnoseScan({ wants, resolved }: Side): Diagnosis | null {
  if (!wants || wants.extent === "insert") return null;
  const accesses = (resolved?.searches ?? [])
    .filter(({ search }) => search.hasWhere || search.sources.length > 1)
    .flatMap((search) => search.accesses)
    .filter(({ table }) => table.lock && table.shape?.name === wants.table);
  const [scan] = accesses;
  if (!scan || accesses.some(({ lookup }) => lookup.match !== "scan")) return null;
  const [obstruction] = findObstructions(scan);
  if (!obstruction) return scan.table.hints.length === 0 ? ofKind("missing_index") : null;
  const cause = `${obstruction.cause}, so a statement scanned ${wants.table} and ran into rows that it did not want.`;
  return { kind: obstruction.rule, cause, remedy: obstruction.remedy };
}

function kindByLocks(sides: readonly Side[]): keyof typeof KINDS {
  if (sides.some(isUpgrading)) return "share_upgrade";
  if (sides.some(isCheckingForDuplicate) && sides.every(isInserting)) return "duplicate_key";
  if (sides.some(({ wants }) => wants?.extent === "insert")) return kindOfBlockedInsert(sides);
  // A lock on the gaps of the table itself comes from a range or a scan, in a statement that is no longer shown.
  const holdsNamedRow = ({ holds }: Side): boolean =>
    holds?.extent === "row" || (holds?.extent === "row and gap" && !isInTable(holds));
  return sides.every((side) => holdsNamedRow(side) && side.wants) ? "crossed_order" : "unknown";
}

function isInTable({ index }: RecordLock): boolean {
  return index === "PRIMARY" || index === "GEN_CLUST_INDEX";
}

function isUpgrading({ holds, wants }: Side): boolean {
  if (!holds?.isShared || holds.extent === "gap" || !wants || wants.isShared || wants.extent === "insert") return false;
  return wants.records.some((record) => holds.records.includes(record));
}

function isInserting({ statement }: Side): boolean {
  return /^(insert|replace)$/i.test(tokenize(statement).find(({ kind }) => kind === "word")?.text ?? "");
}

/** An insert that reads nothing waits for a row of its own table only because that row has its key. */
function isCheckingForDuplicate({ wants, resolved }: Side): boolean {
  const isOwnTable = resolved?.searches.length === 0 && resolved.insertion?.shape.name === wants?.table;
  return isOwnTable && wants?.extent !== "insert";
}

/** Gaps are locked by searches and, at every isolation level, by the duplicate checks of inserts. */
function kindOfBlockedInsert(sides: readonly Side[]): keyof typeof KINDS {
  const position = sides.findIndex(({ wants }) => wants?.extent === "insert");
  // Each side waits for the next one.
  const [inserter, blocker] = [sides[position], sides[(position + 1) % sides.length]];
  const inTheWay = blocker?.holds ?? blocker?.queuedFor;
  if (!inserter || !blocker || !inTheWay) return "unknown";
  if (!isInserting(blocker)) return "gap_lock";
  const checksExclusively = /^\s*replace\b|\bon\s+duplicate\s+key\b/i.test(blocker.statement);
  if (inTheWay.isShared === checksExclusively) return "gap_lock";

  const index = inserter.resolved?.insertion?.shape.indexes.find(({ name }) => name === inTheWay.index);
  if (index && !index.unique) return "gap_lock";
  const [ours, theirs] = [inserter, blocker].map((side) => keysInsertedBy(side, index?.parts ?? []));
  return ours?.some((key) => theirs?.includes(key)) ? "duplicate_key" : "unknown";
}

/** Those of its rows' keys that the statement spells out. */
function keysInsertedBy({ resolved }: Side, parts: readonly string[]): string[] {
  if (!resolved?.insertion || parts.length === 0) return [];
  const values = insertedValues(resolved.insertion, resolved.insertion.shape);
  return resolved.insertion.rows
    .map((_, row) => parts.map((part) => values.get(part)?.[row]?.literal))
    .flatMap((key) => (key.includes(undefined) ? [] : JSON.stringify(key)));
}
