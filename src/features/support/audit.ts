import { type ItemState, sumOf } from "../../ledger/item.js";
import { unknownItem } from "../../ledger/refusals.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { transact } from "../../platform/mysql/transaction.js";
import { findItems } from "../items/item-queries.js";
import { findWrongUserTotals, type ReservedUnits, sumReservedUnits } from "./audit-queries.js";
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
    const [reserved, wrongTotals] = await session.all([
      sumReservedUnits(state.settings),
      findWrongUserTotals(state.settings, MAX_USERS_LISTED),
    ]);
    const problems = [...checkFigures(state, reserved)];
    for (const { userId, recorded, reserved: units } of wrongTotals) {
      const message = `User "${userId}" is counted with ${recorded} units, but has reservations for ${units}.`;
      problems.push({ check: "user_totals", message });
    }
    if (state.settings.unitCount !== null) problems.push(...(await auditUnits(session, state)));
    return { ok: problems.length === 0, problems };
  });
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
