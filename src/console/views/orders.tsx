import type { VNode } from "preact";
import type { Matches, Reservation, ReservationPage } from "stockgate";
import { go, linkTo } from "../data/address.js";
import { get } from "../data/api.js";
import { usePoll } from "../data/poll.js";
import { Card, Empty, Figure, type Label, Loaded, Pill } from "../parts/card.js";
import { OnwardPager, SearchBox } from "../parts/controls.js";
import { count, time } from "../parts/format.js";
import { SteadyList } from "../parts/steady.js";
import type { ViewProps } from "./view.js";

const PAGE_SIZE = 20;

const STATUSES: Record<Reservation["status"], Label> = {
  held: ["warn", "Held"],
  confirmed: ["good", "Confirmed"],
  released: ["plain", "Released"],
  expired: ["plain", "Expired"],
  refund_due: ["bad", "Refund due"],
  refunded: ["plain", "Refunded"],
};

export function statusOf({ status, lines }: Pick<Reservation, "status" | "lines">): Label {
  if (status !== "confirmed") return STATUSES[status];
  if (lines.some(({ refunded, without }) => refunded > 0 || without)) return ["good", "Partly refunded"];
  if (lines.every(({ quantity, transferred }) => transferred === quantity)) return ["plain", "Transferred"];
  return lines.some(({ transferred }) => transferred) ? ["good", "Partly transferred"] : STATUSES[status];
}

export const describeLines = (lines: readonly { sku: string; quantity: number }[]): string =>
  lines.map(({ sku, quantity }) => `${count(quantity)} × ${sku}`).join(", ");

type Listed = Reservation & { matchedBy?: string[] };

const FIELDS: Record<string, string> = { userId: "user", idempotencyKey: "key", paymentId: "payment" };

function OrderRow({ order: { id, userId, status, lines, createdAt, paymentId, matchedBy } }: { order: Listed }): VNode {
  return (
    <div class="row order">
      <a class="name" href={linkTo("order", { id })} title={id}>
        {describeLines(lines)}
      </a>
      <p class="state line">
        <Pill label={statusOf({ status, lines })} />{" "}
        <small>
          {time(createdAt)}
          {matchedBy && ` · found by its ${matchedBy.map((field) => FIELDS[field] ?? field).join(" and ")}`}
        </small>
      </p>
      <dl class="figures wide ids">
        <Figure label="User">{userId}</Figure>
        <Figure label="Payment">{paymentId ?? "–"}</Figure>
        <Figure label="Id">{id}</Figure>
      </dl>
    </div>
  );
}

type Found = ReservationPage & { more?: boolean };

async function readOrders({ q, sku, status, after }: ViewProps["query"]): Promise<Found | null> {
  if (sku) return get("v1/reservations", { sku, status, after, order: "newest", limit: PAGE_SIZE });
  if (!q) return null;
  const { matches, more } = await get<Matches>("v1/support/search", { q });
  return {
    reservations: matches.map(({ reservation, matchedBy }) => ({ ...reservation, matchedBy })),
    next: null,
    more,
  };
}

export function OrdersView({ query }: ViewProps): VNode {
  const { q = "", sku, status = "" } = query;
  const subject = linkTo("orders", query);
  const page = usePoll(subject, 5000, () => readOrders(query));
  return (
    <Card title={sku ? `Orders of ${sku}` : "Orders"} stale={page.stale}>
      <div class="tools">
        {sku ? (
          <select
            aria-label="Status"
            value={status}
            onChange={({ currentTarget }) => go("orders", { sku, status: currentTarget.value })}
          >
            <option value="">Any status</option>
            {Object.entries(STATUSES).map(([value, [, text]]) => (
              <option key={value} value={value}>
                {text}
              </option>
            ))}
          </select>
        ) : (
          <SearchBox
            label="User, key, payment or id"
            value={q}
            maxLength={255}
            onSearch={(text) => go("orders", { q: text })}
          />
        )}
        {sku && <OnwardPager view="orders" query={query} next={page.data?.next} />}
      </div>
      <Loaded key={subject} reading={page}>
        {(found) =>
          found ? (
            <SteadyList class="rows" entries={found.reservations} keyOf={({ id }) => id} empty="No order matches.">
              {(order) => <OrderRow order={order} />}
            </SteadyList>
          ) : (
            <Empty>
              Search by a user id, an idempotency key, a payment id or a reservation id. A rehearsal's orders are on its
              item's page.
            </Empty>
          )
        }
      </Loaded>
      {page.data?.more && <Empty>More orders match than are shown. Search by a key or a payment id.</Empty>}
    </Card>
  );
}
