import { stringify } from "csv-stringify/browser/esm/sync";
import type { VNode } from "preact";
import type { SalesRow, SalesSummary } from "../../features/support/types.js";
import { go } from "../data/address.js";
import { get } from "../data/api.js";
import { usePoll } from "../data/poll.js";
import { Card, Empty, Loaded } from "../parts/card.js";
import { SearchBox } from "../parts/controls.js";
import { toLocalTime } from "../parts/fields.js";
import { count } from "../parts/format.js";
import { type Column, Table } from "../parts/table.js";
import { SoldChart } from "./sold-chart.js";
import type { ViewProps } from "./view.js";

const DAYS_SHOWN = 30;
const MAX_ROWS_SHOWN = 200;
const FIGURES = ["held", "sold", "refunded", "expired"] as const;

type Per = "hour" | "day";

/** The day's hours, or the days up to it, in the browser's time zone. */
function periodOf(day: string, per: Per): { from: string; to: string } {
  const midnight = (days: number): string => {
    const at = new Date(`${day}T00:00`);
    at.setDate(at.getDate() + days);
    return at.toISOString();
  };
  return { from: midnight(per === "hour" ? 0 : 1 - DAYS_SHOWN), to: midnight(1) };
}

/** When each of them starts. A day on which the clocks change has an hour more or less. */
function startsOf(day: string, per: Per): string[] {
  const { from, to } = periodOf(day, per);
  const starts: string[] = [];
  for (const at = new Date(from); at.toISOString() < to; ) {
    starts.push(at.toISOString());
    if (per === "hour") at.setTime(at.getTime() + 3_600_000);
    else at.setHours(24, 0);
  }
  return starts;
}

const SHORT_FORMATS = { hour: { timeStyle: "short" }, day: { day: "numeric", month: "short" } } as const;

const nameOf = (start: string, per: Per): string =>
  new Date(start).toLocaleString("en-GB", per === "hour" ? { timeStyle: "short" } : { dateStyle: "medium" });

function download(rows: SalesRow[], name: string): void {
  const csv = stringify(rows, {
    header: true,
    columns: ["sku", "start", ...FIGURES],
    bom: true,
    escape_formulas: true,
  });
  const href = URL.createObjectURL(new Blob([csv], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

export function ReportView({ query }: ViewProps): VNode {
  const { sku = "" } = query;
  const day = Date.parse(`${query.day}T00:00`) ? (query.day as string) : toLocalTime(new Date()).slice(0, 10);
  const per: Per = query.per === "day" ? "day" : "hour";
  const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
  const reading = usePoll(`${day} ${per} ${sku}`, 10_000, () =>
    get<SalesSummary>("v1/sales/summary", { ...periodOf(day, per), per, timeZone, skus: sku }),
  );
  const show = (changes: object): void => go("report", { ...query, ...changes });
  const columns: Column<SalesRow>[] = [
    [per === "hour" ? "Hour" : "Day", ({ start }) => nameOf(start, per)],
    ["Item", (row) => row.sku],
    ...FIGURES.map(
      (figure): Column<SalesRow> => [
        figure.charAt(0).toUpperCase() + figure.slice(1),
        (row) => count(row[figure]),
        "number",
      ],
    ),
  ];
  return (
    <Card title="Sales report" stale={reading.stale} class="desk">
      <div class="tools">
        <input
          type="date"
          aria-label="Day"
          value={day}
          onChange={({ currentTarget }) => show({ day: currentTarget.value })}
        />
        <select aria-label="Period" value={per} onChange={({ currentTarget }) => show({ per: currentTarget.value })}>
          <option value="hour">By hour</option>
          <option value="day">By day, for {DAYS_SHOWN} days</option>
        </select>
        <SearchBox label="Only this sku" value={sku} maxLength={128} onSearch={(text) => show({ sku: text })} />
        <button
          type="button"
          aria-disabled={!reading.data}
          onClick={() => reading.data && download(reading.data.rows, `sales-${day}-by-${per}.csv`)}
        >
          Download CSV
        </button>
      </div>
      <Loaded reading={reading}>
        {({ rows }) => (
          <>
            <SoldChart rows={rows} starts={startsOf(day, per)} format={SHORT_FORMATS[per]} />
            <Table rows={rows.slice(0, MAX_ROWS_SHOWN)} columns={columns} empty="Nothing happened in this period." />
            {rows.length > MAX_ROWS_SHOWN && <Empty>The download has all {count(rows.length)} rows.</Empty>}
          </>
        )}
      </Loaded>
    </Card>
  );
}
