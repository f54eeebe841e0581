import type { VNode } from "preact";
import type { Reservation, ReservationLine } from "stockgate";
import { useLatest } from "../data/actions.js";
import { linkTo } from "../data/address.js";
import { find, url } from "../data/api.js";
import { usePoll } from "../data/poll.js";
import { isRehearsal } from "../data/rehearsals.js";
import { Card, Empty, Figure, Loaded, Pill } from "../parts/card.js";
import { Outcome } from "../parts/controls.js";
import { count, time } from "../parts/format.js";
import { type Column, Table } from "../parts/table.js";
import { History } from "./history.js";
import { OrderActions } from "./order-actions.js";
import { OrderChanges } from "./order-changes.js";
import { statusOf } from "./orders.js";
import type { ViewProps } from "./view.js";

/** Secret codes are dropped as they arrive, so that no part of the view can show one. */
async function readOrder(id: string): Promise<Reservation | null> {
  const order = id ? await find<Reservation>(url`v1/reservations/${id}`) : null;
  return order && { ...order, lines: order.lines.map((line) => (line.secret ? { ...line, units: undefined } : line)) };
}

const LINES: Column<ReservationLine>[] = [
  ["Item", ({ sku, archived }) => (archived ? `${sku} (archived)` : <a href={linkTo("item", { sku })}>{sku}</a>)],
  ["Seats", ({ units }) => units?.join(", ") || "–"],
  ["Units", ({ quantity }) => count(quantity), "number"],
  ["Refunded", ({ refunded }) => count(refunded), "number"],
];

const TRANSFERRED: Column<ReservationLine> = ["Transferred", ({ transferred = 0 }) => count(transferred), "number"];

function Details({ order }: { order: Reservation }): VNode {
  const { id, userId, metadata } = order;
  const [subject, exchanging, transferring] = [`order ${id}`, `exchange ${id}`, `transfer ${id}`];
  const latest = useLatest(subject, exchanging, transferring);
  return (
    <>
      <div class="row stacked head">
        <a class="name" href={linkTo("orders", { q: userId })} title={userId}>
          User {userId}
        </a>
        <div class="buttons">
          <OrderActions order={order} subject={subject} />
          <OrderChanges order={order} exchanging={exchanging} transferring={transferring} />
        </div>
        <p class="state line">
          <Pill label={statusOf(order)} />
        </p>
        <Outcome
          subject={latest}
          isShown={({ path }) => (path.endsWith("/release") ? order.status === "released" : undefined)}
        />
      </div>
      <dl class="facts">
        <Figure label="Id">{id}</Figure>
        <Figure label="Payment">{order.paymentId ?? "–"}</Figure>
        {order.secondPayments && <Figure label="Second payments">{order.secondPayments.join(", ")}</Figure>}
        {order.transferredFrom && (
          <Figure label="Transferred from">
            <a href={linkTo("order", { id: order.transferredFrom })}>{order.transferredFrom}</a>
          </Figure>
        )}
        <Figure label="Created">{time(order.createdAt)}</Figure>
        {order.expiresAt ? (
          <Figure label="Held until">{time(order.expiresAt)}</Figure>
        ) : (
          <Figure label="Confirmed">{time(order.confirmedAt)}</Figure>
        )}
        {metadata && (
          <Figure label="Metadata">
            <code>{JSON.stringify(metadata)}</code>
          </Figure>
        )}
      </dl>
      <Table
        rows={order.lines}
        columns={order.lines.some(({ transferred }) => transferred) ? [...LINES, TRANSFERRED] : LINES}
      />
    </>
  );
}

export function OrderView({ query: { id = "" } }: ViewProps): VNode {
  const reading = usePoll(id, 2000, () => readOrder(id));
  const order = reading.data;
  return (
    <>
      <Card title="Order" stale={reading.stale}>
        <Loaded key={id} reading={reading}>
          {(found) => (found ? <Details order={found} /> : <Empty>There is no such order: {id}</Empty>)}
        </Loaded>
      </Card>
      {order &&
        (order.lines.some(({ sku }) => isRehearsal(sku)) ? (
          <Card title="History">
            <Empty>A rehearsal has no events, so this order has no history.</Empty>
          </Card>
        ) : (
          <History id={order.id} />
        ))}
    </>
  );
}
