import { sql } from "drizzle-orm";
import type { MySqlTable } from "drizzle-orm/mysql-core";
import { invalidRequest } from "../../ledger/errors.js";
import { eventsFrom, rulesFor } from "../../ledger/transition-rules.js";
import type { LockTransaction } from "../../platform/mysql/user/user-drizzle.js";
import { UserTable } from "../../platform/mysql/user/user-table.js";
import { parseOptions } from "./arguments.js";
import type { Locker } from "./locker.js";
import type { AnyRow, RowLocks } from "./row-locks.js";
import { requireMachine, type StateMachine } from "./state-machine.js";

export type TransitionResult<TableRow, State, Event> =
  | { ok: true; from: State; to: State; row: TableRow }
  | {
      ok: false;
      /** `invalid_state`: no rule has this state and event. `guard_refused`: each that does has a guard that said no. */
      code: "invalid_state" | "guard_refused";
      message: string;
      state: State;
      /** The events that have a rule from this state. Their guards have not been asked. */
      allowed: Event[];
      row: TableRow;
    };

export type AnyMachine = StateMachine<MySqlTable, unknown, string, unknown>;
type AnyResult = TransitionResult<AnyRow, unknown, string>;

export function transition(
  locker: Locker,
  rowLocks: RowLocks,
  machine: AnyMachine,
  { id, event, context, options }: { id: unknown; event: string; context: unknown; options: unknown },
): Promise<AnyResult> {
  requireMachine(machine);
  const { column, transitions } = machine;
  if (!transitions.some((rule) => rule.event === event)) {
    throw invalidRequest("event", `must be one of ${quoted([...new Set(transitions.map((rule) => rule.event))])}`);
  }
  const table = UserTable.of(machine.table);
  const values = table.keyOfId(id, "id");
  return locker.run<AnyRow[], AnyResult>(
    {
      ...rowLocks.plan(table, [{ id, values }], "id"),
      call: "transition",
      async work(tx, [row = {}], { signal }) {
        const from = row[column];
        const rules = rulesFor(transitions, from, event);
        for (const { guard, to, effect } of rules) {
          if (guard && !(await passes(tx, () => guard(row, context, { tx, signal })))) continue;
          if (to !== from)
            await tx
              .update(machine.table)
              .set({ [column]: to })
              .where(table.hasKey(values));
          await effect?.(tx, row, context, { signal });
          const [changed = row] = await tx.select().from(machine.table).where(table.hasKey(values));
          return { ok: true, from, to, row: changed };
        }
        const allowed = eventsFrom(transitions, from);
        const code = rules.length === 0 ? "invalid_state" : "guard_refused";
        const reason = rules.length === 0 ? `"${event}" is not allowed` : `a guard refused "${event}"`;
        const message = `The row is ${JSON.stringify(from)}, and ${reason}. That state allows ${quoted(allowed) || "nothing"}.`;
        return { ok: false, code, message, state: from, allowed, row };
      },
    },
    parseOptions(options),
  );
}

/** A refusal changes nothing, even if the guard wrote something on its way to a "no". */
async function passes(tx: LockTransaction, ask: () => boolean | PromiseLike<boolean>): Promise<boolean> {
  await tx.execute(sql`savepoint sg_guard`);
  if (await ask()) return true;
  await tx.execute(sql`rollback to savepoint sg_guard`);
  return false;
}

function quoted(events: readonly string[]): string {
  return events.map((event) => `"${event}"`).join(", ");
}
