import type { VNode } from "preact";
import type { Reservation, ReservationLine } from "stockgate";
import type { Action } from "../data/actions.js";
import { url } from "../data/api.js";
import { Confirmed } from "../parts/confirm.js";
import { Outcome } from "../parts/controls.js";
import { TextField, textIn } from "../parts/fields.js";
import { OverrideFields, overrideIn } from "../parts/override.js";
import { chosenLines, LineField, leftOf } from "./order-lines.js";

function exchangeOf(id: string, lines: ReservationLine[], form: FormData): Action {
  const wanted = lines.flatMap(({ units }, at) => {
    const [sku, given] = [textIn(form, `sku ${at}`), textIn(form, `units ${at}`)];
    if (given === null || given === "0") return [];
    return units ? { sku, units: given.split(/\s*\n\s*/) } : { sku, quantity: Number(given) };
  });
  const body = { lines: wanted, ...overrideIn(form) };
  return {
    method: "POST",
    path: url`v1/reservations/${id}/exchanges`,
    body,
    once: true,
    words: ["Exchanging…", "Exchanged."],
  };
}

function transferOf(id: string, lines: ReservationLine[], form: FormData): Action | string {
  const [wanted, toUserId] = [chosenLines(lines, form), textIn(form, "receiver")];
  if (wanted.length === 0) return "Choose at least one unit.";
  const body = { toUserId, lines: wanted, ...overrideIn(form) };
  return {
    method: "POST",
    path: url`v1/reservations/${id}/transfers`,
    body,
    once: true,
    words: ["Transferring…", `Transferred to ${toUserId}.`],
  };
}

function NewLineFields({ line, at }: { line: ReservationLine; at: number }): VNode {
  return (
    <fieldset>
      <legend>In place of {line.sku}</legend>
      <TextField label="Item" name={`sku ${at}`} value={line.sku} />
      {line.units ? (
        <label>
          Seats, one on each line <textarea name={`units ${at}`} rows={3} defaultValue={line.units.join("\n")} />
        </label>
      ) : (
        <label>
          Units <input name={`units ${at}`} type="number" min={0} defaultValue={leftOf(line)} />
        </label>
      )}
    </fieldset>
  );
}

/** What the box office can do with a sale. */
export function OrderChanges({ order: { id, userId, status, lines: all } }: { order: Reservation }): VNode {
  const lines = all.filter((line) => leftOf(line) > 0);
  const shared = {
    of: `the order of ${userId}`,
    needs: "staff",
    isPossible: status === "confirmed" && lines.length > 0,
  } as const;
  return (
    <div class="desk">
      <div class="buttons">
        <Confirmed
          {...shared}
          subject={`exchange ${id}`}
          text="Exchange"
          title={`Exchange the order of ${userId}?`}
          confirm="Exchange the order"
          actionOf={(form) => exchangeOf(id, lines, form)}
        >
          <p>The buyer gets all of the new units, or keeps the old ones. Settle any difference in price yourself.</p>
          {lines.map((line, at) => (
            <NewLineFields key={line.sku} line={line} at={at} />
          ))}
          <OverrideFields />
        </Confirmed>
        <Confirmed
          {...shared}
          subject={`transfer ${id}`}
          text="Transfer"
          title={`Transfer from the order of ${userId}?`}
          confirm="Transfer the units"
          actionOf={(form) => transferOf(id, lines, form)}
        >
          <TextField label="To the user" name="receiver" />
          {lines.map((line, at) => (
            <LineField key={line.sku} line={line} name={`line ${at}`} />
          ))}
          <OverrideFields rules={["limits"]} />
        </Confirmed>
        <Outcome subject={`exchange ${id}`} />
        <Outcome subject={`transfer ${id}`} />
      </div>
    </div>
  );
}
