import { type Item, type Limit, toPoolUnits, type Units } from "../ledger/item.js";

// Pools and limits are spelled alike in flags, in cells and on the screen.

const MS_IN = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 };
const WITH_QUANTITY = /^(.+)=(\d+)$/s;

export const LIMIT_EXAMPLE = "such as card=1, or user=2/24h with a window in ms, s, m, h or d";

/** `venue`, or `pad=2`. */
export function readPool(text: string): string | Units {
  const [, sku, quantity] = WITH_QUANTITY.exec(text) ?? [];
  return sku ? { sku, quantity: Number(quantity) } : text;
}

export function poolText(pool: Item["pools"][number]): string {
  const { sku, quantity } = toPoolUnits(pool);
  return quantity === 1 && !WITH_QUANTITY.test(sku) ? sku : `${sku}=${quantity}`;
}

export function readLimit(text: string): Limit | null {
  const [, by, max, length, unit] = /^(.+)=(\d+)(?:\/(\d+)(ms|s|m|h|d))?$/s.exec(text) ?? [];
  if (!by) return null;
  return { by, max: Number(max), ...(length && { windowMs: Number(length) * MS_IN[unit as keyof typeof MS_IN] }) };
}

export function limitText({ by, max, windowMs }: Limit): string {
  if (!windowMs) return `${by}=${max}`;
  const [unit, ms] = Object.entries(MS_IN).find(([, each]) => windowMs % each === 0) as [string, number];
  return `${by}=${max}/${windowMs / ms}${unit}`;
}
