import type { VNode } from "preact";
import type { Item } from "stockgate";
import type { Action } from "../data/actions.js";
import { url } from "../data/api.js";
import { Confirmed } from "../parts/confirm.js";
import { NumberField, numberIn, TextField, TimeField, textIn, timeIn } from "../parts/fields.js";
import { OverrideFields, overrideIn } from "../parts/override.js";

/** `seats` is null for an item that is sold by number. */
type Props = { item: Item; seats: readonly string[] | null; subject: string };

function unitsIn(form: FormData, seats: Props["seats"]): [units: object, words: string] {
  const quantity = numberIn(form, "quantity");
  return seats ? [{ units: seats }, seats.join(", ")] : [{ quantity }, String(quantity)];
}

function UnitsField({ seats }: Pick<Props, "seats">): VNode {
  return seats ? <p>Seats: {seats.join(", ")}</p> : <NumberField label="Units" name="quantity" value="1" />;
}

export function SellAtDoor({ item, seats, subject }: Props): VNode {
  const identityNames = [...new Set(item.limits.map(({ by }) => by))].filter((by) => by !== "user");
  function sale(form: FormData): Action {
    const [[units, words], userId] = [unitsIn(form, seats), textIn(form, "buyer")];
    const identities = Object.fromEntries(identityNames.map((by) => [by, textIn(form, `identity ${by}`)]));
    const lines = [{ sku: textIn(form, "sku"), ...units }];
    return {
      method: "POST",
      path: "v1/reservations",
      body: { userId, lines, identities, confirm: true, paymentId: textIn(form, "payment"), ...overrideIn(form) },
      once: true,
      words: [`Selling ${words}…`, `Sold ${words} to ${userId}.`],
    };
  }
  return (
    <Confirmed
      subject={subject}
      needs="staff"
      text="Sell at the door"
      of={item.sku}
      title={`Sell from ${item.sku}`}
      confirm="Sell"
      isPossible={seats?.length !== 0}
      actionOf={sale}
    >
      <UnitsField seats={seats} />
      <TextField label="Buyer" name="buyer" />
      <TextField label="Item or ticket type" name="sku" value={item.poolOnly ? "" : item.sku} />
      {identityNames.map((by) => (
        <TextField key={by} label={`The buyer's ${by}`} name={`identity ${by}`} />
      ))}
      <TextField label="Payment id (optional)" name="payment" isOptional />
      <OverrideFields />
    </Confirmed>
  );
}

export function SetAside({ item, seats, subject }: Props): VNode {
  function allocation(form: FormData): Action {
    const [[units, words], sku] = [unitsIn(form, seats), textIn(form, "sku")];
    return {
      method: "POST",
      path: url`v1/items/${item.sku}/allocations`,
      body: { sku, ...units, closesAt: timeIn(form, "closesAt"), ...overrideIn(form) },
      words: [`Setting ${words} aside…`, `Set ${words} aside as ${sku}.`],
    };
  }
  return (
    <Confirmed
      subject={subject}
      text="Set aside"
      of={item.sku}
      title={`Set units of ${item.sku} aside`}
      confirm="Set them aside"
      isPossible={seats?.length !== 0}
      actionOf={allocation}
    >
      <UnitsField seats={seats} />
      <TextField label="Sku of the allocation" name="sku" value={`${item.sku}-house`} />
      <TimeField label="Hand back what is unsold at (optional)" name="closesAt" />
      <OverrideFields rules={["queue"]} />
    </Confirmed>
  );
}
