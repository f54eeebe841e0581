import { InvalidArgumentError } from "commander";
import type { Reservation } from "../features/sales/types.js";

export type NamedLine = { sku: string; units: string[] };

/** For `--unit sku=id`. It cuts at the first `=`, since a code may end in one. */
export function collectUnit(text: string, earlier: NamedLine[] = []): NamedLine[] {
  const [, sku, id] = /^(.+?)=(.+)$/s.exec(text) ?? [];
  if (!sku || !id) throw new InvalidArgumentError("It must be a sku and a unit's id, such as stalls=A-7.");
  const units = earlier.find((line) => line.sku === sku)?.units ?? [];
  return [...earlier.filter((line) => line.sku !== sku), { sku, units: [...units, id] }];
}

/** Lists and exports are passed around, so they carry no codes. */
export function withoutSecrets(reservation: Reservation): Reservation {
  const lines = reservation.lines.map(({ units, secret, ...line }) => (units && !secret ? { ...line, units } : line));
  return { ...reservation, lines };
}
