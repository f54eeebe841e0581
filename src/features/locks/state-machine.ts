import type { MySqlColumn, MySqlTable } from "drizzle-orm/mysql-core";
import { z } from "zod";
import { invalidRequest } from "../../ledger/errors.js";
import { parse } from "../../ledger/parse.js";
import { type Rule, rulesFor, statesBefore } from "../../ledger/transition-rules.js";
import { aFunction, fields, name } from "../../ledger/values.js";
import type { CallbackContext } from "../../platform/mysql/user/run-callback.js";
import type { LockTransaction } from "../../platform/mysql/user/user-drizzle.js";
import { type Row, UserTable } from "../../platform/mysql/user/user-table.js";

type Guard<TableRow, Context> = (
  row: TableRow,
  context: Context,
  more: CallbackContext & { tx: LockTransaction },
) => boolean | PromiseLike<boolean>;

export type Transition<TableRow, State, Event, Context> = Rule<State, Event, Guard<TableRow, Context> | undefined> & {
  /** Runs once the new state is written, and commits with it. `row` is as it was before. */
  effect?: ((tx: LockTransaction, row: TableRow, context: Context, more: CallbackContext) => unknown) | undefined;
};

export type StateMachine<Table extends MySqlTable, State, Event extends string, Context> = {
  readonly table: Table;
  /** The property of a row that holds its state. */
  readonly column: string;
  readonly transitions: readonly Transition<Row<Table>, State, Event, Context>[];
};

type StateIn<Table extends MySqlTable, Column> = Column extends MySqlColumn
  ? Column["_"]["data"]
  : Row<Table>[Column & keyof Row<Table>];

const STATE_RULE = "must be a value of the state column";
const state = z.union([z.string(), z.number(), z.boolean(), z.null()], STATE_RULE);
const RULES_RULE = "must be a list of at least one rule";
const definition = fields({
  table: z.unknown(),
  column: z.unknown(),
  transitions: z
    .array(
      fields({
        from: z.union([state, z.array(state).min(1)], `${STATE_RULE}, or a list of them`),
        event: name,
        to: state,
        guard: aFunction().optional(),
        effect: aFunction().optional(),
      }),
      RULES_RULE,
    )
    .min(1),
});

/** Registered, so that the ESM and the CommonJS build know each other's machines. */
const DEFINED = Symbol.for("stockgate.StateMachine");

/** Checks the rules against the table, and returns the machine to give to `gateway.transition`. It does no I/O. */
export function defineStateMachine<
  Table extends MySqlTable,
  Column extends keyof Row<Table> | MySqlColumn,
  const Event extends string,
  Context = undefined,
>(machine: {
  table: Table;
  /** The column that holds the state, or its property name. */
  column: Column;
  /** For a state and an event, the first rule applies whose guard passes or that has none. */
  transitions: readonly Transition<Row<Table>, NoInfer<StateIn<Table, Column>>, Event, Context>[];
}): StateMachine<Table, StateIn<Table, Column>, Event, Context> {
  const { transitions } = parse(definition, machine, "machine");
  const table = UserTable.of(machine.table);
  const [property, column] =
    Object.entries(table.columns).find((entry) => entry.includes(machine.column as string)) ?? [];
  if (!property || !column || table.key.some((part) => part.column === column)) {
    throw invalidRequest("column", `must be a column of "${table.name}", outside its primary key`);
  }

  for (const [index, rule] of transitions.entries()) {
    const field = `transitions[${index}]`;
    const values: readonly unknown[] = column.enumValues ?? [];
    const stranger = [...statesBefore(rule), rule.to].find((value) => value !== null && !values.includes(value));
    if (values.length > 0 && stranger !== undefined) {
      throw invalidRequest(field, `names the state ${JSON.stringify(stranger)}, which the column does not allow`);
    }
    const isShadowed = (from: unknown): boolean =>
      rulesFor(transitions.slice(0, index), from, rule.event).some((earlier) => !earlier.guard);
    if (statesBefore(rule).every(isShadowed)) {
      throw invalidRequest(field, "can never apply: an earlier rule without a guard has the same state and event");
    }
  }
  const checked = { table: machine.table, column: property, transitions: [...machine.transitions] };
  return Object.freeze(Object.defineProperty(checked, DEFINED, { value: true }));
}

export function requireMachine(machine: object): void {
  if (!Object.hasOwn(Object(machine), DEFINED)) throw invalidRequest("machine", "must be made by defineStateMachine");
}
