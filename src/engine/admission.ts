import type { Snapshot } from "../ledger/command.js";
import { groupBy } from "../ledger/group-by.js";
import { sumOf } from "../ledger/item.js";
import { anyNotOnSale } from "../ledger/refusals.js";
import type { ItemRef } from "../ledger/routing.js";
import { collectRefs } from "../ledger/routing.js";
import { Rows } from "../ledger/rows.js";
import { type Call, failCalls } from "./call.js";
import type { Scheduler } from "./scheduler.js";
import type { Services } from "./services.js";

/** Keeps buyers who cannot win away from the gates and the row locks, and passes the rest to the scheduler. */
export async function admit(services: Services, routed: readonly Call[], scheduler: Scheduler): Promise<void> {
  const { clock, counter, owners } = services;
  // Those that have travelled were admitted before, and one that is in doubt must not be refused without locks.
  scheduler.push(routed.filter((call) => call.hasTravelled && !scheduler.refuseIfBehind(call)));
  const fresh = routed.filter((call) => !call.hasTravelled && !scheduler.refuseIfBehind(call));
  // This process's clock and remembered settings only choose the way. `screen` judges by the database's.
  const now = new Date(clock.date()).toISOString();
  const onSale = fresh.filter((call) => !anyNotOnSale(call.claims, now));
  const staying = owners?.sender.forward(onSale, false) ?? onSale;
  const calls = staying.length === onSale.length ? fresh : fresh.filter((call) => !call.hasTravelled);
  const covered = await counter.admit(staying);
  scheduler.push(covered);
  if (covered.size === calls.length) return;
  // These may yet win: only MySQL says no.
  const uncovered = calls.filter((call) => !covered.has(call));
  const mayWin = await screen(services, uncovered).catch((error: unknown) => failCalls(uncovered, error));
  if (mayWin) scheduler.push(mayWin);
}

/** Answers whom it can from one read without locks, and returns those for whom MySQL has stock after all. */
async function screen(services: Services, calls: readonly Call[]): Promise<Call[]> {
  const rows = new Rows();
  const refs = new Set<ItemRef>();
  for (const { command, rules } of calls) {
    rules.screen?.reads(rows, command);
    collectRefs(command, refs);
  }
  // Keys are read after stock, and never deleted, so a key that is absent was absent when stock was read.
  const { items, settings, found, now } = await services.catalog.read([...refs], rows.takeReads());
  rows.load(found);
  const snapshot: Snapshot = { now, rows, items: new Map(items.map((state) => [state.settings.id, state])) };
  const mayWin = calls.filter((call) => {
    const answer = call.route(settings) && call.rules.screen?.decide(snapshot, call.command, call.claims);
    if (answer) call.answer(answer);
    return !call.answered;
  });
  repairCounter(services, snapshot, mayWin);
  return mayWin;
}

function repairCounter({ counter, observer }: Services, snapshot: Snapshot, admitted: readonly Call[]): void {
  for (const call of admitted) call.markCounted(true, false);
  const claims = admitted.flatMap((call) => call.claims);
  for (const [item, ofItem] of groupBy(claims, (claim) => claim.item)) {
    const available = sumOf(snapshot.items.get(item.id)?.shards ?? [], "available");
    observer.onCounterWrong(item);
    counter.set(
      item.id,
      ofItem.reduce((left, { units }) => left - units, available),
    );
  }
}
