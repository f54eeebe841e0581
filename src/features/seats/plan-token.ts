import { crc32 } from "node:zlib";
import type { ItemSettings } from "../../ledger/item.js";
import type { PlanUnit } from "./plan.js";

/**
 * The token of a plan that has gained these units. It is the same whether they come at once or in steps, so a gateway
 * can read only the units that it lacks, and then tell whether those that it remembers are still the item's.
 */
export function planTokenAfter(token: number, added: readonly PlanUnit[]): number {
  let checksum = token % 2 ** 32;
  const fixedPart = token - checksum;
  for (const { id, section, row, place, rank, accessible } of added) {
    checksum = crc32(`${id}\n${section ?? ""}\n${row ?? ""}\n${place}\n${rank}\n${accessible}\n`, checksum);
  }
  return fixedPart + checksum;
}

export function withUnitsAdded(item: ItemSettings, added: readonly PlanUnit[]): ItemSettings {
  const unitCount = (item.unitCount as number) + added.length;
  return { ...item, unitCount, planToken: planTokenAfter(item.planToken as number, added) };
}
