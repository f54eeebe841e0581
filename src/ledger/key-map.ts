import type { AnyRow } from "./tables.js";

/** `row` is null while the key has none. */
export type Slot = { readonly key: AnyRow; row: AnyRow | null };

/**
 * Rows by a key of one or two columns. Joining the columns into one text would cost more than deciding a sale does, so
 * it goes by the last alone, and by the first only among keys that share their last.
 */
export class KeyMap {
  private readonly slots = new Map<unknown, Slot | Map<unknown, Slot>>();
  private readonly first: string;
  private readonly last: string;

  constructor([first, last = first]: readonly [string] | readonly [string, string]) {
    [this.first, this.last] = [first, last];
  }

  find(key: AnyRow): Slot | undefined {
    const found = this.slots.get(key[this.last]);
    if (found instanceof Map) return found.get(key[this.first]);
    return found?.key[this.first] === key[this.first] ? found : undefined;
  }

  /** For a key that has no slot yet. */
  add(key: AnyRow, row: AnyRow | null): void {
    const other = this.slots.get(key[this.last]);
    const alike = other && (other instanceof Map ? other : new Map([[other.key[this.first], other]]));
    this.slots.set(key[this.last], alike ? alike.set(key[this.first], { key, row }) : { key, row });
  }
}
