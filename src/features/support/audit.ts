import { type ItemState, sumOf } from "../../ledger/item.js";
import { unknownItem } from "../../ledger/refusals.js";
import type { ConnectionPool } from "../../platform/mysql/connection-pool.js";
import { transact } from "../../platform/mysql/transaction.js";
import { findItems } from "../items/item-queries.js";
import type { Ask } from "../sales/storage/deadlines.js";
import { askWithoutEnd, forEachShare } from "./audit-snapshot.js";
import { TotalsAudit } from "./audit-totals.js";
import { auditUnits } from "./audit-units.js";
import type { AuditProblem, AuditResult } from "./types.js";

/** For each read. The whole takes as long as it needs. */
const AUDIT_TIMEOUT_MS = 120_000;

type ReservedUnits = { held: number; sold: number; owners: Map<number, number> };

export async function auditItem(pool: ConnectionPool, sku: string, timeoutMs?: number): Promise<AuditResult> {
  return (await auditItems(pool, [sku], timeoutMs))[0] as AuditResult;
}

/** Checks the items in one snapshot, without locks, so it is right in the middle of a sale too. A result for each sku. */
export function auditItems(
  pool: ConnectionPool,
  skus: readonly string[],
  timeoutMs = AUDIT_TIMEOUT_MS,
): Promise<AuditResult[]> {
  return transact(pool, { timeoutMs, isolation: "repeatable read" }, async (session) => {
    const ask = askWithoutEnd(session, timeoutMs);
    const found = await findProblems(ask, await ask(findItems(skus)));
    return skus.map((sku) => {
      const problems = found.get(sku);
      if (problems) return { ok: problems.length === 0, problems };
      const refusal = unknownItem(sku);
      return { ...refusal, problems: [{ check: "exists", message: refusal.message }] };
    });
  });
}

/** By sku. */
async function findProblems(ask: Ask, states: readonly ItemState[]): Promise<Map<string, AuditProblem[]>> {
  const found = new Map<string, AuditProblem[]>();
  if (states.length === 0) return found;
  const ids = states.map(({ settings }) => settings.id);
  const reserved = new Map<number, ReservedUnits>(ids.map((id) => [id, { held: 0, sold: 0, owners: new Map() }]));
  const reservedOf = (id: number): ReservedUnits => reserved.get(id) as ReservedUnits;
  const totals = new TotalsAudit(ask, ids);
  await forEachShare(ask, ids, (share) => {
    for (const holding of share.holdings) totals.addReserved(holding);
    const sums = reservedOf(share.itemId);
    if (share.state !== "available") sums[share.state] += share.units;
    for (const ordinal of share.ordinals) sums.owners.set(ordinal, (sums.owners.get(ordinal) ?? 0) + 1);
  });
  const wrongTotals = await totals.findProblems();
  for (const state of states) {
    const { id, sku, unitCount } = state.settings;
    const ofUnits = unitCount === null ? [] : await auditUnits(ask, state, reservedOf(id).owners);
    found.set(sku, [...checkFigures(state, reservedOf(id)), ...(wrongTotals.get(id) ?? []), ...ofUnits]);
  }
  return found;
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
