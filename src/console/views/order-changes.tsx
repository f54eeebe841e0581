import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Reservation, ReservationLine } from "stockgate";
import type { Action } from "../data/actions.js";
import { url } from "../data/api.js";
import { hasSeats, type Part } from "../data/items.js";
import { Confirmed } from "../parts/confirm.js";
import { TextField, textIn } from "../parts/fields.js";
import { plural } from "../parts/format.js";
import { OverrideFields, overrideIn } from "../parts/override.js";
import { type Picking, toggled } from "../parts/seat-canvas.js";
import { chosenLines, LineField, leftOf } from "./order-lines.js";
import { describeLines } from "./orders.js";
import { SeatsOf, useSeating } from "./seats.js";
import { IdentityFields, ItemFields, identitiesIn, lineIn, mistakeIn, useParts } from "./ticket-fields.js";

const seatsIn = (text: string): string[] => text.split("\n").flatMap((seat) => seat.trim() || []);

function exchangeOf(id: string, lines: ReservationLine[], form: FormData): Action | string {
  const wanted = lines
    .map((_, at) => {
      const seats = form.get(`seats ${at}`);
      return lineIn(form, `sku ${at}`, seats === null ? Number(form.get(`units ${at}`)) : seatsIn(String(seats)));
    })
    .filter(({ quantity }) => quantity > 0);
  const what = wanted.map(
    ({ sku, quantity, units }) => units?.join(", ") ?? describeLines([{ sku: `${sku}`, quantity }]),
  );
  return (
    mistakeIn(wanted) ?? {
      method: "POST",
      path: url`v1/reservations/${id}/exchanges`,
      body: { lines: wanted, identities: identitiesIn(form), ...overrideIn(form) },
      once: true,
      words: ["Exchanging…", `Exchanged for ${what.join(", ")}.`],
    }
  );
}

function transferOf(id: string, lines: ReservationLine[], form: FormData): Action | string {
  const [wanted, toUserId] = [chosenLines(lines, form), textIn(form, "receiver")];
  return (
    mistakeIn(wanted) ?? {
      method: "POST",
      path: url`v1/reservations/${id}/transfers`,
      body: { toUserId, lines: wanted, identities: identitiesIn(form), ...overrideIn(form) },
      once: true,
      words: ["Transferring…", `Transferred to ${toUserId}.`],
    }
  );
}

function MapToPickOn({ sku, picking }: { sku: string; picking: Picking }): VNode {
  const [section, setSection] = useState<string | undefined>(undefined);
  return <SeatsOf reading={useSeating(sku)} section={section} onSection={setSection} picking={picking} />;
}

function NewLineFields({ line, at }: { line: ReservationLine; at: number }): VNode {
  const [text, setText] = useState(line.units?.join("\n") ?? "");
  const picked = useMemo(() => seatsIn(text), [text]);
  const picking = { picked, own: line.units, onPick: (id: string) => setText(toggled(picked, id).join("\n")) };

  function unitsField(parts: Part[]): VNode {
    const seated = parts.filter(({ item }) => hasSeats(item));
    if (parts.length > 0 ? seated.length === 0 : !line.units) {
      return (
        <label>
          Units <input name={`units ${at}`} type="number" min={0} defaultValue={leftOf(line)} required />
        </label>
      );
    }
    // A season's seats must be free in several maps at once.
    const mapped = seated.length === 1 && seated[0]?.item.sku;
    return (
      <>
        <label>
          Seats, one on each line
          <textarea
            name={`seats ${at}`}
            rows={3}
            value={text}
            required
            onInput={({ currentTarget }) => setText(currentTarget.value)}
          />
        </label>
        <p class="quiet" role="status">
          {plural(picked.length, "seat")} in place of {line.units?.length ?? plural(leftOf(line), "unit")}.
        </p>
        {mapped && <MapToPickOn key={mapped} sku={mapped} picking={picking} />}
      </>
    );
  }
  return (
    <fieldset>
      <legend>In place of {line.units?.join(", ") ?? describeLines([{ ...line, quantity: leftOf(line) }])}</legend>
      <ItemFields name={`sku ${at}`} sku={line.sku}>
        {unitsField}
      </ItemFields>
    </fieldset>
  );
}

function ReceiverFields({ lines }: { lines: ReservationLine[] }): VNode {
  return (
    <>
      <TextField label="To the user" name="receiver" />
      <IdentityFields parts={useParts(lines.map(({ sku }) => sku))} whose="receiver" />
    </>
  );
}

type Props = { order: Reservation; exchanging: string; transferring: string };

/** What the box office can do with a sale. */
export function OrderChanges({ order: { id, userId, status, lines: all }, exchanging, transferring }: Props): VNode {
  const lines = all.filter((line) => leftOf(line) > 0);
  const transferable = lines.filter(({ secret }) => !secret);
  const shared = { of: `the order of ${userId}`, needs: "staff" } as const;
  return (
    <>
      <Confirmed
        {...shared}
        subject={exchanging}
        text="Exchange"
        title={`Exchange the order of ${userId}?`}
        confirm="Exchange the order"
        isPossible={status === "confirmed" && lines.length > 0}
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
        subject={transferring}
        text="Transfer"
        title={`Transfer from the order of ${userId}?`}
        confirm="Transfer the units"
        isPossible={status === "confirmed" && transferable.length > 0}
        actionOf={(form) => transferOf(id, transferable, form)}
      >
        <ReceiverFields lines={transferable} />
        {transferable.map((line, at) => (
          <LineField key={line.sku} line={line} name={`line ${at}`} />
        ))}
        <OverrideFields rules={["limits"]} />
      </Confirmed>
    </>
  );
}
