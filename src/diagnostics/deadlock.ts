import { readTableShape } from "../mysql/catalog-queries.js";
import type { Pool } from "../mysql/pool.js";
import type { Session } from "../mysql/session.js";
import { readInnodbStatus } from "../mysql/wait-queries.js";
import { isInView, type LockView, shownStatement } from "./connections.js";
import { type DeadlockSide, parseDeadlock, type RecordLock } from "./parse-deadlock.js";
import { tokenize } from "./sql-tokens.js";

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
  share_upgrade: {
    cause: "Both held a share lock on one row, and then both wanted to write to it.",
    remedy: "Lock the row with FOR UPDATE from the start. A foreign key share-locks its parent row too.",
  },
  crossed_order: {
    cause: "The transactions locked the same rows in different orders.",
    remedy: "Lock in one order everywhere: tables in a fixed order, and rows by primary key in one statement.",
  },
};

export type Deadlock = {
  /** In the server's time zone. */
  at: string;
  /** The likeliest. InnoDB records each side's last statement only. */
  kind: keyof typeof KINDS;
  cause: string;
  remedy: string;
  transactions: { connectionId: number | null; statement: string; held: string; wanted: string; rolledBack: boolean }[];
};

/** MySQL keeps one deadlock for the whole server, so this is also null when the last was in another database. */
export function findLastDeadlock(pool: Pool, view: LockView): Promise<Deadlock | null> {
  return pool.read(async (session) => {
    const found = parseDeadlock(await session.one(readInnodbStatus));
    if (!found?.sides.some(({ wants }) => isInView(wants?.schema ?? null, view))) return null;
    const kind = await kindOf(session, found.sides);
    const transactions = found.sides.map(({ connectionId, statement, holds, wants, rolledBack }) => ({
      connectionId,
      statement: shownStatement(statement, view),
      held: inWords(holds),
      wanted: inWords(wants),
      rolledBack,
    }));
    return { at: found.at, kind, ...KINDS[kind], transactions };
  });
}

async function kindOf(session: Session, sides: readonly DeadlockSide[]): Promise<Deadlock["kind"]> {
  for (const side of sides) if (await wasScanning(session, side)) return "missing_index";
  if (sides.some(({ wants }) => wants?.mode.includes("insert intention"))) return "gap_lock";
  const upgrades = ({ holds, wants }: DeadlockSide): boolean =>
    Boolean(holds?.mode.startsWith("S") && wants?.records.some((record) => holds.records.includes(record)));
  return sides.some(upgrades) ? "share_upgrade" : "crossed_order";
}

/** Whether it waited in the table itself, with a condition that names the first column of no index. */
async function wasScanning(session: Session, { statement, wants }: DeadlockSide): Promise<boolean> {
  if (!wants || wants.mode.includes("insert intention")) return false;
  const words = tokenize(statement)
    .filter(({ kind }) => kind === "word" || kind === "name")
    .map(({ text }) => text.replaceAll("`", "").toLowerCase());
  const start = words.findIndex((word) => ["where", "on", "using"].includes(word));
  if (start === -1 || words[0] === "insert") return false;
  const end = words.indexOf("order", start);
  const condition = words.slice(start, end === -1 ? undefined : end);
  const shape = await readTableShape(session, { schema: wants.schema, name: wants.table });
  if (!shape?.columns.some(({ name }) => condition.includes(name))) return false;
  const isInTable = wants.index === "PRIMARY" || wants.index === "GEN_CLUST_INDEX";
  return isInTable && !shape.indexes.some(({ parts }) => condition.includes(parts[0] ?? ""));
}

function inWords(lock: RecordLock | null): string {
  if (!lock) return "a lock that MySQL did not record";
  const { schema, table, index, mode } = lock;
  if (index === null) return `a lock on the table ${schema}.${table}`;
  const place = `${schema}.${table} (index ${index})`;
  if (mode.includes("insert intention")) return `room to insert into ${place}`;
  const strength = mode.startsWith("S") ? "a share lock" : "an exclusive lock";
  // Heap number 1 is the mark after a page's last row, so a lock on it covers only a gap.
  const isGap = mode.includes("gap before rec") || lock.records.every((record) => record.endsWith(":1"));
  const extent = mode.includes("not gap") ? "a row" : isGap ? "a gap" : "rows and the gaps before them";
  return `${strength} on ${extent} in ${place}`;
}
