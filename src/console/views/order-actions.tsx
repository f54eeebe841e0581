import type { VNode } from "preact";
import type { Reservation, ReservationLine } from "stockgate";
import type { Action } from "../data/actions.js";
import { url } from "../data/api.js";
import { Confirmed, ReasonField, reasonIn } from "../parts/confirm.js";
import { plural } from "../parts/format.js";
import { chosenLines, LineField, leftOf } from "./order-lines.js";
import { mistakeIn } from "./ticket-fields.js";

function refundOf(id: string, lines: ReservationLine[], form: FormData): Action | string {
  const wanted = chosenLines(lines, form);
  const total = wanted.reduce((sum, { quantity }) => sum + quantity, 0);
  return (
    mistakeIn(wanted) ?? {
      method: "POST",
      path: url`v1/reservations/${id}/refunds`,
      body: { lines: wanted, restock: form.has("restock"), reason: reasonIn(form) },
      once: true,
      words: [`Refunding ${plural(total, "unit")}…`, `Refunded ${plural(total, "unit")}.`],
    }
  );
}

/** Offered only where it has an effect. */
function RestockField({ status, lines }: Pick<Reservation, "status" | "lines">): VNode {
  if (status === "refund_due") return <p class="quiet">This order has no units, so none go back on sale.</p>;
  return (
    <>
      {lines.some(({ secret }) => !secret) && (
        <label class="check">
          <input name="restock" type="checkbox" defaultChecked /> Put the units back on sale
        </label>
      )}
      {lines.some(({ secret }) => secret) && <p class="quiet">A secret code is never sold again.</p>}
    </>
  );
}

/** Both buttons are always there, so that a hold that is paid meanwhile does not put Refund where Release was. */
export function OrderActions({ order, subject }: { order: Reservation; subject: string }): VNode {
  const { id, userId, status } = order;
  const lines = order.lines.filter((line) => leftOf(line) > 0);
  const shared = { subject, of: `the order of ${userId}`, needs: "staff" } as const;
  const release = (): Action => ({
    method: "POST",
    path: url`v1/reservations/${id}/release`,
    body: {},
    words: ["Releasing…", "Released."],
  });
  return (
    <>
      <Confirmed
        {...shared}
        text="Release"
        title={`Release the hold of ${userId}?`}
        confirm="Release the hold"
        isPossible={status === "held"}
        actionOf={release}
      >
        <p>Its units go back on sale at once. This cannot be undone.</p>
      </Confirmed>
      <Confirmed
        {...shared}
        text="Refund"
        title={`Refund the order of ${userId}?`}
        confirm="Refund the order"
        isPossible={status === "confirmed" || status === "refund_due"}
        actionOf={(form) => refundOf(id, lines, form)}
      >
        <p>This cannot be undone. Stockgate moves no money, so pay the buyer back yourself.</p>
        {lines.map((line, at) => (
          <LineField key={line.sku} line={line} name={`line ${at}`} />
        ))}
        <RestockField status={status} lines={lines} />
        <ReasonField />
      </Confirmed>
    </>
  );
}
