import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../ledger/errors.js";
import { groupBy } from "../../ledger/group-by.js";
import type { Connection, LockView } from "../../tools/lock-waits/connections.js";
import type { Deadlock } from "../../tools/lock-waits/deadlock.js";
import { type LockPart, type LockReport, reportLocks } from "../../tools/lock-waits/lock-report.js";
import type { LockWait } from "../../tools/lock-waits/lock-waits.js";
import { shorten } from "../shorten-sql.js";
import { printable, printJson, table } from "../terminal.js";
import { untilStopped } from "../until-stopped.js";
import { withPool } from "../with-pool.js";

type LocksOptions = { json?: boolean; watch?: number; allDatabases?: boolean; showValues?: boolean };

const MAX_ROWS = 10;
const NO_DEADLOCK_HERE =
  "None on record. MySQL keeps one for the whole server, so one in another database (see --all-databases) may have replaced yours.";

export function runLocks({ json, watch, allDatabases, showValues }: LocksOptions): Promise<void> {
  return withPool(async (pool, database) => {
    const view: LockView = { database: allDatabases ? null : database, showValues };
    async function show(): Promise<LockReport> {
      const report = await reportLocks(pool, view);
      if (watch && !json) console.clear();
      if (json) printJson(report);
      else console.log(describe(report));
      return report;
    }
    if (!watch) {
      const { unreadable } = await show();
      if (Object.keys(unreadable).length > 0) process.exitCode = 1;
      return;
    }
    await untilStopped(async (_cleanUp, signal, stop) => {
      process.stdout.once("error", stop);
      // An outage is when somebody is watching, so it does not end the watch.
      while (!signal.aborted) {
        await show().catch((error) => console.error(`stockgate: ${messageOf(error)}`));
        await sleep(watch * 1000, undefined, { signal });
      }
    });
  });
}

function describe({ at, database, waits, truncated, transactions, slowest, deadlock, unreadable }: LockReport): string {
  const section = (part: LockPart, title: string, lines: string[]): string[] => {
    const problem = unreadable[part];
    return ["", title, ...(problem ? [`  Cannot be read. ${problem}`] : lines.length > 0 ? lines : ["  None."])];
  };
  const tableOf = (head: string[], rows: (string | number)[][]): string[] =>
    rows.length === 0 ? [] : [table(head, rows.slice(0, MAX_ROWS)), ...more(rows.length, "  ")];
  const open = (transactions ?? []).map((each) => [
    nameOf(each),
    duration(each.openMs),
    each.rowsLocked,
    each.rowsChanged,
    activityOf(each),
  ]);
  const slow = (slowest ?? []).map((each) => [each.meanMs, each.maxMs, each.calls, shorten(each.statement)]);
  const noDeadlock = database === null ? [] : [`  ${NO_DEADLOCK_HERE}`];
  return [
    printable(`Locks in ${database ?? "all databases"} at ${at}`),
    ...section("waits", "Waiting now", [...describeWaits(waits ?? [])].map(printable)),
    ...(truncated ? ["  The server has more waits than were read."] : []),
    ...section(
      "transactions",
      "Transactions open over 1 s",
      tableOf(["Connection", "Open", "Locked", "Changed", "Statement"], open),
    ),
    ...section("slowest", "Slowest FOR UPDATE statements", tableOf(["Mean ms", "Max ms", "Calls", "Statement"], slow)),
    ...section("deadlock", "Last deadlock", deadlock ? [...describeDeadlock(deadlock)].map(printable) : noDeadlock),
  ].join("\n");
}

/** One group for each connection at the head of a chain, since that is the one to look at. */
function* describeWaits(waits: readonly LockWait[]): Generator<string> {
  const chains = [...groupBy(waits, ({ chain }) => chain.at(-1))];
  for (const [headId, behind] of chains.slice(0, MAX_ROWS)) {
    const head = waits.find(({ blocker }) => blocker?.connectionId === headId)?.blocker;
    const count = new Set(behind.map(({ waiter }) => waiter.connectionId)).size;
    const isOnRows = behind.some(({ kind }) => kind === "row");
    const nameless = isOnRows
      ? "A transaction with no connection (see XA RECOVER)"
      : "A holder that MySQL does not name";
    yield head
      ? `  Connection ${nameOf(head)} holds up ${count}: ${activityOf(head)}`
      : `  ${headId ? `Connection ${headId}` : nameless} holds up ${count}`;
    for (const wait of behind.slice(0, MAX_ROWS)) {
      const { waiter, chain, waitedMs } = wait;
      yield `    ${[waiter.connectionId, ...chain].join(" -> ")}  ${duration(waitedMs)} for ${placeOf(wait)}: ${activityOf(waiter)}`;
    }
    yield* more(behind.length, "    ");
  }
  yield* more(chains.length, "  ");
}

function placeOf({ kind, object, schema, table, index }: LockWait): string {
  if (object) return `a metadata lock (${object})`;
  return table === null ? "a row" : `${schema}.${table} (${kind === "row" ? `index ${index}` : "metadata lock"})`;
}

function* describeDeadlock({ at, kind, cause, remedy, transactions }: Deadlock): Generator<string> {
  const verdict = kind === "unknown" ? "The kind is not known" : `Likely kind: ${kind.replaceAll("_", " ")}`;
  yield `  At ${at}, server time. ${verdict}. ${cause}`;
  for (const { connectionId, statement, held, wanted, wasQueuedAhead, rolledBack } of transactions) {
    const part = wasQueuedAhead ? `waited for ${wanted}, ahead of the other` : `held ${held}, and wanted ${wanted}`;
    yield `  Connection ${connectionId} ${part}.${rolledBack ? " MySQL rolled it back." : ""}`;
    yield `    ${shorten(statement)}`;
  }
  yield `  Fix: ${remedy}`;
}

function more(count: number, indent: string): string[] {
  return count > MAX_ROWS ? [`${indent}and ${count - MAX_ROWS} more, which --json lists`] : [];
}

function nameOf({ connectionId, user, host }: Connection): string {
  return `${connectionId} (${user}@${host})`;
}

function activityOf({ idle, statement, candidates }: Connection): string {
  if (candidates)
    return `idle after one of ${candidates.length} prepared statements, such as ${shorten(likeliestOf(candidates))}`;
  if (!statement) return idle ? "idle" : "running";
  return `${idle ? "idle after " : ""}${shorten(statement)}`;
}

/** The one that can be holding others up. */
function likeliestOf(statements: readonly string[]): string {
  return statements.find((text) => /\b(update|share|delete|insert|replace)\b/i.test(text)) ?? statements[0] ?? "";
}

function duration(ms: number): string {
  return ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`;
}
