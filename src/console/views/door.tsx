import type { VNode } from "preact";
import type { Item } from "stockgate";
import type { Action } from "../data/actions.js";
import { url } from "../data/api.js";
import { Confirmed } from "../parts/confirm.js";
import { NumberField, TextField, TimeField, textIn, timeIn } from "../parts/fields.js";
import { OverrideFields, overrideIn } from "../parts/override.js";
import { ItemFields, identitiesIn, lineIn, mistakeIn } from "./ticket-fields.js";

/** `seats` is null for an item that is sold by number. */
type Props = { item: Item; seats: readonly string[] | null; subject: string };

const quantityIn = (form: FormData): number => Number(form.get("quantity"));
const wordsFor = (form: FormData, seats: Props["seats"]): string => seats?.join(", ") ?? String(quantityIn(form));

function UnitsField({ seats }: Pick<Props, "seats">): VNode {
  return seats ? <p>Seats: {seats.join(", ")}</p> : <NumberField label="Units" name="quantity" value="1" />;
}

export function SellAtDoor({ item, seats, subject }: Props): VNode {
  function sale(form: FormData): Action | string {
    const [words, userId] = [wordsFor(form, seats), textIn(form, "buyer")];
    const lines = [lineIn(form, "sku", seats ?? quantityIn(form))];
    const payment = { confirm: true, paymentId: textIn(form, "payment") };
    return (
      mistakeIn(lines) ?? {
        method: "POST",
        path: "v1/reservations",
        body: { userId, lines, identities: identitiesIn(form), ...payment, ...overrideIn(form) },
        once: true,
        words: [`Selling ${words}…`, `Sold ${words} to ${userId}.`],
      }
    );
  }
  return (
    <Confirmed
      subject={subject}
      needs="staff"
      text="Sell at the door"
      of={item.sku}
      title={`Sell from ${item.sku}`}
      confirm="Sell"
      isPossible={seats?.length !== 0 && !item.cancelledAt}
      actionOf={sale}
    >
      <UnitsField seats={seats} />
      <TextField label="Buyer" name="buyer" />
      <ItemFields name="sku" sku={item.poolOnly ? "" : item.sku} />
      <TextField label="Payment id (optional)" name="payment" isOptional />
      <OverrideFields />
    </Confirmed>
  );
}

export function SetAside({ item, seats, subject, allocations }: Props & { allocations: Item[] }): VNode {
  const isHandedBack = (sku: string | null): boolean =>
    allocations.some((each) => each.sku === sku && each.state === "closed");
  let suggested = `${item.sku}-house`;
  for (let number = 2; isHandedBack(suggested); number++) suggested = `${item.sku}-house-${number}`;

  function allocation(form: FormData): Action | string {
    const [what, sku, closesAt] = [wordsFor(form, seats), textIn(form, "sku"), timeIn(form, "closesAt")];
    const body = { ...(seats ? { units: seats } : { quantity: quantityIn(form) }), ...overrideIn(form) };
    const words: Action["words"] = [`Setting ${what} aside…`, `Set ${what} aside as ${sku}.`];
    if (allocations.every((each) => each.sku !== sku))
      return { method: "POST", path: url`v1/items/${item.sku}/allocations`, body: { ...body, sku, closesAt }, words };
    if (isHandedBack(sku)) return `${sku} has been handed back. Choose another sku.`;
    if (closesAt) return `${sku} has its own times. Leave this one empty.`;
    return { method: "POST", path: "v1/moves", body: { ...body, from: item.sku, to: sku }, once: true, words };
  }
  return (
    <Confirmed
      subject={subject}
      text="Set aside"
      of={item.sku}
      title={`Set units of ${item.sku} aside`}
      confirm="Set them aside"
      isPossible={seats?.length !== 0 && !item.cancelledAt}
      actionOf={allocation}
    >
      <UnitsField seats={seats} />
      <TextField label="Sku of the allocation, new or open" name="sku" value={suggested} />
      <TimeField label="Hand back what is unsold at (optional)" name="closesAt" />
      <OverrideFields rules={["queue"]} />
    </Confirmed>
  );
}
