import type { Command } from "commander";
import type { SalesQuery, SalesRow } from "../../features/support/types.js";
import { exportRows } from "../files/export-rows.js";
import { collect } from "../flags.js";
import { type JsonOption, showPage } from "../show.js";
import { printJson, table } from "../terminal.js";
import { withGateway } from "../with-gateway.js";

const FIGURES = ["held", "sold", "refunded", "expired"] as const;
/** Drawing a table takes time by the square of its rows. */
const TABLE_ROWS = 500;

type Flags = JsonOption & Omit<SalesQuery, "skus"> & { sku?: string[]; csv?: string | true };

export function addSalesCommand(program: Command): void {
  program
    .command("sales")
    .description("show how many units were held, sold, refunded and expired in a period")
    .requiredOption("--from <time>", "the period's start, such as 2030-01-31T00:00:00+01:00")
    .requiredOption("--to <time>", "the first moment after it")
    .option("--sku <sku>", "only this item; repeat it for several", collect)
    .option("--per <period>", "a row for each hour or day (default: one for the whole period)")
    .option("--time-zone <zone>", "whose hours and days, such as Europe/London (default: UTC)")
    .option("--csv [file]", "write CSV, by default to standard output")
    .option("--json", "print the result as JSON")
    .action(showSales);
}

function showSales({ json, csv, sku, ...query }: Flags): Promise<void> {
  return withGateway(async ({ sales }) => {
    const { rows } = await sales.summary({ ...query, skus: sku });
    // Swedish writes 2030-01-31 09:00, which spreadsheets read as a time.
    const clock = new Intl.DateTimeFormat("sv", {
      dateStyle: "short",
      timeStyle: "short",
      timeZone: query.timeZone ?? "UTC",
    });
    const localOf = ({ start }: SalesRow): string => clock.format(Date.parse(start));
    if (csv) {
      async function* pages(): AsyncGenerator<SalesRow[]> {
        yield rows;
      }
      const columns = ["sku", "start", "localStart", ...FIGURES];
      const rowsOf = (row: SalesRow): object[] => [{ ...row, localStart: localOf(row) }];
      return exportRows({ noun: "row", pages: pages(), columns, rowsOf }, csv === true ? undefined : csv, !!json);
    }
    if (json) return printJson({ rows });
    const head = [`start (${query.timeZone ?? "UTC"})`, "sku", ...FIGURES];
    const cellsOf = (row: SalesRow): (string | number)[] => [
      localOf(row),
      row.sku,
      ...FIGURES.map((each) => row[each]),
    ];
    do showPage(rows.splice(0, TABLE_ROWS), null, (some) => table(head, some.map(cellsOf)));
    while (rows.length > 0);
  });
}
