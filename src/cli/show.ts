import type { AdjustResult } from "../features/items/types.js";
import type { Reservation, ReservationResult } from "../features/sales/types.js";
import type { Item } from "../ledger/item.js";
import type { Refusal, StillLive } from "../ledger/refusals.js";
import { printable, printJson, table } from "./terminal.js";

export type JsonOption = { json?: boolean | undefined };

export function linesOf({ lines }: Pick<Reservation, "lines">): string {
  return lines
    .map(({ sku, quantity, refunded, units = [] }) => {
      const ids = units.length > 0 ? ` [${units.join(", ")}]` : "";
      return `${quantity} × ${sku}${refunded > 0 ? ` (${refunded} refunded)` : ""}${ids}`;
    })
    .join(", ");
}

export function describe(value: Item | Reservation): string {
  return describeFields("lines" in value ? { ...value, lines: linesOf(value) } : value);
}

export function describeFields(shown: object): string {
  const width = Math.max(14, ...Object.keys(shown).map((name) => name.length + 1));
  const text = (field: unknown): string => {
    if (Array.isArray(field)) return field.join(", ") || "-";
    return field !== null && typeof field === "object" ? JSON.stringify(field) : String(field ?? "-");
  };
  return Object.entries(shown)
    .map(([name, field]) => `${name.padEnd(width)}${printable(text(field))}`)
    .join("\n");
}

/** A refusal exits 1. */
export function showResult(result: AdjustResult | ReservationResult | StillLive, { json }: JsonOption): void {
  if (!result.ok) process.exitCode = 1;
  if (json) printJson(result);
  else if (!result.ok) {
    const ids = "units" in result && result.units.length > 0 ? `: ${result.units.join(", ")}` : "";
    console.error(printable(`stockgate: ${result.message} (${result.code}${ids})`));
  } else {
    console.log(describe("item" in result ? result.item : result.reservation));
    if (result.replayed) console.log("\nThis was so already; nothing changed.");
  }
}

export function showOne(value: Item | Reservation | null, missing: Refusal, options: JsonOption): void {
  if (!value) showResult(missing, options);
  else if (options.json) printJson(value);
  else console.log(describe(value));
}

export function itemTable(items: readonly Item[]): string {
  const notesOf = ({ cancelledAt, short, paused, opensAt, closesAt, pools }: Item): string =>
    [
      cancelledAt && "cancelled",
      short > 0 && `${short} short`,
      paused && "paused",
      opensAt && `from ${opensAt}`,
      closesAt && `until ${closesAt}`,
      pools[0] && `pools: ${pools.join(", ")}`,
    ]
      .filter(Boolean)
      .join("; ");
  return table(
    ["sku", "stock", "available", "held", "sold", "state", "limit", "notes"],
    items.map((item) => [
      item.sku,
      item.stock,
      item.available,
      item.held,
      item.sold,
      item.state,
      item.perUserLimit ?? "",
      notesOf(item),
    ]),
  );
}

export function reservationTable(reservations: readonly Reservation[]): string {
  return table(
    ["id", "user", "status", "lines", "payment", "created"],
    reservations.map((each) => [
      each.id,
      each.userId,
      each.status,
      linesOf(each),
      each.paymentId ?? "",
      each.createdAt,
    ]),
  );
}

export function showPage<Entry>(entries: Entry[], next: string | null, draw: (entries: Entry[]) => string): void {
  console.log(entries.length === 0 ? "None found." : draw(entries));
  if (next === null) return;
  // Quoted so that it is safe to paste into a shell.
  console.log(`There are more: add --after='${printable(next).replaceAll("'", "'\\''")}'`);
}
