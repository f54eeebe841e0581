import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { findParts, hasSeats, type Part } from "../data/items.js";
import { usePoll } from "../data/poll.js";
import { numberIn, TextField, textIn } from "../parts/fields.js";
import { count } from "../parts/format.js";

// What a form must ask about an item depends on the pools behind it.

const IDENTITY = "identity ";

/** Empty until they are known, and for an item that does not exist. */
export function useParts(skus: readonly string[]): Part[] {
  return usePoll(JSON.stringify(skus), null, () => findParts(skus.filter(Boolean))).data ?? [];
}

/** None is required, since the order may have it already, or staff may override the limits. */
export function IdentityFields({ parts, whose }: { parts: Part[]; whose: string }): VNode {
  const names = new Set(parts.flatMap(({ item }) => item.limits.map(({ by }) => by)));
  names.delete("user");
  return (
    <>
      {[...names].map((by) => (
        <TextField key={by} label={`The ${whose}'s ${by}`} name={IDENTITY + by} isOptional />
      ))}
    </>
  );
}

export function identitiesIn(form: FormData): object {
  const given = [...form].filter(([name, value]) => name.startsWith(IDENTITY) && String(value).trim());
  return Object.fromEntries(given.map(([name, value]) => [name.slice(IDENTITY.length), String(value).trim()]));
}

type ItemProps = { name: string; sku: string; children?(parts: Part[]): ComponentChildren };

/** The item of a new line, and what follows from the one that is typed. */
export function ItemFields({ name, sku: first, children }: ItemProps): VNode {
  const [sku, setSku] = useState(first);
  const parts = useParts([sku.trim()]);
  const each = parts.find(({ item }) => hasSeats(item))?.each ?? 1;
  return (
    <>
      <label>
        Item or ticket type
        <input
          name={name}
          value={sku}
          required
          maxLength={128}
          autocomplete="off"
          onInput={({ currentTarget }) => setSku(currentTarget.value)}
        />
      </label>
      <input type="hidden" name={`${name} each`} value={each} />
      {each > 1 && <p class="quiet">Each ticket has {count(each)} seats.</p>}
      {children?.(parts)}
      <IdentityFields parts={parts} whose="buyer" />
    </>
  );
}

export type NewLine = { sku: string | null; quantity: number; units?: readonly string[] };

/** Of the `ItemFields` with this name, for some seats or a number of units. */
export function lineIn(form: FormData, name: string, wanted: readonly string[] | number): NewLine {
  const sku = textIn(form, name);
  if (typeof wanted === "number") return { sku, quantity: wanted };
  return { sku, quantity: wanted.length / (numberIn(form, `${name} each`) ?? 1), units: wanted };
}

/** What is wrong with the lines, if anything. */
export function mistakeIn(lines: readonly NewLine[]): string | undefined {
  if (lines.length === 0) return "Choose at least one unit.";
  const split = lines.find(({ quantity }) => !Number.isInteger(quantity));
  return split && `These seats do not make whole tickets of ${split.sku}.`;
}
