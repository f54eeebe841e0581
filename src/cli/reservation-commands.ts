import { type Command, InvalidArgumentError, Option } from "commander";
import type { ListReservationsQuery } from "../domain/inputs.js";
import { unknownReservation } from "../domain/refusals.js";
import { RESERVATION_STATUSES, type Reservation, type Units } from "../domain/types.js";
import { exportRows } from "./export-rows.js";
import { addKey, addPaging, withKey } from "./flags.js";
import { UsageError } from "./settings.js";
import { type JsonOption, reservationTable, showOne, showPage, showResult } from "./show.js";
import { printJson } from "./terminal.js";
import { everyPage, withGateway } from "./with-gateway.js";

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
];

type Filters = JsonOption &
  Pick<ListReservationsQuery, "sku" | "status" | "after" | "limit"> & { user?: string; key?: string; payment?: string };
type RefundFlags = JsonOption & { line?: Units[]; all?: boolean; restock: boolean; key?: string };

function addFilters(command: Command): Command {
  return command
    .option("--user <id>", "only this user's")
    .option("--key <key>", "only those made with this idempotency key")
    .option("--payment <id>", "only those that this payment was named for")
    .option("--sku <sku>", "only those that draw on this item or pool")
    .addOption(new Option("--status <status>", "only those in this status").choices(RESERVATION_STATUSES));
}

function queryOf({ user, key, payment, json: _json, ...rest }: Filters): ListReservationsQuery {
  return { userId: user, idempotencyKey: key, paymentId: payment, ...rest };
}

function collectLine(text: string, earlier: Units[] = []): Units[] {
  const [, sku, quantity] = /^(.+)=(\d+)$/s.exec(text) ?? [];
  if (!sku) throw new InvalidArgumentError("It must be a sku and a quantity, such as ticket=2.");
  return [...earlier, { sku, quantity: Number(quantity) }];
}

export function addReservationCommands(program: Command): void {
  const reservations = program.command("reservations").description("find, release, refund and export reservations");

  reservations
    .command("get <id>")
    .description("show a reservation")
    .action((id: string, options: JsonOption) =>
      withGateway(async (gateway) => showOne(await gateway.reservations.get(id), unknownReservation(), options)),
    );

  addPaging(addFilters(reservations.command("list").description("list those that match every filter"))).action(list);

  reservations
    .command("release <id>")
    .description("put a hold's units back on sale")
    .action((id: string, options: JsonOption) =>
      withGateway(async (gateway) => showResult(await gateway.release(id), options)),
    );

  addKey(reservations.command("refund <id>").description("take back some or all of a sale's units"))
    .option("--all", "all that is left")
    .option("--line <sku=quantity>", "these units; repeat for more", collectLine)
    .option("--no-restock", "the units do not go back on sale")
    .action(refund);

  addFilters(reservations.command("export [file]"))
    .description("write a CSV row for each line of each reservation, by default to standard output")
    .action(exportAll);

  for (const command of reservations.commands) command.option("--json", "print the result as JSON");
}

function list(filters: Filters): Promise<void> {
  return withGateway(async (gateway) => {
    const page = await gateway.reservations.list(queryOf(filters));
    if (filters.json) printJson(page);
    else showPage(page.reservations, page.next, reservationTable);
  });
}

function refund(id: string, { line: lines, all, restock, key, json }: RefundFlags): Promise<void> {
  if (Boolean(lines) === Boolean(all)) throw new UsageError("Give either --all or --line sku=quantity.");
  return withGateway(async (gateway) => {
    const result = await withKey(key, (idempotencyKey) => gateway.refund(id, { lines, all, restock, idempotencyKey }));
    showResult(result, { json });
  });
}

function exportAll(file: string | undefined, filters: Filters): Promise<void> {
  const rowsOf = ({ lines, metadata, ...rest }: Reservation): object[] =>
    lines.map((line) => ({ ...rest, ...line, metadata: metadata && JSON.stringify(metadata) }));
  return withGateway(({ reservations }) => {
    async function* pages(): AsyncGenerator<Reservation[]> {
      const listPage = (paging: ListReservationsQuery): ReturnType<typeof reservations.list> =>
        reservations.list({ ...queryOf(filters), ...paging });
      for await (const page of everyPage(listPage)) yield page.reservations;
    }
    return exportRows({ noun: "reservation", pages: pages(), columns: COLUMNS, rowsOf }, file, filters.json ?? false);
  });
}
