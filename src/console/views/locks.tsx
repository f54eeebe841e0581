import type { VNode } from "preact";
import type { CurrentWaits, LockWait, OpenTransaction } from "stockgate";
import { get } from "../data/api.js";
import { usePoll } from "../data/poll.js";
import { Card, Loaded } from "../parts/card.js";
import { count, duration } from "../parts/format.js";
import { type Column, Table } from "../parts/table.js";

const MAX_ROWS = 50;

function Connection({ of: { connectionId, user, idle, statement, candidates } }: { of: LockWait["waiter"] }): VNode {
  return (
    <>
      Connection {connectionId} <small>{`${user ?? ""}${idle ? ", idle after" : ""}`}</small>
      <code>{statement}</code>
      {candidates?.length ? <small>The lock may come from:</small> : null}
      {candidates?.map((candidate, index) => (
        <code key={index}>{candidate}</code>
      ))}
    </>
  );
}

const WAITS: Column<LockWait>[] = [
  ["Waited", ({ waitedMs }) => <span class="bad whole">{duration(waitedMs)}</span>],
  [
    "For",
    ({ table, object, kind, index }) => (
      <>
        {table ?? object ?? "–"} <small>{kind === "metadata" ? "metadata lock" : index}</small>
      </>
    ),
  ],
  ["Waiter", ({ waiter }) => <Connection of={waiter} />],
  [
    "Blocked by",
    ({ blocker, chain }) => (
      <>
        {blocker ? <Connection of={blocker} /> : "No connection"}
        {chain.length > 1 && <p class="quiet">which waits behind {chain.slice(1).join(", ")}</p>}
      </>
    ),
  ],
];

const TRANSACTIONS: Column<OpenTransaction>[] = [
  ["Open for", ({ openMs }) => <span class="warn whole">{duration(openMs)}</span>],
  ["Transaction", (open) => <Connection of={open} />],
  ["Rows locked", ({ rowsLocked }) => count(rowsLocked), "number"],
  ["Rows changed", ({ rowsChanged }) => count(rowsChanged), "number"],
];

function Longest<Row>({ rows, columns, empty }: { rows: Row[]; columns: Column<Row>[]; empty: string }): VNode {
  return (
    <>
      <Table rows={rows.slice(0, MAX_ROWS)} columns={columns} empty={empty} />
      {rows.length > MAX_ROWS && <p class="quiet">And {count(rows.length - MAX_ROWS)} more.</p>}
    </>
  );
}

export function LocksView(): VNode {
  const reading = usePoll("locks", 2000, () => get<CurrentWaits>("v1/lock-waits"));
  const { transactions, truncated, unreadable } = reading.data ?? {};
  return (
    <>
      <Card title="Lock waits" stale={reading.stale}>
        <Loaded reading={reading}>
          {({ waits }) =>
            unreadable ? (
              <p class="warn">{unreadable}</p>
            ) : (
              <Longest rows={waits} columns={WAITS} empty="Nobody is waiting for a lock in MySQL." />
            )
          }
        </Loaded>
        {truncated && <p class="warn">MySQL has more waits than were read.</p>}
      </Card>
      {transactions && !unreadable && (
        <Card title="Transactions open over 1 s" stale={reading.stale}>
          <Longest rows={transactions} columns={TRANSACTIONS} empty="There are none." />
        </Card>
      )}
    </>
  );
}
