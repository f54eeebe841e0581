import type { CurrentWaits, LockWait } from "stockgate";
import { call } from "./api.js";
import { byId, cell, count, duration, make, row, show } from "./dom.js";

const MAX_ROWS = 20;

type Connection = LockWait["waiter"];

function describe({ connectionId, user, idle, statement }: Connection): HTMLElement {
  const who = make(
    "div",
    "",
    `Connection ${connectionId}`,
    make("small", "", `${user ?? ""}${idle ? ", idle after" : ""}`),
  );
  return cell(who, make("code", "", statement ?? ""));
}

function table<Entry>(titles: string[], entries: Entry[], cellsOf: (entry: Entry) => HTMLElement[]): HTMLElement[] {
  if (entries.length === 0) return [];
  const head = make("thead", "", row(...titles.map((title) => make("th", "", title))));
  const body = make("tbody", "", ...entries.slice(0, MAX_ROWS).map((entry) => row(...cellsOf(entry))));
  const more = entries.length > MAX_ROWS ? [make("p", "quiet", `And ${count(entries.length - MAX_ROWS)} more.`)] : [];
  return [make("table", "", head, body), ...more];
}

function cellsOfWait({ waitedMs, kind, table, index, waiter, blocker, chain }: LockWait): HTMLElement[] {
  const blocking = blocker ? describe(blocker) : cell("No connection");
  if (chain.length > 1) blocking.append(make("div", "quiet", `which waits behind ${chain.slice(1).join(", ")}`));
  const wanted = cell(table ?? "–", make("small", "", kind === "metadata" ? "metadata lock" : (index ?? "")));
  return [make("td", "bad", duration(waitedMs)), wanted, describe(waiter), blocking];
}

export async function refreshWaits(): Promise<void> {
  const { waits, truncated, transactions, unreadable } = await call<CurrentWaits>("GET", "lock-waits");
  if (unreadable) return show(byId("waits"), make("p", "warn", unreadable));
  show(
    byId("waits"),
    ...(waits.length === 0 ? [make("p", "empty", "Nobody is waiting for a lock in MySQL.")] : []),
    ...table(["Waited", "For", "Waiter", "Blocked by"], waits, cellsOfWait),
    ...(truncated ? [make("p", "warn", "MySQL has more waits than were read.")] : []),
    ...table(["Open for", "Transaction open over 1 s", "Rows locked", "Rows changed"], transactions, (open) => [
      make("td", "warn", duration(open.openMs)),
      describe(open),
      cell(count(open.rowsLocked)),
      cell(count(open.rowsChanged)),
    ]),
  );
}
