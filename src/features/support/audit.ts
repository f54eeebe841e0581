import { sql } from "drizzle-orm";
import { type ItemState, sumOf } from "../../ledger/item.js";
import { unknownItem } from "../../ledger/refusals.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { readRows } from "../../platform/mysql/row-queries.js";
import type { Session } from "../../platform/mysql/session.js";
import { transact } from "../../platform/mysql/transaction.js";
import { findItems } from "../items/item-queries.js";
import { ordinalsIn, unitsIn } from "../sales/reservation.js";
import { walkById } from "../sales/storage/find-reservations.js";
import { USER_TOTALS } from "../sales/storage/rows.js";
import { unitStateOf } from "../sales/transitions.js";
import { auditUnits } from "./audit-units.js";
import type { AuditProblem, AuditResult } from "./types.js";

const AUDIT_TIMEOUT_MS = 120_000;
const MAX_USERS_LISTED = 10;

/** Checks one item's totals in one snapshot, without locks, so it is right in the middle of a sale too. */
export function auditItem(pool: ConnectionPool, sku: string): Promise<AuditResult> {
  return transact(pool, { timeoutMs: AUDIT_TIMEOUT_MS, isolation: "repeatable read" }, async (session) => {
    const [state] = await session.one(findItems([sku]));
    if (!state) {
      const refusal = unknownItem(sku);
      return { ...refusal, problems: [{ check: "exists", message: refusal.message }] };
    }
    const reserved = await sumReserved(session, state.settings.id);
    const wrongTotals = await findWrongTotals(session, state.settings.id, reserved.byUser);
    const problems = [...checkFigures(state, reserved)];
    for (const { userId, recorded, reserved: units } of wrongTotals) {
      const message = `User "${userId}" is counted with ${recorded} units, but has reservations for ${units}.`;
      problems.push({ check: "user_totals", message });
    }
    if (state.settings.unitCount !== null) problems.push(...(await auditUnits(session, state, reserved.owners)));
    return { ok: problems.length === 0, problems };
  });
}

type ReservedUnits = { held: number; sold: number; byUser: Map<string, number>; owners: Map<number, number> };

async function sumReserved(session: Session, itemId: number): Promise<ReservedUnits> {
  const sums: ReservedUnits = { held: 0, sold: 0, byUser: new Map(), owners: new Map() };
  for await (const page of walkById(
    (statement) => session.one(statement),
    "itemId",
    { itemId },
    sql`id, user_id, status, \`lines\``,
  )) {
    for (const { userId, status, lines } of page) {
      const state = unitStateOf(status);
      const units = state === "available" ? 0 : unitsIn(lines, itemId);
      sums.byUser.set(userId, (sums.byUser.get(userId) ?? 0) + units);
      if (state === "available") continue;
      sums[state] += units;
      for (const ordinal of ordinalsIn(lines, itemId)) sums.owners.set(ordinal, (sums.owners.get(ordinal) ?? 0) + 1);
    }
  }
  return sums;
}

async function findWrongTotals(
  session: Session,
  itemId: number,
  byUser: ReadonlyMap<string, number>,
): Promise<{ userId: string; recorded: number; reserved: number }[]> {
  const [wrong, users] = [[], [...byUser.keys()]] as [
    { userId: string; recorded: number; reserved: number }[],
    string[],
  ];
  while (users.length > 0 && wrong.length < MAX_USERS_LISTED) {
    const keys = users.splice(-2000).map((userId) => ({ itemId, userId }));
    const { rows } = await session.one(readRows({ index: USER_TOTALS, keys }, "none"));
    const totals = new Map(rows.map(({ userId, units }) => [userId, units]));
    for (const { userId } of keys) {
      const [recorded, reserved] = [totals.get(userId) ?? 0, byUser.get(userId) ?? 0];
      if (recorded !== reserved) wrong.push({ userId, recorded, reserved });
    }
  }
  return wrong.slice(0, MAX_USERS_LISTED);
}

function* checkFigures({ settings, stock, shards }: ItemState, reserved: ReservedUnits): Generator<AuditProblem> {
  const figures = { available: sumOf(shards, "available"), held: sumOf(shards, "held"), sold: sumOf(shards, "sold") };
  const { available, held, sold } = figures;
  if (stock !== available + held + sold) {
    const message = `Stock is ${stock}, but ${available} available, ${held} held and ${sold} sold make ${available + held + sold}.`;
    yield { check: "balance", message };
  }
  for (const figure of ["held", "sold"] as const) {
    if (figures[figure] < 0)
      yield { check: "negative", message: `The shards count ${figures[figure]} units ${figure}.` };
    if (figures[figure] !== reserved[figure]) {
      const message = `The shards count ${figures[figure]} units ${figure}, but the reservations have ${reserved[figure]}.`;
      yield { check: figure, message };
    }
  }
  const inOrder = shards.every((row, index) => row.shard === index && row.version === settings.version);
  if (shards.length !== settings.shards || !inOrder) {
    const expected = `shards 0 to ${settings.shards - 1}, each at version ${settings.version}`;
    yield { check: "shards", message: `The item's ${shards.length} shard rows are not ${expected}.` };
  }
}
