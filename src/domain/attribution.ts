import type { NewEvent } from "./records.js";
import { key, name } from "./values.js";

/** The fields of every admin write. */
export const attribution = { actor: name.nullish(), reason: key.nullish() };

export type Attributed = { actor?: string | null | undefined; reason?: string | null | undefined };

/** Who made a change and why, as its events keep it. */
export type By = { actor?: string; reason?: string };

export function byOf({ actor, reason }: Attributed): By {
  return { ...(actor && { actor }), ...(reason && { reason }) };
}

export function attribute(events: readonly NewEvent[], by: By): void {
  for (const { data } of events) Object.assign(data, by);
}
