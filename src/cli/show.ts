import type { AdjustResult } from "../features/items/types.js";
import type { Reservation, ReservationResult, TransferResult } from "../features/sales/types.js";
import type { Item } from "../ledger/item.js";
import type { Refusal, StillLive } from "../ledger/refusals.js";
import { limitText, poolText } from "./item-terms.js";
import { printable, printJson, table } from "./terminal.js";

export type JsonOption = { json?: boolean | undefined };

export const NOTHING_CHANGED = "\nThis was so already; nothing changed.";

export function linesOf({ lines }: Pick<Reservation, "lines">): string {
  return lines
    .map(({ sku, quantity, refunded, units = [] }) => {
      const ids = units.length > 0 ? ` [${units.join(", ")}]` : "";
      return `${quantity} × ${sku}${refunded > 0 ? ` (${refunded} refunded)` : ""}${ids}`;
    })
    .join(", ");
}

export function describe(value: Item | Reservation): string {
  return describeFields("lines" in value ? { ...value, lines: linesOf(value) } : inWords(value));
}

/** From here on, what an unlimited item can sell may only reflect that its pools are unlimited too. */
const PLENTY = 1_000_000;

/** The figures of an unlimited item count down from a number that means nothing. */
function inWords(item: Item): Record<keyof Item, unknown> {
  const shown = { ...item, pools: item.pools.map(poolText), limits: item.limits.map(limitText) };
  if (!item.unlimited) return shown;
  const sellable = item.sellable < PLENTY ? item.sellable : item.pools.length > 0 ? "a million or more" : "unlimited";
  return { ...shown, stock: "unlimited", available: "unlimited", sellable, shardStock: null };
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
export function showResult(
  result: AdjustResult | ReservationResult | TransferResult | StillLive,
  { json }: JsonOption,
): void {
  if (!result.ok) process.exitCode = 1;
  if (json) printJson(result);
  else if (!result.ok) {
    const ids = "units" in result && result.units.length > 0 ? `: ${result.units.join(", ")}` : "";
    console.error(printable(`stockgate: ${result.message} (${result.code}${ids})`));
  } else {
    console.log(describe("item" in result ? result.item : result.reservation));
    if ("received" in result) console.log(`\nThe receiver has:\n${describe(result.received)}`);
    if (result.replayed) console.log(NOTHING_CHANGED);
  }
}

export function showOne(value: Item | Reservation | null, missing: Refusal, options: JsonOption): void {
  if (!value) showResult(missing, options);
  else if (options.json) printJson(value);
  else console.log(describe(value));
}

export function itemTable(items: readonly Item[]): string {
  const notesOf = ({
    cancelledAt,
    short,
    paused,
    opensAt,
    closesAt,
    pools,
    poolOnly,
    allocatedFrom,
    allocated,
  }: Item): string =>
    [
      cancelledAt && "cancelled",
      short > 0 && `${short} short`,
      paused && "paused",
      opensAt && `from ${opensAt}`,
      closesAt && `until ${closesAt}`,
      pools[0] && `pools: ${pools.map(poolText).join(", ")}`,
      poolOnly && "pool only",
      allocatedFrom && `allocated from ${allocatedFrom}`,
      allocated > 0 && `${allocated} allocated`,
    ]
      .filter(Boolean)
      .join("; ");
  return table(
    ["sku", "stock", "available", "held", "sold", "state", "limit", "notes"],
    items.map((item) => [
      item.sku,
      item.unlimited ? "unlimited" : item.stock,
      item.unlimited ? "unlimited" : item.available,
      item.held,
      item.sold,
      item.state,
      [item.perUserLimit ?? [], item.limits.map(limitText)].flat().join(", "),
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
