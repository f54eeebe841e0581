import { type Command, Option } from "commander";
import type { ListReservationsQuery } from "../../features/sales/inputs.js";
import { unknownReservation } from "../../features/sales/refusals.js";
import { RESERVATION_STATUSES, type Reservation } from "../../features/sales/types.js";
import type { Attributed, Override } from "../../ledger/events.js";
import type { Units } from "../../ledger/item.js";
import { namesCell } from "../files/cells.js";
import { exportRows } from "../files/export-rows.js";
import { addAttribution, addKey, addOverrides, addPaging, collectLine, withKey } from "../flags.js";
import { collectUnit, type NamedLine, withoutSecrets } from "../reservation-units.js";
import { UsageError } from "../settings.js";
import { type JsonOption, reservationTable, showOne, showPage, showResult } from "../show.js";
import { printJson } from "../terminal.js";
import { everyPage, withGateway } from "../with-gateway.js";
import { addSalesCommand } from "./sales.js";
import { addSupportCommands } from "./support.js";

const COLUMNS = [
  "id",
  "userId",
  "status",
  "sku",
  "quantity",
  "refunded",
  "paymentId",
  "createdAt",
  "updatedAt",
  "confirmedAt",
  "expiresAt",
  "metadata",
  "units",
];

type Filters = JsonOption &
  Pick<ListReservationsQuery, "sku" | "status" | "from" | "to" | "order" | "after" | "limit"> & {
    user?: string;
    key?: string;
    payment?: string;
  };
type LineFlags = JsonOption & { line?: Units[]; unit?: NamedLine[]; key?: string };
type StaffFlags = LineFlags & Attributed & { override?: Override[] };
type RefundFlags = LineFlags & Attributed & { all?: boolean; restock: boolean };

function addFilters(command: Command): Command {
  return command
    .option("--user <id>", "only this user's")
    .option("--key <key>", "only those made with this idempotency key")
    .option("--payment <id>", "only those that this payment was named for")
    .option("--sku <sku>", "only those that draw on this item or pool")
    .option("--from <time>", "only those made at or after this time, such as 2030-01-31T09:00:00+01:00")
    .option("--to <time>", "only those made before this time")
    .addOption(new Option("--order <first>", "which come first").choices(["oldest", "newest"]))
    .addOption(new Option("--status <status>", "only those in this status").choices(RESERVATION_STATUSES));
}

function queryOf({ user, key, payment, json: _json, ...rest }: Filters): ListReservationsQuery {
  return { userId: user, idempotencyKey: key, paymentId: payment, ...rest };
}

export function addReservationCommands(program: Command): void {
  const reservations = program.command("reservations").description("find, change, refund and export reservations");

  reservations
    .command("get <id>")
    .description("show a reservation")
    .action((id: string, options: JsonOption) =>
      withGateway(async (gateway) => showOne(await gateway.reservations.get(id), unknownReservation(), options)),
    );

  addPaging(addFilters(reservations.command("list").description("list those that match every filter"))).action(list);

  addAttribution(reservations.command("release <id>").description("put a hold's units back on sale")).action(
    (id: string, { json, actor, reason }: JsonOption & Attributed) =>
      withGateway(async (gateway) => showResult(await gateway.release(id, { actor, reason }), { json })),
  );

  for (const [change, description] of [
    ["amend", "replace a hold's whole cart"],
    ["exchange", "replace a sale's whole cart, or change nothing"],
  ] as const) {
    addOverrides(addKey(reservations.command(`${change} <id>`).description(description)))
      .option("--line <sku=quantity>", "a line of the new cart; repeat for more", collectLine)
      .option("--unit <sku=id>", "a seat of the new cart; repeat for more", collectUnit)
      .action((id: string, { line = [], unit = [], key, json, ...by }: StaffFlags) => {
        const lines = [...line, ...unit];
        if (lines.length === 0) throw new UsageError("Give --line sku=quantity or --unit sku=id.");
        return withGateway(async (gateway) =>
          showResult(await withKey(key, (idempotencyKey) => gateway[change](id, { ...by, lines, idempotencyKey })), {
            json,
          }),
        );
      });
  }

  addOverrides(addKey(reservations.command("transfer <id> <user>").description("give a sale's units to another user")))
    .option("--line <sku=quantity>", "only these units; repeat for more", collectLine)
    .option("--unit <sku=id>", "only this seat; repeat for more", collectUnit)
    .action(transfer);

  addAttribution(addKey(reservations.command("refund <id>").description("take back some or all of a sale's units")))
    .option("--all", "all that is left")
    .option("--line <sku=quantity>", "these units; repeat for more", collectLine)
    .option("--unit <sku=id>", "this seat or code; repeat for more", collectUnit)
    .option("--no-restock", "the units do not go back on sale")
    .action(refund);

  addFilters(reservations.command("export [file]"))
    .description("write a CSV row for each line of each reservation, by default to standard output")
    .action(exportAll);

  addSalesCommand(program);
  addSupportCommands(reservations);
  for (const command of reservations.commands) command.option("--json", "print the result as JSON");
}

function list(filters: Filters): Promise<void> {
  return withGateway(async (gateway) => {
    const page = await gateway.reservations.list(queryOf(filters));
    page.reservations = page.reservations.map(withoutSecrets);
    if (filters.json) printJson(page);
    else showPage(page.reservations, page.next, reservationTable);
  });
}

function chosenLines(line?: Units[], unit?: NamedLine[]): (Units | NamedLine)[] | undefined {
  return (line ?? unit) && [...(line ?? []), ...(unit ?? [])];
}

function transfer(id: string, toUserId: string, { line, unit, key, json, ...by }: StaffFlags): Promise<void> {
  const input = { ...by, toUserId, lines: chosenLines(line, unit) };
  return withGateway(async (gateway) =>
    showResult(await withKey(key, (idempotencyKey) => gateway.transfer(id, { ...input, idempotencyKey })), { json }),
  );
}

function refund(id: string, { line, unit, all, key, json, ...input }: RefundFlags): Promise<void> {
  const lines = chosenLines(line, unit);
  if (Boolean(lines) === Boolean(all))
    throw new UsageError("Give either --all or --line sku=quantity, or --unit sku=id.");
  return withGateway(async (gateway) => {
    const result = await withKey(key, (idempotencyKey) => gateway.refund(id, { ...input, lines, all, idempotencyKey }));
    showResult(result, { json });
  });
}

function exportAll(file: string | undefined, filters: Filters): Promise<void> {
  const rowsOf = ({ lines, metadata, ...rest }: Reservation): object[] =>
    lines.map((line) => ({
      ...rest,
      ...line,
      units: namesCell(line.units ?? []),
      metadata: metadata && JSON.stringify(metadata),
    }));
  return withGateway(({ reservations }) => {
    async function* pages(): AsyncGenerator<Reservation[]> {
      const listPage = (paging: ListReservationsQuery): ReturnType<typeof reservations.list> =>
        reservations.list({ ...queryOf(filters), ...paging });
      for await (const page of everyPage(listPage)) yield page.reservations.map(withoutSecrets);
    }
    return exportRows({ noun: "reservation", pages: pages(), columns: COLUMNS, rowsOf }, file, filters.json ?? false);
  });
}
