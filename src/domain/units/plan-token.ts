import { crc32 } from "node:zlib";
import type { ItemSettings } from "../records.js";
import type { PlanUnit } from "./plan.js";

/**
 * The token of a plan that has gained these units. It is the same whether they come at once or in steps, so a gateway
 * can read only the units that it lacks, and then tell whether those that it remembers are still the item's.
 */
export function planTokenAfter(token: number, added: readonly PlanUnit[]): number {
  const checksum = token % 2 ** 32;
  const text = added
    .map(({ id, section, row, place, rank, accessible }) => JSON.stringify([id, section, row, place, rank, accessible]))
    .join("");
  return token - checksum + crc32(text, checksum);
}

export function withUnitsAdded(item: ItemSettings, added: readonly PlanUnit[]): ItemSettings {
  const unitCount = (item.unitCount as number) + added.length;
  return { ...item, unitCount, planToken: planTokenAfter(item.planToken as number, added) };
}
