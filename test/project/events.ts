// Compiled by types.system.test.ts against the built package, and never run.
import { int, mysqlTable } from "drizzle-orm/mysql-core";
import { createGateway, type Event, type EventOf, type EventPage } from "../../dist/index.js";

type Same<A, B> = [A, B] extends [B, A] ? true : false;
const is =
  <Expected>() =>
  <Actual>(_value: Actual, _same: Same<Actual, Expected>) => {};

const mails = mysqlTable("mails", { id: int("id") });
const webhooks = [{ name: "shop", url: "", secret: ["", ""], types: undefined }] as const;
const gateway = await createGateway({ mysql: "", locks: { schema: { mails } }, webhooks });

gateway.events.consume("mailer", async (tx, events) => {
  await tx.query.mails.findFirst();
  // @ts-expect-error The schema has no such table.
  await tx.query.others.findFirst();
  for (const event of events) {
    if (event.type === "reservation.held") {
      is<string>()(event.reservationId, true);
      is<string>()(event.data.userId, true);
      is<string | null>()(event.data.paymentId, true);
      is<number>()(event.data.lines[0].refunded, true);
      is<unknown>()(event.data.delta, true);
    }
    if (event.type === "reservation.amended")
      is<string[]>()(
        event.data.previousLines.map(({ sku }) => sku),
        true,
      );
    if (event.type === "reservation.paid_twice") is<string>()(event.data.paymentId, true);
    if (event.type === "reservation.refunded") is<boolean>()(event.data.restock, true);
    if (event.type === "item.adjusted")
      is<[string, number]>()([event.sku, event.data.delta] as [typeof event.sku, typeof event.data.delta], true);
  }
  for (const { type, data } of events) if (type === "reservation.revived") is<string>()(data.userId, true);
});
export const restocked = ({ data }: EventOf<"reservation.refunded">): boolean => data.restock;

// What compiled when an event's type was only a string.
type Released = {
  id: string;
  at: string;
  type: string;
  reservationId?: string;
  sku?: string;
  data: Record<string, unknown>;
};
const page = await gateway.events.list();
for (const event of page.events) {
  if (event.type === "anything") console.log(event.data.whatever, event.sku, event.reservationId);
  if (event.type === "reservation.held") console.log(event.data.whatever, event.sku, event.data as { userId: string });
  is<unknown>()(event.data.whatever, true);
  is<string | undefined>()(event.sku, true);
  is<string | undefined>()(event.reservationId, true);
}
const released: Released[] = page.events;
export const made: Event[] = [...released, { id: "1", at: "", type: "mine", data: {} }];
export const pages: EventPage[] = [page, { events: released, next: "" }];
